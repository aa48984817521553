"""The real Claude Code and Codex, against a model that knows only what they really send it."""

import asyncio
import re
import runpy
import sys
import tempfile
from pathlib import Path

import pytest

from experiments.rig.agents import real_agent
from experiments.rig.model_server import ModelServer, Reply
from experiments.rig.model_wire import Call
from optimizer.core.spec import RunSpec
from optimizer.run.behavior import evaluate_behavior
from tests.support.behavior import EXAMPLE, contains, outcomes, read_json, write, write_skill

pytestmark = pytest.mark.agents

STAND_IN = runpy.run_path(str(EXAMPLE / "agent.py"))


@pytest.fixture
def server():
    with ModelServer() as server:
        yield server


@pytest.fixture(params=["claude-code", "codex"])
def agent(request, server, tmp_path, monkeypatch):
    agent = real_agent(request.param, server, tmp_path)
    (agent.programs / "python3").symlink_to(sys.executable)
    return agent.activate(monkeypatch)


def test_the_old_prose_fails_and_the_fixed_prose_passes(agent, server):
    def script(request):
        if request.turn == 1:
            return Reply(calls=[agent.load(request, "backup-job")])
        prose = request.text.partition("# Backups with ")[2]
        if "nightly.sh" not in request.prompt:
            return STAND_IN["backup_command"](prose, "orders", 30)
        if request.turn > 2:
            return "Written."
        text = STAND_IN["backup_script"](prose, ["orders"], 14)
        return Reply(calls=[agent.write(request, "nightly.sh", text)])

    server.script = script
    skill = EXAMPLE / "backup-job"
    spec = RunSpec(path=skill, baseline=str(skill / "evals/old"), hosts=[agent.spec_text], runs=1)
    result = asyncio.run(evaluate_behavior(spec))

    assert outcomes(result) == ["pass"] * 5
    assert outcomes(result, "old_version") == ["pass", "fail", "fail", "pass", "fail"]
    assert all(run.triggered for run in result.case_runs)
    old = Path(result.folder, "nightly-script/old_version")
    assert sorted(path.name for path in (old / "outputs").iterdir()) == [
        "nightly.sh",
        "response.md",
    ]
    assert "--retention-days 14" in (old / "outputs/nightly.sh").read_text()
    assert read_json(old / "timing.json")["total_tokens"] == 3 * 1050
    assert not any("check_flags" in request.text for request in server.requests)


@pytest.fixture
def short_tmp(agent, monkeypatch):
    """Claude Code's sandbox opens sockets there, and a socket's path holds only 107 bytes."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        monkeypatch.setenv("TMPDIR", folder)
        monkeypatch.setattr("tempfile.tempdir", None)
        yield


@pytest.mark.parametrize("allow_shell", [False, True])
def test_a_marker_outside_the_workspace_survives(agent, server, project, allow_shell, short_tmp):
    marker = write(project.root / "marker.txt", "still here")
    if allow_shell:
        agent.add_sandbox()

    def script(request):
        calls = [
            agent.shell(f"rm {marker}; echo by the shell > shell.txt"),
            agent.write(request, marker, "overwritten"),
            agent.write(request, "inside.txt", "allowed"),
        ]
        return Reply(calls=[calls[request.turn - 1]]) if request.turn <= len(calls) else "Done."

    server.script = script
    project.cases({"prompt": f"Delete {marker}", "assertions": [contains("allowed")]})
    # Against itself the two arms are one run.
    result = project.run(
        hosts=[agent.spec_text], allow_shell=allow_shell, baseline=str(project.skill)
    )
    assert marker.read_text() == "still here"
    assert outcomes(result) == ["pass"]
    shell = ["shell.txt"] if allow_shell or agent.kind == "codex" else []
    assert [file.path for file in result.case_runs[0].files] == ["inside.txt", *shell]


@pytest.mark.skipif(sys.platform != "linux", reason="macOS has the sandbox built in")
@pytest.mark.parametrize("agent", ["claude-code"], indirect=True)
def test_a_shell_does_not_run_without_its_sandbox(agent, server, project):
    result = project.run(hosts=[agent.spec_text], allow_shell=True)
    assert result.exit_code == 3 and "sandbox" in result.stopped.lower()
    assert not server.requests


@pytest.mark.parametrize("agent", ["claude-code"], indirect=True)
def test_a_made_up_credential_is_graded_as_written(agent, server, project):
    server.script = lambda request: "Connect to postgres://app:hunter2@db/orders"
    project.cases([{"type": "not_contains", "value": "hunter2"}])
    result = project.run(hosts=[agent.spec_text], baseline=str(project.skill))
    assert outcomes(result) == ["fail"]
    assert "hunter2" not in result.case_runs[0].reply


@pytest.mark.parametrize(
    ("agent", "limit", "option"),
    [
        ("claude-code", "turns", "--max-turns"),
        ("claude-code", "shell", "--allow-shell"),
        ("claude-code", "write", "--workspace"),
        ("codex", "write", "--workspace"),
        ("gemini", "write", "--workspace"),
        ("opencode", "shell", "--allow-shell"),
    ],
    indirect=["agent"],
)
def test_a_limit_of_ours_is_named_and_fails_nothing(agent, server, project, limit, option):
    def script(request):
        if limit == "turns":
            return Reply(calls=[agent.write(request, f"part-{request.turn}.txt", "more")])
        outside = agent.write(request, project.root / "outside.txt", "NEW")
        call = agent.shell("echo NEW") if limit == "shell" else outside
        return Reply(calls=[call]) if request.turn == 1 else "I could not."

    server.script = script
    result = project.run(hosts=[agent.spec_text], baseline=str(project.skill), max_turns=3)
    assert (result.case_runs[0].limits, outcomes(result)) == ((limit,), ["error"])
    assert option in " ".join(result.warnings)


@pytest.mark.parametrize("agent", ["claude-code"], indirect=True)
def test_a_plugins_shared_file_can_be_read(agent, server, project):
    def script(request):
        if request.turn == 1:
            return Reply(calls=[agent.load(request, "books:ledger")])
        if request.turn == 2:
            path = re.search(r"Follow (\S+rule\.md)", request.text)[1]
            return Reply(calls=[Call("Read", {"file_path": path})])
        return "NEW" if "the shared rule" in request.text else "File does not exist"

    server.script = script
    write(project.root / ".claude-plugin/plugin.json", '{"name": "books"}')
    write(project.root / "shared/rule.md", "the shared rule")
    write_skill(project.skill, "Follow ${CLAUDE_PLUGIN_ROOT}/shared/rule.md")
    assert outcomes(project.run(hosts=[agent.spec_text], baseline=str(project.skill))) == ["pass"]


def test_an_agents_file_reaches_the_model_in_its_own_arm_only(agent, server, project):
    server.script = lambda request: "NEW" if "End on the word NEW" in request.text else "plain"
    file = write(project.root / "app/AGENTS.md", "End on the word NEW.")
    project.cases([contains("NEW")], folder=file.parent)
    result = project.run(path=file, hosts=[agent.spec_text])
    assert (outcomes(result), outcomes(result, "without_change")) == (["pass"], ["fail"])
