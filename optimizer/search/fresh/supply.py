"""One skill's drafted queries, asked for in batches as they are needed."""

import random
from collections.abc import Awaitable, Callable, Sequence

from optimizer.core.base import fingerprint
from optimizer.core.query import Query, Split
from optimizer.draft.drafter import DraftBatch, DraftRequest
from optimizer.search.skill_search import Subject
from optimizer.search.training import across_situations

Draft = Callable[[DraftRequest], Awaitable[DraftBatch]]

FEWEST_DRAFTS, MOST_DRAFTS = 60, 280
TRAINING_BATCH, MOST_TRAINING_BATCHES = 40, 4
_TRAINING_SHARE, _TRAINING_NEAR_MISSES = 0.4, 0.2
FRUITLESS_BATCHES = 2  # in a row, after which a drafter is taken to have nothing more


class Supply:
    """`taken` are the author's queries of every split. No draft repeats one."""

    def __init__(
        self, draft: Draft, subject: Subject, taken: Sequence[str], most: int, seed: int
    ) -> None:
        self._draft, self._subject, self._taken = draft, subject, tuple(taken)
        self.most, self.seed = most, seed
        self.training: list[Query] = []
        self.failure: DraftBatch | None = None
        """The latest batch that failed."""
        self._batches = self._fruitless = 0

    async def for_training(self, positives: int, near_misses: int) -> list[Query]:
        """Up to so many of each kind, spread over the situations."""
        room = max(1, round(self.most * _TRAINING_SHARE))
        while (
            sum(bool(query.expected) for query in self.training) < positives
            and len(self.training) < room
            and self._batches < MOST_TRAINING_BATCHES
            and self._fruitless < FRUITLESS_BATCHES
        ):
            self._batches += 1
            size = min(TRAINING_BATCH, room - len(self.training))
            token = f"{self.seed}-{self._batches}"
            batch = await self.ask(token, size, _TRAINING_NEAR_MISSES, "train", self.training)
            self.training += batch[: room - len(self.training)]
            self._fruitless = 0 if batch else self._fruitless + 1
            if self.failure and self.failure.failure == "not_queries" and not self.training:
                self._fruitless = FRUITLESS_BATCHES
        spread = across_situations(self.training)
        wanting = [query for query in spread if query.expected]
        return wanting[:positives] + [query for query in spread if not query.expected][:near_misses]

    async def ask(
        self, token: str, size: int, near_share: float, split: Split, earlier: Sequence[Query]
    ) -> list[Query]:
        """One batch, shuffled. The model is shown `earlier` ones, so as not to repeat them."""
        near_misses = round(size * near_share)
        request = self.request(token, size - near_misses, near_misses, earlier)
        batch = await self._draft(request)
        if batch.failure:
            self.failure = batch
        queries = [self._placed(query, split) for query in batch.queries]
        random.Random(token).shuffle(queries)
        return queries

    def request(
        self, token: str, positives: int, near_misses: int, earlier: Sequence[Query] = ()
    ) -> DraftRequest:
        return DraftRequest(
            skill=self._subject.skill,
            positives=positives,
            near_misses=near_misses,
            batch=token,
            examples=tuple(query for query in self._subject.queries if query.split == "train"),
            avoid=tuple(query.text for query in earlier),
            taken=(*self._taken, *(query.text for query in self.training)),
            covered=tuple(dict.fromkeys(query.situation for query in (*self.training, *earlier))),
        )

    @property
    def key(self) -> str:
        """Changes with whatever would change the sealed queries that it drafts."""
        request = self.request("", 0, 0)
        examples = [(query.id, sorted(query.expected)) for query in request.examples]
        return fingerprint(self.seed, examples, sorted(request.taken), request.covered)

    def _placed(self, query: Query, split: Split) -> Query:
        if query.expected and self._subject.leads_to:
            # A router has done its part if it loads, or a skill on its map does.
            ways = query.expected | self._subject.leads_to
            return query.model_copy(update={"split": split, "expected": ways, "expected_any": ways})
        return query.model_copy(update={"split": split})
