"""The main job on one skill, through real subprocesses and a real database."""

import asyncio
import json
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from optimizer import HostError, InputError, evaluate, optimize
from optimizer.run.apply import apply_run
from tests.support.project import (
    BY_TOPIC,
    agent,
    git,
    logged,
    rewriter,
    spec,
    write_queries,
    write_skill,
)

BETTER = "Posts invoices. Use to reconcile accounts."


@pytest.fixture
def books():
    folder = write_skill("skills", "books", "Posts invoices.")
    write_queries(folder / "queries.json", ["invoices", "reconcile"], ["haiku"])
    return folder


def files_outside_our_folder():
    found = (path for path in Path().rglob("*") if path.is_file())
    ours = (".git", ".optimize-description", "agent.log")
    return {path: path.read_bytes() for path in found if path.parts[0] not in ours}


def test_a_better_text_is_proposed_as_a_diff_and_only_apply_changes_files(books):
    git("init")
    job = spec(books, candidates=["Posts invoices, and writes haiku.", BETTER], runs=3)
    untouched = files_outside_our_folder()
    result = optimize(job)
    folder = Path(result.folder)
    assert files_outside_our_folder() == untouched
    saved = json.loads((folder / "result.json").read_text())
    assert (saved["verdict"], saved["covers"], saved["proxy"]) == (
        "improved",
        "these_queries",
        False,
    )
    assert [saved["scores"]["validation"][side] for side in ("before", "after")] == [4 / 6, 1]
    assert saved["runs"]["launched"] == len(logged())
    assert result.plan.min_runs <= result.runs.launched <= result.plan.max_runs
    failed = [row for row in saved["queries"] if not row["pass"]]
    assert [row["cause"] for row in failed] == ["answered_unaided"] * 4
    assert all((folder / row["trace"]).is_file() for row in failed)
    assert len(result.gained) == 4
    git("apply", "--check", folder / "proposed.diff")
    apply_run(folder)
    assert BETTER in (books / "SKILL.md").read_text()
    assert evaluate(spec(books, fail_under=1)).gate_passed


def test_apply_refuses_once_the_file_has_changed(books):
    result = optimize(spec(books, candidates=[BETTER]))
    write_skill("skills", "books", "Posts invoices.", body="A new body.")
    with pytest.raises(InputError, match="changed"):
        apply_run(Path(result.folder))


def test_a_tie_keeps_the_original_and_an_overlong_candidate_is_never_run(books):
    result = optimize(spec(books, candidates=["Sends invoices.", BETTER], max_chars=20))
    assert result.verdict == "unchanged"
    assert not list(Path(result.folder).glob("*.diff"))
    assert [record.status for record in result.candidates] == ["beaten", "rejected"]
    assert all(skills["books"] != BETTER for _, skills in logged())


def test_no_validation_text_reaches_the_rewriter(books):
    rows = write_queries(books / "queries.json", ["invoices", "reconcile"], ["haiku"], test=2)
    writer = rewriter("print(f'Posts invoices. Use to reconcile accounts of kind {number}.')")
    assert optimize(spec(books, rewriter=writer, rewrites=3)).verdict == "improved"
    briefs = " ".join(logged("briefs"))
    assert "reconcile for last quarter" in briefs
    assert not [row for row in rows if row["split"] != "train" and row["query"] in briefs]


def test_a_query_that_no_wording_moves_is_left_out_of_later_rewrites(books):
    writer = rewriter("print(f'Posts invoices, in edition {number} of its description.')")
    result = optimize(spec(books, rewriter=writer, rewrites=5))
    assert ["reconcile for last" in brief for brief in logged("briefs")] == [True] * 3 + [False] * 2
    assert any("Wording may not be the problem" in note for note in result.notes)


def test_a_rewriter_that_always_fails_is_not_a_verdict(books):
    with pytest.raises(HostError, match="rewriter"):
        optimize(spec(books, rewriter=rewriter("sys.exit('down')"), rewrites=2))


def test_a_failed_rewrite_is_asked_again_next_time_and_nothing_else_is(books):
    write = "sys.exit('slow down') if number == 2 else print(f'Posts invoices, edition {number}.')"
    job = spec(books, rewriter=rewriter(write), rewrites=3)
    assert any("failed on 1 of 3" in warning for warning in optimize(job).warnings)
    runs = len(logged())
    optimize(job)
    assert len(logged("briefs")) == 4
    assert {skills["books"] for _, skills in logged()[runs:]} == {"Posts invoices, edition 4."}


