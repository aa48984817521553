"""All that a command prints: results on stdout, everything else on stderr."""

import os
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from rich.console import Console
from rich.text import Text

from optimizer.core.redact import redact
from optimizer.report.text import visible

_SECONDS_FOR_A_PIPE = 0.1  # so that `tee` shows the plan above the question


class _Console(Console):
    def on_broken_pipe(self) -> None:
        # A reader that has gone (`| head`) must not end a paid run or change its exit code.
        self.quiet = True
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())


stdout = _Console(markup=False, emoji=False, highlight=False)
stderr = _Console(markup=False, emoji=False, highlight=False, stderr=True)


def say(text: str = "", style: str = "") -> None:
    """Print a result. Markup and control characters in it stay text, and no line is broken."""
    stdout.print(Text(visible(text), style), soft_wrap=True)


def show(lines: Iterable[Text]) -> None:
    """Print lines that a view has already made safe and laid out."""
    stdout.print(Text("\n").join(lines), soft_wrap=True)


def print_json(text: str) -> None:
    """Put JSON on stdout exactly as given."""
    try:
        print(text.removesuffix("\n"), flush=True)
    except BrokenPipeError:
        stdout.on_broken_pipe()


def notice(text: str) -> None:
    _tell(Text(), text)


def warn(text: str) -> None:
    _tell(Text.assemble(("warning: ", "bold yellow")), text)


def error(text: str) -> None:
    _tell(Text.assemble(("error: ", "bold red")), text)


def at_terminal() -> bool:
    """Whether someone both sees what we print and can answer it."""
    return all(stream is not None and stream.isatty() for stream in (sys.stdin, sys.stderr))


def can_ask() -> bool:
    """Whether someone can type an answer, wherever the output goes."""
    return sys.stdin is not None and sys.stdin.isatty()


def confirm(question: str) -> bool:
    return (ask(f"{question} [y/N] ") or "").lower() in ("y", "yes")


def ask(prompt: str) -> str | None:
    """Ask on the terminal itself, where a pipe or a log file cannot hide the question.

    None if the input has ended.
    """
    if at_terminal():
        stderr.print(Text(prompt), end="", soft_wrap=True)
    else:
        notice("Waiting at the terminal for your answer.")
        time.sleep(_SECONDS_FOR_A_PIPE)
        _write_to_terminal(prompt)
    line = sys.stdin.readline()
    return line.strip() if line else None


def _write_to_terminal(text: str) -> None:
    with suppress(OSError):  # stderr has said what is wanted
        name = "CON" if sys.platform == "win32" else os.ttyname(sys.stdin.fileno())
        with Path(name).open("wb") as terminal:
            terminal.write(text.encode(sys.stdin.encoding, "backslashreplace"))


def _tell(prefix: Text, text: str) -> None:
    stderr.print(prefix.append(visible(redact(text))), soft_wrap=True)
