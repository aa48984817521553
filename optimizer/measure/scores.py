"""Judge runs against labels."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from optimizer.core.errors import HostError
from optimizer.core.observation import Observation, RunError
from optimizer.core.query import Query, Split

MOST_UNANSWERED = 0.2

Cell = tuple[str, str]
"""A host's label and a query's id."""
Part = tuple[str, Split | None]
"""A host's label and a split."""


@dataclass(frozen=True, slots=True)
class QueryScore:
    """The runs of one query, with one text, on one host."""

    host: str
    query: Query
    answered: tuple[Observation, ...]
    errors: tuple[Observation, ...]
    wrong: tuple[Observation, ...]
    passed: bool | None

    @property
    def cell(self) -> Cell:
        return self.host, self.query.id

    @property
    def part(self) -> Part:
        return self.host, self.query.split

    @property
    def right(self) -> int:
        return len(self.answered) - len(self.wrong)

    @property
    def flaky(self) -> bool:
        return 0 < len(self.wrong) < len(self.answered)

    def triggers(self, skill: str) -> int:
        return sum(skill in run.loaded for run in self.answered)

    def typical(self) -> Observation | None:
        """A run with the commonest load order among those that explain the outcome."""
        runs = [run for run in self.answered if (run in self.wrong) != bool(self.passed)]
        if not runs:
            return None
        order = Counter(run.loaded for run in runs).most_common(1)[0][0]
        return next(run for run in runs if run.loaded == order)


Scores = dict[Cell, QueryScore]


def clearly_differs(before: QueryScore, after: QueryScore) -> bool:
    """Whether a query's outcome changed, and not merely by a proxy's score crossing its line.

    A skill that is close to the line both before and after has not moved.
    """
    if before.passed is None or after.passed is None or before.passed == after.passed:
        return False
    old, new = before.answered[0], after.answered[0]
    unmoved = set(old.unsure) & set(new.unsure)
    if not unmoved:
        return True
    moved = set(old.loaded).symmetric_difference(new.loaded) - unmoved
    labelled = before.query.expected | before.query.forbidden
    return bool(moved & labelled if labelled else moved)


def move(before: QueryScore, after: QueryScore) -> int:
    """1 for a clear gain, -1 for any loss, and else 0."""
    if before.passed and after.passed is False:
        return -1
    return 1 if clearly_differs(before, after) else 0


def net_gains(before: Scores, after: Iterable[QueryScore]) -> Counter[Part]:
    """Queries gained less queries lost."""
    gains: Counter[Part] = Counter()
    for score in after:
        if score.cell in before:
            gains[score.part] += move(before[score.cell], score)
    return gains


@dataclass(frozen=True)
class PassRule:
    """When a run is right, and when a query passes."""

    own: frozenset[str]
    routers: frozenset[str]
    threshold: float

    def unwanted(self, query: Query, loaded: tuple[str, ...]) -> list[str]:
        """The loads that make a run wrong. A router on the way to an expected skill is not one."""
        if not query.expected:
            return [name for name in loaded if name in (query.forbidden or self.own)]
        return [name for name in loaded if name in query.forbidden and name not in self.routers]

    def is_right(self, query: Query, loaded: tuple[str, ...]) -> bool:
        return not query.missing(loaded) and not self.unwanted(query, loaded)

    def passes(self, query: Query, right: int, runs: int) -> bool:
        """The threshold is a rate of loading: reached for a positive, not for a negative."""
        if not query.expected:
            return (runs - right) / runs < self.threshold
        return right / runs >= self.threshold

    def runs_to_settle(self, query: Query, right: int, runs: int, left: int) -> int:
        """The fewest of the `left` runs that could fix the outcome; 0 if it is fixed already."""
        for more in range(left):
            sure_pass = self.passes(query, right + more, runs + left)
            sure_fail = not self.passes(query, right + left - more, runs + left)
            if sure_pass or sure_fail:
                return more
        return left

    def score(
        self, host: str, query: Query, runs: Iterable[Observation], errors: Iterable[Observation]
    ) -> QueryScore:
        answered = tuple(run for run in runs if run.error is None)
        wrong = tuple(run for run in answered if not self.is_right(query, run.loaded))
        count = len(answered)
        passed = self.passes(query, count - len(wrong), count) if answered else None
        return QueryScore(host, query, answered, tuple(errors), wrong, passed)

    def loaders(self, score: QueryScore) -> set[str]:
        """The skills that load on this query at the threshold or above."""
        seen = {name for run in score.answered for name in run.loaded}
        runs = len(score.answered)
        return {name for name in seen if score.triggers(name) / runs >= self.threshold}


def require_answers(scores: Iterable[QueryScore], what: str = "queries") -> None:
    require_answered(((each.host, (*each.answered, *each.errors)) for each in scores), what)


def require_answered(asked: Iterable[tuple[str, Iterable[Observation]]], what: str) -> None:
    """Stop where a host left too much unanswered for a score to mean anything.

    `asked` has a host's label and its runs for each thing that it was asked.
    """
    totals: Counter[str] = Counter()
    unanswered: dict[str, list[RunError]] = {}
    for host, runs in asked:
        totals[host] += 1
        errors = [run.error for run in runs]
        if all(errors):
            unanswered.setdefault(host, []).extend(filter(None, errors[:1]))
    for host, found in unanswered.items():
        if len(found) > totals[host] * MOST_UNANSWERED:
            raise HostError(
                f"{host} left {len(found)} of {totals[host]} {what} unanswered, too many to judge. "
                f"One error ({found[0].kind}): {found[0].message}"
            )
