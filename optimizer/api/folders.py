"""Where a run's files go."""

import re
import tempfile
from datetime import datetime
from itertools import count
from pathlib import Path

from optimizer.config import STATE_FOLDER
from optimizer.errors import InputError
from optimizer.store.location import make_state_folder


def new_run_folder(out: Path | None, name: str) -> Path:
    """Make the folder now, so that one that cannot be written is found before spending."""
    try:
        if out is None or out.is_relative_to(STATE_FOLDER):
            make_state_folder(STATE_FOLDER)
        folder = out or _fresh_folder(name)
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(
            f"Cannot write in {out or STATE_FOLDER}: {error.strerror}. "
            "Name another folder with --out."
        ) from None
    return folder.absolute()


def iterations_folder(name: str) -> Path:
    """Where a behavior evaluation goes without `--out`."""
    return STATE_FOLDER / "behavior" / re.sub(r"^\.|[^\w.-]", "-", name[:64])


def _fresh_folder(name: str) -> Path:
    runs = STATE_FOLDER / "runs"
    runs.mkdir(exist_ok=True)
    stem = f"{datetime.now():%Y%m%d-%H%M%S}-{re.sub(r'[^A-Za-z0-9_-]+', '-', name)[:64]}"
    for number in count(1):
        folder = runs / (stem if number == 1 else f"{stem}-{number}")
        try:
            folder.mkdir()
            break
        except FileExistsError:
            continue
    return folder
