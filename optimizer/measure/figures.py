"""Figures for a whole collection: where runs go, and who takes whose queries."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from optimizer.measure.tally import Rule, Tally
from optimizer.model.query import QuerySet
from optimizer.model.result import Figures, Theft
from optimizer.stats import wilson

_COMMONEST_ORDERS = 8

Wanted = Mapping[str, frozenset[str]]
"""Query text to the skills that any label expects for it."""


def wanted_by_text(query_set: QuerySet) -> Wanted:
    wanted: dict[str, frozenset[str]] = {}
    for query in (*query_set.queries, *query_set.sibling_queries):
        wanted[query.text] = query.expected.union(wanted.get(query.text, ()))
    return wanted


def routing_figures(rule: Rule, tallies: Iterable[Tally], wanted: Wanted) -> Figures:
    """Only each query's first run counts: how many more it got depends on how they went."""
    first = {tally.query.text: tally.answered[0].loaded for tally in tallies if tally.answered}
    own = {text: [name for name in loaded if name in rule.own] for text, loaded in first.items()}
    meant = [own[text] for text in first if wanted[text]]
    hits = sum(len(wanted[text].intersection(loaded)) for text, loaded in first.items())
    loads = [
        name in wanted[text]
        for text, names in own.items()
        for name in names
        if name not in rule.routers or name in wanted[text]
    ]
    through_router = sum(bool(names) and names[0] in rule.routers for names in meant)
    return Figures(
        any_skill=wilson(sum(map(bool, meant)), len(meant)),
        entry_first=wilson(through_router, len(meant)) if rule.routers else None,
        specialised=wilson(sum(not rule.routers.issuperset(names) for names in meant), len(meant)),
        recall=wilson(hits, sum(len(wanted[text]) for text in first)),
        precision=wilson(sum(loads), len(loads)),
        load_orders=tuple(Counter(first.values()).most_common(_COMMONEST_ORDERS)),
    )


def takings(rule: Rule, tallies: Iterable[Tally], wanted: Wanted) -> list[Theft]:
    """Skills that load on queries which the labels give to another, the most queries first."""
    taken: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    for tally in tallies:
        query = tally.query
        takers = rule.loaders(tally) - wanted[query.text] - rule.routers
        for taker in sorted(takers & rule.own if tally.passed else takers):
            for owner in sorted(query.expected):
                taken[taker, owner][query.text] = None
    ranked = sorted(taken.items(), key=lambda pair: (-len(pair[1]), pair[0]))
    return [
        Theft(taker=taker, owner=owner, queries=tuple(texts)) for (taker, owner), texts in ranked
    ]
