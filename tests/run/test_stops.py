"""What a result says when a job is stopped, repeated or left undecided."""

import asyncio
import json
from pathlib import Path

import pytest

from optimizer import RunSpec
from optimizer.core.observation import Observation, RunError
from optimizer.run.command import run
from optimizer.run.hooks import Hooks
from tests.support.jobs import KeywordHost
from tests.support.project import write_queries, write_skill

BETTER = "Posts an invoice, and runs payroll."
CRASH = Observation(error=RunError(kind="crash", message="out of order"))


class SlowHost(KeywordHost):
    """Its runs overlap. `instead` may give an answer of its own to a description and a prompt."""

    def __init__(self, instead=lambda text, prompt: None):
        super().__init__()
        self.instead = instead

    async def observe(self, collection, prompt):
        await asyncio.sleep(0.001)
        odd = self.instead(collection.skills[0].description, prompt)
        return odd.model_copy() if odd else await super().observe(collection, prompt)


@pytest.fixture(autouse=True)
def books():
    write_skill("skills", "books", "Posts an invoice.")
    label()


def label(**sizes):
    write_queries("queries.json", ["invoice", "payroll"], ["haiku"], **sizes)


def start(host, command, approve=lambda plan: True, **options):
    usual = {"hosts": ["command:agent"], "rewriter": "none", "candidates": [BETTER], "out": "out"}
    spec = RunSpec(path="skills/books", queries="queries.json", **usual | options)
    return run(spec, command, Hooks(hosts={"command:agent": host}, approve=approve))


def evaluate(host, **options):
    return asyncio.run(start(host, "evaluate", **options))


def optimize(host, **options):
    return asyncio.run(start(host, "optimize", **options))


@pytest.mark.parametrize("concurrency", [1, 16])
def test_every_run_that_a_cap_allowed_is_in_the_partial_result(concurrency):
    host = SlowHost()
    result = evaluate(host, max_runs=10, concurrency=concurrency)
    assert (result.status, sum(row.runs for row in result.queries)) == ("capped", 10)


def test_an_outage_leaves_its_errors_in_the_rows_and_traces():
    assert "in a row" in evaluate(SlowHost(lambda text, prompt: CRASH)).stopped
    saved = json.loads(Path("out/result.json").read_text())
    assert sum(row["errors"] for row in saved["queries"]) == saved["runs"]["errors"] > 0
    assert "out of order" in Path("out", saved["queries"][0]["trace"]).read_text()


def test_a_tenth_of_the_queries_failing_side_by_side_is_no_outage():
    texts = [f"invoice {'broken' if n < 6 else 'number'} {n}" for n in range(60)]
    rows = [{"query": text, "should_trigger": True} for text in texts]
    Path("queries.json").write_text(json.dumps(rows))
    host = SlowHost(lambda text, prompt: CRASH if "broken" in prompt else None)
    assert evaluate(host).hosts[0].unanswered == 6


def test_a_dead_hosts_misses_do_not_outlive_its_repair():
    assert evaluate(SlowHost(lambda text, prompt: Observation())).no_signal
    host = SlowHost()
    assert evaluate(host).hosts[0].overall.before == 8 / 12


def test_near_misses_do_not_wait_for_a_straggler():
    class Straggling(SlowHost):
        async def observe(self, collection, prompt):
            if prompt.startswith("haiku"):
                near_miss.set()
            if prompt.startswith("payroll for last"):
                await asyncio.wait_for(near_miss.wait(), 60)
            return await super().observe(collection, prompt)

    near_miss = asyncio.Event()
    host = Straggling()
    assert evaluate(host).status == "finished"


def test_fresh_is_planned_in_full_and_retires_nothing_until_it_runs():
    host = SlowHost()
    host.info = host.info.model_copy(update={"paid": True})
    evaluate(host)
    assert evaluate(host, fresh=True, dry_run=True).plan.min_runs == 36
    declined = evaluate(host, fresh=True, approve=lambda plan: False)
    assert declined.status == "planned"
    assert evaluate(host).runs.launched == 0
    assert "without --fresh" in evaluate(host, fresh=True, max_runs=6).stopped
    assert evaluate(host).runs.launched == 30


def test_a_replayed_confirmation_says_so_and_new_test_queries_make_a_new_attempt():
    host = SlowHost()
    results = [optimize(host), optimize(host)]
    label(test=1)
    results.append(optimize(host))
    assert [result.confirmation.attempt for result in results] == [1, 1, 2]
    replayed = [any("no new evidence" in note for note in result.notes) for result in results]
    assert replayed == [False, True, False]


def test_two_commands_making_one_attempt_at_once_judge_the_same_runs():
    async def both():
        return await asyncio.gather(*(start(host, "optimize", out=out) for out in "ab"))

    host = SlowHost()
    whole = optimize(host, state="other.db")
    optimize(host, max_runs=whole.runs.launched - 2 * whole.confirmation.tests[0].after.total)
    host.slips = {row.query: 0.5 for row in whole.queries}
    one, two = asyncio.run(both())
    assert min(one.runs.launched, two.runs.launched) > 0
    assert one.confirmation == two.confirmation


def test_the_runs_that_an_inconclusive_result_asks_for_do_decide_it():
    host = SlowHost()
    label(train=1, validation=1)
    undecided = optimize(host, confirm_runs=1)
    assert undecided.verdict == "inconclusive"
    assert optimize(host, confirm_runs=undecided.confirmation.more_runs).verdict == "improved"


def test_a_loss_on_test_queries_says_how_many_more_would_decide_it():
    label(test=1)

    def spoilt(text, prompt):
        return Observation() if text == BETTER and "explain each step" in prompt else None

    host = SlowHost(spoilt)
    result = optimize(host)
    assert result.verdict == "inconclusive"
    assert any("whether the loss is real" in note for note in result.notes)


def test_a_candidate_that_loses_by_an_error_is_not_passed_over_in_silence():
    def crashing(text, prompt):
        return CRASH if text == BETTER and prompt.startswith("payroll using") else None

    host = SlowHost(crashing)
    assert any("went unanswered" in warning for warning in optimize(host).warnings)
