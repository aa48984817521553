"""The difference between two arms' mean scores, where a run can be partly right."""

from collections.abc import Hashable, Mapping, Sequence
from math import sqrt
from statistics import fmean, variance
from typing import Literal

from optimizer.core.evidence import Difference
from optimizer.measure.stats import Z_95

Strata = Mapping[Hashable, Sequence[float]]
"""For each case and host, its runs' scores."""


def compare_means(before: Strata, after: Strata) -> Difference | None:
    """Agresti and Caffo's interval, stratified by case. None if the sides share no case.

    The unit is the run, since the assertions on one run rise and fall together.
    """
    shared = [key for key in before if key in after]
    if not shared:
        return None
    old, old_centre, old_variance = _estimate([before[key] for key in shared])
    new, new_centre, new_variance = _estimate([after[key] for key in shared])
    margin = Z_95 * sqrt(old_variance + new_variance)
    low = max(-1.0, min(new - old, new_centre - old_centre - margin))
    high = min(1.0, max(new - old, new_centre - old_centre + margin))

    verdict: Literal["improved", "worse", "unchanged", "inconclusive"] = "inconclusive"
    if abs(new - old) < 1e-9:
        verdict = "unchanged"
    elif low > 0:
        verdict = "improved"
    elif high < 0:
        verdict = "worse"
    return Difference(before=old, after=new, low=low, high=high, verdict=verdict)


def _estimate(cases: list[Sequence[float]]) -> tuple[float, float, float]:
    """The mean of the cases' means; then that mean and its variance with two runs added.

    One added run passes and one fails, which keeps a few identical runs from looking certain.
    """
    scores = [score for case in cases for score in case]
    mean = fmean(fmean(case) for case in cases)
    # One run shows nothing of its case's spread, so the spread of all runs stands in.
    overall = variance(scores) if len(scores) > 1 else 0.25
    of_mean = sum((variance(case) if len(case) > 1 else overall) / len(case) for case in cases)
    size = len(scores) + 2
    centre = (mean * len(scores) + 1) / size
    real = of_mean * (len(scores) / size / len(cases)) ** 2
    return mean, centre, real + (centre**2 + (1 - centre) ** 2) / size**2
