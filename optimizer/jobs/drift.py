"""Has a host changed? An exact test of later runs against earlier runs of the same queries."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from optimizer.measure.stats import Stratum, change_test

_SUSPICION = 0.02
_STEADY_SHARE = 0.9


class Sample(NamedTuple):
    """One query's outcomes, a character a run: `1` right, `0` wrong, `-` unanswered."""

    earlier: str
    later: str


def drift_p_value(samples: Iterable[Sample]) -> float:
    def counts(outcomes: str) -> tuple[int, int]:
        return outcomes.count("1"), len(outcomes.replace("-", ""))

    return change_test(Stratum(*counts(later), *counts(earlier)) for earlier, later in samples)


def contradicts(sample: Sample) -> bool:
    """Whether the last run gave the answer that was the rarer one before."""
    right, wrong, last = sample.earlier.count("1"), sample.earlier.count("0"), sample.later[-1:]
    return (last == "0" and right > wrong) or (last == "1" and wrong > right)


def is_suspicious(samples: Sequence[Sample], *, flaky: bool = False) -> bool:
    """Whether the canaries' runs differ enough to be worth a test. This alone claims nothing.

    On a host that is known to be `flaky`, one earlier run does not show a query to be steady.
    """
    if sum(map(contradicts, samples)) < 2:
        return False
    steady = [
        sample
        for sample in samples
        if not {"0", "1"} <= set(sample.earlier) and not (flaky and len(sample.earlier) == 1)
    ]
    if len(steady) >= _STEADY_SHARE * len(samples) and sum(map(contradicts, steady)) >= 2:
        return True
    return drift_p_value(samples) <= _SUSPICION


def level(error_rate: float, canary: int) -> float:
    """The part of `error_rate` that the nth canary may use. However many, they sum to no more."""
    return error_rate / (canary * (canary + 1))
