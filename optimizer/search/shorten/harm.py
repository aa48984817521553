"""Find the queries that shorter texts harm, and the texts to blame."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from optimizer.core.collection import Candidate
from optimizer.core.query import Query
from optimizer.measure.evaluator import Evaluator, Variant
from optimizer.measure.regressions import (
    Regression,
    blame,
    find_regression,
    is_real,
    real_regressions,
)
from optimizer.measure.scores import QueryScore, clearly_differs, require_answers
from optimizer.measure.theft import Wanted, takers
from optimizer.measure.together import together

MOST_RECHECKED = 4
"""Drafted queries that one skill lost, and that it gained, which get fresh runs."""

Harm = dict[str, list[Query]]
"""The slots to blame, each with the queries that it loses or wrongly draws."""


@dataclass(frozen=True)
class Comparer:
    evaluator: Evaluator
    wanted: Wanted
    base: Candidate
    """Edits that are taken as made."""

    @property
    def old(self) -> Variant:
        return self.evaluator.variant(self.base, "leaders")

    def new(self, texts: Candidate) -> Variant:
        return self.evaluator.variant({**self.base, **texts}, "shorter")

    async def any_loss(self, texts: Candidate, queries: Sequence[Query], *, whole: bool) -> Harm:
        """None of the author's queries may be lost. Of a `whole` set, most must be answered."""
        evaluator, rule, new = self.evaluator, self.evaluator.rule, self.new(texts)
        after = await evaluator.settle_all(new, queries)
        # The proxy loads every skill that fits a query, so a newcomer there says little.
        watched = frozenset() if evaluator.proxy else rule.own - rule.routers
        doubtful = [
            now
            for now in after.values()
            if now.host in evaluator.deciding_hosts
            and (now.passed is False or takers(rule, now, self.wanted) & watched)
        ]
        before = await together(evaluator.settle(now.host, self.old, now.query) for now in doubtful)
        if whole:
            require_answers([*after.values(), *before])
        suspects = [
            found
            for was, now in zip(before, doubtful, strict=True)
            if (found := find_regression(rule, was, now, self.wanted, watched))
        ]
        real = await real_regressions(evaluator, texts, new, suspects, self.old)
        slots = self._slots(texts)
        return {slots[skill]: [found.after.query for found in own] for skill, own in real.items()}

    async def net_loss(self, texts: Candidate, queries: Sequence[Query], phase: str) -> Harm:
        """A cut may lose drafted queries only if it gains more: any new wording moves a few.

        Each text gets one run of each query. A change counts once fresh runs repeat it.
        """
        evaluator, rule, slots = self.evaluator, self.evaluator.rule, self._slots(texts)
        # The texts alternate, so that a host that drifts affects both alike.
        scores = await together(
            evaluator.sample(host, variant, query, 1, phase)
            for query in queries
            for host in evaluator.deciding_hosts
            for variant in (self.old, self.new(texts))
        )
        require_answers(scores, "drafted queries")
        watched = frozenset() if evaluator.proxy else slots.keys() - rule.routers
        losses: dict[str, list[Regression]] = defaultdict(list)
        gains: dict[str | None, list[Regression]] = defaultdict(list)
        for was, now in zip(scores[::2], scores[1::2], strict=True):
            if found := find_regression(rule, was, now, self.wanted, watched):
                for skill in blame(rule, found, texts, evaluator.collection.slot_by_id):
                    losses[skill].append(found)
            elif clearly_differs(was, now):
                gains[now.query.owner].append(Regression(now, was, frozenset()))
        skills = sorted(losses)
        lost = await together(self._not_made_up(texts, losses[s], gains[s]) for s in skills)
        return {slots[skill]: own for skill, own in zip(skills, lost, strict=True) if own}

    async def _not_made_up(
        self, texts: Candidate, losses: Sequence[Regression], gains: Sequence[Regression]
    ) -> list[Query]:
        """The losses that are real, unless more gains are."""
        lost = await self._real(self.old, self.new(texts), losses)
        if lost and len(gains) > len(lost):
            gained = await self._real(self.new(texts), self.old, gains)
            return [] if len(gained) > len(lost) else lost
        return lost

    async def _real(self, old: Variant, new: Variant, found: Sequence[Regression]) -> list[Query]:
        """Those of a situation that moved as a whole go first: they are the least likely noise."""
        moved = Counter(_kind(one.after) for one in found)
        first = sorted(found, key=lambda one: -moved[_kind(one.after)])[:MOST_RECHECKED]
        real = await together(is_real(self.evaluator, old, new, one) for one in first)
        queries = [one.after.query for one, holds in zip(first, real, strict=True) if holds]
        if len(queries) == MOST_RECHECKED:  # so the rest are taken as seen
            queries = [one.after.query for one in found]
        return queries

    def _slots(self, texts: Candidate) -> dict[str, str]:
        return {self.evaluator.collection.slot_by_id[slot].skill: slot for slot in texts}


def _kind(score: QueryScore) -> tuple[str | None, str, bool]:
    return score.query.owner, score.query.situation, bool(score.query.expected)
