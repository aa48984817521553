"""Test cuts on drafted queries: training ones that steer them, and sealed ones that decide."""

from collections import Counter
from collections.abc import Sequence
from functools import partial

from optimizer.core.base import fingerprint
from optimizer.core.collection import Candidate
from optimizer.core.query import Query, QuerySet
from optimizer.core.spec import RunSpec
from optimizer.draft.drafter import DraftBatch
from optimizer.measure.controls import measure_original
from optimizer.measure.evaluator import SEALED, SEARCH
from optimizer.measure.together import together
from optimizer.search.choose import Drafting
from optimizer.search.fresh.sealed_supply import SealedSupply
from optimizer.search.fresh.supply import MOST_DRAFTS, Supply
from optimizer.search.shorten.goal import Goal
from optimizer.search.shorten.harm import Comparer, Harm
from optimizer.search.unseen import claim_unused

TRAINING_POSITIVES, TRAINING_NEAR_MISSES = 16, 4
MOST_SEALED_TESTS = 3
"""For one skill. Each further text would be one more chance for a harmful one to slip through."""
FEWEST_SEALED, _MOST_SEALED, _SEALED_IN_ALL = 8, 32, 480
FEW_SKILLS = 5
"""Of more, only those that lose sealed queries are run on training drafts."""
_NEAR_MISS_SHARE = 0.25


def sealed_count(skills: int) -> int:
    """The sealed queries for each of so many skills."""
    return max(FEWEST_SEALED, min(_MOST_SEALED, _SEALED_IN_ALL // max(1, skills)))


class DraftedChecks:
    def __init__(
        self,
        comparer: Comparer,
        query_set: QuerySet,
        spec: RunSpec,
        goal: Goal,
        drafting: Drafting,
        cap: int | None,
    ) -> None:
        """`cap` is in runs, and binds stored runs too: a rerun then ends alike."""
        self._comparer, self._evaluator = comparer, comparer.evaluator
        self._drafting, self._cap = drafting, cap
        self._skill = {slot.id: slot.skill for slot in goal.slots}
        labelled = (*query_set.queries, *query_set.sibling_queries)
        self._supplies = {
            name: Supply(
                drafting.draft,
                subject,
                [query.text for query in labelled if query.owner in (None, name)],
                spec.grow or MOST_DRAFTS,
                spec.seed,
            )
            for name, subject in goal.subjects.items()
        }
        self._steered = set(self._supplies if len(self._supplies) <= FEW_SKILLS else ())
        self._has_signal = any(query.expected for query in query_set.seen)
        self.training: dict[str, list[Query]] = {}
        self.passed: dict[str, str] = {}
        """Each slot's latest text to hold on sealed queries."""
        self._tested: dict[tuple[str, str], int] = {}
        """By slot and text, how many sealed queries it held on."""
        self._tests, self._failed = Counter[str](), set[str]()

    async def start(self) -> DraftBatch | None:
        """Draft the training queries. If the model cannot draft, the batch that shows it."""
        first, *others = self._supplies
        await self._draft_training(first)
        if not self.training[first] and (self._supplies[first].failure or not others):
            return self._supplies[first].failure or DraftBatch(message="it gave no usable query")
        await together(map(self._draft_training, others))
        if not self._has_signal:  # on a host that loads nothing, no cut would lose
            await measure_original(self._evaluator, self.training[first])
        return None

    def held_on(self, slot: str, text: str) -> int:
        """The number of sealed queries that confirm this text."""
        return self._tested.get((slot, text), 0)

    def is_spent(self, slot: str) -> bool:
        return self._tests[slot] >= MOST_SEALED_TESTS

    async def training_harm(self, texts: Candidate) -> Harm:
        skills = [self._skill[slot] for slot in texts if self._skill[slot] in self._steered]
        queries = [query for skill in skills for query in self.training[skill]]
        return await self._comparer.net_loss(texts, queries, SEARCH)

    async def sealed_harm(self, texts: Candidate) -> Harm:
        """Each new text gets queries of its own. One that can get none is blamed for no query."""
        new = [slot for slot, text in texts.items() if (slot, text) not in self._tested]
        if spent := [slot for slot in new if self.is_spent(slot)]:
            return {slot: [] for slot in spent}
        count = self._count(len(new))
        batches = await together(self._take(slot, texts, count) for slot in new)
        sealed = dict(zip(new, batches, strict=True))
        # A skill that has lost sealed queries is not cleared by there being no more.
        if bare := [slot for slot in new if slot in self._failed and not sealed[slot]]:
            return {slot: [] for slot in bare}
        queries = [query for batch in batches for query in batch]
        harm = await self._comparer.net_loss(texts, queries, f"{SEALED}-shorter")
        self._tests.update(new)
        self._failed |= harm.keys()
        for slot in texts.keys() & harm.keys():
            self._tested.pop((slot, texts[slot]), None)
        for slot in sealed.keys() - harm.keys():
            self._tested[slot, texts[slot]], self.passed[slot] = len(sealed[slot]), texts[slot]
        return await self._with_training_losses(texts, harm)

    async def _with_training_losses(self, texts: Candidate, harm: Harm) -> Harm:
        """The next text may learn from these, as it may not from sealed queries."""
        skills = sorted({self._skill[slot] for slot in harm} - self._steered)
        self._steered.update(skills)
        queries = [query for skill in skills for query in self.training[skill]]
        more = await self._comparer.net_loss(texts, queries, SEARCH)
        return {slot: [*lost, *more.get(slot, ())] for slot, lost in harm.items()}

    async def _draft_training(self, skill: str) -> None:
        supply = self._supplies[skill]
        self.training[skill] = await supply.for_training(TRAINING_POSITIVES, TRAINING_NEAR_MISSES)

    def _count(self, slots: int) -> int:
        count = sealed_count(len(self._supplies))
        if self._cap is None:
            return count
        # Two runs of each query, and a third as much again for rechecks.
        left = (self._cap - self._evaluator.runs_asked()) // len(self._evaluator.deciding_hosts)
        return min(count, max(FEWEST_SEALED, left * 3 // 8 // max(1, slots)))

    async def _take(self, slot: str, texts: Candidate, count: int) -> Sequence[Query]:
        evaluator, supply = self._evaluator, self._supplies[self._skill[slot]]
        hosts = [evaluator.hosts[host] for host in evaluator.deciding_hosts]
        arms = self._comparer.old, self._comparer.new(texts)
        key = fingerprint(
            [evaluator.runner.key(host.info) for host in hosts],
            [arm.digest(host) for arm in arms for host in hosts],
            ["shorter", slot, self._drafting.key, supply.key],
            evaluator.collection.by_name[self._skill[slot]].body,
        )
        claim = partial(claim_unused, evaluator, key)
        return await SealedSupply(supply, key, _NEAR_MISS_SHARE, claim).take(count)
