"""Where a run's files go."""

import re
import tempfile
from collections.abc import Iterable
from datetime import datetime
from itertools import count
from pathlib import Path

from optimizer.core.errors import InputError
from optimizer.core.state_folder import nearest_state_folder
from optimizer.report.folder import DRAFTED, refuse_foreign_files
from optimizer.store.location import make_state_folder


def new_run_folder(out: Path | None, name: str, queries: Iterable[Path] = ()) -> Path:
    """Make the folder now, so that one that cannot be used is found before spending."""
    if out is not None:
        refuse_foreign_files(out)
        if (out / DRAFTED).resolve() in {file.resolve() for file in queries}:
            raise InputError(
                f"{out / DRAFTED} holds this run's queries, and the run would replace or delete "
                "it. Move it, or name another folder with --out."
            )
    return writable_folder(out, name)


def writable_folder(out: Path | None, name: str) -> Path:
    """`out`, or else a new folder for `name` beside the state."""
    home = nearest_state_folder()
    try:
        if out is None or out.is_relative_to(home):
            make_state_folder(home)
        elif out.is_relative_to(home.name):
            make_state_folder(Path(home.name))
        folder = out or _fresh_folder(home / "runs", name)
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(
            f"Cannot write in {out or home}: {error.strerror}. Name another folder with --out."
        ) from None
    return folder.resolve() if ".." in folder.parts else folder.absolute()


def iterations_folder(name: str) -> Path:
    """Where a behavior evaluation goes without `--out`."""
    return nearest_state_folder() / "behavior" / re.sub(r"^\.|[^\w.-]", "-", name[:64])


def _fresh_folder(runs: Path, name: str) -> Path:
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
