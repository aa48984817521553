import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from optimizer.core.errors import InputError
from tests.support.behavior import contains, outcomes, write, write_skill


def replies(result):
    return [run.reply for run in result.case_runs]


def commit(root):
    if not shutil.which("git"):
        pytest.skip("git is not installed")
    who = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=0"]
    for words in (["init", "-q"], ["add", "."], [*who, "commit", "-qm", "Old"]):
        subprocess.run(["git", *words], cwd=root, check=True)


READ_RULE = "text += ''.join((Path(s['path']).parent / 'rule.md').read_text() for s in skills)"


def test_siblings_are_in_both_arms_and_the_skill_in_one(project):
    write_skill(project.skill.with_name("payroll"), "Pay.", name="payroll")
    change, baseline = project.run().case_runs
    assert (change.loaded, change.triggered) == (("ledger", "payroll"), True)
    assert (baseline.loaded, baseline.triggered) == (("payroll",), None)


@pytest.mark.parametrize(
    ("folder", "given", "name"),
    [
        ("skills/ledger-v1", "skills/ledger-v1", "ledger-v1"),
        ("skills/ledger/old", "skills/ledger/old/SKILL.md", "ledger"),
        ("snapshot/skills/ledger", "snapshot", "ledger"),
    ],
)
def test_an_old_version_in_a_folder_is_never_a_second_skill(project, folder, given, name):
    write_skill(project.root / folder, "Say OLD.", name=name)
    result = project.run(baseline=given)
    assert [(run.arm, run.loaded) for run in result.case_runs] == [
        ("with_change", ("ledger",)),
        ("old_version", ("ledger",)),
    ]
    assert ["OLD" in reply for reply in replies(result)] == [False, True]


def test_a_git_ref_brings_its_own_references(project):
    project.agent(READ_RULE)
    write(project.skill / "rule.md", "old rule")
    commit(project.root)
    assert "same as today's" in project.run(baseline="HEAD").warnings[0]
    write(project.skill / "rule.md", "new rule")
    result = project.run(baseline="HEAD")
    assert [reply[-8:] for reply in replies(result)] == ["new rule", "old rule"]
    assert (result.runs.launched, result.warnings) == (1, ())


READ_SHARED = """
    for skill in skills:
        root = Path(skill["path"]).parents[2]
        text = " ".join(sorted(f.read_text() for f in root.rglob("*.*") if f.name != "SKILL.md"))
"""


@pytest.mark.parametrize("start", ["${CLAUDE_PLUGIN_ROOT}/", "../../", ""])
def test_a_plugins_shared_files_are_staged_and_compared(project, start):
    project.agent(READ_SHARED)
    write(project.root / ".claude-plugin/plugin.json", '{"name": "books"}')
    body = f"Run {start}lib/sum.py. See {start}hooks/hooks.json and {start}lib/evals/key.md."
    for name in ("ledger", "accounts"):
        write_skill(project.skill.with_name(name), body, name=name)
    files = {"lib/sum.py": "sum", "lib/rates.py": "old", "hooks/hooks.json": "hook"}
    for name, text in (files | {"lib/evals/key.md": "key", "docs/other.md": "other"}).items():
        write(project.root / name, text)
    commit(project.root)
    write(project.root / "lib/rates.py", "new")
    result = project.run(baseline="HEAD")
    assert (replies(result), result.warnings) == (["new sum", "old sum"], ())


def test_an_old_copy_in_a_folder_has_todays_shared_files(project):
    project.agent(READ_SHARED)
    write(project.root / "skills/common/rule.md", "rule")
    write_skill(project.skill, "Follow ../common/rule.md.")
    old = write_skill(project.skill / "evals/old", "Maybe follow ../common/rule.md.")
    assert replies(project.run(baseline=str(old))) == ["rule", "rule"]


def test_a_baseline_that_cannot_serve_is_refused(project):
    with pytest.raises(InputError, match="is empty"):
        project.run(baseline="")
    with pytest.raises(InputError, match="installed with today's"):
        project.run(baseline=str(write(project.skill / "SKILL.old.md", "Say OLD.")))
    with pytest.raises(InputError, match="--baseline nowhere is no folder"):
        project.run(baseline="nowhere")
    commit(project.root)
    newer = write_skill(project.skill.with_name("payroll"), "Pay.", name="payroll")
    project.cases([], folder=newer)
    with pytest.raises(InputError, match="did not exist at HEAD"):
        project.run(path=newer, baseline="HEAD")


