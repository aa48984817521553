"""What the gate compares with: paths, clones, and skills that were renamed or removed."""

import json
import shlex
import shutil
from pathlib import Path

import pytest

from optimizer.core.errors import InputError
from tests.change.conftest import TOPICS, faults, moved, row
from tests.support.skill_files import git, write, write_skill


@pytest.mark.parametrize("named", [True, False], ids=["named", "found"])
def test_a_deleted_file_far_from_the_skills_is_read_at_the_baseline(office, named):
    shutil.move(office.skills, deep := office.root / "kit/agents/skills")
    for file in deep.glob("*/queries.json"):
        file.unlink()
    rows = [{"query": "invoice question", "should_trigger": True}]
    file = write(office.root / "evals/ledger/queries.json", json.dumps(rows))
    office.commit()
    file.unlink()
    write_skill(deep, "ledger", "Helper for the team.")
    assert moved(office.gate(path=deep / "ledger", queries=[file] * named)) == {"invoice"}


def test_a_removed_skill_passes_and_is_named(office):
    shutil.rmtree(office.skills / "travel")
    result = office.gate()
    assert not faults(result) and not result.change.dropped_labels
    assert row(result, "travel") == ("removed", None, None)


@pytest.mark.parametrize("kept", [4, 2])
@pytest.mark.parametrize("path", ["", "books"])
def test_a_renamed_skill_is_compared_with_what_it_was(office, kept, path):
    body = "Record every sale and purchase as balanced entries against named accounts.\n"
    office.describe("ledger", *TOPICS["ledger"], body=body)
    office.commit()
    (office.skills / "ledger").rename(office.skills / "books")
    office.describe("books", *TOPICS["ledger"][:kept], body=body)
    result = office.gate(path=office.skills / path)
    assert faults(result) == (set() if kept == 4 else {("books", "loses")})
    assert row(result, "books") == ("renamed", (6, 6), (2 + kept, 6))
    assert not result.change.dropped_labels


def test_a_rename_that_only_its_queries_show_hides_nothing(office):
    (office.skills / "ledger").rename(office.skills / "books")
    office.describe("books", "nothing", body="Other words.")
    assert faults(office.gate()) == {("books", "loses")}


def test_a_skill_that_is_split_in_two_passes(office):
    first = "Record every sale and purchase as balanced entries against named accounts.\n"
    second = "Compare customer bills with booked payments, then chase whatever remains unpaid.\n"
    office.describe("ledger", *TOPICS["ledger"], body=first + second)
    office.commit()
    office.describe("ledger", "journal", "balance", body=first)
    office.label("ledger", ["journal", "balance"], ["poemledger", "recipeledger"])
    office.describe("billing", "accrual", "invoice", body=second)
    office.label("billing", ["accrual", "invoice"])
    result = office.gate()
    assert not faults(result) and not result.change.dropped_labels


@pytest.mark.parametrize("path", ["skills/greedy", "skills/greedy/SKILL.md", "skills/payroll", "."])
def test_path_may_be_the_thief_its_victim_or_the_root(office, path):
    office.describe("greedy", "wages")
    assert faults(office.gate(path=office.root / path)) == {("greedy", "takes")}


def test_one_skill_is_not_failed_for_what_its_siblings_do_to_each_other(office):
    office.describe("greedy", "wages")
    office.describe("travel", "nothing")
    result = office.gate(path=office.skills / "ledger")
    assert not faults(result) and result.change.skills == ("ledger",)


def test_a_folder_that_is_new_passes(office):
    write_skill(office.root / "kit", "garden", "Helps with roses.")
    write(office.root / "kit/garden/queries.json", '[{"query": "roses", "should_trigger": true}]')
    result = office.gate(path=office.root / "kit")
    assert not faults(result) and row(result, "garden") == ("new", None, (1, 1))


def test_a_folder_that_was_moved_is_compared_with_its_old_place(office):
    office.skills = office.skills.rename(office.root / "kit")
    assert office.gate().runs.launched == 0
    office.describe("ledger", "nothing")
    assert faults(office.gate()) == {("ledger", "loses")}


@pytest.mark.parametrize("ref", ["main", "origin/main", "v1", "HEAD~1", "whole hash", "short hash"])
def test_a_shallow_clone_gets_a_remedy_that_works(office, ref):
    git(office.root, "tag", "-a", "-m", "one", "v1")
    commit = git(office.root, "rev-parse", "HEAD").decode().strip()
    ref = {"whole hash": commit, "short hash": commit[:9]}.get(ref, ref)
    git(office.root, "checkout", "-qb", "topic")
    office.describe("ledger", "nothing")
    office.commit()
    git(".", "clone", "-q", "--depth=1", office.root.as_uri(), "clone")
    with pytest.raises(InputError, match=r"shallow.*fetch-depth: 0") as refusal:
        office.gate(path=Path("clone/skills"), baseline=ref)
    git("clone", *shlex.split(str(refusal.value).split("`")[1])[1:])
    assert faults(office.gate(path=Path("clone/skills"), baseline=ref)) == {("ledger", "loses")}


def test_skills_that_are_no_part_of_a_commit_are_no_change(office):
    library = Path("library").absolute()
    write_skill(library, "vendored")
    write_skill(Path("outside"), "linked")
    git(library, "init", "-q")
    git(library, "add", "-A")
    git(library, "commit", "-qm", "one")
    git(office.root, "-c", "protocol.file.allow=always", "submodule", "add", library, "skills/more")
    (office.skills / "linked").symlink_to("../../outside/linked")
    write(office.root / ".gitignore", "private/\n")
    office.describe("private", "wages")
    office.commit()
    result = office.gate()
    assert {"vendored", "linked"} <= set(result.change.skills)
    assert not result.change.rows and not result.runs.launched


def test_todays_attributes_do_not_garble_the_baseline(office):
    write(office.root / ".gitattributes", "*.md working-tree-encoding=UTF-16\n")
    office.describe("ledger", "nothing")
    commit = git(office.root, "rev-parse", "HEAD").decode().strip()
    result = office.gate(baseline=commit)
    assert result.headline == f"Worse than at {commit[:8]}: ledger lost 4 queries."


def test_a_baseline_needs_its_skills_and_queries_and_no_other_file(office):
    write(office.root / "templates/tax.tmpl", "---\nname: tax\ndescription: Tax.\n---\n")
    (office.skills / "tax").mkdir()
    (office.skills / "tax/SKILL.md").symlink_to("../../templates/tax.tmpl")
    large = write(office.skills / "ledger/model.bin", "weights")
    office.commit()
    name = git(office.root, "hash-object", large).decode().strip()
    (office.root / ".git/objects" / name[:2] / name[2:]).unlink()  # as in a partial clone
    change = office.gate().change
    assert change.is_empty and "tax" in change.skills


@pytest.mark.parametrize("how", ["edited", "removed", "renamed"])
def test_a_file_of_queries_for_the_whole_collection(office, how):
    for file in office.skills.glob("*/queries.json"):
        file.unlink()
    rows = [{"query": t, "expected_skill": name} for name, own in TOPICS.items() for t in own]
    rows.append({"query": "limerick", "expected_skill": None})
    write(office.skills / "queries.json", json.dumps(rows))
    office.commit()
    if how == "edited":
        office.describe("ledger", *TOPICS["ledger"], "limerick")
        assert moved(office.gate()) == {"limerick"}
        return
    shutil.rmtree(office.skills / "travel")
    if how == "renamed":
        office.describe("trips", *TOPICS["travel"])
    result = office.gate()  # the file still names travel
    assert not faults(result)
    assert [row.change for row in result.change.rows] == [how]
