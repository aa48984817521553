"""Look for what a description misses: one run of each query, and more only around the misses."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from optimizer.core.collection import Candidate
from optimizer.core.query import Query, Split
from optimizer.core.result import Reason
from optimizer.measure.controls import measure_original
from optimizer.measure.evaluator import Evaluator
from optimizer.measure.scores import QueryScore, Scores, net_gains
from optimizer.search.fresh.settings import Settings
from optimizer.search.fresh.supply import Supply
from optimizer.search.outcome import Attempt
from optimizer.search.skill_search import SkillSearch, Subject, answered
from optimizer.search.training import across_situations, situation_of

_FIXES_RECHECKED, _GUARDED = 4, 8
_TO_JUDGE_A_SITUATION = 3  # queries
_FEW_MISSES = 3  # so few may all be noise, and are run again


@dataclass(frozen=True, eq=False)
class HuntedSearch(SkillSearch):
    """`before` has drafted training queries beside the author's."""

    settings: Settings
    nothing_to_gain: ClassVar[Reason] = "nothing_missed"

    @property
    def misses(self) -> list[QueryScore]:
        training = [score for score in self.before.values() if score.query.split == "train"]
        deciding = self.evaluator.deciding_hosts
        return [score for score in training if score.host in deciding and self.is_at_fault(score)]

    @property
    def can_be_won(self) -> bool:
        return self.are_worth_fixing([score.query for score in self.misses])

    def are_worth_fixing(self, queries: Sequence[Query]) -> bool:
        """One of the author's is, but drafted ones only if there are enough."""
        return self.are_enough(queries) or any(map(self.is_authors, queries))

    def are_enough(self, queries: Iterable[Query]) -> bool:
        """Whether fixing these would be a gain that sealed queries could show."""
        found = {query.id: query for query in queries}.values()
        asked = {score.query.id for score in self.before.values() if score.query.split == "train"}
        named = Counter(situation_of(query) for query in found if query.situation)
        fewest = max(_TO_JUDGE_A_SITUATION, round(self.settings.least_gain * len(asked)))
        return len(found) >= fewest or max(named.values(), default=0) >= _TO_JUDGE_A_SITUATION

    def lone_misses(self, scores: Scores) -> list[Query]:
        """Drafted queries that are the only miss of their situation."""
        missed: dict[object, dict[str, Query]] = defaultdict(dict)
        for score in scores.values():
            query, decides = score.query, score.host in self.evaluator.deciding_hosts
            if decides and not self.is_authors(query) and not self.passes(score):
                missed[situation_of(query)][query.id] = query
        return [query for group in missed.values() if len(group) == 1 for query in group.values()]

    def strays(self, scores: Scores) -> list[Query]:
        """Lone misses in situations that otherwise pass: noise, or a wrong label that misleads.

        Many are a sign of their own: the agent does not bother, whatever the situation.
        """
        asked = {score.query.id: score.query for score in scores.values()}.values()
        sizes = Counter(situation_of(query) for query in asked if not self.is_authors(query))
        lone = self.lone_misses(scores)
        strays = [query for query in lone if sizes[situation_of(query)] >= _TO_JUDGE_A_SITUATION]
        too_many = max(_TO_JUDGE_A_SITUATION, self.settings.scattered_share * sizes.total())
        return strays if len(strays) < too_many else []

    def queries_to_check(self, attempt: Attempt) -> Sequence[Query]:
        fixed = [query for query in self.fixed_in(attempt.probe) if not self.is_authors(query)]
        return [*self.subject.queries, *across_situations(fixed)[:_FIXES_RECHECKED]]

    def drafts_to_guard(self) -> Sequence[Query]:
        """Positives that pass, as many as the author's fall short."""
        positives = [s for s in self.before.values() if s.query.expected == {self.skill}]
        authors = {score.query.id for score in positives if self.is_authors(score.query)}
        passing = {s.query.id: s.query for s in positives if s.passed and s.query.id not in authors}
        return across_situations(list(passing.values()))[: max(0, _GUARDED - len(authors))]

    def keeps_gain(self, after: Sequence[QueryScore]) -> bool:
        """No worse on the author's queries, and better on some query."""
        before = self.evaluator.scores(self.base_variant)
        authors = [score for score in after if self.is_authors(score.query)]
        return not worse_part(before, authors) and net_gains(before, after).total() > 0


def worse_part(before: Scores, after: Iterable[QueryScore]) -> tuple[str, Split | None] | None:
    """Where the author's queries are worse: in validation, or over both splits, on some host."""
    gains = net_gains(before, after)
    for (host, split), gain in gains.items():
        if gain < 0 and (split == "validation" or gain + gains[host, "validation"] < 0):
            return host, split
    return None


@dataclass(frozen=True)
class Hunt:
    evaluator: Evaluator
    subject: Subject
    base: Candidate
    deciding: Split
    supply: Supply
    settings: Settings

    async def run(self) -> HuntedSearch:
        """A first look at a few drafts, and a wider one if that finds a miss."""
        settings = self.settings
        search = await self._look(settings.first_hunt, settings.hunt_near_misses, is_last=False)
        if not search.misses:
            return search
        near_misses = settings.hunt_near_misses
        if any(not score.query.expected for score in search.misses):
            near_misses *= 2  # one false trigger is a reason to look for more of them
        return await self._look(settings.full_hunt, near_misses, is_last=True)

    async def _look(self, positives: int, near_misses: int, *, is_last: bool) -> HuntedSearch:
        drafted = await self.supply.for_training(positives, near_misses)
        search = await self._measure(drafted)

        drafted += _alike(search.lone_misses(search.before), drafted, self.supply.training)
        search = await self._measure(drafted)

        # Where the drafter named no situation, only more queries can clear a miss.
        strays = [query for query in search.strays(search.before) if is_last or query.situation]
        drafted = [query for query in drafted if query not in strays]
        search = await self._measure(drafted)

        if len(search.misses) <= _FEW_MISSES:
            missed = [score.query for score in search.misses]
            await self.evaluator.settle_all(search.base_variant, missed)
            search = await self._measure(drafted)
        return search

    async def _measure(self, drafted: Sequence[Query]) -> HuntedSearch:
        """One run of each query, with repeats of the author's misses. None is made twice."""
        evaluator, subject, base = self.evaluator, self.subject, self.base
        variant, once = evaluator.variant(base, "router"), evaluator.with_repeats("none")
        queries = [*subject.queries, *drafted]
        if base:
            scores = await once.settle_all(variant, queries)
        else:
            scores = await measure_original(once, queries)
        scores |= await evaluator.settle_all(variant, subject.queries)
        return HuntedSearch(
            evaluator, subject, base, answered(scores), self.deciding, self.settings
        )


def _alike(misses: Sequence[Query], asked: Sequence[Query], drafts: Sequence[Query]) -> list[Query]:
    """Further drafts of the misses' situations, to tell a gap in the text from an odd query."""
    more = []
    for situation in map(situation_of, misses):
        same = [query for query in drafts if situation_of(query) == situation]
        unasked = [query for query in same if query not in asked]
        lacking = _TO_JUDGE_A_SITUATION - (len(same) - len(unasked))
        more += unasked[: max(0, lacking)]
    return more
