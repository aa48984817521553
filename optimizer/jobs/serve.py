"""Run jobs on their schedules. DBOS supplies the cron, the queue and the recovery."""

import logging
import os
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from dbos import DBOS, DBOSPortableJSONSerializer, ScheduleInput, SetEnqueueOptions
from dbos import error as dbos_error
from sqlalchemy.exc import SQLAlchemyError

from optimizer.core.errors import InputError
from optimizer.core.job import UNFINISHED
from optimizer.jobs.hook import TIMEOUT_SECONDS as HOOK_SECONDS
from optimizer.jobs.job_file import Job, JobFile
from optimizer.jobs.logs import log
from optimizer.jobs.sources import missing_path
from optimizer.jobs.worker import BEAT_SECONDS, Worker
from optimizer.store import workers
from optimizer.store.database import Database, StoreError
from optimizer.store.jobs import history

# Work queued under one version is invisible to another. Change it only with the workflows' steps.
_WORKFLOW_VERSION = "1"
_JOBS, _TICKS = "jobs", "ticks"
_ALREADY_QUEUED = dbos_error.DBOSQueueDeduplicatedError
_POLL_SECONDS = 0.25
_MOST_RECOVERIES = 20
_HANDOVER_SECONDS = 3.0
_STORE_RETRY_SECONDS = 10.0
_QUEUE_HISTORY = timedelta(days=2)


def serve(worker: Worker) -> None:
    """Returns once `worker.stopping` is set and the jobs in hand have been put down."""
    file = worker.file
    scheduled = _scheduled_jobs(file)

    in_hand: list[str] = []
    finished = threading.Event()

    @DBOS.step(name="turn")
    def turn(name: str, due: float) -> float | None:
        in_hand.append(name)
        try:
            return _take_turn(worker, name, datetime.fromtimestamp(due, UTC))
        finally:
            in_hand.remove(name)

    @DBOS.workflow(name="work", max_recovery_attempts=_MOST_RECOVERIES)
    def work(name: str, due: float) -> None:
        if (again := turn(name, due)) is not None:
            delay = max(again - time.time(), _HANDOVER_SECONDS)
            with (
                SetEnqueueOptions(deduplication_id=f"{name} {again}", delay_seconds=delay),
                suppress(_ALREADY_QUEUED),
            ):
                DBOS.enqueue_workflow(_TICKS, tick, datetime.fromtimestamp(due, UTC), name)

    @DBOS.workflow(name="tick", max_recovery_attempts=_MOST_RECOVERIES)
    def tick(due: datetime, name: str) -> None:
        # A job that is already queued or running drops the tick, so no backlog can build up.
        with SetEnqueueOptions(deduplication_id=name), suppress(_ALREADY_QUEUED):
            DBOS.enqueue_workflow(_JOBS, work, name, due.timestamp())

    DBOS(
        config={
            "name": "optimize-description",
            "system_database_url": queue_url(worker.store.database),
            "application_version": _WORKFLOW_VERSION,
            "executor_id": worker.id,
            "serializer": DBOSPortableJSONSerializer(),
            "use_listen_notify": False,
            "sys_db_pool_size": 5,
            "log_level": "WARNING",
        }
    )
    try:
        try:
            DBOS.launch()
            DBOS.set_latest_application_version(_WORKFLOW_VERSION)
            for queue, at_once in ((_JOBS, file.settings.jobs_per_worker), (_TICKS, None)):
                DBOS.register_queue(
                    queue, worker_concurrency=at_once, polling_interval_sec=_POLL_SECONDS
                )
            _set_schedules(
                ScheduleInput(
                    schedule_name=job.name,
                    workflow_fn=tick,
                    schedule=job.schedule or "",
                    context=job.name,
                    cron_timezone=job.timezone,
                    queue_name=_TICKS,
                )
                for job in scheduled
            )
            for job in scheduled:
                if due := _missed(worker.store.database, job):
                    DBOS.enqueue_workflow(_TICKS, tick, due, job.name)
        except SQLAlchemyError as error:
            cause = str(error).partition("\n")[0]
            raise StoreError(
                f"{worker.store.database.name}: the queue cannot be set up ({cause}). On Postgres, "
                "the user must be allowed to create the schema `dbos`."
            ) from None
        log("serving", worker=worker.id, jobs=len(scheduled), state=worker.store.database.name)
        threading.Thread(
            target=_exit_if_cut_off, args=(worker, in_hand, finished), daemon=True
        ).start()
        _keep_watch(worker)
    finally:
        worker.stopping.set()
        DBOS.destroy(destroy_registry=True, workflow_completion_timeout_sec=HOOK_SECONDS)
        finished.set()
    log("stopped", worker=worker.id)


