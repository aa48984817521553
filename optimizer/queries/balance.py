"""Whether a skill has the labels that a split needs: both kinds, on both sides."""

from collections import Counter
from collections.abc import Iterable

from optimizer.core.collection import Collection
from optimizer.core.query import Query, Split
from optimizer.queries.labels import label_for

Sides = Counter[Split | None]
"""Queries by the split that their own rows ask for."""


class Balance:
    """Counts every skill's labels in one pass.

    In a collection, one skill's positives also serve as the others' negatives.
    """

    def __init__(self, queries: Iterable[Query], collection: Collection) -> None:
        routers: dict[str, set[str]] = {}
        for found in collection.maps:
            if found.router:
                for target in (name for route in found.routes for name in route.targets):
                    routers.setdefault(target, set()).add(found.router)
        self._counts: dict[tuple[str, bool], Sides] = {}
        self._shared: Sides = Counter()
        for query in queries:
            shared = label_for(query, "") is False or (collection.focus is None and query.expected)
            self._shared[query.split] += bool(shared)
            # A router is judged by where it leads.
            wanted = query.expected.union(*(routers.get(name, ()) for name in query.expected))
            for skill in wanted - query.forbidden:
                self._sides(skill, True)[query.split] += 1
                self._sides(skill, False)[query.split] -= bool(shared)
            if not shared:
                for skill in query.forbidden:
                    self._sides(skill, False)[query.split] += 1

    def sides(self, skill: str, label: bool) -> Sides:
        return self._sides(skill, label) + (Counter() if label else self._shared)

    def problem(self, skill: str) -> str | None:
        """Why the skill's queries cannot be split, and the remedy."""
        yes, no = self.sides(skill, True), self.sides(skill, False)
        usable = [sides.total() - sides["test"] for sides in (yes, no)]
        if min(usable) < 2:
            return (
                f"too few queries to split: {usable[0]} should trigger and {usable[1]} should not"
                f"{', outside the test split' * bool(yes['test'] or no['test'])}. Training and "
                "validation each need both kinds, so write at least 2 of each, and about 10 for "
                "a useful answer."
            )
        for sides, kind in ((yes, "should"), (no, "should not")):
            for side in ("train", "validation"):
                if not sides[side] and not sides[None]:
                    return (
                        f"the rows' own splits leave no query that {kind} trigger in {side}. "
                        f"Give some the split {side}, or none at all."
                    )
        return None

    def _sides(self, skill: str, label: bool) -> Sides:
        return self._counts.setdefault((skill, label), Counter())
