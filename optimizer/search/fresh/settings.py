"""The method's constants. experiments/tune_method.py chooses them on the simulator."""

from dataclasses import dataclass, replace

MOST_RUNS = 300
"""For one skill with up to 20 queries of the author's, on each host."""
_USUAL_QUERIES = 20
_RUNS_PER_QUERY = 4  # of the author's, beyond the usual number
_FEWEST_RUNS, _AMPLE_RUNS = 80, 180  # beside two for each query of the author's


@dataclass(frozen=True)
class Settings:
    first_hunt: int = 16
    """Drafted positives on which the original is run in any case."""
    full_hunt: int = 24
    """The same, once it has missed something."""
    hunt_near_misses: int = 4
    scattered_share: float = 0.15
    """Lone misses, each in a situation that otherwise passes, are more than noise at this share."""
    least_gain: float = 0.1
    """The share of training queries that a text must fix for sealed ones to show its gain."""
    tries_per_miss: int = 3
    """Texts that may leave a query failing before it calls for no further round."""
    drafted_passes: int = 12
    """Passing queries, beside the author's, on which the best rewrite is probed."""
    near_miss_share: float = 0.2
    """Of sealed queries, unless the rewrite is mainly for false triggers."""
    changed_weight: int = 1
    """How many times likelier a sealed query is to be taken where training showed a change."""
    most_sealed: int = 110
    optimism: float = 1.5
    """The sealed test goes on while `most_sealed` queries could pass it, at rates this many
    standard errors better than those so far."""
    siblings: int = 40
    """The most queries of skills outside the search that are checked for theft."""

    def under(self, cap: int | None, queries: int) -> "Settings":
        """A low cap is better spent on proof than on the last few misses."""
        if cap is None or cap >= _AMPLE_RUNS + 2 * queries:
            return self
        return replace(
            self,
            full_hunt=self.first_hunt,
            hunt_near_misses=self.hunt_near_misses // 2,
            drafted_passes=self.drafted_passes // 6,
            changed_weight=3,
            siblings=self.siblings // 4,
        )


def most_runs(queries: int) -> int:
    return MOST_RUNS + _RUNS_PER_QUERY * max(0, queries - _USUAL_QUERIES)


def fewest_runs(queries: int) -> int:
    """Below this cap, proof on sealed queries is out of reach for all but the largest gains."""
    return _FEWEST_RUNS + 2 * queries
