"""The folders of runs that are not proposals, and the pruning of old traces."""

import logging
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from optimizer.core.job import JobTurn
from optimizer.core.redact import redact
from optimizer.core.state_folder import STATE_FOLDER
from optimizer.jobs.job_file import Job, JobFile
from optimizer.jobs.logs import log
from optimizer.store.database import Database
from optimizer.store.jobs import history
from optimizer.store.location import make_state_folder
from optimizer.store.records import Store


class Pruned(NamedTuple):
    traces: int
    folders: int


def run_folder(database: Database, job: Job, turn: JobTurn) -> Path:
    name = f"{job.slug}-{turn.started_at:%Y%m%d-%H%M%S}-{turn.id}"
    if job.spec.out:
        return job.spec.out / name
    home = database.file.parent if database.file else job.base
    return (home if home.name == STATE_FOLDER.name else home / STATE_FOLDER) / "runs" / name


def hide_from_git(folder: Path) -> None:
    """Prepare the place of a run's folder, if that place is ours."""
    if folder.parent.parent.name == STATE_FOLDER.name:
        make_state_folder(folder.parent.parent)


def write_failure(folder: Path, message: str) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        text = redact(message) + "\n"
        (folder / "failure.txt").write_text(text, encoding="utf-8", errors="backslashreplace")
    except OSError as error:  # perhaps the very failure that is being reported
        log("folder_unwritable", logging.ERROR, folder=folder, message=error.strerror)


def prune(file: JobFile, store: Store, days: float) -> Pruned:
    """A proposal's folder holds its own copy of its traces, and is never touched."""
    cutoff = datetime.now(UTC) - timedelta(days=days)
    old = [
        folder
        for job in file.jobs.values()
        for turn in history(store.database, job.name)
        if turn.finished_at and turn.finished_at < cutoff
        # Worked out afresh, so that nothing stored can point the deletion elsewhere.
        if (folder := run_folder(store.database, job, turn)).is_dir() and not folder.is_symlink()
    ]
    for folder in old:
        shutil.rmtree(folder)
    return Pruned(store.prune_traces(cutoff.timestamp()), len(old))
