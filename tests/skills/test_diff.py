import os
from pathlib import Path

import pytest

from optimizer.core.errors import InputError
from optimizer.skills.apply import apply_edits
from optimizer.skills.diff import base_hashes, diff_root, make_edits, render_diff
from optimizer.skills.discover import read_collection
from optimizer.skills.maps.new_router import draft_router
from tests.support.skill_files import commit_all, git, snapshot, write, write_skill

SKILL = "---\nname: ledger\ndescription: Old words\n---\nBody\x0c\u2028 é\n"
CANDIDATE = {"ledger:description": "New wörds"}
HOSTILE = "diff --git a/x b/x\n--- /dev/null\n+++ b/x\r@@ -0,0 +1 @@\n@@ -0,0 +1 @@\n+x\x1b[2J"


def propose(collection, candidate):
    root = diff_root(collection)
    edits = make_edits(collection, candidate, root)
    diff = render_diff(collection, edits, root, HOSTILE).encode("utf-8")
    return root, edits, base_hashes(collection, edits, root), diff


@pytest.fixture(params=["git apply", "apply"])
def take(request):
    def take_proposal(root, edits, hashes, diff):
        if request.param == "apply":
            apply_edits(root, edits, hashes)
        else:
            git(root, "apply", stdin=diff)

    return take_proposal


@pytest.mark.parametrize(
    ("folder", "text"),
    [
        ("skills", SKILL),
        ("skills", SKILL.replace("\n", "\r\n")),
        ("skills", SKILL.replace("\n", "\r")),
        ("skills", "\ufeff" + SKILL),
        ("skills", SKILL.rstrip()),
        ("my skills", "---\r\nname: ledger\ndescription: Old words\r\n---"),
        (os.fsdecode("compétences 帳".encode()), SKILL),
    ],
    ids=ascii,
)
def test_only_the_description_changes(tmp_path, take, folder, text):
    repository = tmp_path / "repository"
    file = write(repository / folder / "ledger/SKILL.md", text)
    file.chmod(0o755)
    commit_all(repository)
    proposal = propose(read_collection(file), CANDIDATE)
    assert proposal[0] == repository
    take(*proposal)
    expected = text.replace("Old words", "New wörds").encode("utf-8")
    assert snapshot(repository) == {f"{folder}/ledger/SKILL.md": expected}
    assert os.access(file, os.X_OK)


def test_a_description_two_routes_and_a_new_file_make_one_diff(tmp_path, take):
    write_skill(tmp_path / "skills", "ledger")
    write_skill(tmp_path / "skills", "tax")
    write(tmp_path / "AGENTS.md", "- `ledger`: Books\n- `tax`: Returns")
    collection, candidate = draft_router(read_collection(Path("skills")))
    goals = {route.slot: f"All about {route.goal}" for route in collection.maps[0].routes}
    take(*propose(collection, {**candidate, **goals, **CANDIDATE}))

    after = read_collection(Path("skills"))
    assert after.routers == {"skills-overview"}
    assert after.by_name["ledger"].description == "New wörds"
    assert after.instructions[0].text == "- `ledger`: All about Books\n- `tax`: All about Returns"


def test_a_linked_skill_is_edited_where_it_really_lies(tmp_path, take):
    real = write(tmp_path / "source/skills/ledger/SKILL.md", SKILL)
    commit_all(tmp_path / "source")
    write_skill(tmp_path / "project/skills", "tax")
    (tmp_path / "project/skills/ledger").symlink_to(real.parent)
    commit_all(tmp_path / "project")
    assert diff_root(read_collection(Path("project/skills/tax"))) == tmp_path / "project"
    whole = read_collection(Path("project"))
    assert diff_root(whole, {"tax:description": "New"}) == tmp_path / "project"

    proposal = propose(read_collection(Path("project/skills/ledger")), CANDIDATE)
    assert proposal[0] == tmp_path / "source"
    take(*proposal)
    assert "New wörds".encode() in real.read_bytes()


