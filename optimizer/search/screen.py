"""Under a cap that cannot cover a whole collection, find the skills that need work most."""

from collections.abc import Mapping, Sequence
from itertools import chain, zip_longest

from optimizer.measure.meter import Meter
from optimizer.measure.together import together
from optimizer.model.query import Query

_SCREEN_SHARE, _MOST_SAMPLED = 0.2, 6
_RUNS_PER_CANDIDATE = 7  # a probe, and the validation failures that drop most candidates


def usual_runs(meter: Meter, queries: Sequence[Query], rewrites: int) -> int:
    """What searching for one skill usually takes: the original, the candidates, one leader."""
    one_pass = sum(meter.first_runs(host, query) for host in meter.hosts for query in queries)
    per_candidate = len(queries) if meter.proxy else _RUNS_PER_CANDIDATE * len(meter.hosts)
    return 2 * one_pass + rewrites * per_candidate


async def worst_first(meter: Meter, queries: Mapping[str, Sequence[Query]], cap: int) -> list[str]:
    """Rank skills by one run each of a few training queries. The search reuses those runs."""
    meter.stage = "Screening the skills"
    host = meter.judges[0]
    size = max(1, min(_MOST_SAMPLED, int(cap * _SCREEN_SHARE / len(queries))))

    async def share_right(skill: str) -> float:
        training = [query for query in queries[skill] if query.split == "train"]
        positives = [query for query in training if skill in query.expected]
        negatives = [query for query in training if skill not in query.expected]
        # Agents mostly under-trigger, so two positives are taken for each near-miss.
        mixed = chain(*zip_longest(positives[::2], positives[1::2], negatives))
        sample = [query for query in mixed if query][:size]
        tallies = await together(meter.sample(host, meter.original, query, 1) for query in sample)
        answered = [tally for tally in tallies if tally.answered]
        return sum(tally.right for tally in answered) / len(answered) if answered else 1

    shares = dict(zip(queries, await together(map(share_right, queries)), strict=True))
    return sorted(shares, key=shares.__getitem__)
