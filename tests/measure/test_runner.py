import asyncio

import pytest

from optimizer.errors import CapReachedError, HostError
from optimizer.measure.budget import Budget
from optimizer.measure.runner import Runner
from optimizer.model.observation import Observation, Provider, RunError, Usage
from optimizer.store.records import Store

HOST = Provider(label="host", identity="host", route="you", run_cost=0.1, concurrency=8)


class Calls:
    """Counts calls, and how many were in flight as each began."""

    def __init__(self, answer):
        self.answer, self.flying, self.crowds = answer, 0, []

    async def __call__(self):
        self.flying += 1
        self.crowds.append(self.flying)
        number = len(self.crowds)
        for _ in range(3):
            await asyncio.sleep(0)
        self.flying -= 1
        return self.answer(number)


@pytest.fixture
def store(tmp_path):
    opened = Store.open(tmp_path / "state.db")
    yield opened
    opened.close()


def ask(store, calls, count, **caps):
    async def run():
        runner = Runner(store, Budget(**caps))
        asked = (runner.run(HOST, "scene", f"prompt {n}", 0, calls) for n in range(count))
        return runner, await asyncio.gather(*asked, return_exceptions=True)

    return asyncio.run(run())


def test_the_run_cap_holds_with_many_in_flight(store):
    calls = Calls(lambda n: Observation())
    _, answers = ask(store, calls, 40, max_runs=13)
    assert len(calls.crowds) == 13
    assert max(calls.crowds) == 8
    assert sum(isinstance(answer, CapReachedError) for answer in answers) == 27


@pytest.mark.parametrize("real_cost", [0.02, 0.1, 0.3])
def test_the_money_cap_holds_even_if_the_estimate_is_wrong(store, real_cost):
    calls = Calls(lambda n: Observation(usage=Usage(cost=real_cost)))
    runner, _ = ask(store, calls, 100, max_cost=1.0)
    assert runner.budget.cost == pytest.approx(len(calls.crowds) * real_cost)
    assert 0.5 < runner.budget.cost <= 1.0 + 1e-9


def test_concurrency_falls_under_rate_limits_and_recovers(store):
    calls = Calls(lambda n: Observation(throttled=n <= 30))
    ask(store, calls, 120)
    assert max(calls.crowds[24:30]) <= 2
    assert max(calls.crowds[-20:]) == 8


def test_an_error_is_asked_again_and_never_reused(store):
    broken = Observation(error=RunError(kind="crash", message="no"))
    runner, answers = ask(store, Calls(lambda n: broken), 1)
    assert (answers[0].error.kind, runner.counts.errors) == ("crash", 3)
    runner, answers = ask(store, Calls(lambda n: broken if n == 1 else Observation()), 1)
    assert answers[0].error is None
    assert (runner.counts.launched, runner.counts.reused) == (2, 0)


def test_an_outage_stops_the_rest(store):
    calls = Calls(lambda n: Observation(error=RunError(kind="api", message="down")))
    _, answers = ask(store, calls, 500)
    assert len(calls.crowds) < 25
    assert isinstance(answers[-1], HostError)


def test_a_secret_is_masked_before_it_is_stored(store, monkeypatch):
    monkeypatch.setenv("VENDOR_API_KEY", "hunter2-hunter2")
    leaky = Observation(reply="it is hunter2-hunter2", trace="key=hunter2-hunter2")
    ask(store, Calls(lambda n: leaky), 1)
    runner, answers = ask(store, Calls(lambda n: leaky), 1)
    assert runner.counts.reused == 1
    assert answers[0].reply == "it is [redacted]"
    assert "hunter2" not in answers[0].trace
