import asyncio
import sqlite3
from contextlib import closing, suppress

import pytest

from optimizer.core.errors import CapReachedError, HostError, StaleRunsError
from optimizer.core.observation import Estimate, Observation, Provider, RunError, Usage
from optimizer.measure.runner import Runner
from optimizer.measure.spend import Spending
from optimizer.measure.together import together
from optimizer.store.records import Store

HOST = Provider(label="host", identity="host", route="you", concurrency=8)


def price():
    return Estimate(likely=0.1, most=0.1)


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
        runner = Runner(store, Spending(**caps))
        asked = (runner.run(HOST, "variant", f"prompt {n}", 0, calls, price) for n in range(count))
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
    assert runner.spending.cost == pytest.approx(len(calls.crowds) * real_cost)
    assert 0.5 < runner.spending.cost <= 1.0 + 1e-9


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


def answers_as(*models):
    return Calls(lambda n: Observation(model=models[(n - 1) % len(models)]))


def measure_both(store, calls, variants=("original", "candidate")):
    """As a command does. Returns the models that were compared, and how often it started over."""

    async def run():
        runner = Runner(store, Spending())
        for restarts in range(3):
            with suppress(StaleRunsError):
                runs = []
                for variant in variants:
                    runs += await together(
                        runner.run(HOST, variant, f"prompt {n}", 0, calls, price) for n in range(40)
                    )
                return {run.model for run in runs}, restarts
        raise AssertionError("it never stops starting over")

    return asyncio.run(run())


@pytest.mark.parametrize("variants", [("original", "candidate"), ("candidate", "original")])
def test_stored_runs_of_another_model_are_retired_and_measured_again(store, variants):
    measure_both(store, answers_as("old"), ["original"])
    new = answers_as("new")
    assert measure_both(store, new, variants) == ({"new"}, 1)
    paid = len(new.crowds)
    assert paid <= 80 + (HOST.concurrency if variants[0] == "original" else 40)
    assert measure_both(store, new) == ({"new"}, 0)
    assert len(new.crowds) == paid


def test_two_stored_arms_of_different_models_are_not_compared(store):
    measure_both(store, answers_as("old"), ["original"])
    measure_both(store, answers_as("new"), ["candidate"])
    assert measure_both(store, answers_as("new")) == ({"new"}, 1)


def test_a_host_that_picks_a_model_for_each_prompt_starts_over_only_once(store):
    assert measure_both(store, answers_as("fast", "deep")) == ({"fast", "deep"}, 1)
    again = answers_as("fast", "deep")
    assert measure_both(store, again) == ({"fast", "deep"}, 0)
    assert again.crowds == []


def test_a_locked_state_does_not_hold_up_the_event_loop(store, tmp_path):
    with closing(sqlite3.connect(tmp_path / "state.db", isolation_level=None)) as other:

        async def run():
            other.execute("BEGIN IMMEDIATE")
            # Only the loop can release the lock.
            asyncio.get_running_loop().call_later(0.3, other.execute, "COMMIT")
            await Runner(store, Spending()).run(
                HOST, "variant", "prompt 0", 0, answers_as("m"), price
            )

        asyncio.run(run())
    assert ask(store, answers_as("m"), 1)[0].counts.reused == 1
