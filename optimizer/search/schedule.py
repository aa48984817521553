"""The order in which a collection's skills are searched, and how many a cap has room for."""

from collections.abc import Sequence
from itertools import chain, zip_longest

from optimizer.measure.together import together
from optimizer.search.method import Method
from optimizer.search.skill_search import Subject

SCREEN_SHARE, _MOST_SAMPLED = 0.2, 6
_SEARCH_SHARE = 0.65  # of a tight cap; the rest is kept for checking and confirming the leaders


def is_tight(method: Method, subjects: Sequence[Subject], cap: int | None) -> bool:
    """Whether the caps would not cover every search and its proof. No proof means no diff."""
    if cap is None or len(subjects) < 2:
        return False
    return cap < sum(map(method.usual_runs, subjects)) + method.runs_to_confirm(len(subjects))


async def worst_first(method: Method, subjects: Sequence[Subject], cap: int) -> list[list[Subject]]:
    """Fixed groups, ranked by one run each of a few training queries. The search reuses those."""
    evaluator = method.evaluator
    host = evaluator.deciding_hosts[0]
    size = max(1, min(_MOST_SAMPLED, int(cap * SCREEN_SHARE / len(subjects))))

    async def share_right(subject: Subject) -> float:
        queries = await method.sample_queries(subject)
        positives = [query for query in queries if subject.skill in query.expected]
        negatives = [query for query in queries if subject.skill not in query.expected]
        # Agents mostly under-trigger, so two positives are taken for each near-miss.
        mixed = chain(*zip_longest(positives[::2], positives[1::2], negatives))
        sample = [query for query in mixed if query][:size]
        scores = await together(evaluator.sample(host, evaluator.original, q, 1) for q in sample)
        rights = [score.right for score in scores if score.answered]
        return sum(rights) / len(rights) if rights else 1

    shares = await together(map(share_right, subjects))
    order = [subjects[at] for at in sorted(range(len(subjects)), key=shares.__getitem__)]
    step = max(1, int(cap * _SEARCH_SHARE / 2 / max(map(method.usual_runs, order))))
    return [order[start : start + step] for start in range(0, len(order), step)]


def has_room(method: Method, group: Sequence[Subject], leaders: int, spent: int, cap: int) -> bool:
    """Whether one more group can be searched, and the leaders so far still be confirmed."""
    kept = max(cap * (1 - _SEARCH_SHARE), method.runs_to_confirm(leaders))
    return spent + sum(map(method.usual_runs, group)) + kept <= cap