def test_failing_every_third_run_changes_no_rate(books):
    clean = evaluate(spec(books, runs=3))
    Path("agent.log").unlink()
    every_third = f"{BY_TOPIC}\nif len(open('agent.log').readlines()) % 3 == 0: sys.exit(1)"
    faulty = evaluate(spec(books, every_third, runs=3, concurrency=1))
    assert faulty.runs.errors >= 12
    assert sum(row.errors for row in faulty.queries) == faulty.runs.errors
    assert [row.passed for row in faulty.queries] == [row.passed for row in clean.queries]


@pytest.mark.processes
def test_a_late_answer_is_an_error_outside_the_rate(books):
    late = f"{BY_TOPIC}\nif prompt.startswith('invoices for last'): time.sleep(60)"
    result = evaluate(spec(books, late, timeout=3))
    row = result.queries[0]
    assert (row.runs, row.passed, row.cause, row.errors) == (0, None, None, 2)
    assert result.hosts[0].overall.before_rate.total == 11
    assert "timeout" in (Path(result.folder) / row.trace).read_text()


def test_over_a_fifth_unanswered_is_a_host_failure_with_a_result(books):
    with pytest.raises(HostError, match="4 of 12"):
        evaluate(spec(books, f"{BY_TOPIC}\nif topic == 'haiku': sys.exit(1)", out="out"))
    assert json.loads(Path("out/result.json").read_text())["status"] == "host_failed"


def test_a_host_that_dies_after_the_original_gives_no_verdict(books):
    dying = f"{BY_TOPIC}\nif 'reconcile' in skills['books']: sys.exit(1)"
    with pytest.raises(HostError):
        optimize(spec(books, dying, candidates=[BETTER]))


def test_a_host_that_never_loads_is_stopped_before_the_near_misses(books):
    with pytest.raises(HostError, match="no signal"):
        optimize(spec(books, "loaded = []", candidates=[BETTER]))
    assert not any(prompt.startswith("haiku") for prompt, _ in logged())


def test_a_description_that_never_fires_is_told_from_a_dead_host(books):
    write_skill("skills", "books", "Helps.")
    assert optimize(spec(books, candidates=[BETTER])).verdict == "improved"


@pytest.mark.parametrize(
    ("decide", "warned"), [("loaded = ['books'] * (topic == 'invoices')", True), (BY_TOPIC, False)]
)
def test_a_host_that_ignores_wording_gets_a_warning(books, decide, warned):
    result = optimize(spec(books, decide, candidates=["Sends invoices."]))
    assert result.exit_code == 0
    assert any("no effect" in warning for warning in result.warnings) == warned


def test_causes_tell_a_rival_and_a_mention_from_an_unaided_answer(books):
    write_skill("catalog", "bank", "Can reconcile things.")
    write_queries(books / "queries.json", ["invoices", "reconcile", "audit", "tax"], ["haiku"])
    decide = f"{BY_TOPIC}\ntext = 'You could try books.' * (topic == 'audit')"
    result = evaluate(spec(books, decide, catalogs=["catalog"]))
    assert {row.query.split()[0]: (row.cause, row.rival) for row in result.queries} == {
        "invoices": (None, None),
        "reconcile": ("taken_by_other", "bank"),
        "audit": ("mentioned_not_loaded", None),
        "tax": ("answered_unaided", None),
        "haiku": (None, None),
    }


def test_a_manual_only_skill_is_warned_of_and_not_rewritten(books):
    write_skill("skills", "books", "Posts invoices.", extra="disable-model-invocation: true\n")
    result = optimize(spec(books, "loaded = []", rewriter=rewriter("print('Never asked.')")))
    assert {row.cause for row in result.queries if row.should_trigger} == {"not_listed"}
    assert any("does not list books" in warning for warning in result.warnings)
    assert not logged("briefs")


def test_a_proposal_must_be_no_worse_on_any_host(books):
    fussy = agent(f"{BY_TOPIC}\nif len(skills['books']) > 30: loaded = []", "fussy")
    result = optimize(spec(books, hosts=[agent(), fussy], candidates=[BETTER]))
    assert result.verdict == "unchanged"
    assert len(result.queries) == 24
    result = optimize(spec(books, hosts=[agent(), fussy], candidates=["Invoices; reconcile."]))
    assert result.verdict == "improved"


