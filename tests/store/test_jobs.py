"""Holds, caps and liveness, on SQLite and on Postgres."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from sqlalchemy import update

from optimizer.core.errors import CapReachedError
from optimizer.store import tables, workers
from optimizer.store.jobs import Hold, HoldLostError, claim, history
from optimizer.store.spending import Caps, Spent, StoreGate, spent_today


@pytest.fixture
def database(store):
    for worker in "abcd":
        workers.beat(store.database, worker)
    return store.database


def gate(hold, job=None, daily=None):
    return StoreGate(hold, job or Caps(), daily or Caps(), free_runs=False)


def fall_silent(database, worker):
    elsewhere = update(tables.workers).where(tables.workers.c.id == worker)
    database.run(lambda c: c.execute(elsewhere.values(machine="another", seen_at=0)))


def test_one_of_many_workers_gets_a_job(database):
    with ThreadPoolExecutor(4) as pool:
        claims = list(pool.map(lambda worker: claim(database, "job", worker, tick=None), "abcd"))
    assert sum(isinstance(found, Hold) for found in claims) == 1


def test_a_silent_workers_run_is_taken_over_with_its_spending_and_it_can_do_no_more(database):
    first = claim(database, "job", "a", tick=None)
    first.remember(settled="before \udc80")
    in_flight = gate(first).reserve(1, 0.5)
    assert history(database, "job")[0].status == "running"
    fall_silent(database, "a")
    assert history(database, "job")[0].status == "interrupted"
    assert "a" in database.run(lambda c: workers.living(c, trust_silence=False))

    second = claim(database, "job", "b", tick=None)
    assert (second.turn.id, second.turn.runs) == (first.turn.id, 1)
    assert second.memory().settled == "before \udc80"
    for write in (lambda: gate(first).reserve(1, 0), first.remember, first.record):
        with pytest.raises(HoldLostError):
            write()
    gate(first).settle(in_flight, 0.2)
    assert [(run.runs, run.cost) for run in history(database, "job")] == [(1, 0.2)]


def test_the_daily_cap_is_never_passed_by_workers_at_once(database):
    def spend(worker):
        own, granted = gate(claim(database, worker, worker, tick=None), daily=Caps(runs=50)), 0
        with suppress(CapReachedError):
            while own.reserve(1, 0):
                granted += 1
        return granted

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(spend, "abcd")) == spent_today(database).runs == 50


def test_money_is_reserved_then_settled(database):
    own = gate(claim(database, "job", "a", tick=None), job=Caps(runs=2, cost=1))
    ticket = own.reserve(1, 0.75)
    with pytest.raises(CapReachedError, match="max_cost"):
        own.reserve(1, 0.5)
    own.settle(ticket, 0.25)
    own.reserve(1, 0.5)
    own.reserve(0, 0.25)  # a rewrite is not a run
    assert spent_today(database) == Spent(2, 1)


def test_a_commit_whose_answer_was_lost_counts_once(database, monkeypatch):
    own, run_alone = gate(claim(database, "job", "a", tick=None)), database.run_alone
    monkeypatch.setattr(database, "run_alone", lambda work: [run_alone(work) for _ in range(2)])
    own.settle(own.reserve(1, 1), 0.25)
    assert spent_today(database) == Spent(1, 0.25)
