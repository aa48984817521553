"""Conversations that the pinned agent programs wrote, in a throwaway home."""

import json
import shlex
import shutil
import subprocess

import pytest

from experiments.rig import ledger
from experiments.rig.agents import real_agent
from experiments.rig.model_server import ModelServer, Reply
from tests.support.small_project import run_main

pytestmark = pytest.mark.agents

LOADS = "post the March invoices"
MISSED = "why is our cash total off by twelve euros"
# How to start a conversation, what to add to go on with the last, and how to name a skill.
HEADLESS = {
    "claude-code": ("claude --allowedTools=Skill -p", "--continue", "/ledger"),
    "codex": ("codex exec", "resume --last", "$ledger"),
    "gemini": ("gemini --skip-trust --yolo -m gemini-2.5-pro", "--resume=latest", ""),
    "opencode": ("opencode run --title t", "--continue", ""),
    "copilot": ("copilot -p", "--continue", ""),
}


def converse(kind, agent, server, prompt, *, loads=False, goes_on=False):
    calls = [agent.load] if loads else []
    server.script = lambda request: (
        Reply(calls=[calls.pop()(request, "ledger")]) if calls and request.tools else "Done."
    )
    start, go_on, _ = HEADLESS[kind]
    command = [*start.split(), *(go_on.split() if goes_on else ()), prompt]
    done = subprocess.run(command, env=agent.env, input=b"", capture_output=True, timeout=120)
    assert done.returncode == 0, done.stderr


@pytest.fixture
def server():
    with ModelServer() as server:
        yield server


@pytest.mark.parametrize("kind", ["claude-code", "codex"])
def test_a_load_a_miss_and_a_request_by_hand(
    kind, project, server, transcripts, tmp_path, monkeypatch
):
    shutil.copytree(".claude", ".agents")
    agent = real_agent(kind, server, tmp_path).activate(monkeypatch)
    converse(kind, agent, server, LOADS, loads=True)
    converse(kind, agent, server, MISSED, goes_on=True)
    converse(kind, agent, server, HEADLESS[kind][2], goes_on=True)

    found = transcripts()
    assert found["counts"] == {"ledger": (1, 1), "slides": (0, 0), "deploy": (0, 0)}
    assert found["rows"] == {MISSED: ("ledger", "asked_by_hand"), LOADS: ("ledger", "loaded")}
    assert (found["conversations"], found["skipped_lines"]) == ({kind: 1}, 0)


@pytest.mark.parametrize("kind", ["gemini", "opencode", "copilot"])
def test_a_load_on_the_other_agents(kind, project, server, transcripts, tmp_path, monkeypatch):
    shutil.copytree(".claude", ".agents")
    agent = real_agent(kind, server, tmp_path).activate(monkeypatch)
    if kind == "gemini":
        settings = json.loads((agent.home / ".gemini/settings.json").read_bytes())
        login = {"security": {"auth": {"selectedType": "gemini-api-key"}}}
        agent.put(".gemini/settings.json", settings | login)
    converse(kind, agent, server, LOADS, loads=True)

    found = transcripts()
    assert (found["counts"]["ledger"], found["rows"]) == ((1, 0), {LOADS: ("ledger", "loaded")})
    assert (found["conversations"], found["skipped_lines"]) == ({kind: 1}, 0)


def test_a_missed_request_becomes_a_query_and_then_a_confirmed_diff(
    project, server, transcripts, tmp_path, monkeypatch, capsys
):
    skill = ledger.write_skill(project / ".claude/skills/ledger")
    agent = real_agent("claude-code", server, tmp_path).activate(monkeypatch)
    missed = "the card refunds of last week are not in the books"
    converse("claude-code", agent, server, missed)
    converse("claude-code", agent, server, "/ledger", goes_on=True)
    assert run_main("transcripts", ".claude/skills") == 0
    _, *next_command = shlex.split(capsys.readouterr().out.splitlines()[-1])

    server.script = lambda request: ledger.reply(agent, request)
    assert run_main(*next_command, "--out=run", "--json") == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["verdict"], result["covers"]) == ("improved", "unseen_queries")
    assert [(row["query"], row["pass"]) for row in result["queries"]] == [(missed, False)]
    assert missed in [row["query"] for row in result["gained"]]
    assert run_main("apply", "run") == 0
    assert ledger.loads(missed, (skill / "SKILL.md").read_text("utf-8").split("---")[1])
    capsys.readouterr()
    assert transcripts()["counts"]["ledger"] == (0, 1)  # our own runs left no trace
