"""What a report says, apart from how it looks. All text here is raw: each view makes it safe."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from optimizer.core.collection import Edit

TRACE = "trace: "
GAINS_SHOWN = 3
"""Losses get a view's whole room. Of gains, a few examples tell as much."""


@dataclass(frozen=True)
class Item:
    text: str
    details: Sequence[str] = ()
    mark: Literal["-", "+", "x"] = "-"
    """A plain point, a gain or a failure."""


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


Block = str | Item | Table | Edit


@dataclass(frozen=True)
class Section:
    """Shown only if it has blocks."""

    title: str
    blocks: Sequence[Block]


def first(items: Sequence[Block], limit: int) -> list[Block]:
    """Up to `limit` blocks, and a line that counts the rest."""
    return [*items[:limit], *more(len(items) - limit)]


def table(header: Sequence[str], rows: Sequence[Sequence[str]], limit: int) -> list[Block]:
    """Up to `limit` rows, without the columns that have nothing to say."""
    shown = rows[:limit]
    kept = [at for at in range(len(header)) if any(row[at] not in ("", "-") for row in shown)]
    narrow = Table([header[at] for at in kept], [[row[at] for at in kept] for row in shown])
    return [narrow, *more(len(rows) - limit)] if kept else []


def more(number: int) -> list[Block]:
    return [f"... and {number:,} more in result.json."] if number > 0 else []
