"""Queries for one confirmation, from calls of their own. No rewriter sees them."""

import random
from collections.abc import Awaitable, Callable, Sequence

from optimizer.core.query import Query
from optimizer.search.fresh.supply import FRUITLESS_BATCHES, Supply

Claim = Callable[[Sequence[Query]], Awaitable[list[Query]]]
"""Keeps those of a batch that no other confirmation has used."""

SEALED_BATCH, MOST_SEALED_BATCHES = 32, 12


class SealedSupply:
    """`chance` is that of taking a draft. It may depend on the query, never on a run of it."""

    def __init__(
        self,
        supply: Supply,
        key: str,
        near_share: float,
        claim: Claim,
        chance: Callable[[Query], float] = lambda query: 1,
    ) -> None:
        self._supply, self._key, self._near_share = supply, key, near_share
        self._claim, self._chance = claim, chance
        self._dice = random.Random(key)
        self._drafted: list[Query] = []
        self._waiting: list[Query] = []
        self._passed_over: list[Query] = []
        self._batches = self._fruitless = 0

    async def take(self, count: int) -> list[Query]:
        """Fewer if the drafter has no more. The test needs each one's kind drawn by chance."""
        taken: list[Query] = []
        for _ in range(count):
            positive = self._dice.random() >= self._near_share
            while self._lacks(positive) and self._may_ask:
                await self._draft_more()
            if not self._first(True):
                self._waiting += self._passed_over
                self._passed_over = []
            query = self._first(positive) or self._first(True)
            if query is None:
                break
            self._waiting.remove(query)
            taken.append(query)
        return taken

    def _lacks(self, positive: bool) -> bool:
        """With a batch's worth of positives waiting, one of them stands in for a near-miss."""
        return not self._first(positive) and (positive or len(self._waiting) < SEALED_BATCH)

    def _first(self, positive: bool) -> Query | None:
        return next((query for query in self._waiting if bool(query.expected) == positive), None)

    @property
    def _room(self) -> int:
        return self._supply.most - len(self._supply.training) - len(self._drafted)

    @property
    def _may_ask(self) -> bool:
        within = self._batches < MOST_SEALED_BATCHES and self._fruitless < FRUITLESS_BATCHES
        return within and self._room > 0

    async def _draft_more(self) -> None:
        self._batches += 1
        token, size = f"{self._key[:8]}-{self._batches}", min(SEALED_BATCH, self._room)
        batch = await self._supply.ask(token, size, self._near_share, "test", self._drafted)
        batch = batch[: self._room]
        self._drafted += batch
        dice = random.Random(f"{token} taken")
        for query in await self._claim(batch):
            is_taken = dice.random() < self._chance(query)
            (self._waiting if is_taken else self._passed_over).append(query)
        # A batch that was spent earlier is still progress: the next call is told to avoid it.
        self._fruitless = 0 if batch else self._fruitless + 1
