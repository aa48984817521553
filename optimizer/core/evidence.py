"""The rates and tests that a verdict rests on."""

from typing import Literal

from optimizer.core.base import Frozen

Covers = Literal["these_queries", "unseen_queries"]


class Rate(Frozen):
    """`count` of `total`, with its 95% Wilson interval."""

    count: int
    total: int
    low: float
    high: float

    @property
    def value(self) -> float | None:
        return self.count / self.total if self.total else None


class Gain(Frozen):
    """Sealed queries that only the new text gets right, and that only the old one does."""

    gained: int
    lost: int
    mean: float
    low: float
    high: float
    """The change in the share that pass. Wherever the test stopped, each end of its interval is
    wrong with a chance of at most the test's level."""
    on_even_mix: float | None = None
    """Set where more of the queries were taken from the situations that changed: the estimate of
    `mean` had none been preferred."""


class Test(Frozen):
    """A one-sided test of the leader against the original."""

    __test__ = False

    claim: Covers
    skill: str | None = None
    """None where it covers all the edits together."""
    before: Rate
    after: Rate
    """Right runs for `these_queries`; passing test queries for `unseen_queries`."""
    queries: int
    p_value: float
    level: float
    passed: bool
    gain: Gain | None = None


class Confirmation(Frozen):
    error_rate: float
    """The chance of any false claim, over all attempts on the same original."""
    attempt: int
    tests: tuple[Test, ...]
    more_runs: int | None = None
    """About the `--confirm-runs` that would decide an inconclusive result."""
    more_queries: int | None = None
    """About how many more `test` queries would decide the claim on unseen queries."""


class Difference(Frozen):
    """A change in pass rate on the cases that both sides were graded on, with a 95% interval."""

    before: float
    after: float
    low: float
    high: float
    verdict: Literal["improved", "worse", "unchanged", "inconclusive"]


class BehaviorEvidence(Frozen):
    """How a skill's behavior cases went on one host, with the old text and with the new."""

    host: str
    difference: Difference | None
    """None if no assertion was graded with both texts."""
    runs: int
    unanswered_before: int = 0
    unanswered_after: int = 0


class BehaviorCheck(Frozen):
    """What `--check-behavior` found for one skill."""

    skill: str
    held_back: str | None
    """Why its edit must not be proposed, as a clause; None if it may be."""
    cases: int
    evidence: tuple[BehaviorEvidence, ...]
