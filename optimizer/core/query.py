"""Labelled queries."""

from collections.abc import Iterable
from typing import Literal

from optimizer.core.base import Frozen
from optimizer.core.collection import Skipped

Split = Literal["train", "validation", "test"]


class Query(Frozen):
    """A prompt and what should load for it. With both sets empty, no own skill should."""

    id: str
    """Stable: a hash of the normalised text and `owner`."""
    text: str
    expected: frozenset[str] = frozenset()
    """Every skill that is right to load. All must, but for those in `expected_any`."""
    expected_any: frozenset[str] = frozenset()
    """The part of `expected` of which any one is enough."""
    forbidden: frozenset[str] = frozenset()
    owner: str | None = None
    """Set for a yes-or-no label, which speaks of this one skill alone."""
    split: Split | None = None
    """As read, the row's own choice, if any. Always set once the queries are split."""
    source: str = ""
    """File and row, for messages."""
    labelled_by: Literal["author", "model"] = "author"
    situation: str = ""
    """The kind of request that it stands for, where its drafter named one."""

    def missing(self, loaded: Iterable[str]) -> frozenset[str]:
        """The expected skills for lack of which a run with these loads is wrong."""
        absent = self.expected.difference(loaded)
        return absent if self.expected_any <= absent else absent - self.expected_any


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
    lacking: tuple[Skipped, ...] = ()
    """The targets that have too few queries, or none, to be worked on unless a model drafts."""

    def without_drafts(self) -> "QuerySet":
        """The set for a run in which nothing is drafted after all. It may have no target."""
        if not self.lacking:
            return self
        lacking = {skipped.name for skipped in self.lacking}
        theirs = tuple(query for query in self.queries if query.owner in lacking)
        return QuerySet(
            targets=tuple(name for name in self.targets if name not in lacking),
            queries=tuple(query for query in self.queries if query.owner not in lacking),
            sibling_queries=(*self.sibling_queries, *theirs),
            files=self.files,
            skipped=(*self.skipped, *self.lacking),
            warnings=self.warnings,
        )

    @property
    def seen(self) -> list[Query]:
        """Those that a search may use."""
        return [query for query in self.queries if query.split != "test"]

    @property
    def held_out(self) -> list[Query]:
        return [query for query in self.queries if query.split == "test"]

    @property
    def deciding(self) -> Split:
        """The split on which a winner is chosen."""
        return "validation" if any(q.split == "validation" for q in self.queries) else "train"
