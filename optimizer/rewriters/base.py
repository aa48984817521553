"""The protocol for anything that writes candidates, and all that it is told."""

from typing import Literal, Protocol

from optimizer.model.base import Frozen
from optimizer.model.collection import Skill, Slot
from optimizer.model.result import Cause

EditKind = Literal["situations", "directive", "boundary", "restructure", "shorten"]
"""Name more situations; say outright when to use it; mark it off from rivals and near-misses;
write it afresh, purpose first; say the same in fewer characters."""


class Miss(Frozen):
    """A training query that failed."""

    query: str
    should_trigger: bool
    cause: Cause
    rival: str | None = None


class Attempt(Frozen):
    """An earlier candidate, and how many of the training misses put to it were fixed."""

    text: str
    fixed: int
    asked: int


class Brief(Frozen):
    """A request for one text. It is built from training queries alone."""

    skill: Skill
    slot: Slot
    parent: str
    """The text to improve: the slot's own, or an earlier candidate."""
    edit: EditKind
    target_chars: int
    """The length to aim for."""
    max_chars: int
    """The length that must not be passed."""
    misses: tuple[Miss, ...] = ()
    training: tuple[str, ...] = ()
    """The text of every training query, to catch a reply that pastes one."""
    neighbours: tuple[Skill, ...] = ()
    """Siblings, and catalog skills that took a query."""
    attempts: tuple[Attempt, ...] = ()
    pins: tuple[str, ...] = ()
    """Phrases that must stay."""


class Rewrite(Frozen):
    text: str | None
    """Within budget and safe for its slot; None if nothing usable came."""
    reason: str = ""
    """Why there is no text."""
    failed: bool = False
    """The model gave no reply, rather than a bad one, so asking again later may work."""


class Rewriter(Protocol):
    async def rewrite(self, brief: Brief) -> Rewrite:
        """Safe to call concurrently. HostError and CapReachedError pass through."""
        ...
