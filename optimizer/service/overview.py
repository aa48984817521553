"""How the jobs stand."""

from datetime import UTC, datetime

from optimizer.model.base import Frozen
from optimizer.model.job import JobRun, ProposalStatus
from optimizer.model.result import Verdict
from optimizer.service.job_file import Job
from optimizer.store.database import Database
from optimizer.store.jobs import history, proposals_of


class ProposalLine(Frozen):
    folder: str
    status: ProposalStatus
    delivered_at: datetime


class Standing(Frozen):
    name: str
    schedule: str | None
    timezone: str
    next_run: datetime | None
    last_run: JobRun | None
    verdict: Verdict | None
    pass_rate: float | None
    proxy: bool
    """These three come from the last tuning that finished, which quiet runs leave standing."""
    runs: int
    cost: float | None
    """Spent by all the job's runs; the cost is None if some of it has no known price."""
    proposals: tuple[ProposalLine, ...]


def standing(database: Database, job: Job) -> Standing:
    runs = history(database, job.name)
    last = runs[0] if runs else None
    tuned = next((run for run in runs if run.verdict), None)
    costs = [run.cost for run in runs if run.cost is not None]
    return Standing(
        name=job.name,
        schedule=job.schedule,
        timezone=job.timezone,
        next_run=(last.resumes_at if last else None) or job.next_tick(datetime.now(UTC)),
        last_run=last,
        verdict=tuned.verdict if tuned else None,
        pass_rate=tuned.pass_rate if tuned else None,
        proxy=bool(tuned and tuned.proxy),
        runs=sum(run.runs for run in runs),
        cost=round(sum(costs), 6) if len(costs) == len(runs) else None,
        proposals=tuple(
            ProposalLine(folder=found.folder, status=found.status, delivered_at=found.delivered_at)
            for found in proposals_of(database, job.name)
        ),
    )
