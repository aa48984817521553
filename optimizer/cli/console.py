"""All that a command prints: results on stdout, everything else on stderr."""

import os
import sys
from collections.abc import Iterable

from rich.console import Console
from rich.text import Text

from optimizer.redact import redact
from optimizer.report.text import visible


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
    """Whether someone is there to see a question and answer it."""
    return all(stream is not None and stream.isatty() for stream in (sys.stdin, sys.stderr))


def _tell(prefix: Text, text: str) -> None:
    stderr.print(prefix.append(visible(redact(text))), soft_wrap=True)
