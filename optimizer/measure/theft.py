"""Who loads on whose queries."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from optimizer.core.query import QuerySet
from optimizer.core.result import Theft
from optimizer.measure.scores import PassRule, QueryScore


class Wanted(dict[str, frozenset[str]]):
    """Query text to the skills that any label expects for it."""

    def __missing__(self, text: str) -> frozenset[str]:
        return frozenset()


def wanted_by_text(query_set: QuerySet) -> Wanted:
    wanted = Wanted()
    for query in (*query_set.queries, *query_set.sibling_queries):
        wanted[query.text] |= query.expected
    return wanted


def takers(rule: PassRule, score: QueryScore, wanted: Wanted) -> set[str]:
    """The skills that load on a query which the labels give to another skill, or to none."""
    query = score.query
    if query.forbidden and not query.expected:
        return set()  # one skill's near-miss says nothing of the others
    return rule.loaders(score) - wanted[query.text] - query.expected


def thefts(rule: PassRule, scores: Iterable[QueryScore], wanted: Wanted) -> list[Theft]:
    """Each taker and owner, the most queries first."""
    taken: Mapping[tuple[str, str], dict[str, None]] = defaultdict(dict)
    for score in scores:
        found = takers(rule, score, wanted) - rule.routers
        if score.passed:
            found &= rule.own
        for taker in found:
            for owner in score.query.expected:
                taken[taker, owner][score.query.text] = None
    ranked = sorted(taken.items(), key=lambda pair: (-len(pair[1]), pair[0]))
    return [
        Theft(taker=taker, owner=owner, queries=tuple(texts)) for (taker, owner), texts in ranked
    ]
