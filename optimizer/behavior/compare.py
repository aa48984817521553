"""Whether one set of runs does better than another, with an interval."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from math import sqrt
from statistics import NormalDist, fmean, variance
from typing import Literal

from optimizer.model.behavior import CaseRun, Difference, Signal

Scores = Mapping[Hashable, Sequence[float]]
"""For each case and host, its runs' pass rates."""

_Z = NormalDist().inv_cdf(0.975)


def by_case(runs: Iterable[CaseRun], measure: Callable[[CaseRun], float | None]) -> Scores:
    """What is known of one measure, for each case and host."""
    scores: dict[Hashable, list[float]] = defaultdict(list)
    for run in runs:
        if (value := measure(run)) is not None:
            scores[run.case, run.host].append(value)
    return scores


def compare_runs(
    before: Sequence[CaseRun], after: Sequence[CaseRun], *signals: Signal
) -> Difference | None:
    """Only assertions that were graded on both sides count, so that an error favours neither."""

    def graded(runs: Sequence[CaseRun]) -> set[tuple[str, str, str]]:
        return {(r.case, r.host, g.text) for r in runs for g in r.grades if g.passed is not None}

    shared = graded(before) & graded(after)

    def score(run: CaseRun) -> float | None:
        grades = tuple(g for g in run.grades if (run.case, run.host, g.text) in shared)
        return run.model_copy(update={"grades": grades}).pass_rate(*signals)

    return compare_scores(by_case(before, score), by_case(after, score))


def compare_scores(before: Scores, after: Scores) -> Difference | None:
    """Agresti and Caffo's interval, stratified by case. None if the sides share no case.

    The unit is the run, since the assertions on one run rise and fall together.
    """
    shared = [key for key in before if key in after]
    if not shared:
        return None
    old, old_centre, old_variance = _estimate([before[key] for key in shared])
    new, new_centre, new_variance = _estimate([after[key] for key in shared])
    margin = _Z * sqrt(old_variance + new_variance)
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
