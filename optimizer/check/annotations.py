"""Findings as GitHub Actions' workflow commands, which mark their lines in a pull request."""

import os
import secrets
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from optimizer.report.text import visible
from optimizer.skills.finding import Finding
from optimizer.skills.layout import repository_root

_IN_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def on_github() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


def annotations(findings: Iterable[Finding]) -> Iterator[str]:
    for file, line, severity, rule, message, remedy in findings:
        top = repository_root(file.parent) or Path.cwd()
        path = file.relative_to(top) if file.is_relative_to(top) else file
        place = visible(path.as_posix()).translate(_IN_PROPERTY)
        text = command_text(f"{message} {remedy}")
        yield f"::{severity} file={place},line={line},title={rule}::{text}"


def command_text(text: str) -> str:
    return visible(text).translate(_IN_MESSAGE)


@contextmanager
def commands_stopped(write: Callable[[str], None]) -> Iterator[None]:
    """Whatever is printed meanwhile stays text, even a line that looks like a command."""
    token = secrets.token_hex(16)
    write(f"::stop-commands::{token}")
    try:
        yield
    finally:
        write(f"::{token}::")
