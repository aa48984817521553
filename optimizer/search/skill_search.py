"""What one skill's candidates are measured against."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple

from optimizer.core.collection import Candidate
from optimizer.core.query import Query, QuerySet, Split
from optimizer.core.result import Reason
from optimizer.core.spec import RunSpec
from optimizer.measure.causes import routers_to
from optimizer.measure.evaluator import Evaluator, Variant
from optimizer.measure.scores import QueryScore, Scores, clearly_differs, net_gains
from optimizer.search.outcome import Attempt


@dataclass(frozen=True)
class Subject:
    """A skill to work on, with the author's training and validation queries that speak of it."""

    skill: str
    queries: Sequence[Query]
    leads_to: frozenset[str] = frozenset()
    """For a router's description, the skills on its map."""


@dataclass(frozen=True, eq=False)
class SkillSearch:
    evaluator: Evaluator
    subject: Subject
    base: Candidate
    """Edits that are taken as made, such as a router's new description."""
    before: Scores
    """With `base` alone. Only answered queries are here: no other can be compared."""
    deciding: Split
    nothing_to_gain: ClassVar[Reason] = "nothing_to_win"
    """Why there is no leader, where it cannot be won."""

    @property
    def skill(self) -> str:
        return self.subject.skill

    @property
    def base_variant(self) -> Variant:
        return self.evaluator.variant(self.base, "router")

    def alone(self, attempt: Attempt) -> Variant:
        return self.evaluator.variant({**self.base, **attempt.texts}, attempt.id)

    def passes(self, score: QueryScore) -> bool:
        """No answer, or a gain within a proxy's noise, leaves a query as it stood."""
        was = self.before.get(score.cell, score)
        if score.passed is None or (score.passed and not clearly_differs(was, score)):
            score = was
        if not score.passed and score.query.expected & self.subject.leads_to:
            # A router's description has done its part once any router to the skill loads.
            ways = (routers_to(self.evaluator.collection, name) for name in score.query.expected)
            return not self.evaluator.rule.loaders(score).isdisjoint({self.skill}.union(*ways))
        return bool(score.passed)

    def fixed_in(self, scores: Scores) -> list[Query]:
        return [
            score.query
            for cell, score in scores.items()
            if cell in self.before and self.passes(score) and not self.passes(self.before[cell])
        ]

    def broken_in(self, probe: Scores) -> Scores:
        failed = {cell: score for cell, score in probe.items() if not self.passes(score)}
        return {cell: score for cell, score in failed.items() if self.passes(self.before[cell])}

    def is_at_fault(self, score: QueryScore) -> bool:
        """Whether it fails, and not merely because another skill did not load."""
        wanted, mine = score.query.expected, self.subject.leads_to | {self.skill}
        is_anothers = wanted and mine.isdisjoint(wanted | self.evaluator.rule.loaders(score))
        return not self.passes(score) and not is_anothers

    @property
    def can_be_won(self) -> bool:
        return any(
            score.query.split == self.deciding
            and score.host in self.evaluator.deciding_hosts
            and self.is_at_fault(score)
            for score in self.before.values()
        )

    def is_authors(self, query: Query) -> bool:
        return query.id in self._authors

    @cached_property
    def _authors(self) -> frozenset[str]:
        return frozenset(query.id for query in self.subject.queries)

    def queries_to_check(self, attempt: Attempt) -> Sequence[Query]:
        """Those on which a leader must keep its gain beside the other skills' leaders."""
        return self.subject.queries

    def drafts_to_guard(self) -> Sequence[Query]:
        """Drafted queries that other skills' leaders must not take."""
        return ()

    def keeps_gain(self, after: Sequence[QueryScore]) -> bool:
        """Better than the original on the deciding split, and worse on no host or split."""
        gains = net_gains(self.evaluator.scores(self.evaluator.original), after)
        deciding = sum(gains[host, self.deciding] for host in self.evaluator.deciding_hosts)
        return deciding > 0 and min(gains.values()) >= 0

    async def measure(
        self, attempt: Attempt, host: str, query: Query, runs: int | None = None
    ) -> QueryScore:
        """Settle a query for an attempt, or take just `runs` runs of it."""

        async def ask(variant: Variant) -> QueryScore:
            if runs is None:
                return await self.evaluator.settle(host, variant, query)
            return await self.evaluator.sample(host, variant, query, runs)

        score = await ask(attempt.variant or self.alone(attempt))
        if attempt.co_edited:
            loaders = self.evaluator.rule.loaders
            if (loaders(score) ^ loaders(self.before[score.cell])) & attempt.co_edited:
                # Another skill's candidate had a hand in this outcome, so ask without it.
                return await ask(self.alone(attempt))
        return score


class Leader(NamedTuple):
    search: SkillSearch
    attempt: Attempt


def answered(scores: Scores) -> Scores:
    return {cell: score for cell, score in scores.items() if score.passed is not None}


def router_subjects(evaluator: Evaluator, query_set: QuerySet, spec: RunSpec) -> list[Subject]:
    """The routers whose descriptions may be rewritten."""
    collection = evaluator.collection
    whole = collection.focus is None and not spec.skills and not spec.candidates
    subjects = []
    for router in sorted(collection.routers):
        if not whole and router not in query_set.targets:
            continue
        routes = [route for map in collection.maps if map.router == router for route in map.routes]
        leaves = frozenset(name for route in routes for name in route.targets)
        queries = [q for q in query_set.seen if q.owner in (None, router) or q.expected & leaves]
        subjects.append(Subject(router, queries, leaves))
    return subjects


def skill_subjects(query_set: QuerySet, routers: Sequence[Subject]) -> list[Subject]:
    """The targets that are no routers. A lone one has all the queries."""
    naming = defaultdict(list)
    for query in query_set.seen:
        names = (
            query_set.targets if len(query_set.targets) == 1 else query.expected | query.forbidden
        )
        for name in names:
            naming[name].append(query)
    taken = {router.skill for router in routers}
    return [Subject(name, naming[name]) for name in query_set.targets if name not in taken]
