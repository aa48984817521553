"""The protocol for anything that writes candidates, and all that it is told."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal, Protocol

from optimizer.core.base import Frozen, fingerprint
from optimizer.core.collection import Skill, Slot
from optimizer.core.result import Cause
from optimizer.rewrite import wording

PROMPT_VERSION = fingerprint({name: text for name, text in vars(wording).items() if name.isupper()})
"""Changes with the wording of the rewrite prompt. It belongs in the key of a stored rewrite."""

EditKind = Literal["situations", "directive", "boundary", "restructure", "shorten"]
"""Name more situations; say outright when to use it; mark it off from rivals and near-misses;
write it afresh, purpose first; say the same in fewer characters."""


class Miss(Frozen):
    """A training query that failed."""

    query: str
    should_trigger: bool
    cause: Cause
    rival: str | None = None
    situation: str = ""
    """The drafter's name for the kind of request."""


class Pass(Frozen):
    """A training query that passes, and must go on passing."""

    query: str
    should_trigger: bool


class EarlierText(Frozen):
    """An earlier candidate, and the training queries that were put to it, by what came of them."""

    text: str
    fixed: tuple[str, ...] = ()
    broke: tuple[str, ...] = ()
    still_missed: tuple[str, ...] = ()


class Brief(Frozen):
    """A request for one text. It is built from training queries alone."""

    skill: Skill
    slot: Slot
    parent: str
    """The text to improve: the slot's own, or an earlier candidate."""
    edit: EditKind
    target_chars: int | None = None
    """The length to aim for. None: as long as the topics need."""
    max_chars: int
    """The length that must not be passed."""
    misses: tuple[Miss, ...] = ()
    passes: tuple[Pass, ...] = ()
    training: tuple[str, ...] = ()
    """The text of every training query, to catch a reply that pastes one."""
    neighbours: tuple[Skill, ...] = ()
    """Siblings, and catalog skills that took a query."""
    attempts: tuple[EarlierText, ...] = ()
    dropped: tuple[str, ...] = ()
    """Why earlier replies were of no use. Without it the same prompt would be sent again."""
    pins: tuple[str, ...] = ()
    """Phrases that must stay."""
    unsupported: tuple[str, ...] = ()
    """Claims of the parent that an audit found no support for. They are to be taken out."""

    @property
    def is_a_cut(self) -> bool:
        """Whether the new text has to be shorter than the author's."""
        return self.edit == "shorten" or len(self.slot.text) > self.max_chars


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


_UNNAMED: tuple[EditKind, ...] = ("situations", "directive", "restructure")
_REMEDIES: dict[Cause, tuple[EditKind, ...]] = {
    "taken_by_other": ("situations", "boundary", "directive"),
    "mentioned_not_loaded": ("directive", "restructure"),
    "description_cut": ("restructure", "shorten"),
    "false_trigger": ("boundary",),
}


def choose_edit(misses: Sequence[Miss], earlier: Sequence[EarlierText]) -> EditKind:
    """The edit that most failures call for.

    A failure calls for the next remedy of its cause with each earlier text that left it failing:
    an agent that still answers unaided once the situation is named needs to be told outright.
    """
    tries = Counter(query for text in earlier for query in set(text.still_missed))
    votes: Counter[EditKind] = Counter()
    # A tie goes to the first counted, and agents mostly under-trigger.
    for miss in sorted(misses, key=lambda miss: not miss.should_trigger):
        remedies = _REMEDIES.get(miss.cause if miss.should_trigger else "false_trigger", _UNNAMED)
        votes[remedies[tries[miss.query] % len(remedies)]] += 1
    return max(votes, key=votes.__getitem__, default="restructure")
