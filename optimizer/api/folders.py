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
        folder = out or _fresh_folder(name)
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(
            f"Cannot write in {out or STATE_FOLDER}: {error.strerror}. "
            "Name another folder with --out."
        ) from None
    return folder.absolute()


def _fresh_folder(name: str) -> Path:
    runs = STATE_FOLDER / "runs"
    make_state_folder(STATE_FOLDER)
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
