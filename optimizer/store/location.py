"""Where the state lives: a SQLite file or a Postgres database."""

import re
from importlib.util import find_spec
from pathlib import Path

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from optimizer.core.errors import InputError
from optimizer.core.state_folder import STATE_FOLDER

INSTALL_SERVICE = "pip install 'description-optimizer[service]'"

_SCHEME = re.compile(r"([a-z][a-z0-9]+)(?:\+\w+)?:/", re.I)  # one letter would be a drive
_URL_FORM = "postgresql://USER:PASSWORD@HOST:PORT/DATABASE"


def state_url(state: str | Path) -> URL:
    """The URL for `--state`. No message here repeats it, since it may hold a password."""
    scheme = _SCHEME.match(str(state))
    if not scheme:
        return _file_url(state)
    kind = scheme[1].lower()
    if kind not in ("postgresql", "postgres", "sqlite"):
        raise InputError(f"--state: {kind} is not supported. Give a file's path, or {_URL_FORM}.")
    unreadable = InputError(
        f"--state: the URL cannot be read. Write {_URL_FORM}, with %40 for an @ in the password."
    )
    try:
        url = make_url(str(state))
    except (ArgumentError, ValueError):
        raise unreadable from None
    if kind == "sqlite":
        return _file_url(url.database or "")
    if "@" in f"{url.host}{url.database}":
        raise unreadable
    if not find_spec("psycopg"):
        raise InputError(f"--state: Postgres needs the psycopg driver. Run: {INSTALL_SERVICE}")
    return url.set(drivername="postgresql+psycopg")


def state_file(url: URL) -> Path | None:
    """The SQLite file; None for Postgres."""
    return Path(url.database or "") if url.drivername == "sqlite" else None


def describe(url: URL) -> str:
    """The state's name in messages."""
    if file := state_file(url):
        return str(file)
    public = URL.create("postgresql", host=url.host, port=url.port, database=url.database)
    return public.render_as_string()


def make_state_folder(folder: Path) -> None:
    """Create a folder that holds only our files, hidden from git."""
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / ".gitignore").exists():
        (folder / ".gitignore").write_text("*\n", encoding="utf-8")


def make_room_for(file: Path) -> None:
    """Create the folder of a SQLite file. A folder that the user made gets no `.gitignore`."""
    folder = file.parent
    try:
        if file.is_dir():
            raise InputError(f"{file} is a folder. Give --state a file, as in {file / 'state.db'}.")
        if file.is_file() and file.stat().st_size == 1:  # SQLite would take it for an empty one
            raise InputError(f"{file} is not a database. Give --state another path.")
        if folder.name == STATE_FOLDER.name:
            make_state_folder(folder)
        elif not folder.is_dir():
            folder.mkdir(parents=True, exist_ok=True)
            # The user chose this name and may keep other things here, so hide only our files.
            (folder / ".gitignore").write_text(
                f"/.gitignore\n/{file.name}*\n", encoding="utf-8", errors="surrogateescape"
            )
    except OSError as error:
        raise InputError(
            f"{folder}: the state folder cannot be written ({error.strerror}). "
            "Give --state a place that can."
        ) from None


def _file_url(path: str | Path) -> URL:
    return URL.create("sqlite", database=str(Path(path).expanduser().absolute()))
