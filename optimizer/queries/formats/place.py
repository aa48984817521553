"""Where a row stands in its file."""

from pathlib import Path
from typing import NamedTuple, Self

from optimizer.core.paths import shown


class Text(str):
    """A value that remembers its line."""

    line: int

    def __new__(cls, value: str, line: int) -> Self:
        text = super().__new__(cls, value)
        text.line = line
        return text


class CutText(Text):
    """Unquoted YAML such as `review PR #12`, whose end the parser took for a comment."""


class Place(NamedTuple):
    file: Path
    line: int = 1
    row: str = ""
    """`row 3`, which tells rows apart where lines do not."""

    def __str__(self) -> str:
        return f"{shown(self.file)}:{self.line}" + (f" ({self.row})" if self.row else "")


def quoted(value: object) -> str:
    """A short, printable form of a user's value."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")
