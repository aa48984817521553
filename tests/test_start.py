"""The walk-through: its commands in this process, and its main one through the real Claude Code."""

import json
import os
import re
import shlex
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from unittest import mock

import pytest

from experiments.rig import ledger
from experiments.rig.agents import real_agent
from experiments.rig.model_server import ModelServer
from experiments.simulator.host import SimulatedHost, SimulatedModel
from optimizer.run.main_job.review import NEAR_MISSES, POSITIVES
from tests.support.conversations import exchange, save, slash
from tests.support.project import git
from tests.support.small_project import run_main

DOCS = Path(__file__).parents[1] / "docs"
MINE = "the card refunds of last week are not in the books"


def commands(page, section=None):
    text = (DOCS / page).read_text("utf-8").replace("\\\n", "")
    if section:
        text = text.split(f"\n## {section}\n")[1].split("\n## ")[0]
    return [shlex.split(line) for line in re.findall(r"^\$ optimize-description (.*)", text, re.M)]


@pytest.fixture
def skill(tmp_path, monkeypatch):
    folder = ledger.write_skill(tmp_path / "project/skills/ledger")
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    git("init")
    return folder


@pytest.fixture
def agent_in_process(monkeypatch):
    def decide(collection, prompt, earlier):
        return [one.name for one in collection.skills if ledger.loads(prompt, one.description)]

    host, model = SimulatedHost(decide), SimulatedModel(lambda task, prompt: ledger.answer(prompt))
    monkeypatch.setattr("optimizer.run.session.open_host", mock.AsyncMock(return_value=host))
    monkeypatch.setattr("optimizer.run.session.open_model", mock.AsyncMock(return_value=model))


def names_every_situation(skill):
    header = (skill / "SKILL.md").read_text("utf-8").split("---")[1]
    return all(situation in header for situation in ledger.SITUATIONS)


def test_the_pages_commands_lead_from_no_queries_to_an_applied_diff(
    skill, agent_in_process, monkeypatch, capsys
):
    project = Path.cwd()
    talk = exchange(MINE, cwd=str(project)) + exchange(slash("ledger"))
    save(Path.home() / ".claude/projects" / re.sub(r"\W|_", "-", str(project)) / "a.jsonl", talk)
    monkeypatch.setattr("optimizer.cli.console.can_ask", lambda: True)
    monkeypatch.setattr("optimizer.cli.console.ask", lambda prompt: "y" * ("[y/N]" in prompt))

    *steps, last = commands("start.md")
    for command in steps:
        assert run_main(*command) == 0, capsys.readouterr()
    assert names_every_situation(skill)
    printed = shlex.split(capsys.readouterr().out.splitlines()[-1])[1:]
    assert sorted(printed) == sorted(last)
    assert run_main(*last, "--json") == 0
    queries = json.loads(capsys.readouterr().out)["queries"]
    assert len(queries) == POSITIVES + NEAR_MISSES + 1


def test_the_commands_that_verify_a_proposal(skill, agent_in_process):
    ledger.write_queries(skill / "queries.json")
    search, *rest = commands("hosts.md", "One proposal: `verify`")
    assert (
        run_main(*search, "--rewriter=none", "--candidate", ledger.description(ledger.SITUATIONS))
        == 0
    )
    assert [run_main(*command) for command in rest] == [0, 0]
    assert names_every_situation(skill)


def at_a_terminal(command, environment, answers):
    """Types each answer once its prompt has appeared, and returns the exit code and the screen."""
    ours, theirs = pytest.importorskip("pty").openpty()
    process = subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=environment)
    os.close(theirs)
    screen, answered = b"", 0
    with suppress(OSError), os.fdopen(ours, "r+b", buffering=0) as terminal:
        while chunk := terminal.read(4096):
            screen += chunk
            if re.search(rb"(\[y/N\]|\n>) $", screen[answered:]):
                answered = len(screen)
                terminal.write(answers.pop(0).encode() + b"\n")
    return process.wait(), screen.decode()


@pytest.mark.agents
@pytest.mark.parametrize("has_terminal", [True, False])
def test_one_command_reaches_a_diff_through_claude_code(skill, tmp_path, has_terminal):
    command = [sys.executable, "-m", "optimizer", *commands("start.md")[2]]

    def without_a_terminal():
        done = subprocess.run([*command, "--json"], env=agent.env, input=b"", capture_output=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    with ModelServer() as server:
        agent = real_agent("claude-code", server, tmp_path)
        server.script = lambda request: ledger.reply(agent, request)
        if has_terminal:
            answers = ["y", "d 1", f"+ {MINE}", "", "y"]
            code, screen = at_a_terminal(command, agent.env | {"TERM": "xterm"}, answers)
            assert (code, answers) == (0, []), screen
            assert MINE in (skill / "queries.json").read_text("utf-8")
        result = without_a_terminal()

    assert (result["verdict"], result["covers"]) == ("improved", "unseen_queries")
    if has_terminal:
        assert (result["runs"]["launched"], result["spend"]["model_calls"]) == (0, 0)
    summary = Path(result["folder"], "summary.md").read_text("utf-8")
    assert ("All labels are a model's" in summary) is not has_terminal
    git("apply", Path(result["folder"], "proposed.diff"))
    assert ledger.description() not in (skill / "SKILL.md").read_text("utf-8")
