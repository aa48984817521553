"""Draft one whole set of queries for a skill, for its author to review."""

from dataclasses import dataclass, field

from optimizer.core.base import fingerprint
from optimizer.core.query import Query
from optimizer.draft.drafter import Drafter, DraftRequest

MOST_BATCHES = 2
"""The second makes up for what the first lacked."""


@dataclass
class DraftSet:
    """`queries` grow as it is filled, so a cap loses none."""

    skill: str
    positives: int
    near_misses: int
    token: str
    """Sets it apart from the skill's other sets."""
    taken: tuple[str, ...] = ()
    queries: list[Query] = field(default_factory=list)
    failure: str = ""
    """Why the latest batch gave nothing, if it did not."""

    async def fill(self, drafter: Drafter) -> None:
        for number in range(MOST_BATCHES):
            batch = await drafter.draft(self.request(number))
            self.failure = batch.message
            for label in (True, False):
                fitting = [query for query in batch.queries if bool(query.expected) is label]
                self.queries += fitting[: self._lacking(label)]
            self.queries.sort(key=lambda query: not query.expected)
            if max(map(self._lacking, (True, False))) <= (self.positives + self.near_misses) // 10:
                return

    def request(self, number: int = 0) -> DraftRequest:
        # Some rows will be dropped, and a few to spare cost less than a second batch.
        positives, near_misses = (n + n // 5 for n in map(self._lacking, (True, False)))
        return DraftRequest(
            skill=self.skill,
            positives=positives,
            near_misses=near_misses,
            batch=fingerprint(self.token, number)[:8],
            avoid=tuple(query.text for query in self.queries),
            taken=self.taken,
            covered=tuple(query.situation for query in self.queries),
        )

    def count(self, label: bool) -> int:
        return sum(bool(query.expected) is label for query in self.queries)

    def _lacking(self, label: bool) -> int:
        return (self.positives if label else self.near_misses) - self.count(label)
