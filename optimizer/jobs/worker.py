"""A process that runs jobs. Whatever happens to one job, it is recorded and stops no other."""

import asyncio
import logging
import signal
import threading
import uuid
from collections.abc import Coroutine, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from optimizer.core.errors import CapReachedError, OptimizerError, UsageLimitError
from optimizer.core.job import UNFINISHED, JobTurn
from optimizer.core.redact import redact
from optimizer.jobs import hook
from optimizer.jobs.ending import INTERRUPTED, TurnEnding, waiting
from optimizer.jobs.job_file import Job, JobFile
from optimizer.jobs.logs import log
from optimizer.jobs.run_folders import hide_from_git, run_folder, write_failure
from optimizer.jobs.turn import TurnSteps
from optimizer.run.hooks import Hooks
from optimizer.run.session import RESUME
from optimizer.run.signals import stop_signals
from optimizer.store import workers
from optimizer.store.database import StoreError
from optimizer.store.jobs import Hold, HoldLostError, claim
from optimizer.store.records import Store

BEAT_SECONDS = 2.0
_STOP_CHECK_SECONDS = 0.1


@dataclass(frozen=True)
class Worker:
    id: str
    file: JobFile
    store: Store
    stopping: threading.Event
    hooks: Hooks

    def run_job(self, job: Job, *, tick: datetime | None = None, wait: bool = True) -> JobTurn:
        """Blocks until the job has had its turn. Only a failure of the store is raised."""
        hold = claim(self.store.database, job.name, self.id, tick=tick, wait=wait)
        if isinstance(hold, JobTurn):
            return _passed_over(hold)
        log("job_started", job=job.name, run=hold.turn.id, worker=self.id)
        try:
            turn = self._see_through(job, hold)
        except HoldLostError:
            return _passed_over(hold.turn)
        fields = turn.model_dump(exclude={"id", "due_at", "started_at", "finished_at"})
        level = {"failed": logging.ERROR}.get(turn.status, logging.WARNING)
        log("job_ended", level if turn.exit_code else logging.INFO, run=turn.id, **fields)
        return turn

    def _see_through(self, job: Job, hold: Hold) -> JobTurn:
        folder = run_folder(self.store.database, job, hold.turn)
        ending = self._take_turn(job, hold, folder)
        problem = None
        if ending.status != "interrupted":
            problem = hook.announce_withdrawals(hold, job)
        if ending.status == "failed":
            hold.record(folder=str(folder))
            write_failure(folder, f"{job.name}: {ending.message}")
            hook.announce_failure(hold, job, folder, ending.exit_code)
        elif ending.status in ("quiet", "tuned", "capped"):
            hold.remember(reported_failure=None)
            if problem := hook.announce_proposals(hold, job) or problem:
                ending = TurnEnding("failed", f"{ending.message} {problem}", 1)
        final = ending._asdict() | {
            "message": redact(ending.message),
            "finished_at": None if ending.status in UNFINISHED else datetime.now(UTC),
        }
        if delivered := hold.current().proposal:
            final["folder"] = delivered
        return hold.record(**final)

    def _take_turn(self, job: Job, hold: Hold, folder: Path) -> TurnEnding:
        steps = TurnSteps(job, hold, self.hooks, self.file.settings, folder)
        try:
            hide_from_git(folder)
            return asyncio.run(self._until_stopped(steps.take()))
        except (StoreError, HoldLostError):
            raise
        except asyncio.CancelledError:
            return INTERRUPTED
        except UsageLimitError as limit:
            return waiting(str(limit), limit.resets_at)
        except CapReachedError as cap:
            return TurnEnding("capped", f"{cap} {RESUME}", cap.exit_code)
        except OptimizerError as failure:
            return TurnEnding("failed", str(failure), failure.exit_code)
        except OSError as failure:
            return TurnEnding("failed", f"{failure}", OptimizerError.exit_code)
        except Exception as failure:
            log("job_crashed", logging.ERROR, exc_info=True, job=job.name)
            return TurnEnding("failed", f"{type(failure).__name__}: {failure}", 1)

    async def _until_stopped(self, work: Coroutine[Any, Any, TurnEnding]) -> TurnEnding:
        task = asyncio.create_task(work)
        while not (task.done() or self.stopping.is_set()):
            await asyncio.wait([task], timeout=_STOP_CHECK_SECONDS)
        task.cancel()
        return await task


@contextmanager
def open_worker(file: JobFile, hooks: Hooks | None = None) -> Iterator[Worker]:
    """A worker that shows others that it is alive, for as long as it is open."""
    with closing(Store.open(file.state)) as store:
        hooks = replace(hooks or Hooks(), store=store)
        worker = Worker(uuid.uuid4().hex[:12], file, store, store.database.stopping, hooks)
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


def _passed_over(other: JobTurn) -> JobTurn:
    """The answer for a turn that was not taken. It is not stored."""
    why = {
        "running": "Another worker is running this job.",
        "waiting": "It waits for a usage limit to reset; `jobs run --now` tries at once.",
    }.get(other.status, "A turn has ended since this one was due.")
    log("job_skipped", job=other.job, message=why, resumes_at=other.resumes_at)
    now = datetime.now(UTC)
    return JobTurn(
        id=other.id,
        job=other.job,
        status="skipped",
        message=why,
        due_at=now,
        started_at=now,
        resumes_at=other.resumes_at,
    )
