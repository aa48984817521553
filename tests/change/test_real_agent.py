"""The gate on the real Claude Code, which has to be shown both versions."""

from pathlib import Path

import pytest

from experiments.rig import ledger
from experiments.rig.agents import real_agent
from experiments.rig.model_server import ModelServer
from optimizer import RunSpec, evaluate
from tests.support.skill_files import commit_all

pytestmark = pytest.mark.agents


def test_an_emptied_description_fails(tmp_path, monkeypatch):
    skill = Path("project/.claude/skills/ledger").absolute()
    ledger.write_skill(skill, ledger.description(ledger.SITUATIONS))
    ledger.write_queries(skill / "queries.json", 6)
    commit_all(Path("project"))
    ledger.write_skill(skill, "Helper for the team.")
    with ModelServer() as server:
        agent = real_agent("claude-code", server, tmp_path).activate(monkeypatch)
        server.script = lambda request: ledger.reply(agent, request)
        spec = RunSpec(path=skill, hosts=[agent.spec_text], baseline="HEAD", gate="no-worse")
        result = evaluate(spec)
    assert (result.exit_code, result.headline) == (1, "Worse than at HEAD: ledger lost 3 queries.")
    assert result.runs.launched == 2 * 6 + 2 * 6
