import shutil
from pathlib import Path

import pytest

from optimizer.core.errors import InputError
from optimizer.skills.discover import read_collection
from optimizer.skills.history import export, successors
from tests.support.skill_files import commit_all, git, snapshot, write, write_skill

BOOKING = "Record every sale and purchase as balanced journal entries against named accounts.\n"
MATCHING = "Compare bank statements with booked payments, then flag whatever remains unmatched.\n"
WAGES = "Work out gross wages, withhold contributions and print monthly slips for employees.\n"
TRAVEL = "Reimburse mileage, hotels and meals from photographed receipts within policy limits.\n"
TEMPLATE = "Always confirm with the user before changing anything, and summarise afterwards.\n"


@pytest.fixture
def repository(tmp_path):
    folder = tmp_path / "repository"
    write_skill(folder / "kit/skills", "ledger", "Old words.")
    write_skill(folder / "kit/skills", "tax")
    write(folder / "kit/skills/ledger/scripts/book.py", "print('old')")
    write(folder / "kit/.claude-plugin/plugin.json", '{"name": "books"}')
    write(folder / "AGENTS.md", "- `ledger`: Books\n- `tax`: Returns\n")
    write(folder / ".gitattributes", "kit export-ignore\n")
    commit_all(folder)
    write_skill(folder / "kit/skills", "ledger", "New words.")
    write_skill(folder / "kit/skills", "payroll")
    git(folder, "add", "kit/skills/payroll")
    return folder


def test_export_gives_the_old_skill_in_its_old_company_and_touches_nothing(repository, tmp_path):
    before = snapshot(repository), (repository / ".git/index").read_bytes()
    old = read_collection(export(repository / "kit/skills/ledger", "HEAD", tmp_path / "old"))
    ledger = old.by_name[old.focus]
    assert (ledger.description, ledger.plugin) == ("Old words.", "books")
    assert (ledger.path.parent / "scripts/book.py").exists()
    assert (list(old.by_name), len(old.maps)) == (["ledger", "tax"], 1)
    assert (snapshot(repository), (repository / ".git/index").read_bytes()) == before


def test_a_skill_that_is_new_gives_the_folder_of_its_forerunners(repository, tmp_path):
    exported = export(repository / "kit/skills/payroll/SKILL.md", "HEAD", tmp_path / "old")
    assert exported == tmp_path / "old/repository/kit/skills"


@pytest.mark.parametrize("ref", ["no-such-ref", "--empty"])
def test_an_unknown_ref_is_refused(repository, tmp_path, ref):
    with pytest.raises(InputError, match=f"cannot read '{ref}'"):
        export(repository, ref, tmp_path / "old")


def test_a_folder_outside_git_is_refused(tmp_path):
    with pytest.raises(InputError, match="not in a git repository"):
        export(write_skill(tmp_path, "ledger"), "HEAD", tmp_path / "old")


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ({"a": BOOKING}, {"a": WAGES}, {"a": "a"}),
        ({"a": BOOKING}, {"b": BOOKING.replace("every", "each")}, {"a": "b"}),
        ({"a": BOOKING + WAGES}, {"b": BOOKING, "c": WAGES, "d": TRAVEL}, {"a": "bc"}),
        ({"a": BOOKING + WAGES}, {"a": BOOKING, "c": WAGES}, {"a": "ac"}),
        ({"a": BOOKING, "b": MATCHING}, {"c": BOOKING + MATCHING}, {"a": "c", "b": "c"}),
        ({"a": BOOKING, "b": MATCHING}, {"a": BOOKING + MATCHING}, {"a": "a", "b": "a"}),
        ({"a": BOOKING}, {"a": BOOKING, "b": BOOKING}, {"a": "a"}),
        ({"a": BOOKING}, {"b": TRAVEL}, {"a": ""}),
    ],
    ids=["rewritten", "renamed", "split", "split off", "merged", "absorbed", "copied", "removed"],
)
def test_successors(old, new, expected):
    def collection(bodies):
        shutil.rmtree("skills", ignore_errors=True)
        for name, body in {**bodies, "z": ""}.items():
            write_skill(Path("skills"), name, body=TEMPLATE + body)
        return read_collection(Path("skills"))

    found = successors(collection(old), collection(new))
    assert found == {name: set(heirs) for name, heirs in {**expected, "z": "z"}.items()}
