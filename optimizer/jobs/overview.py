"""How the jobs stand."""

from datetime import UTC, datetime

from optimizer.core.base import Frozen
from optimizer.core.job import JobTurn, ProposalStatus
from optimizer.core.result import Verdict
from optimizer.jobs.job_file import Job
from optimizer.store.database import Database
from optimizer.store.jobs import history, proposals_of


class ProposalLine(Frozen):
    folder: str
    status: ProposalStatus
    delivered_at: datetime
    proxy: bool


class JobStanding(Frozen):
    name: str
    schedule: str | None
    timezone: str
    next_run: datetime | None
    last_run: JobTurn | None
    verdict: Verdict | None
    pass_rate: float | None
    proxy: bool
    """These three come from the last tuning that finished, which quiet runs leave standing."""
    runs: int
    cost: float | None
    """Spent by all the job's runs; the cost is None if some of it has no known price."""
    proposals: tuple[ProposalLine, ...]


def standing(database: Database, job: Job) -> JobStanding:
    turns = history(database, job.name)
    last = turns[0] if turns else None
    tuned = next((turn for turn in turns if turn.verdict), None)
    costs = [turn.cost for turn in turns if turn.cost is not None]
    return JobStanding(
        name=job.name,
        schedule=job.schedule,
        timezone=job.timezone,
        next_run=(last.resumes_at if last else None) or job.next_tick(datetime.now(UTC)),
        last_run=last,
        verdict=tuned.verdict if tuned else None,
        pass_rate=tuned.pass_rate if tuned else None,
        proxy=bool(tuned and tuned.proxy),
        runs=sum(turn.runs for turn in turns),
        cost=round(sum(costs), 6) if len(costs) == len(turns) else None,
        proposals=tuple(
            ProposalLine.model_validate(found.model_dump(include=set(ProposalLine.model_fields)))
            for found in proposals_of(database, job.name)
        ),
    )
