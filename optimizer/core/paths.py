"""How a message names a file."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

_start: ContextVar[Path | None] = ContextVar("start", default=None)


def shown(path: Path) -> Path:
    """The path as the user would type it. It is for messages: it may not lead to the file."""
    for start in (_start.get(), Path.cwd()):
        if start and path.is_relative_to(start):
            return path.relative_to(start)
    return path


@contextmanager
def shown_from(folder: Path) -> Iterator[None]:
    """For a temporary copy of a repository, which is gone by the time that a message is read."""
    token = _start.set(folder)
    try:
        yield
    finally:
        _start.reset(token)
