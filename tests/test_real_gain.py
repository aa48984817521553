"""The benchmark's plumbing, through the real SDK. The model is scripted: no gain is real."""

import json
import re
from pathlib import Path

import pytest

from experiments import real_gain
from experiments.rig import ledger
from experiments.rig.model_server import Call, ModelServer, Reply

HOST = "anthropic:claude-haiku-5-5"


def script(request):
    if not request.tools:
        return Reply(ledger.answer(request.prompt))
    listed = re.search(r"Balances accounts[^\n]*?\. Use for [^.]*\.", request.text)[0]
    if request.turn == 1 and ledger.loads(request.prompt, listed):
        return Reply(calls=[Call("Skill", {"skill": ledger.NAME})])
    return Reply("Done.")


@pytest.fixture
def server(monkeypatch):
    ledger.write_queries(ledger.write_skill(Path("skills/ledger")) / "queries.json", 24)
    with ModelServer(script) as server:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy-key-for-the-scripted-model")
        yield server


def test_the_gain_is_measured_on_queries_that_the_job_never_had(server, capsys):
    real_gain.main(["skills", "--host", HOST, "--max-cost", "5", "--work", "work"])
    held = json.loads(Path("work/0-held-out.json").read_text("utf-8"))
    missed = sum(
        r["should_trigger"] != ledger.loads(r["query"], ledger.description()) for r in held
    )
    assert f"| ledger | improved | 12 | {missed} | 0 |" in capsys.readouterr().out
    assert missed
    tuned = Path("work/0-tuned/result.json").read_text("utf-8")
    tasks = "".join(request.prompt for request in server.requests if not request.tools)
    assert [row for row in held if row["query"] in tuned + tasks] == []


def test_the_cap_holds_over_all_its_commands(server, capsys):
    with pytest.raises(SystemExit):
        real_gain.main(["skills", "--host", HOST, "--max-runs", "120"])
    assert "The cap was reached" in capsys.readouterr().out
    assert sum(bool(one.tools) and one.turn == 1 for one in server.requests) == 120
