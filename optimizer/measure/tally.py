"""Judge runs against labels."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from optimizer.errors import HostError
from optimizer.model.observation import Observation, RunError
from optimizer.model.query import Query

MOST_UNANSWERED = 0.2

Cell = tuple[str, str]
"""A host's label and a query's id."""


@dataclass(frozen=True, slots=True)
class Tally:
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


Tallies = dict[Cell, Tally]


@dataclass(frozen=True)
class Rule:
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
        return query.expected.issubset(loaded) and not self.unwanted(query, loaded)

    def passes(self, query: Query, right: int, runs: int) -> bool:
        if query.owner is not None and not query.expected:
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

    def tally(
        self, host: str, query: Query, runs: Iterable[Observation], errors: Iterable[Observation]
    ) -> Tally:
        answered = tuple(run for run in runs if run.error is None)
        wrong = tuple(run for run in answered if not self.is_right(query, run.loaded))
        count = len(answered)
        passed = self.passes(query, count - len(wrong), count) if answered else None
        return Tally(host, query, answered, tuple(errors), wrong, passed)

    def loaders(self, tally: Tally) -> set[str]:
        """The skills that load on this query at the threshold or above."""
        seen = {name for run in tally.answered for name in run.loaded}
        runs = len(tally.answered)
        return {name for name in seen if tally.triggers(name) / runs >= self.threshold}


def require_answers(tallies: Iterable[Tally], what: str = "queries") -> None:
    require_answered(((each.host, (*each.answered, *each.errors)) for each in tallies), what)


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
