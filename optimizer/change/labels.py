"""The queries that a change is judged on: today's, and those that it deleted or relabelled."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from typing import Self

from optimizer.core.change import DroppedLabel
from optimizer.core.collection import Collection
from optimizer.core.query import Query
from optimizer.measure.theft import Wanted
from optimizer.queries.labels import normalise

Heirs = Mapping[str, frozenset[str]]


@dataclass(frozen=True)
class Labels:
    queries: tuple[Query, ...]
    wanted: Wanted
    dropped: Mapping[str, DroppedLabel]
    """By id, the queries that only the baseline has."""
    added: frozenset[str]
    """The ids of those that the change brought. A gain on one makes up for no loss."""
    drafted: frozenset[str] = frozenset()

    def lacking(self, collection: Collection) -> list[str]:
        """The skills that need queries. A router is judged by those of the skills behind it."""
        labelled = {name for query in self.queries for name in skills_of(query)}
        served = labelled | collection.routers if labelled else labelled
        return [s.name for s in collection.skills if s.name not in served and not s.manual_only]

    def with_drafts(self, drafts: Sequence[Query]) -> Self:
        wanted = Wanted(self.wanted)
        for query in drafts:
            wanted[query.text] |= query.expected
        ids = frozenset(query.id for query in drafts)
        return replace(self, queries=(*self.queries, *drafts), wanted=wanted, drafted=ids)


def join_labels(today: Sequence[Query], baseline: Sequence[Query], heirs: Heirs) -> Labels:
    earlier = [query for old in baseline if (query := _for_today(old, heirs))]
    now, then = _by_text(today), _by_text(earlier)
    added = [query for query in today if not _is_among(query, then[normalise(query.text)])]
    lapsed = [
        query.model_copy(update={"id": f"baseline-{query.id}"})
        for query in earlier
        if not _is_among(query, now[normalise(query.text)])
    ]
    relabelled = {normalise(query.text) for query in added}
    dropped = {
        query.id: DroppedLabel(
            query=query.text,
            skill=owner_of(query),
            should_trigger=bool(query.expected),
            kind="relabelled" if normalise(query.text) in relabelled else "deleted",
        )
        for query in lapsed
    }
    wanted = Wanted()
    # Moving a query to the skill that now takes it does not make that skill wanted.
    moved = {query.text for query in lapsed}
    for query in (*earlier, *(query for query in today if query.text not in moved)):
        wanted[query.text] |= query.expected
    new_ids = frozenset(query.id for query in added if earlier)
    return Labels((*today, *lapsed), wanted, dropped, new_ids)


def renames_in(
    today: Sequence[Query], baseline: Sequence[Query], gone: Set[str], come: Set[str]
) -> dict[str, str]:
    """Each skill that is gone, with the newcomer that most of its queries are now labelled for."""
    now, found = _by_text(today), {}
    for name in gone:
        texts = {normalise(query.text) for query in baseline if name in query.expected}
        heirs = Counter(
            heir for text in texts for q in now[text] for heir in sorted(q.expected & come)
        )
        for heir, count in heirs.most_common(1):
            if 2 * count > len(texts):
                found[name] = heir
    return found


def owner_of(query: Query) -> str | None:
    """The one skill under which a query is shown."""
    return query.owner or min(query.expected or query.forbidden, default=None)


def skills_of(query: Query) -> frozenset[str]:
    """The skills whose query it is. A rival that it merely forbids is not one."""
    return query.expected or query.forbidden


def names_today(loaded: Iterable[str], heirs: Heirs, wanted: frozenset[str]) -> tuple[str, ...]:
    """An old version's loads, across renames, splits and merges."""
    today: list[str] = []
    for name in loaded:
        names = heirs.get(name) or frozenset([name])
        today += sorted((names & wanted) or (names & {name}) or names)
    return tuple(dict.fromkeys(today))


def _for_today(query: Query, heirs: Heirs) -> Query | None:
    """Under today's names. None if all the skills that it speaks of were removed."""
    named = query.expected | query.forbidden
    if all(heirs.get(name, {name}) == {name} for name in named):
        return query

    def today(names: Iterable[str]) -> frozenset[str]:
        return frozenset().union(*(heirs.get(name, {name}) for name in names))

    expected = today(query.expected)
    split = (name for name in query.expected if len(heirs.get(name, ())) > 1)
    # A part that was split off may rightly serve what the rest must leave alone.
    forbidden = frozenset(names_today(query.forbidden, heirs, frozenset()))
    forbidden = (forbidden & today(query.forbidden)) - expected
    if not (expected if query.expected else forbidden):
        return None
    owner = query.owner and min(today([query.owner]), key=lambda n: (n != query.owner, n))
    update = {
        "expected": expected,
        "expected_any": today([*query.expected_any, *split]),
        "forbidden": forbidden,
        "owner": owner,
    }
    return query.model_copy(update=update)


def _by_text(queries: Iterable[Query]) -> Mapping[str, list[Query]]:
    found = defaultdict[str, list[Query]](list)
    for query in queries:
        found[normalise(query.text)].append(query)
    return found


def _is_among(query: Query, others: Sequence[Query]) -> bool:
    """Whether the other labels of its text ask for all that it asks for."""
    if any(not other.expected and not other.forbidden for other in others):
        return not query.expected
    if not query.expected and not query.forbidden:
        return False
    required = {name for other in others for name in other.expected - other.expected_any}
    choices = [other.expected_any for other in others if other.expected_any]
    has_a_choice = bool(query.expected_any & required) or any(
        choice <= query.expected_any for choice in choices
    )
    return (
        query.expected - query.expected_any <= required
        and (has_a_choice or not query.expected_any)
        and query.forbidden <= {name for other in others for name in other.forbidden}
    )
