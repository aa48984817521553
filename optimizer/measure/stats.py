"""Intervals and exact tests."""

from collections.abc import Iterable, Sequence
from math import comb, log, sqrt
from statistics import NormalDist
from typing import NamedTuple

from optimizer.core.evidence import Rate

Z_95 = 1.959964
_FIRST_ATTEMPT_SHARE = 0.8
_STEPS = 4  # surprise is counted in whole steps, so that its distribution stays small


class Stratum(NamedTuple):
    """Right runs and answered runs of one query, in each arm."""

    after_right: int
    after_runs: int
    before_right: int
    before_runs: int


def wilson(count: int, total: int) -> Rate:
    """A share with its 95% Wilson score interval."""
    if not total:
        return Rate(count=0, total=0, low=0, high=1)
    centre = count + Z_95**2 / 2
    half = Z_95 * sqrt(count * (total - count) / total + Z_95**2 / 4)
    scale = total + Z_95**2
    low = (centre - half) / scale if count else 0
    high = (centre + half) / scale if count < total else 1
    return Rate(count=count, total=total, low=low, high=high)


def stratified_test(strata: Iterable[Stratum]) -> float:
    """One-sided exact p-value that `after` is right more often, query by query.

    This is the exact Cochran-Mantel-Haenszel test. If the arms are alike, a query's right runs
    fall between them hypergeometrically; the total's distribution is the convolution of those.
    """
    terms = []
    for stratum in strata:
        chances = _divisions(stratum)
        terms.append((list(chances.values()), stratum.after_right - min(chances)))
    return _upper_tail(terms)


def change_test(strata: Iterable[Stratum]) -> float:
    """Exact p-value that some queries' rates have moved, each in whichever direction.

    The statistic adds up how surprising each query's division is. Queries that always give one
    answer neither add to it nor dilute it.
    """
    terms = []
    for stratum in strata:
        chances = _divisions(stratum)
        likeliest = max(chances.values())
        surprise = {n: round(_STEPS * log(likeliest / chance)) for n, chance in chances.items()}
        by_surprise = [0.0] * (max(surprise.values()) + 1)
        for share, chance in chances.items():
            by_surprise[surprise[share]] += chance
        terms.append((by_surprise, surprise[stratum.after_right]))
    return _upper_tail(terms)


def _divisions(stratum: Stratum) -> dict[int, float]:
    """If the arms are alike, the chance of each number of the right runs falling in `after`."""
    after_right, after_runs, before_right, before_runs = stratum
    right = after_right + before_right
    ways = comb(after_runs + before_runs, right)
    return {
        share: comb(after_runs, share) * comb(before_runs, right - share) / ways
        for share in range(max(0, right - before_runs), min(right, after_runs) + 1)
    }


def _upper_tail(terms: Iterable[tuple[list[float], int]]) -> float:
    """The chance of a sum as high as was seen. A term has its chances of 0, 1, ... and a value."""
    chances, seen = [1.0], 0
    for own, value in terms:
        seen += value
        widened = [0.0] * (len(chances) + len(own) - 1)
        for shift, chance in enumerate(own):
            if chance:
                for total, so_far in enumerate(chances):
                    widened[total + shift] += so_far * chance
        chances = widened
    return min(1.0, sum(chances[seen:]))


def growth_to_pass(strata: Iterable[Stratum], level: float) -> float | None:
    """About how many times the runs it takes to show a gain of this size; None if there is none.

    The test's normal approximation grows with the square root of the number of runs.
    """
    excess = variance = 0.0
    for after_right, after_runs, before_right, before_runs in strata:
        if runs := after_runs + before_runs:
            share = (after_right + before_right) / runs
            excess += (after_right * before_runs - before_right * after_runs) / runs
            variance += share * (1 - share) * after_runs * before_runs / runs
    return NormalDist().inv_cdf(level) ** 2 * variance / excess**2 if excess > 1e-9 else None


def sign_test(gains: int, losses: int) -> float:
    """One-sided exact p-value that gains outnumber losses."""
    changed = gains + losses
    return sum(comb(changed, count) for count in range(gains, changed + 1)) / (1 << changed)


def holm(p_values: Sequence[float], level: float) -> list[tuple[float, bool]]:
    """Each test's own level and whether it passes, with `level` the chance of any false pass."""
    verdicts = [(level, False)] * len(p_values)
    passing = True
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        own_level = level / (len(p_values) - rank)
        passing = passing and p_values[index] <= own_level
        verdicts[index] = (own_level, passing)
    return verdicts


def attempt_level(error_rate: float, attempt: int) -> float:
    """The part of `error_rate` that one attempt may use. All attempts together sum to it."""
    if attempt == 1:
        return error_rate * _FIRST_ATTEMPT_SHARE
    return error_rate * (1 - _FIRST_ATTEMPT_SHARE) / (attempt * (attempt - 1))