def test_what_the_proxy_prefers_is_not_verified_beside_a_real_host(books):
    text = "Posts invoices. Use to reconcile accounts for auditors, customers or colleagues."
    assert optimize(spec(books, hosts=["local"], candidates=[text])).proxy
    deaf = agent("loaded = ['books'] * (topic == 'invoices')", "deaf")
    result = optimize(spec(books, hosts=["local", deaf], candidates=[text]))
    assert (result.verdict, result.proxy) == ("unchanged", False)


def test_a_dry_run_launches_nothing_and_a_cap_is_kept(books):
    plan = optimize(spec(books, candidates=[BETTER], runs=3, dry_run=True, run_cost=0.1)).plan
    assert (plan.min_runs, plan.min_cost) == (24, pytest.approx(2.4))
    assert not logged()
    result = optimize(spec(books, candidates=[BETTER], runs=3, max_runs=30, concurrency=16))
    assert (result.exit_code, result.runs.launched, len(logged())) == (4, 30, 30)
    assert result.verdict != "improved"
    assert result.scores["train"].before == 4 / 6
    resumed = optimize(spec(books, candidates=[BETTER], runs=3))
    assert (resumed.verdict, resumed.runs.reused) == ("improved", 30)


def test_a_money_cap_needs_a_price_and_counts_the_rewriter(books):
    with pytest.raises(InputError, match="no price"):
        optimize(spec(books, max_cost=1))
    writer = rewriter("print(f'Posts invoices, in edition {number} of its description.')")
    result = optimize(spec(books, rewriter=writer, max_cost=1.6, run_cost=0.1))
    assert result.exit_code == 4
    assert logged("briefs")
    audits = 1
    assert len(logged()) + len(logged("briefs")) + audits == 16


def test_stored_runs_go_stale_only_when_the_host_could_tell(books):
    evaluate(spec(books))
    write_skill("skills", "books", "Posts invoices.", body="A new body, which no host is shown.")
    assert evaluate(spec(books)).runs.launched == 0
    assert evaluate(spec(books, fresh=True)).runs.launched == 12
    assert evaluate(spec(books, f"{BY_TOPIC}  # version 2")).runs.launched == 12
    write_skill("skills", "newcomer", "Does something else.")
    assert evaluate(spec(books)).runs.launched == 12


@pytest.mark.processes
def test_after_kill_9_only_the_runs_in_flight_are_paid_for_again(books):
    command = [sys.executable, "-m", "optimizer", str(books), "--host", agent(), "--json"]
    command += ["--rewriter", "none", "--candidate", BETTER, "--concurrency", "2"]
    clean = subprocess.run([*command, "--state", "other.db"], capture_output=True, check=True)
    whole = json.loads(clean.stdout)["runs"]["launched"]
    Path("agent.log").write_text("")
    point = random.Random(7).randrange(10, whole - 10)
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as first:
        while Path("agent.log").read_text().count("\n") < point and first.poll() is None:
            time.sleep(0.005)
        first.kill()
    assert first.returncode == -signal.SIGKILL
    resumed = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert resumed["verdict"] == "improved"
    assert resumed["runs"]["launched"] + resumed["runs"]["reused"] == whole
    assert len(logged()) <= whole + 2


@pytest.mark.processes
def test_a_command_run_loads_no_embedding_model(books):
    script = (
        "import sys; from optimizer import RunSpec, optimize; "
        f"optimize(RunSpec(path={str(books)!r}, hosts=[{agent()!r}], runs=1)); "
        "assert 'optimizer.rewrite.local' in sys.modules and 'onnxruntime' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_api_works_inside_a_running_event_loop(books):
    async def notebook():
        return evaluate(spec(books, fail_under=0.9))

    assert asyncio.run(notebook()).exit_code == 1


def test_one_positive_and_one_negative_are_refused_before_any_run(books):
    rows = [
        {"query": "post it", "should_trigger": True},
        {"query": "sing", "should_trigger": False},
    ]
    (books / "queries.json").write_text(json.dumps(rows))
    with pytest.raises(InputError):
        optimize(spec(books, candidates=[BETTER]))
    assert not logged()
    assert len(evaluate(spec(books)).queries) == 2
