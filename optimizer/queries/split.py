"""Give every query a side: stratified, stable between runs, with near-duplicates together."""

import math
import random
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from optimizer.core.base import fingerprint
from optimizer.core.query import Query, QuerySet, Split
from optimizer.queries.formats.place import quoted
from optimizer.queries.labels import label_for, normalise
from optimizer.queries.near_duplicates import find_twins

Stratum = tuple[str, bool]
"""A skill and its label. Rows that speak of no target share the skill ""."""
Twins = list[tuple[float, int, int]]
_Counts = dict[Split | None, Counter[Stratum]]

_SIDES: tuple[Split, Split] = ("train", "validation")
_STRICTER = (0.9, 0.97, math.inf)


@dataclass
class _Group:
    """Queries that go to one side together."""

    texts: list[int]
    strata: Counter[Stratum] = field(default_factory=Counter)
    side: Split | None = None


def split_queries(
    query_set: QuerySet, stored: Mapping[str, Split], *, validation: float, seed: int
) -> QuerySet:
    """A row's own split wins, then the stored one. The order of the rows does not matter."""
    queries = query_set.queries
    sides: Mapping[str, Split | None]
    warnings: list[str] = []
    if validation == 0:
        sides = {query.id: query.split or "train" for query in queries}
    else:
        splitter = _Splitter(query_set, stored, validation, seed)
        sides = splitter.sides(find=not all(query.id in stored for query in queries))
        warnings = splitter.warnings
    return query_set.model_copy(
        update={
            "queries": tuple(q.model_copy(update={"split": sides[q.id]}) for q in queries),
            "warnings": (*query_set.warnings, *warnings),
        }
    )


