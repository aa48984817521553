"""What a command does between its plan and its result."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from optimizer.core.change import ChangeReport
from optimizer.core.collection import Candidate
from optimizer.core.evidence import BehaviorCheck
from optimizer.core.query import QuerySet
from optimizer.core.result import Comparison
from optimizer.measure.evaluator import Evaluator
from optimizer.search.outcome import SearchOutcome


@dataclass(frozen=True)
class Measured:
    evaluator: Evaluator
    search: SearchOutcome | None = None
    """None for `evaluate`."""
    change: ChangeReport | None = None
    fix: Candidate = field(default_factory=dict)
    """Texts with which that change would pass its gate."""
    others: Sequence[Evaluator] = ()
    """Those of the settings that it was compared with."""
    comparisons: Sequence[Comparison] = ()
    behavior_checks: Sequence[BehaviorCheck] = ()
    verifies: Path | None = None
    query_set: QuerySet | None = None
    """The author's queries, where the work has added to those read or has left skills out."""


class Work(Protocol):
    @property
    def evaluator(self) -> Evaluator: ...
    @property
    def stage(self) -> str: ...
    @property
    def measured(self) -> Measured:
        """All that is known so far, also after a stop."""
        ...

    async def run(self) -> None:
        """From the start, on every call."""
        ...
