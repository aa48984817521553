"""A gate's check of stored runs, on a host that changes behind its name."""

import asyncio
import random

import pytest

from experiments.simulator.search import MemoryRecords
from optimizer import evaluate
from optimizer.core.errors import HostError, StaleRunsError
from optimizer.core.observation import Observation, Provider, RunError
from optimizer.core.query import Query
from optimizer.measure.evaluator import Evaluator
from optimizer.measure.runner import Runner
from optimizer.measure.scores import PassRule, clearly_differs
from optimizer.measure.spend import Spending
from optimizer.measure.staleness import PROBES, require_current
from tests.hosts.contract import make_collection
from tests.support.project import BY_TOPIC, spec, write_queries, write_skill

LEDGER = frozenset({"ledger"})
QUERIES = [Query(id=f"yes {n}", text=f"yes {n}", expected=LEDGER) for n in range(10)]
QUERIES += [Query(id=f"no {n}", text=f"no {n}", forbidden=LEDGER) for n in range(10)]


class Host:
    """`right` gives the chance of a right run of a prompt, or None for an error."""

    def __init__(self, right, proxy=False):
        self.info = Provider(label="host", identity="host", route="nobody", proxy=proxy)
        self.right, self.calls = right, 0

    def estimate(self, collection, prompt):
        return None

    async def observe(self, collection, prompt):
        self.calls += 1
        if (chance := self.right(prompt)) is None:
            return Observation(error=RunError(kind="crash", message="down"))
        loads = prompt.startswith("yes") == (random.random() < chance)
        return Observation(loaded=("ledger",) if loads else ())


def gate(records, host, collection, runs=3):
    """The queries that pass, and whether the stored runs were retired."""

    async def run():
        runner, retired = Runner(records, Spending()), False
        while True:
            evaluator = Evaluator(
                runner, [host], collection, runs=runs, threshold=0.5, repeats="until_settled"
            )
            scores = (await evaluator.settle_all(evaluator.original, QUERIES)).values()
            try:
                await require_current(evaluator, scores)
            except StaleRunsError:
                assert not retired
                retired = True
            else:
                return sum(score.passed for score in scores), retired

    return asyncio.run(run())


@pytest.fixture
def collection(tmp_path):
    random.seed(0)
    return make_collection(tmp_path)


@pytest.mark.parametrize("runs", [1, 3])
@pytest.mark.parametrize("lost", ["yes", "no", "02468"])
def test_a_pass_of_20_that_is_now_10_is_measured_again(collection, lost, runs):
    records = MemoryRecords()
    assert gate(records, Host(lambda prompt: 1), collection, runs) == (20, False)
    changed = Host(lambda prompt: not (prompt.startswith(lost) or prompt[-1] in lost))
    assert gate(records, changed, collection, runs) == (10, True)


@pytest.mark.parametrize(("proxy", "first", "again"), [(False, 40, PROBES), (True, 20, 0)])
def test_it_is_cheap_when_nothing_changed_and_free_when_nothing_was_reused(
    collection, proxy, first, again
):
    records, host = MemoryRecords(), Host(lambda prompt: 1, proxy)
    gate(records, host, collection)
    assert host.calls == first
    assert gate(records, host, collection) == (20, False)
    assert host.calls == first + again


def test_a_flaky_host_is_seldom_taken_for_a_changed_one(collection):
    host, alarms = Host(lambda prompt: 0.8 if prompt[-1] < "7" else 0.25), 0
    for _ in range(100):
        records = MemoryRecords()
        gate(records, host, collection)
        alarms += gate(records, host, collection)[1]
    assert alarms <= 8


def test_stored_runs_prove_nothing_of_a_host_that_is_down(collection):
    records = MemoryRecords()
    gate(records, Host(lambda prompt: 1), collection)
    with pytest.raises(HostError, match="down"):
        gate(records, Host(lambda prompt: None), collection)


@pytest.mark.parametrize(
    ("before", "after", "differs"),
    [((), (), True), (LEDGER, (), True), ((), LEDGER, True), (LEDGER, LEDGER, False)],
)
def test_a_score_that_stays_near_a_proxys_line_has_not_changed(before, after, differs):
    rule = PassRule(LEDGER, frozenset(), 0.5)
    old = rule.score("local", QUERIES[-1], [Observation(loaded=LEDGER, unsure=before)], [])
    new = rule.score("local", QUERIES[-1], [Observation(unsure=after)], [])
    assert clearly_differs(old, new) == differs
    assert not clearly_differs(old, old)


def test_a_gate_fails_once_a_variable_has_changed_its_command(monkeypatch):
    write_skill("skills", "books", "Keeps the ledger and the payroll.")
    write_queries("queries.json", ["ledger", "payroll"], ["rain"])
    decide = f"{BY_TOPIC}\nif topic == os.environ.get('DEAF_TO'): loaded = []"
    job = spec("skills/books", decide, queries="queries.json", fail_under=1)
    assert evaluate(job).exit_code == evaluate(job).exit_code == 0
    monkeypatch.setenv("DEAF_TO", "payroll")
    random.seed(0)
    changed = evaluate(job)
    assert (changed.exit_code, changed.runs.reused) == (1, 0)
