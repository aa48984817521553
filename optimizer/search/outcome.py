"""The values that the stages of a search return, and what the whole search comes to."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from optimizer.core.collection import Candidate
from optimizer.core.evidence import Confirmation
from optimizer.core.result import CandidateStatus, Fit, OverLimit, Reason, Theft, Verdict
from optimizer.measure.evaluator import Variant
from optimizer.measure.scores import Part, Scores

AUTHOR, ROUTER_DRAFT = "author", "draft"
"""The origins of candidates that no rewriter wrote."""


@dataclass(frozen=True)
class Attempt:
    """One candidate for one skill's slots, and how far it got."""

    id: str
    skill: str
    origin: str
    texts: Candidate
    settings: Mapping[str, str | int] = field(default_factory=dict)
    status: CandidateStatus = "unfinished"
    reason: str = ""
    unanswered: bool = False
    """The rewriter gave no reply, rather than a bad one."""
    refusal: "Refusal | None" = None
    """Why it is not proposed, although it led."""
    set_aside: bool = False
    """It led, but was not confirmed where other skills' leaders were."""
    variant: Variant | None = None
    """Where it is measured. Other skills' candidates may share it."""
    co_edited: frozenset[str] = frozenset()
    """The other skills that are edited in that variant."""
    probe: Scores = field(default_factory=dict)
    """Its first runs, on training queries alone."""
    probe_gain: float = 0
    """How it did on them. It orders the race, and so breaks ties."""
    overfits: bool = False
    audited: bool | None = None
    """Whether a model's text was checked against the body."""
    is_cut: bool = False
    """It was made to fit a budget, and claims only to be no worse."""
    measured: bool = True
    """False for a cut that no query could check."""

    def worse_on(self, part: Part) -> Self:
        host, split = part
        return self.ended("worse", f"passes fewer {split} queries than the original on {host}")

    def ended(self, status: CandidateStatus, reason: str = "") -> Self:
        return replace(self, status=status, reason=reason)


@dataclass(frozen=True)
class Refusal:
    """Why nothing is proposed."""

    reason: Reason
    detail: str = ""


@dataclass(frozen=True)
class Remarks:
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    def __add__(self, other: "Remarks") -> "Remarks":
        return Remarks(self.notes + other.notes, self.warnings + other.warnings)


@dataclass(frozen=True)
class Evidence:
    """What a confirmation found."""

    failed: Mapping[str, Refusal] = field(default_factory=dict)
    """The skills whose leaders it does not support."""
    confirmation: Confirmation | None = None
    before: Scores = field(default_factory=dict)
    after: Scores = field(default_factory=dict)
    """Outcomes on the test split, without and with the leaders."""
    unseen: bool = False
    """The gain is shown on queries that had no part in finding it."""
    remarks: Remarks = Remarks()

    def __add__(self, later: "Evidence") -> "Evidence":
        """`later` is about other leaders, which were tested with these in place."""
        confirmation = later.confirmation or self.confirmation
        if self.confirmation and later.confirmation:
            tests = (*self.confirmation.tests, *later.confirmation.tests)
            confirmation = later.confirmation.model_copy(update={"tests": tests})
        return Evidence(
            {**self.failed, **later.failed},
            confirmation,
            later.before | self.before,
            self.after | later.after,
            unseen=self.unseen and later.unseen,
            remarks=self.remarks + later.remarks,
        )


@dataclass(frozen=True)
class SearchOutcome:
    attempts: tuple[Attempt, ...] = ()
    attempt_scores: Mapping[str, Scores] = field(default_factory=dict)
    proposed: bool = False
    """The leaders have passed every check."""
    refusal: Refusal | None = None
    after: Scores = field(default_factory=dict)
    """Outcomes with all the leaders in place, outside the test split."""
    evidence: Evidence = Evidence()
    thefts: tuple[Theft, ...] = ()
    fit: Fit | None = None
    over_limit: tuple[OverLimit, ...] = ()
    left_for_later: tuple[str, ...] = ()
    """Skills that a cap left no room for."""
    validation_uses: int = 0
    remarks: Remarks = Remarks()

    @property
    def leaders(self) -> list[Attempt]:
        """The edits that the verdict is about."""
        return leaders_among(self.attempts)

    @property
    def set_aside(self) -> list[Attempt]:
        return [attempt for attempt in self.attempts if attempt.set_aside]

    @property
    def verdict(self) -> Verdict:
        if not self.leaders:
            return "unchanged"
        if not self.proposed:
            return "inconclusive"
        return "shorter" if all(leader.is_cut for leader in self.leaders) else "improved"


def leaders_among(attempts: Iterable[Attempt]) -> list[Attempt]:
    return [attempt for attempt in attempts if attempt.status == "leader" and not attempt.set_aside]


def merged(attempts: Iterable[Attempt]) -> Candidate:
    return {slot: text for attempt in attempts for slot, text in attempt.texts.items()}


REPLAYED = Remarks(
    notes=(
        "The confirmation was made by an earlier command and is only shown again, so it is no new "
        "evidence. --fresh makes another, at a stricter level.",
    )
)
