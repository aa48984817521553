"""Jobs whose rewriter is a model, which also drafts, labels and audits."""

import json
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest

from experiments.rig import ledger
from experiments.simulator.host import SimulatedHost, SimulatedModel
from optimizer.core.errors import UsageLimitError
from optimizer.core.observation import Completion, Estimate, RunError, Usage
from optimizer.run.apply import read_result
from optimizer.run.hooks import Hooks
from optimizer.store.jobs import claim
from optimizer.store.records import Store
from optimizer.store.spending import Caps, StoreGate
from tests.support.jobs import HOOK

PRICE = 0.1


class PaidModel(SimulatedModel):
    def __init__(self):
        super().__init__(lambda task, prompt: ledger.answer(prompt))
        self.info = self.info.model_copy(update={"paid": True})
        self.is_down = lambda: False

    def estimate(self, prompt):
        return Estimate(likely=PRICE, most=PRICE)

    async def complete(self, prompt, task):
        if self.is_down():
            return Completion(error=RunError(kind="api", message="overloaded"))
        reply = await super().complete(prompt, task)
        return reply.model_copy(update={"usage": Usage(cost=PRICE)})


class LedgerJob:
    def __init__(self, project):
        self.project, self.skill = project, ledger.write_skill(project.folder / "ledger")
        ledger.write_queries(self.skill / "queries.json")
        self.host, self.model = SimulatedHost(self._decide, cost=0.001), PaidModel()
        self.deaf_to = ()
        self.before_run = lambda: None
        project.hooks = Hooks(hosts={"command:a": self.host}, models={"command:m": self.model})

    def _decide(self, collection, prompt, earlier):
        self.before_run()
        heard = not any(topic in prompt for topic in self.deaf_to)
        return ["ledger"] if heard and ledger.loads(prompt, collection.slots[0].text) else []

    def turn(self, top=None, **keys):
        job = {"name": "ledger", "path": "ledger", "hook": HOOK}
        job |= {"hosts": ["command:a"], "rewriter": "command:m"}
        self.project.write_jobs(job | keys, **top or {})
        return self.project.run(wait=False)

    def asked_twice(self):
        return [call for call, times in Counter(self.model.calls).items() if times > 1]


def spend_elsewhere(project, cost):
    with closing(Store.open(project.folder / ".optimize-description/state.db")) as store:
        hold = claim(store.database, "other", "worker", tick=None)
        StoreGate(hold, Caps(), Caps(), free_runs=False).reserve(0, cost)
        hold.record(status="quiet")


@pytest.fixture
def job(project):
    return LedgerJob(project)


def test_a_turn_drafts_and_confirms_and_the_next_pays_for_a_canary_alone(job):
    first = job.turn()
    result = read_result(Path(first.proposal))
    assert (result.verdict, result.covers) == ("improved", "unseen_queries")
    assert Path(first.proposal, "queries.drafted.json").exists()
    assert {task for task, _ in job.model.calls} == {"draft", "label", "rewrite", "audit"}
    calls = len(job.model.calls)
    assert first.cost == pytest.approx(first.runs * 0.001 + calls * PRICE)

    job.host.asked.clear()
    again = [job.turn(), job.turn()]
    assert [(turn.status, turn.runs) for turn in again] == [("quiet", 10)] * 2
    assert len(job.model.calls) == calls
    # Only misses were run twice. Watching those alone would miss a loss, and favour an alarm.
    assert {prompt for _, prompt in job.host.asked} == {row.query for row in result.queries}

    job.deaf_to = ledger.SITUATIONS[:6]
    assert job.turn().drift or job.turn().drift


@pytest.mark.parametrize("authors", [0, 8])
def test_drafted_queries_are_watched_where_the_author_has_few(job, authors):
    (job.skill / "queries.json").unlink()
    if authors:
        ledger.write_queries(job.skill / "queries.json", authors)
    assert job.turn().verdict == "improved"
    job.host.asked.clear()
    assert [job.turn().status, job.turn().status, len(job.host.asked)] == ["quiet", "quiet", 20]


