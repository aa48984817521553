"""Take more of a confirmation's queries from the situations in which the two texts differ.

Elsewhere both texts get the same queries right, which costs runs and decides nothing. The test
then speaks of this mix, and a loss elsewhere weighs less, so it is used only under a low cap.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from optimizer.core.query import Query
from optimizer.core.text import long_words
from optimizer.measure.scores import Scores, move
from optimizer.search.skill_search import Leader
from optimizer.search.training import situation_of

_MOST_SLIPS = 2  # more, on queries that passed, suggest a loss all over, which weights would hide


@dataclass(frozen=True)
class Weighting:
    times: int
    """How many times likelier a query of a changed situation is to be taken."""
    changed: Mapping[Query, bool]
    """For each training query, whether the new text changed its outcome, for better or worse."""

    @classmethod
    def of(cls, leader: Leader, times: int) -> "Weighting":
        search, attempt = leader
        changed: dict[Query, bool] = defaultdict(bool)
        for cell, was in search.before.items():
            if was.query.split == "train":
                now = attempt.probe.get(cell, was)
                changed[was.query] |= search.passes(now) != search.passes(was)
        tried = search.evaluator.scores(search.alone(attempt))
        slips = sum(
            bool(cell in tried and tried[cell].wrong and not was.wrong)
            for cell, was in search.before.items()
        )
        return cls(times if any(changed.values()) and slips <= _MOST_SLIPS else 1, changed)

    def chance(self, query: Query) -> float:
        return 1 if self.times == 1 or self._has_changed(query) else 1 / self.times

    def even_gain(self, before: Scores, after: Scores) -> float:
        """The gain that an even mix would show: each query stands for those passed over."""
        pairs: dict[bool, list[tuple[float, int]]] = defaultdict(list)
        for cell, now in after.items():
            if now.answered and before[cell].answered:
                weight = 1 / self.chance(now.query) if now.query.labelled_by == "model" else 1
                pairs[bool(now.query.expected)].append((weight, move(before[cell], now)))
        gain = sum(
            len(kind) * sum(weight * change for weight, change in kind) / sum(w for w, _ in kind)
            for kind in pairs.values()
        )
        return gain / max(1, sum(map(len, pairs.values())))

    def _has_changed(self, query: Query) -> bool:
        alike = [one for one in self.changed if situation_of(one) == situation_of(query)]
        if not (query.situation and alike):
            words = long_words(query.text)
            shared = {one: len(words & long_words(one.text)) for one in self.changed}
            most = max(shared.values())
            alike = [one for one in shared if shared[one] == most]
        return any(self.changed[one] for one in alike)
