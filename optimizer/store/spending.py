"""Caps that are kept in the store, so that they survive a crash and hold across workers."""

import uuid
from datetime import UTC, datetime
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, select, update

from optimizer.core.errors import Cap, CapReachedError
from optimizer.store.database import Database
from optimizer.store.jobs import Hold
from optimizer.store.tables import days, job_runs

_ROUNDING = 1e-9
_DAILY: tuple[Cap, Cap] = ("daily_max_runs", "daily_max_cost")
_READ_DAY = select(days.c.runs, days.c.cost).where(days.c.day == bindparam("date"))
_WRITE_DAY = update(days).where(days.c.day == bindparam("date"))


class Caps(NamedTuple):
    runs: int | None = None
    cost: float | None = None


class Spent(NamedTuple):
    runs: int = 0
    cost: float = 0


class Ticket(NamedTuple):
    day: str
    cost: float


class StoreGate:
    """Counts a call before it starts, so one that dies with its worker stays counted."""

    def __init__(self, hold: Hold, job: Caps, daily: Caps, *, free_runs: bool) -> None:
        self._hold, self._job, self._daily, self._free_runs = hold, job, daily, free_runs
        # Built once: all workers wait while one of them runs these.
        row = job_runs.c
        self._read = select(row.worker, row.runs, row.cost, row.last_entry).where(hold.row)
        self._write = update(job_runs).where(hold.row)
        self._start_day = hold.database.insert(days).on_conflict_do_nothing()

    @property
    def cost_cap(self) -> Cap:
        own, daily = self._job.cost, self._daily.cost
        is_daily = daily is not None and (own is None or daily < own)
        return "daily_max_cost" if is_daily else "max_cost"

    def reserve(self, runs: int, cost: float) -> Ticket:
        ticket = Ticket(_today(), cost)
        self._enter(ticket.day, Spent(0 if self._free_runs else runs, cost), capped=True)
        return ticket

    def settle(self, ticket: Ticket, cost: float) -> None:
        self._enter(ticket.day, Spent(0, cost - ticket.cost), capped=False)

    def _enter(self, day: str, more: Spent, *, capped: bool) -> None:
        if more == Spent():
            return
        hold, entry = self._hold, uuid.uuid4().hex

        def add(connection: Connection) -> None:
            worker, runs, cost, last_entry = connection.execute(self._read).one()
            if last_entry == entry:
                return
            before = _spent_on(connection, day)
            of_job = Spent(runs + more.runs, cost + more.cost)
            of_day = Spent(before.runs + more.runs, before.cost + more.cost)
            if capped:  # a call that was made is counted even if the job has been taken over
                hold.require(worker)
                _check(of_job, more, self._job, "the job's cap", ("max_runs", "max_cost"))
                _check(of_day, more, self._daily, "the daily cap", _DAILY)
            if before == Spent():
                connection.execute(self._start_day, {"day": day, **before._asdict()})
            connection.execute(self._write, {"last_entry": entry, **of_job._asdict()})
            connection.execute(_WRITE_DAY, {"date": day, **of_day._asdict()})

        hold.database.run_alone(add)


def spent_today(database: Database) -> Spent:
    return database.run(lambda connection: _spent_on(connection, _today()))


def _today() -> str:
    return datetime.now(UTC).date().isoformat()


def _spent_on(connection: Connection, day: str) -> Spent:
    row = connection.execute(_READ_DAY, {"date": day}).first()
    return Spent(row.runs, row.cost) if row else Spent()


def _check(total: Spent, more: Spent, caps: Caps, name: str, keys: tuple[Cap, Cap]) -> None:
    runs_key, cost_key = keys
    if more.runs and caps.runs is not None and total.runs > caps.runs:
        message = f"Stopped at {name} of {caps.runs} runs ({runs_key})."
        raise CapReachedError(message, runs_key, caps.runs)
    if more.cost and caps.cost is not None and total.cost > caps.cost + _ROUNDING:
        message = f"Stopped at {name} of ${caps.cost:g} ({cost_key})."
        raise CapReachedError(message, cost_key, caps.cost)
