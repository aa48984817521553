"""Labelled queries."""

from typing import Literal

from optimizer.model.base import Frozen
from optimizer.model.collection import Skipped

Split = Literal["train", "validation", "test"]


class Query(Frozen):
    """A prompt and what should load for it. With both sets empty, no own skill should."""

    id: str
    """Stable: a hash of the normalised text and `owner`."""
    text: str
    expected: frozenset[str] = frozenset()
    forbidden: frozenset[str] = frozenset()
    owner: str | None = None
    """Set for a yes-or-no label, which speaks of this one skill alone."""
    split: Split | None = None
    """As read, the row's own choice, if any. Always set once the queries are split."""
    source: str = ""
    """File and row, for messages."""


class QueryFile(Frozen):
    """What was read from one file."""

    file: str
    positive: int
    negative: int


class QuerySet(Frozen):
    """The queries of a run."""

    targets: tuple[str, ...]
    """The skills to work on."""
    queries: tuple[Query, ...]
    """Every row of the targets' files, or of the file that the user named."""
    sibling_queries: tuple[Query, ...] = ()
    """Rows from the files of own skills that are not targets. They only guard against theft."""
    files: tuple[QueryFile, ...] = ()
    skipped: tuple[Skipped, ...] = ()
    warnings: tuple[str, ...] = ()