def test_a_new_body_keeps_the_open_proposal_and_sends_no_second_notice(job):
    folder = job.turn().proposal
    with (job.skill / "SKILL.md").open("a", encoding="utf-8") as file:
        file.write("Round to whole cents.\n")
    assert job.turn().proposal is None
    assert job.project.hook_calls() == [("proposal", folder)]
    assert job.project.diffs() == [Path(folder, "proposed.diff")]


def test_a_daily_cap_bounds_the_models_calls_and_none_is_paid_for_twice(job, monkeypatch):
    turns = []
    for day in range(1, 10):
        # Other jobs have spent all but 25 cents of the day's cap.
        monkeypatch.setattr("optimizer.store.spending._today", lambda day=day: str(day))
        spend_elsewhere(job.project, 2.75)
        before = len(job.model.calls)
        turns.append(job.turn(top={"daily_max_cost": 3}))
        assert len(job.model.calls) - before <= 2
        if turns[-1].status != "capped":
            break
    assert (len(turns) > 2, turns[-1].verdict, job.asked_twice()) == (True, "improved", [])
    assert read_result(Path(turns[-1].proposal)).covers == "unseen_queries"


@pytest.mark.parametrize("cap", [{"max_runs": 40}, {"max_cost": 0.25}])
def test_without_queries_a_low_cap_gets_further_each_turn_and_pays_for_nothing_twice(job, cap):
    (job.skill / "queries.json").unlink()
    turns = [job.turn(**cap)]
    while turns[-1].status == "capped" and len(turns) < 12:
        turns.append(job.turn(**cap))
    assert (len(turns) > 1, turns[-1].verdict, job.asked_twice()) == (True, "improved", [])
    assert max(turn.runs for turn in turns) <= cap.get("max_runs", 250)
    assert max(turn.cost for turn in turns) <= cap.get("max_cost", 4) + 1e-9


def test_the_cap_on_runs_bounds_the_models_calls_when_the_runs_are_stored(job):
    job.turn(grow=0)
    calls = len(job.model.calls)
    job.model.info = job.model.info.model_copy(update={"identity": "another model"})
    capped = job.turn(grow=0, rewrites=3, max_runs=1, canary_runs=0)
    assert (capped.exit_code, len(job.model.calls) - calls) == (4, 1)
    assert "1 paid model call" in capped.message


def test_a_turn_that_was_cut_short_goes_on_with_the_same_method(job):
    def limit():
        if job.host.asked.total() == 90:
            raise UsageLimitError("Used up.")

    job.before_run = limit
    assert job.turn(max_runs=170).status == "waiting"
    resumed = job.turn(max_runs=170)
    assert read_result(Path(resumed.proposal)).covers == "unseen_queries"
    assert (resumed.runs <= 170, job.asked_twice()) == (True, [])


def test_a_higher_cap_starts_the_search_that_a_low_one_ruled_out(job):
    file = job.skill / "queries.json"
    passing = [
        row
        for row in json.loads(ledger.write_queries(file, 32).read_bytes())
        if row["should_trigger"] == ledger.loads(row["query"], ledger.description())
    ]
    file.write_text(json.dumps(passing), encoding="utf-8")
    assert job.turn(max_runs=100).verdict == "unchanged"
    assert job.turn(max_runs=100).status == "quiet"
    assert job.turn(max_runs=300).verdict == "improved"


@pytest.mark.parametrize("outage", [1, 3])
def test_a_tuning_whose_drafts_failed_is_tried_once_more(job, outage):
    def after_the_audit():
        return len(turns) < outage and "audit" in {task for task, _ in job.model.calls[-1:]}

    job.model.is_down, turns = after_the_audit, []
    for _ in range(3):
        turns.append(job.turn())
    assert [turn.status for turn in turns] == ["tuned", "tuned", "quiet"]
    assert (turns[0].proposal, bool(turns[1].proposal)) == (None, outage == 1)