class _Splitter:
    def __init__(
        self, query_set: QuerySet, stored: Mapping[str, Split], validation: float, seed: int
    ) -> None:
        self.warnings: list[str] = []
        self._validation, self._seed = validation, seed
        self._targets = frozenset(query_set.targets)
        self._fixed = {
            query.id: side
            for query in (*query_set.queries, *query_set.sibling_queries)
            if (side := query.split or stored.get(query.id))
        }
        by_text: dict[str, list[Query]] = {}
        for query in sorted(query_set.queries, key=lambda query: query.id):
            by_text.setdefault(normalise(query.text), []).append(query)
        self._texts = sorted(by_text)
        self._queries = [by_text[text] for text in self._texts]

        # A text keeps the side that it has for any skill, even one that is not worked on now.
        anchors: dict[str, Split] = {}
        for rows in (query_set.sibling_queries, query_set.queries):
            for query in sorted(rows, key=lambda query: query.id):
                if query.id in self._fixed:
                    anchors[normalise(query.text)] = self._fixed[query.id]
        self._anchors = [anchors.get(text) for text in self._texts]
        self._strata = {query.id: self._strata_of(query) for query in query_set.queries}

    def sides(self, *, find: bool) -> dict[str, Split | None]:
        """`find` is false when nothing is new, which spares loading scikit-learn."""
        found = find_twins(self._texts) if find else []
        twins = self._without_oversized(found)
        groups = self._groups(twins)
        if lacking := self._assign(groups):
            parted = {
                text
                for group in groups
                if any(lacking.intersection(self._strata[q.id]) for q in self._rows(group.texts))
                for text in group.texts
            }
            groups = self._groups([twin for twin in twins if twin[1] not in parted])
            lacking = self._assign(groups)
        sides = {
            query.id: self._fixed.get(query.id, group.side)
            for group in groups
            for query in self._rows(group.texts)
        }
        self._warn(found, sides, lacking)
        return sides

    def _strata_of(self, query: Query) -> list[Stratum]:
        skills = self._targets if len(self._targets) == 1 else query.expected | query.forbidden
        labels = ((skill, label_for(query, skill)) for skill in sorted(skills & self._targets))
        return [(skill, label) for skill, label in labels if label is not None] or [("", False)]

    def _rows(self, texts: Iterable[int]) -> list[Query]:
        return [query for text in texts for query in self._queries[text]]

    def _count(self, queries: Iterable[Query]) -> Counter[Stratum]:
        return Counter(stratum for query in queries for stratum in self._strata[query.id])

    def _share(self, total: int) -> int:
        """How many of a stratum's queries belong in validation."""
        return min(max(round(total * self._validation), 1), total - 1)

    def _without_oversized(self, twins: Twins) -> Twins:
        """Templated queries chain into a group that leaves a side short; there, ask for more."""
        totals = self._count(self._rows(range(len(self._texts))))
        most = {
            stratum: total - math.ceil(min(self._share(total), total - self._share(total)) / 2)
            for stratum, total in totals.items()
        }
        for similarity in _STRICTER:
            oversized = {
                text
                for group in self._groups(twins)
                if any(n > most[each] for each, n in self._count(self._rows(group.texts)).items())
                for text in group.texts
            }
            if not oversized:
                break
            twins = [twin for twin in twins if twin[0] >= similarity or twin[1] not in oversized]
        return twins

    def _groups(self, twins: Twins) -> list[_Group]:
        """Join the closest twins first, so a new query takes the side of its nearest."""
        groups = [_Group([text], side=side) for text, side in enumerate(self._anchors)]
        for _, left, right in twins:
            small, large = sorted((groups[left], groups[right]), key=lambda g: len(g.texts))
            if small is not large and self._may_join(small, large):
                large.texts += small.texts
                large.side = large.side or small.side
                for text in small.texts:
                    groups[text] = large
        return list({id(group): group for group in groups}.values())

    def _may_join(self, one: _Group, other: _Group) -> bool:
        sides = {one.side, other.side}
        if sides == {"test", None}:  # a run's open drafts have been shown to a rewriter
            free = one if one.side is None else other
            return all(query.labelled_by == "author" for query in self._rows(free.texts))
        return len(sides - {None}) < 2

    def _assign(self, groups: list[_Group]) -> set[Stratum]:
        """Give each group a side. Returns the strata that are left on one side only."""
        have: _Counts = {side: Counter() for side in (*_SIDES, "test", None)}
        for group in groups:
            for query in self._rows(group.texts):
                have[self._fixed.get(query.id, group.side)].update(self._strata[query.id])
            group.strata = self._count(self._rows(group.texts))
        totals = have["train"] + have["validation"] + have[None]
        self._fill([group for group in groups if group.side is None], have, totals)
        return {
            each
            for each, total in totals.items()
            if each[0] and total > 1 and not all(have[side][each] for side in _SIDES)
        }

    def _fill(self, free: list[_Group], have: _Counts, totals: Counter[Stratum]) -> None:
        validation = Counter({each: self._share(n) for each, n in totals.items()})
        quotas = {"train": totals - validation, "validation": validation}

        def seeded(group: _Group) -> str:
            return fingerprint(self._seed, self._texts[min(group.texts)])

        # Large groups go first, while there is room; single queries then even out the shares.
        free.sort(key=lambda group: (-group.strata.total(), seeded(group)))
        for group in free:
            room = [
                [max(quotas[side][each] - have[side][each], 0) for each in group.strata]
                for side in _SIDES
            ]
            group.side = _side_with_room(group, room, seeded(group))
            have[group.side].update(group.strata)
        for group in reversed(free):
            _move_if_needed(group, have, totals)

    def _warn(self, twins: Twins, sides: Mapping[str, Split | None], lacking: set[Stratum]) -> None:
        pairs = [(text, text) for text in range(len(self._texts))]
        pairs += [(left, right) for _, left, right in twins]
        apart = [p for p in pairs if len({sides[query.id] for query in self._rows(p)}) > 1]
        if apart:
            first, *rest = self._rows(apart[0])
            other = next(query for query in rest if sides[query.id] != sides[first.id])
            self.warnings.append(
                f"Near-duplicate queries are on different sides of the split, such as "
                f"{quoted(first.text)} ({sides[first.id]}) and {quoted(other.text)} "
                f"({sides[other.id]}), so the held-out score may flatter a rewrite. They were too "
                "many to keep together, or their sides were already set. Vary their wording."
            )
        for skill, label in sorted(lacking):
            if label or len(self._targets) == 1:
                self.warnings.append(
                    f"{skill}: all the queries that should {'' if label else 'not '}trigger are on "
                    "one side of the split, where they were already set. Add a few: new ones go "
                    "to the side that is short."
                )


def _side_with_room(group: _Group, room: list[list[int]], seed: str) -> Split:
    """The side that the group overfills less. A tie is drawn by lot, weighted by room."""
    sizes = group.strata.values()
    train, validation = (
        sum(max(size - left, 0) for size, left in zip(sizes, side, strict=True)) for side in room
    )
    if train != validation:
        return "validation" if validation < train else "train"
    draw = random.Random(seed).random() * sum(map(sum, room))
    return "validation" if draw < sum(room[1]) else "train"


def _move_if_needed(group: _Group, have: _Counts, totals: Counter[Stratum]) -> None:
    """Give an empty side a group that the other can spare."""
    here, there = _SIDES if group.side == "train" else _SIDES[::-1]
    shared = {each: n for each, n in group.strata.items() if totals[each] > 1}
    needed = any(not have[there][each] for each in shared)
    if needed and all(have[here][each] > n for each, n in shared.items()):
        group.side = there
        have[here].subtract(group.strata)
        have[there].update(group.strata)