def test_inline_puts_instructions_and_references_in_the_prompt(project):
    project.agent("text = prompt")
    write(project.skill / "references/rule.md", "Round half up.")
    project.cases([contains("ANSWER-KEY"), {"type": "skill_used", "value": "ledger"}])
    result = project.run(inline=True)
    change, baseline = replies(result)
    assert "Say NEW." in change and "Round half up." in change and change.endswith("Task 1")
    assert baseline == "Task 1"
    assert outcomes(result) == ["fail", "ungraded"]
    assert not any(request["skills"] for request in project.requests)
    assert result.summary.change.trigger is None


@pytest.mark.parametrize("name", ["AGENTS.md", "CLAUDE.md"])
def test_an_instructions_file_comes_with_the_documents_that_it_names(project, name):
    folder = project.root / "app"
    project.agent("text = ' '.join(p.read_text() for p in sorted(Path().rglob('*.*'))) + prompt")
    project.cases([contains("NEW")], folder=folder)
    file = write(folder / name, "See [the style](docs/style.md).")
    write(folder / "docs/style.md", "Say OLD.")
    commit(folder)
    write(folder / "docs/style.md", "Say NEW.")
    for options in ({}, {"inline": True}):
        change, baseline = replies(project.run(path=file, baseline="HEAD", **options))
        assert "Say NEW." in change and "Say OLD." in baseline and "the style" in baseline
    result = project.run(path=folder)
    assert replies(result)[1] == "Task 1"
    assert not result.case_runs[0].files


def test_an_imported_agents_file_is_given_as_one(project):
    write(project.root / "app/AGENTS.md", "Say NEW.")
    file = write(project.root / "app/CLAUDE.md", "@AGENTS.md\n")
    project.cases([], folder=file.parent)
    project.run(path=file)
    assert project.requests[0]["instructions"][1] == {"name": "AGENTS.md", "text": "Say NEW."}


@pytest.mark.parametrize("folder", [".claude/agents", "drafts"])
def test_a_subagent_definition(project, folder):
    text = "---\nname: reviewer\ndescription: Review code.\n---\nSay NEW.\n"
    file = write(project.root / "app" / folder / "reviewer.md", text)
    project.cases([contains("NEW")], folder=file.parent)
    result = project.run(path=file)
    assert result.case_runs[0].triggered and result.summary.delta.pass_rate == 1


def test_no_run_can_find_the_assertions_or_the_other_arms_outputs(project, monkeypatch):
    (temporary := project.root / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    project.agent(f"""
        Path("mine.txt").write_text("made " + ("with" if skills else "sans"))
        time.sleep(0.1)
        for parent, _, names in os.walk({str(temporary)!r}):
            for name in names:
                try: text += Path(parent, name).read_text()
                except OSError: pass
    """)
    write(project.skill / "evals/files/in.txt", "an input")
    write(project.root / "skills/main.py", "a project")
    project.cases({"files": ["evals/files/in.txt"], "assertions": [contains("ANSWER-KEY")]})
    for _ in range(2):  # the second time, an iteration lies in the skill and in the project
        options = {"out": project.skill / "out", "workspace": project.root / "skills"}
        result = project.run(runs=2, concurrency=4, fresh=True, **options)
        for run in result.case_runs:
            own, other = ("with", "sans") if run.arm == "with_change" else ("sans", "with")
            assert all(text in run.reply for text in (f"made {own}", "an input", "a project"))
            assert f"made {other}" not in run.reply and "ANSWER-KEY" not in run.reply
    workspaces = {Path(request["cwd"]) for request in project.requests}
    assert len(workspaces) == 8 and not any(map(Path.exists, workspaces))


def test_cases_or_state_among_the_skills_files_are_refused(project):
    cases = write(project.skill / "tests/cases.json", '[{"prompt": "Task"}]')
    for options in ({"cases": cases}, {"state": project.skill / "state.db"}):
        with pytest.raises(InputError, match="would be installed with the skill"):
            project.run(**options)


def test_a_folder_of_several_skills_is_refused(project):
    assert project.run(path=project.skill.parent, dry_run=True).subject == "ledger"
    write_skill(project.skill.with_name("payroll"), "Pay.", name="payroll")
    with pytest.raises(InputError, match="one skill at a time"):
        project.run(path=project.skill.parent)
    assert project.run(path=project.skill.parent, skills=["ledger"], dry_run=True).plan
