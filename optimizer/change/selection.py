"""Which queries a change could affect."""

from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from itertools import zip_longest
from typing import NamedTuple

from optimizer.change.difference import ShownDifference
from optimizer.change.labels import owner_of, skills_of
from optimizer.core.query import Query
from optimizer.measure.word_overlap import closeness

_OTHERS, _FOR_AN_EDIT, _FOR_A_NEW_SKILL = 20, 20, 44
# A new skill can take any skill's queries, with no word in common. Three of a skill's ten show a
# theft of half of them 11 times in 12.
_OF_EACH_NEIGHBOUR, _MOST_NEIGHBOURS = 3, 40
_MOST_OTHERS_PAID, _MOST_OTHERS_FREE = 400, 2000


class Selection(NamedTuple):
    own: list[Query]
    """Those of the touched skills."""
    others: list[Query]
    """A sample of the rest."""
    unasked: list[Query]
    """The rest that the change might reach."""
    far: Sequence[Query] = ()
    """Those of the sample on which only a theft is looked for."""


def select(
    difference: ShownDifference,
    queries: Sequence[Query],
    asked: Set[str],
    cut: Mapping[str, str],
    *,
    free: bool,
) -> Selection:
    """`cut` has the words that a listing no longer shows, by skill."""
    touched = difference.touched.keys() & asked
    own, rest = [], []
    for query in queries:
        if skills_of(query) & touched:
            own.append(query)
        elif difference.changed and (touched or skills_of(query) & asked):
            rest.append(query)
    if free:
        count = _MOST_OTHERS_FREE
    else:
        shares = (
            _FOR_A_NEW_SKILL if n in difference.added else _FOR_AN_EDIT for n in difference.changed
        )
        count = min(_OTHERS + sum(shares), _MOST_OTHERS_PAID)
    nearest = count // 2
    if difference.added:
        neighbours = len({owner_of(query) for query in rest if query.expected})
        count = max(count, _OF_EACH_NEIGHBOUR * min(neighbours, _MOST_NEIGHBOURS))
    others = _sample(difference, rest, cut, count, nearest, everything=free)
    chosen = {query.id for query in others}
    unasked = [query for query in rest if query.id not in chosen]
    # A plain description rarely costs a neighbour a query without loading on it, and to look into
    # every neighbour's chance miss would be a fifth of the bill.
    far = others[2 * nearest // 3 :] if difference.is_plain and not cut and not free else []
    return Selection(own, others, unasked, far)


def _sample(
    difference: ShownDifference,
    queries: Sequence[Query],
    cut: Mapping[str, str],
    count: int,
    nearest: int,
    *,
    everything: bool,
) -> list[Query]:
    """The `nearest` in their words, and then some from each skill in turn, since an agent also
    matches by meaning, and a vague text can take any query."""
    if everything and len(queries) <= count:
        return list(queries)
    edits = [(text.before, text.after) for text in difference.touched.values()]
    edits += [(words, "") for words in cut.values()]
    rankings = []
    best = defaultdict[str, float](float)
    for scores in closeness([query.text for query in queries], edits):
        # A skill's near-miss cannot be taken from it, so it is the less likely to move.
        near = [
            (score / 2 if _is_near_miss(query) else score, query)
            for score, query in zip(scores, queries, strict=True)
            if score
        ]
        near.sort(key=lambda pair: -pair[0])
        rankings.append([query for _, query in near])
        for score, query in near:
            best[query.id] = max(best[query.id], score)
    chosen = {query.id: query for query in _in_turn(rankings, nearest)}
    by_skill = defaultdict[str | None, list[Query]](list)
    for query in sorted(queries, key=lambda query: -best[query.id]):
        if query.id not in chosen and not _is_near_miss(query):
            by_skill[owner_of(query)].append(query)
    tried = {owner_of(query) for query in chosen.values() if not _is_near_miss(query)}
    turns = [by_skill[skill] for skill in sorted(by_skill, key=lambda skill: skill in tried)]
    return [*chosen.values(), *_in_turn(turns, count - len(chosen))]


def _in_turn(lists: Sequence[Sequence[Query]], count: int) -> list[Query]:
    found = {query.id: query for turn in zip_longest(*lists) for query in turn if query}
    return list(found.values())[:count]


def _is_near_miss(query: Query) -> bool:
    return bool(query.forbidden) and not query.expected