def _scheduled_jobs(file: JobFile) -> list[Job]:
    scheduled = [job for job in file.jobs.values() if job.schedule]
    if not scheduled:
        raise InputError(
            f'{file.path}: no job has a schedule. Add one, such as schedule = "0 3 * * 1", or use '
            "`jobs run`."
        )
    for name in sorted(file.jobs.keys() - {job.name for job in scheduled}):
        log("job_unscheduled", logging.WARNING, job=name)
    for job in scheduled:  # or a slip of the finger would only show at the first tick
        if not job.git and (problem := missing_path(job.spec)):
            log("job_not_ready", logging.WARNING, job=job.name, message=problem)
    return scheduled


def _exit_if_cut_off(worker: Worker, in_hand: list[str], finished: threading.Event) -> None:
    """DBOS waits for its database for ever, even when told to stop. Others take the jobs over."""
    while not finished.wait(BEAT_SECONDS):
        if worker.stopping.is_set() and not in_hand:
            try:
                worker.store.database.run(lambda connection: connection.exec_driver_sql("SELECT 1"))
            except StoreError as outage:
                log("stopped", logging.WARNING, worker=worker.id, message=outage)
                os._exit(0)


def _take_turn(worker: Worker, name: str, due: datetime) -> float | None:
    """Returns the Unix time at which the job wants another turn, if it does."""
    job = worker.file.jobs.get(name)
    if job is None:
        log("job_unknown", logging.WARNING, job=name, message="It is not in this worker's file.")
        return None
    if job.is_repeat(due):
        return None
    while not worker.stopping.is_set():
        try:
            turn = worker.run_job(job, tick=due)
        except StoreError as outage:  # the job is still ours, so nobody else would finish it
            log("store_failed", logging.ERROR, job=name, message=outage)
            worker.stopping.wait(_STORE_RETRY_SECONDS)
            continue
        if turn.status != "interrupted":
            return turn.resumes_at.timestamp() if turn.resumes_at else None
    return time.time()


def _set_schedules(schedules: Iterable[ScheduleInput]) -> None:
    wanted = {schedule["schedule_name"]: schedule for schedule in schedules}
    DBOS.apply_schedules(list(wanted.values()))
    for schedule in DBOS.list_schedules():
        if schedule["schedule_name"] not in wanted:
            DBOS.delete_schedule(schedule["schedule_name"])


def _missed(database: Database, job: Job) -> datetime | None:
    """However many ticks an outage swallowed, one turn makes up for them."""
    for last in history(database, job.name, limit=1):
        if last.status in UNFINISHED:
            return last.due_at
        due = job.next_tick(last.finished_at or last.started_at)
        if due and due <= datetime.now(UTC):
            return due
    return None


def _keep_watch(worker: Worker) -> None:
    in_touch_since = last_look = time.monotonic()
    next_tidying = 0.0
    while not worker.stopping.is_set():
        try:
            workers.beat(worker.store.database, worker.id)
            now = time.monotonic()
            if now - last_look > workers.SILENCE_SECONDS / 3:
                in_touch_since = now
            last_look = now
            # After an outage everyone has been silent, so give them time to speak again.
            _take_over(worker, trust_silence=now - in_touch_since > workers.SILENCE_SECONDS)
            if now >= next_tidying:
                _forget_old_workflows()
                next_tidying = now + 3600
        except (StoreError, SQLAlchemyError) as outage:
            log("store_failed", logging.ERROR, message=str(outage).partition("\n")[0])
        # Not `stopping.wait`: a signal handler that sets the event could deadlock with it.
        for _ in range(round(BEAT_SECONDS / _POLL_SECONDS)):
            time.sleep(0 if worker.stopping.is_set() else _POLL_SECONDS)


def _take_over(worker: Worker, *, trust_silence: bool) -> None:
    """DBOS can requeue a dead worker's work, but does not know who is dead."""
    pending = DBOS.list_workflows(status="PENDING", load_input=False, load_output=False)
    alive = worker.store.database.run(
        lambda connection: workers.living(connection, trust_silence=trust_silence)
    )
    holders = {found.executor_id for found in pending if found.executor_id}
    for dead in holders - alive - {worker.id}:
        if recovered := DBOS.recover_workflows([dead]):
            log("work_taken_over", logging.WARNING, dead_worker=dead, workflows=len(recovered))


def _forget_old_workflows() -> None:
    """The store keeps the history; the queue's own would only grow."""
    before = (datetime.now(UTC) - _QUEUE_HISTORY).isoformat()
    while old := DBOS.list_workflows(
        status="SUCCESS", end_time=before, limit=500, load_input=False, load_output=False
    ):
        DBOS.delete_workflows([found.workflow_id for found in old])


def queue_url(database: Database) -> str:
    """DBOS has a schema of its own on Postgres, and a file beside the state on SQLite."""
    url = database.url.set(database=f"{database.file}-queue") if database.file else database.url
    return url.render_as_string(hide_password=False)