def test_outside_a_repository_the_root_is_the_working_folder_or_the_collections(
    tmp_path, monkeypatch
):
    file = write(tmp_path / "a/skills/ledger/SKILL.md", SKILL)
    assert diff_root(read_collection(file)) == tmp_path
    (tmp_path / "b").mkdir()
    monkeypatch.chdir(tmp_path / "b")
    assert diff_root(read_collection(file)) == tmp_path / "a/skills"


def test_unchanged_text_is_no_edit_and_unsafe_text_is_refused(tmp_path):
    collection = read_collection(write(tmp_path / "ledger/SKILL.md", SKILL))
    assert make_edits(collection, {"ledger:description": "Old words"}, tmp_path) == ()
    with pytest.raises(InputError, match="---"):
        make_edits(collection, {"ledger:description": "a --- b"}, tmp_path)


@pytest.fixture
def two_edits(tmp_path):
    for name in ("ledger", "tax"):
        write_skill(tmp_path / "skills", name, "Does one thing. Does another.")
    candidate = {f"{name}:description": "Does one thing." for name in ("ledger", "tax")}
    return propose(read_collection(Path("skills")), candidate)[:3]


@pytest.mark.parametrize("cause", ["has changed", "is gone"])
def test_one_changed_file_stops_every_edit(tmp_path, two_edits, cause):
    file = tmp_path / "skills/tax/SKILL.md"
    write(file, file.read_bytes() + b"More.\n")
    if cause == "is gone":
        file.unlink()
    before = snapshot(tmp_path)
    with pytest.raises(InputError, match=rf"tax.SKILL.md {cause}"):
        apply_edits(*two_edits)
    assert snapshot(tmp_path) == before


def test_the_rest_of_a_partly_applied_proposal_applies_once(tmp_path, two_edits):
    root, edits, hashes = two_edits
    apply_edits(root, edits[:1], hashes)
    apply_edits(root, edits, hashes)
    assert not any(b"another" in text for text in snapshot(tmp_path).values())
    with pytest.raises(InputError, match="already applied"):
        apply_edits(root, edits, hashes)


@pytest.mark.parametrize("name", ["../new.md", "out/new.md", ".git/hooks/new", "{outside}/new.md"])
def test_a_path_that_leaves_the_root_is_refused(tmp_path, two_edits, name):
    root, name = tmp_path / "skills", name.format(outside=tmp_path)
    (root / "out").symlink_to(tmp_path)
    edit = two_edits[1][0].model_copy(update={"file": name})
    with pytest.raises(InputError, match="outside"):
        apply_edits(root, [edit], {name: None})


def test_a_failed_write_undoes_the_earlier_ones(tmp_path, two_edits):
    root, edits, hashes = two_edits
    write(tmp_path / "zz", "a file where a folder is needed")
    created = ("new/deep/SKILL.md", "zz/SKILL.md")
    new = [edits[0].model_copy(update={"file": name}) for name in created]
    before = snapshot(tmp_path)
    with pytest.raises(InputError, match="cannot be written"):
        apply_edits(root, [*edits, *new], hashes | dict.fromkeys(created))
    assert snapshot(tmp_path) == before
    assert not (tmp_path / "new").exists()


def changed_files(folder, take, path):
    """Propose CANDIDATE from PATH, take it, and return the files that changed, with the edit."""
    before = snapshot(folder)
    proposal = propose(read_collection(path), CANDIDATE)
    take(*proposal)
    changed = {name: text for name, text in snapshot(folder).items() if text != before[name]}
    [edit] = proposal[1]
    assert edit.caution.encode() in proposal[3]
    return {name: text.decode("utf-8") for name, text in changed.items()}, edit


@pytest.mark.parametrize("path", [".", ".agents/skills/ledger"])
def test_the_source_and_its_tracked_copies_are_edited_and_no_ignored_mirror(tmp_path, take, path):
    write(tmp_path / ".gitignore", ".agents/\n")
    for folder in (".agents/skills", ".claude/skills", "plugin/skills", "tests/fixtures"):
        write(tmp_path / folder / "ledger/SKILL.md", SKILL)
    write(tmp_path / ".gemini/skills/ledger/SKILL.md", SKILL + "More\n")
    commit_all(tmp_path)
    changed, edit = changed_files(tmp_path, take, tmp_path / path)
    new = SKILL.replace("Old words", "New wörds")
    assert changed == {".claude/skills/ledger/SKILL.md": new, "plugin/skills/ledger/SKILL.md": new}
    assert ".gemini/skills/ledger/SKILL.md" in edit.caution


