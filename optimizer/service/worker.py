"""A process that runs jobs. Whatever happens to one job, it is recorded and stops no other."""

import asyncio
import logging
import signal
import threading
import uuid
from collections.abc import Coroutine, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

from optimizer.api.session import RESUME
from optimizer.api.signals import stop_signals
from optimizer.errors import CapReachedError, OptimizerError, UsageLimitError
from optimizer.model.job import UNFINISHED, JobRun, JobStatus
from optimizer.model.result import Result
from optimizer.redact import redact
from optimizer.service import hook
from optimizer.service.job_file import Job, JobFile
from optimizer.service.logs import log
from optimizer.service.run_folders import hide_from_git, run_folder, write_failure
from optimizer.service.turn import Turn
from optimizer.store import workers
from optimizer.store.database import StoreError
from optimizer.store.jobs import Hold, HoldLostError, claim
from optimizer.store.records import Store

BEAT_SECONDS = 2.0
_UNKNOWN_RESET = timedelta(hours=1)
_SHORTEST_WAIT = timedelta(seconds=5)
_STOP_CHECK_SECONDS = 0.1


class Ending(NamedTuple):
    status: JobStatus
    message: str
    exit_code: int = 0
    resumes_at: datetime | None = None


_INTERRUPTED = Ending("interrupted", "Stopped by a signal; it goes on at the next start.", 130)


@dataclass(frozen=True)
class Worker:
    id: str
    file: JobFile
    store: Store
    stopping: threading.Event

    def run_job(self, job: Job, *, tick: datetime | None = None, wait: bool = True) -> JobRun:
        """Blocks until the job has had its turn. Only a failure of the store is raised."""
        hold = claim(self.store.database, job.name, self.id, tick=tick, wait=wait)
        if isinstance(hold, JobRun):
            return _passed_over(hold)
        log("job_started", job=job.name, run=hold.run.id, worker=self.id)
        try:
            run = self._see_through(job, hold)
        except HoldLostError:
            return _passed_over(hold.run)
        fields = run.model_dump(exclude={"id", "due_at", "started_at", "finished_at"})
        level = {"failed": logging.ERROR}.get(run.status, logging.WARNING)
        log("job_ended", level if run.exit_code else logging.INFO, run=run.id, **fields)
        return run

    def _see_through(self, job: Job, hold: Hold) -> JobRun:
        folder = run_folder(self.store.database, job, hold.run)
        ending = self._take_turn(job, hold, folder)
        ending = ending._replace(message=self._name_money_cap(job, ending.message))
        if ending.status == "failed":
            hold.record(folder=str(folder))
            write_failure(folder, f"{job.name}: {ending.message}")
            hook.announce_failure(hold, job, folder, ending.exit_code)
        elif ending.status in ("quiet", "tuned"):
            hold.remember(reported_failure=None)
            if problem := hook.announce_proposals(hold, job):
                ending = Ending("failed", f"{ending.message} {problem}", 1)
        final = ending._asdict() | {
            "message": redact(ending.message),
            "finished_at": None if ending.status in UNFINISHED else datetime.now(UTC),
        }
        if delivered := hold.current().proposal:
            final["folder"] = delivered
        return hold.record(**final)

    def _take_turn(self, job: Job, hold: Hold, folder: Path) -> Ending:
        turn = Turn(job, hold, self.store, self.file.settings, folder)
        try:
            hide_from_git(folder)
            return _ending_of(asyncio.run(self._until_stopped(turn.take())))
        except (StoreError, HoldLostError):
            raise
        except asyncio.CancelledError:
            return _INTERRUPTED
        except UsageLimitError as limit:
            return _waiting(str(limit), limit.resets_at)
        except CapReachedError as cap:
            return Ending("capped", f"{cap} {RESUME}", cap.exit_code)
        except OptimizerError as failure:
            return Ending("failed", str(failure), failure.exit_code)
        except OSError as failure:
            return Ending("failed", f"{failure}", OptimizerError.exit_code)
        except Exception as failure:
            log("job_crashed", logging.ERROR, exc_info=True, job=job.name)
            return Ending("failed", f"{type(failure).__name__}: {failure}", 1)

    def _name_money_cap(self, job: Job, message: str) -> str:
        """A run is given the lower of the two caps, and knows it only by the flag's name."""
        own, daily = job.spec.max_cost, self.file.settings.daily_max_cost
        is_daily = daily is not None and (own is None or daily < own)
        return message.replace("--max-cost", "daily_max_cost" if is_daily else "max_cost")

    async def _until_stopped(self, work: Coroutine[Any, Any, Result | None]) -> Result | None:
        task = asyncio.create_task(work)
        while not (task.done() or self.stopping.is_set()):
            await asyncio.wait([task], timeout=_STOP_CHECK_SECONDS)
        task.cancel()
        return await task


@contextmanager
def open_worker(file: JobFile) -> Iterator[Worker]:
    """A worker that shows others that it is alive, for as long as it is open."""
    with closing(Store.open(file.state)) as store:
        worker = Worker(uuid.uuid4().hex[:12], file, store, store.database.stopping)
        closed = threading.Event()

        def keep_beating() -> None:
            while not closed.wait(BEAT_SECONDS):
                with suppress(StoreError):  # the jobs meet the same failure, and report it
                    workers.beat(store.database, worker.id)

        workers.beat(store.database, worker.id)
        threading.Thread(target=keep_beating, daemon=True).start()
        try:
            yield worker
        finally:
            closed.set()
            with suppress(StoreError):
                workers.leave(store.database, worker.id)


def stop_on_signals(worker: Worker) -> None:
    for number in stop_signals():
        signal.signal(number, lambda *_: worker.stopping.set())


def _ending_of(result: Result | None) -> Ending:
    if result is None:
        return Ending("quiet", "Nothing has changed.")
    stopped = result.stopped or result.headline
    if result.status == "finished":
        return Ending("tuned", result.headline)
    if result.status == "planned":
        return Ending("planned", result.headline)
    if result.status == "interrupted":
        return _INTERRUPTED
    if result.status == "capped":
        return Ending("capped", stopped, result.exit_code)
    if result.usage_limit:
        return _waiting(stopped, result.resets_at)
    return Ending("failed", stopped, result.exit_code)


def _waiting(message: str, resets_at: datetime | None) -> Ending:
    now = datetime.now(UTC)
    until = max(resets_at or now + _UNKNOWN_RESET, now + _SHORTEST_WAIT)
    return Ending("waiting", message, UsageLimitError.exit_code, until)


def _passed_over(other: JobRun) -> JobRun:
    """The answer for a turn that was not taken. It is not stored."""
    why = {
        "running": "Another worker is running this job.",
        "waiting": "It waits for a usage limit to reset; `jobs run --now` tries at once.",
    }.get(other.status, "A run has ended since this one was due.")
    log("job_skipped", job=other.job, message=why, resumes_at=other.resumes_at)
    now = datetime.now(UTC)
    return JobRun(
        id=other.id,
        job=other.job,
        status="skipped",
        message=why,
        due_at=now,
        started_at=now,
        resumes_at=other.resumes_at,
    )
