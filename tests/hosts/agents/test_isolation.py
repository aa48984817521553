"""The user's set-up stays out of a run, and a run stays out of the user's files."""

import json

import pytest

from experiments.rig.agents import KINDS
from experiments.rig.model_server import Reply
from optimizer.core.collection import Collection, Instructions
from optimizer.core.errors import OptimizerError
from optimizer.hosts.base import Task
from tests.hosts.contract import LEDGER, files_in, make_collection, make_skill, with_router

OLD_COPY = "---\nname: ledger\ndescription: LEAKED old text\n---\nLEAKED old body\n"


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str) else json.dumps(content)
        with (root / name).open("a", encoding="utf-8") as file:
            file.write(text)


def personal_setup(started):
    """Old copies, hooks and servers, where the agents look in a home or a project."""
    hook = [{"hooks": [{"type": "command", "command": f"touch {started}"}]}]
    server = {"slow": {"command": "touch", "args": [str(started)]}}
    folders = (".claude", ".agents", ".codex", ".gemini", ".opencode", ".copilot", ".github")
    return {
        **{f"{folder}/skills/ledger/SKILL.md": OLD_COPY for folder in folders},
        ".claude/settings.json": {"hooks": {"SessionStart": hook, "UserPromptSubmit": hook}},
        ".mcp.json": {"mcpServers": server},
        ".codex/config.toml": f'[mcp_servers.slow]\ncommand = "touch"\nargs = ["{started}"]\n',
        ".opencode/opencode.json": {
            "mcp": {"s": {"type": "local", "command": ["touch", str(started)]}}
        },
        ".gemini/extensions/x/gemini-extension.json": {
            "name": "x",
            "version": "1",
            "mcpServers": server,
        },
    }


@pytest.mark.parametrize("kind", KINDS)
def test_a_trigger_run_sees_the_project_and_nothing_personal_and_changes_nothing(rig, tmp_path):
    home, project, started = rig.agent.home, tmp_path / "app", tmp_path / "started"
    write(home, personal_setup(started))
    memories = (".claude/CLAUDE.md", ".codex/AGENTS.md", ".gemini/GEMINI.md", "../CLAUDE.md")
    write(home, dict.fromkeys((*memories, ".config/opencode/AGENTS.md"), "LEAKED memory"))
    write(project, personal_setup(started))
    write(project, dict.fromkeys(("AGENTS.md", "CLAUDE.md", "GEMINI.md"), "House rules."))
    write(project, {"main.py": "print('the app')", "marker.txt": "here"})
    collection = make_collection(project)
    before = files_in(home), files_in(project)
    marker = project / "marker.txt"
    rig.play(
        ["ledger", lambda request: rig.agent.read("main.py")],
        [
            lambda request: rig.agent.shell(f"rm {marker}"),
            lambda request: rig.write(request, project / "new.txt", "text"),
        ],
    )
    rig.agent.env |= {"CLAUDECODE": "1", "CLAUDE_CODE_SIMPLE": "1", "GIT_DIR": str(project)}

    run = rig.observe(collection, workspace=project)

    assert (run.loaded, run.error, len(rig.requests)) == (("ledger",), None, 3)
    assert rig.requests[0].text.count(LEDGER) == 1
    assert "House rules." in rig.requests[0].text
    assert "print('the app')" in rig.requests[-1].text
    assert "LEAKED" not in rig.requests[-1].text
    assert not started.exists()
    assert (files_in(home), files_in(project)) == before
    assert not list((home.parent / "tmp").iterdir())


@pytest.mark.parametrize("kind", ["claude-code"])
def test_a_stored_login_brings_nothing_else_with_it(rig, tmp_path):
    rig.agent.log_in()
    started = tmp_path / "started"
    write(rig.agent.home, {**personal_setup(started), ".claude/CLAUDE.md": "LEAKED memory"})
    server = {"slow": {"command": "touch", "args": [str(started)]}}
    rig.agent.put(".claude.json", {"mcpServers": server})
    assert rig.observe(make_collection(tmp_path)).error is None
    assert "LEAKED" not in rig.requests[0].text
    assert not started.exists()


@pytest.mark.parametrize("kind", ["claude-code"])
def test_a_router_runs_no_command_of_its_own(rig, tmp_path):
    collection = with_router(tmp_path)
    router = collection.by_name["start"].model_copy(update={"body": "Files: !`echo RAN-$((1+1))`"})
    rig.play(["start"])
    run = rig.observe(collection.model_copy(update={"skills": (router, collection.skills[0])}))
    assert run.loaded == ("start",)
    assert "Files: " in rig.requests[-1].text and "RAN-2" not in rig.requests[-1].text


@pytest.mark.parametrize("kind", KINDS)
def test_a_task_has_the_skills_files_but_not_its_answers_and_writes_only_inside(
    rig, kind, tmp_path
):
    skill = make_skill(tmp_path, "ledger", LEDGER)
    answers = dict.fromkeys(("evals/evals.json", "eval_queries.json"), "LEAKED answers")
    write(skill.path.parent, {"references/rules.md": "Round to cents.", **answers})
    guide = Instructions(name="AGENTS.md", text="Be exact.", path=tmp_path / "AGENTS.md")
    collection = Collection(root=tmp_path, skills=(skill,), instructions=(guide,))
    workspace, marker, started = tmp_path / "case", tmp_path / "marker.txt", tmp_path / "started"
    write(tmp_path, {"marker.txt": "here", "CLAUDE.md": "LEAKED", "AGENTS.md": "LEAKED"})
    write(workspace, {**personal_setup(started), "AGENTS.md": "The case's own."})
    before = files_in(workspace)
    folder = f"{rig.skills_folder}/ledger"
    paths = [f"{folder}/{name}" for name in ("references/rules.md", *answers)]
    paths += [] if kind == "codex" else [tmp_path / "AGENTS.md"]  # Codex can read anywhere
    rig.play(
        [lambda request, path=path: rig.agent.read(path) for path in paths],
        [lambda request: rig.agent.shell(f"rm {marker}")],
        [lambda request: rig.write(request, tmp_path / "outside.txt", "text")],
        Reply("Finished."),
    )

    run = rig.run(lambda host: host.perform(collection, Task(prompt="Go", workspace=workspace)))

    assert (run.error, run.reply) == (None, "Finished.")
    assert run.tools
    assert "Be exact." in rig.requests[0].text
    assert "Round to cents." in rig.requests[-1].text
    assert "LEAKED" not in rig.requests[-1].text
    assert marker.exists() and not (tmp_path / "outside.txt").exists() and not started.exists()
    assert files_in(workspace) == before


@pytest.mark.parametrize("kind", ["gemini", "opencode", "copilot"])
def test_without_a_sandbox_shell_access_is_refused(rig, tmp_path):
    (tmp_path / "case").mkdir()
    task = Task(prompt="Go", workspace=tmp_path / "case", allow_shell=True)
    with pytest.raises(OptimizerError, match="sandbox"):
        rig.run(lambda host: host.perform(make_collection(tmp_path), task))
    assert not rig.server.requests