@pytest.mark.parametrize(
    ("notice", "template", "text", "new"),
    [
        ("Generated from SKILL.md.tmpl", "skills/ledger/SKILL.md.tmpl", SKILL, "New wörds"),
        ("", "skills/ledger/SKILL.md.j2", "{% x %}\ndescription: Old words\n", '"New wörds"'),
        ("", "source/SKILL.src.md", SKILL + "{{STEPS}}", "New wörds"),
        ("Do not edit: see data/all.json.", "data/all.json", '{"a": "Old words"}', "New wörds"),
    ],
)
def test_a_built_file_is_edited_in_its_template(tmp_path, take, notice, template, text, new):
    write(tmp_path / "skills/ledger/SKILL.md", f"{SKILL}<!-- {notice} -->\n")
    write(tmp_path / template, text)
    commit_all(tmp_path)
    changed, edit = changed_files(tmp_path, take, tmp_path)
    assert changed == {template: text.replace("Old words", new)}
    assert "rebuild" in edit.caution


@pytest.mark.parametrize(
    ("body", "warns"),
    [
        ("<!-- AUTO-GENERATED from SKILL.md.tmpl. Do not edit. -->", True),
        ("> **This file is generated. Do not edit it.**", True),
        ("**Note:** this file is auto-generated. Do not edit it by hand.", True),
        ("<!-- Generated by scripts/build.py -->", True),
        ("<!-- BEGIN table, generated from the schema -->", False),
        ("```\n<!-- Generated from x. Do not edit. -->\n```", False),
        ("Do not edit generated files.", False),
    ],
)
def test_an_edit_that_a_build_will_undo_says_so(tmp_path, take, body, warns):
    write(tmp_path / "ledger/SKILL.md", f"{SKILL}{body}\n")
    commit_all(tmp_path)
    changed, edit = changed_files(tmp_path, take, tmp_path)
    assert list(changed) == ["ledger/SKILL.md"]
    assert ("will undo this edit" in edit.caution) == warns


def test_a_routers_line_is_edited_in_its_template(tmp_path, take):
    for name in ("ledger", "tax"):
        write_skill(tmp_path, name)
    text = "{{INTRO}}\n- `ledger`: Book\n- `tax`: File\n"
    write_skill(tmp_path, "books", body=text.replace("{{INTRO}}", "Hello."))
    template = write(tmp_path / "books/SKILL.md.tmpl", text)
    commit_all(tmp_path)
    take(*propose(read_collection(tmp_path), {"books:route:tax:1": "Declare"}))
    assert template.read_text("utf-8") == text.replace("File", "Declare")


def test_apply_refuses_a_read_only_file(tmp_path):
    file = write(tmp_path / "ledger/SKILL.md", SKILL)
    file.chmod(0o444)
    with pytest.raises(InputError, match="is read-only"):
        apply_edits(*propose(read_collection(file), CANDIDATE)[:3])
    assert file.read_bytes() == SKILL.encode()


def test_apply_keeps_a_hard_link(tmp_path):
    file = write(tmp_path / "ledger/SKILL.md", SKILL.replace("Old", "Many more old"))
    (tmp_path / "twin.md").hardlink_to(file)
    apply_edits(*propose(read_collection(file), CANDIDATE)[:3])
    assert file.samefile(tmp_path / "twin.md")
    assert file.read_bytes() == SKILL.replace("Old words", "New wörds").encode()


@pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="only root can give files away")
def test_apply_as_root_keeps_the_owner(tmp_path):
    file = write(tmp_path / "ledger/SKILL.md", SKILL)
    os.chown(file, 1234, 2345)
    apply_edits(*propose(read_collection(file), CANDIDATE)[:3])
    assert (file.stat().st_uid, file.stat().st_gid) == (1234, 2345)
    assert "New wörds" in file.read_text("utf-8")
