"""Jobs' turns and proposals, and the hold that lets one worker at a time run a job."""

import json
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, TypeVar

from pydantic import BaseModel
from sqlalchemy import ColumnElement, Connection, Row, Select, and_, select, update

from optimizer.core.errors import CapReachedError
from optimizer.core.job import UNFINISHED, HookStatus, JobTurn, Memory, Proposal, ProposalStatus
from optimizer.store.database import Database
from optimizer.store.tables import job_runs, jobs, proposals
from optimizer.store.workers import living

T = TypeVar("T")


class HoldLostError(CapReachedError):
    """This worker was taken for dead. Like a cap, it ends a run with nothing more spent."""


@dataclass(frozen=True)
class Hold:
    """One worker's right to run a job. Nothing can be written through it once it is lost."""

    database: Database
    worker: str
    number: int
    turn: JobTurn
    """As it was when claimed."""

    @property
    def row(self) -> ColumnElement[bool]:
        return and_(job_runs.c.job == self.turn.job, job_runs.c.number == self.number)

    def require(self, holder: str | None) -> None:
        if holder != self.worker:
            raise HoldLostError("Another worker has taken this job over.")

    def write(self, work: Callable[[Connection], T]) -> T:
        def if_held(connection: Connection) -> T:
            self.require(connection.scalar(select(job_runs.c.worker).where(self.row)))
            return work(connection)

        return self.database.run_alone(if_held)

    def memory(self) -> Memory:
        stored = select(jobs.c.memory).where(jobs.c.name == self.turn.job)
        text = self.database.run(lambda connection: connection.scalar(stored))
        return Memory(**json.loads(text or "{}"))

    def remember(self, **changes: object) -> None:
        text = _dump(self.memory().model_copy(update=changes))
        upsert = (
            self.database.insert(jobs)
            .values(name=self.turn.job, memory=text)
            .on_conflict_do_update(index_elements=["name"], set_={"memory": text})
        )
        self.write(lambda connection: connection.execute(upsert))

    def current(self) -> JobTurn:
        stored = select(job_runs).where(self.row)
        return _job_turn(self.database.run(lambda connection: connection.execute(stored).one()))

    def record(self, **changes: object) -> JobTurn:
        """Update the turn. With any status but `running`, the job is free to be claimed."""
        turn = self.current().model_copy(update=changes)
        change = update(job_runs).where(self.row).values(record=_dump(turn))
        self.write(lambda connection: connection.execute(change))
        return turn

    def note(self, text: str) -> None:
        self.record(notes=(*self.current().notes, text))

    def add_proposal(self, proposal: Proposal) -> None:
        values = {"record": _dump(proposal), "status": proposal.status, "hook": proposal.hook}
        upsert = (
            self.database.insert(proposals)
            .values(job=proposal.job, id=proposal.id, **values)
            .on_conflict_do_update(index_elements=["job", "id"], set_=values)
        )
        self.write(lambda connection: connection.execute(upsert))

    def rebase(self, proposal: Proposal) -> None:
        """Keep its new edits and bases. Its status, which the author may change, stays."""
        change = update(proposals).where(_row_of(proposal)).values(record=_dump(proposal))
        self.write(lambda connection: connection.execute(change))

    def mark_hook(self, proposal: Proposal, hook: HookStatus) -> None:
        mark = update(proposals).where(_row_of(proposal)).values(hook=hook)
        self.write(lambda connection: connection.execute(mark))


def claim(
    database: Database, job: str, worker: str, *, tick: datetime | None, wait: bool = True
) -> Hold | JobTurn:
    """Start a turn or take up an unfinished one. Failing that, return the one that is in the way.

    That turn has a live worker, waits for a usage limit, or ended after `tick` was due.
    """

    def take(connection: Connection) -> Hold | JobTurn:
        now = datetime.now(UTC)
        row = connection.execute(_newest_first(job).limit(1)).first()
        last = _job_turn(row) if row else None
        if row and last and last.status in UNFINISHED:
            if last.status == "running" and row.worker in living(connection) - {worker}:
                return last
            if wait and last.resumes_at and now < last.resumes_at:
                return last
            again = {"status": "running", "resumes_at": None, "exit_code": 0}
            hold = Hold(database, worker, row.number, last.model_copy(update=again))
            taken = update(job_runs).where(hold.row).values(worker=worker, record=_dump(hold.turn))
            connection.execute(taken)
            return hold
        if last and _ended_since(last, tick):
            return last
        turn = JobTurn(id=uuid.uuid4().hex[:12], job=job, due_at=tick or now, started_at=now)
        hold = Hold(database, worker, row.number + 1 if row else 1, turn)
        connection.execute(
            job_runs.insert().values(
                job=job,
                number=hold.number,
                record=_dump(turn),
                worker=worker,
                runs=0,
                cost=0,
            )
        )
        return hold

    return database.run_alone(take)


def _ended_since(turn: JobTurn, tick: datetime | None) -> bool:
    if tick is None or turn.finished_at is None:
        return False
    return tick <= max(turn.finished_at, turn.due_at)


def history(database: Database, job: str, limit: int | None = None) -> list[JobTurn]:
    """A job's turns, newest first. One whose worker has died is shown as interrupted."""
    newest = _newest_first(job).limit(limit)
    rows = database.run(lambda connection: connection.execute(newest).all())
    turns = [_job_turn(row) for row in rows]
    if turns and turns[0].status == "running":
        alive = database.run(lambda connection: living(connection, strike_off=False))
        if rows[0].worker not in alive:
            message = "Its worker has died; it goes on at the next turn."
            turns[0] = turns[0].model_copy(update={"status": "interrupted", "message": message})
    return turns


def proposals_of(database: Database, job: str) -> list[Proposal]:
    """A job's proposals, oldest first."""
    stored = select(proposals).where(proposals.c.job == job)
    found = [
        Proposal(**json.loads(row.record) | {"status": row.status, "hook": row.hook})
        for row in database.run(lambda connection: connection.execute(stored).all())
    ]
    return sorted(found, key=lambda proposal: proposal.delivered_at)


def set_status(database: Database, proposal: Proposal, status: ProposalStatus) -> None:
    """The author may decline a proposal while its job is running, and nothing undoes that."""
    change = update(proposals).where(_row_of(proposal), proposals.c.status != "declined")
    database.run(lambda connection: connection.execute(change.values(status=status)))


def _newest_first(job: str) -> Select[Any]:
    return select(job_runs).where(job_runs.c.job == job).order_by(job_runs.c.number.desc())


def _row_of(proposal: Proposal) -> ColumnElement[bool]:
    return and_(proposals.c.job == proposal.job, proposals.c.id == proposal.id)


def _job_turn(row: Row[Any]) -> JobTurn:
    """The row counts what passed the gate, even in a turn that crashed; free runs do not."""
    fields = json.loads(row.record)
    cost = None if fields["cost"] is None else round(row.cost, 6)
    return JobTurn(**fields | {"runs": max(row.runs, fields["runs"]), "cost": cost})


def _dump(record: BaseModel) -> str:
    # pydantic's own JSON refuses lone surrogates.
    return json.dumps(
        record.model_dump(),
        default=lambda value: sorted(value) if isinstance(value, frozenset) else str(value),
    )
