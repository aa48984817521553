"""Nothing is spent, or fetched, that the plan did not say."""

import asyncio
import json
import signal
from pathlib import Path

import pytest

from experiments.rig.model_server import Reply
from optimizer import optimize
from optimizer.hosts.local import embeddings
from tests.support.project import BY_TOPIC, agent, logged, spec, write_queries, write_skill
from tests.support.small_project import run_main

BETTER = "Keeps the ledger and runs the payroll."


@pytest.fixture(autouse=True)
def books():
    folder = write_skill("skills", "books", "Keeps the ledger.", "Also runs the payroll.")
    write_queries(folder / "queries.json", ["ledger", "payroll"], ["rain"])


def test_the_plan_names_the_model_the_payer_both_costs_and_a_cheaper_model(api_server, capsys):
    api_server.script = lambda request: Reply("No.")
    assert run_main("skills/books", "--host=anthropic:claude-haiku-4-5", "--dry-run") == 0
    plan = " ".join(capsys.readouterr().out.split())
    for part in ("claude-haiku-4-5", "ANTHROPIC_API_KEY", "about $", "at most $"):
        assert part in plan
    assert "--host anthropic:claude-haiku-5-5 would cost about 10%" in plan
    assert api_server.requests == []


@pytest.mark.parametrize("cap", ["--max-runs=10", "--max-cost=1"])
def test_a_cap_that_cannot_reach_a_verdict_is_said_first_then_spent_and_resumed(cap, capsys):
    flags = ["skills/books", f"--host={agent()}", "--run-cost=0.1", "--runs=1", "--out=run"]
    flags += ["--rewriter=none", f"--candidate={BETTER}"]
    assert run_main(*flags, cap, "--dry-run") == 0
    assert "cannot reach a verdict" in " ".join(capsys.readouterr().out.split())
    assert (run_main(*flags, cap), len(logged())) == (4, 10)
    assert "cannot reach a verdict" in capsys.readouterr().err.partition("Stopped")[0]

    assert run_main(*flags) == 0
    result = json.loads(Path("run/result.json").read_bytes())
    assert (result["verdict"], result["runs"]["reused"]) == ("improved", 10)


def test_a_cap_that_covers_the_original_alone_is_said_to_fall_short(capsys):
    flags = ["skills/books", f"--host={agent()}", "--runs=1", "--rewriter=none"]
    assert run_main(*flags, f"--candidate={BETTER}", "--max-runs=13", "--dry-run") == 0
    assert "may not reach a verdict" in " ".join(capsys.readouterr().out.split())


@pytest.mark.parametrize("host", ["local", "anthropic:claude-haiku-5-5"])
def test_a_plan_for_shortening_downloads_nothing(api_server, monkeypatch, host):
    fetched = []
    monkeypatch.setattr(embeddings, "_download", lambda: fetched.append(True))
    write_skill("skills", "trips", "Books a flight, a train or a hotel for a trip on business.")
    assert run_main("skills", f"--host={host}", "--total-chars=60", "--dry-run") == 0
    assert (fetched, api_server.requests) == ([], [])


@pytest.mark.parametrize("enter", ["asyncio.run", "run_until_complete"])
def test_an_interrupt_inside_a_running_loop_launches_nothing_more(enter):
    stop = f"os.kill(os.getppid(), {signal.SIGINT:d}); time.sleep(60)"
    decide = f"{BY_TOPIC}\nif len(open('agent.log').readlines()) == 3: {stop}"
    job = spec("skills/books", decide, concurrency=1)

    async def notebook():
        optimize(job)

    loop = asyncio.new_event_loop()
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            (asyncio.run if enter == "asyncio.run" else loop.run_until_complete)(notebook())
    finally:
        signal.signal(signal.SIGINT, earlier)
        loop.close()
    (saved,) = Path(".optimize-description").rglob("result.json")
    assert (len(logged()), json.loads(saved.read_bytes())["status"]) == (3, "interrupted")
