"""The whole command on the real Claude Code."""

import json
import subprocess
import sys

import pytest

from experiments.rig.model_server import Reply
from tests.hosts.contract import make_skill
from tests.support.layouts import write_command, write_plugin
from tests.support.skill_files import write, write_skill

pytestmark = pytest.mark.parametrize("kind", ["claude-code"])

PROGRAM = [sys.executable, "-c", "from optimizer.cli.main import main; main()"]
TOPICS = (
    *("bank fees", "a missing cent", "March payroll", "duplicate invoices", "petty cash"),
    *("card refunds", "supplier credit", "currency gains", "quarterly tax", "bounced cheques"),
)
OTHERS = (
    *("Plan a hike", "Name my cat", "Fix this regex", "Explain tides", "Write a haiku"),
    *("Tune a guitar", "Bake rye bread", "Prune roses", "Learn Welsh", "Paint a fence"),
)


def command(rig, tmp_path, *arguments):
    skill = make_skill(tmp_path, "ledger", "Helps with money.")
    rows = [{"query": f"Reconcile {topic}", "should_trigger": True} for topic in TOPICS]
    rows += [{"query": query, "should_trigger": False} for query in OTHERS]
    (tmp_path / "queries.json").write_text(json.dumps(rows), "utf-8")
    options = [skill.path.parent, "--queries", "queries.json", "--host", "claude-code", "--json"]
    # A locale that is not UTF-8, as on Windows.
    env = {**rig.agent.env, "LANG": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    line = [*PROGRAM, *arguments[:1], *options, *arguments[1:]]
    return subprocess.run(line, env=env, capture_output=True, encoding="utf-8", check=False)


@pytest.mark.parametrize(("workers", "looks_first"), [(1, False), (10, True)])
def test_all_thirty_loads_are_seen(rig, tmp_path, workers, looks_first):
    def script(request):
        if not request.prompt.startswith("Reconcile") or request.turn > 1 + looks_first:
            return Reply("Voilà.")
        looking = looks_first and request.turn == 1
        return Reply(calls=[rig.look(request) if looking else rig.load(request, "ledger")])

    rig.server.script = script
    done = command(rig, tmp_path, "evaluate", "--concurrency", str(workers))
    assert done.returncode == 0, done.stderr
    rows = json.loads(done.stdout)["queries"]
    counts = sorted((row["should_trigger"], row["triggers"], row["runs"]) for row in rows)
    assert counts == [(False, 0, 3)] * 10 + [(True, 3, 3)] * 10
    assert all(request.text.count("Helps with money.") == 1 for request in rig.requests)


def test_a_total_outage_exits_3(rig, tmp_path):
    rig.server.script = lambda request: Reply("Down.", status=500)
    done = command(rig, tmp_path, "evaluate", "--concurrency", "10")
    assert done.returncode == 3, done.stderr
    assert not any(row["runs"] for row in json.loads(done.stdout)["queries"])


def test_a_login_alone_does_the_whole_job(rig, tmp_path):
    rig.agent.log_in()
    better = "Balances accounts against bank records. Use when figures need to be matched."

    def script(request):
        if not request.tools:
            return Reply(better)
        convinced = better in request.text or TOPICS[0] in request.prompt
        if request.turn == 1 and convinced and request.prompt.startswith("Reconcile"):
            return Reply(calls=[rig.load(request, "ledger")])
        return Reply("Done.")

    rig.server.script = script
    done = command(rig, tmp_path, "--rewrites=1", "--runs", "1", "--protocol", "fixed")
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert [edit["after"] for edit in result["edits"] + result["unconfirmed_edits"]] == [better]
    assert result["plan"]["routes"] == {"claude-code": "your Claude login"}


def test_a_shadowed_skill_fails_the_gate_until_the_command_is_deleted(rig, tmp_path):
    write_skill(write_plugin(tmp_path, "garden") / "skills", "sowing")
    shortcut = write_command(tmp_path / "commands", "sowing", "A shortcut.")
    rows = [{"query": "Sow", "should_trigger": True}, {"query": "Sing", "should_trigger": False}]
    write(tmp_path / "queries.json", json.dumps(rows))
    rig.server.script = lambda request: Reply(
        calls=[rig.load(request, "garden:sowing")] * (request.prompt == "Sow"), text="Done."
    )
    line = [*PROGRAM, "evaluate", ".", "--queries=queries.json", "--host=claude-code", "--runs=1"]

    def gate(least):
        words = [*line, "--fail-under", least]
        return subprocess.run(words, env=rig.agent.env, capture_output=True, text=True, check=False)

    shadowed = gate("0.5")
    assert shadowed.returncode == 1 and "does not list sowing as written" in shadowed.stdout
    assert shadowed.stderr.index("Delete the command") < shadowed.stderr.index("Estimated cost")
    shortcut.unlink()
    assert gate("1").returncode == 0
