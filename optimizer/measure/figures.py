"""Figures for a whole collection: where its runs go."""

from collections import Counter
from collections.abc import Iterable

from optimizer.core.result import Figures
from optimizer.measure.scores import PassRule, QueryScore
from optimizer.measure.stats import wilson
from optimizer.measure.theft import Wanted

_COMMONEST_ORDERS = 8


def routing_figures(rule: PassRule, scores: Iterable[QueryScore], wanted: Wanted) -> Figures:
    """Only each query's first run counts: how many more it got depends on how they went."""
    first = {score.query.text: score.answered[0].loaded for score in scores if score.answered}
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
