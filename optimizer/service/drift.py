"""Has a host changed? An exact test of later runs against earlier runs of the same queries."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from math import comb, log
from typing import NamedTuple

_SUSPICION = 0.02
_STEADY_SHARE = 0.9
_STEPS = 4  # surprise is counted in whole steps, so that its distribution stays small


class Sample(NamedTuple):
    """One query's outcomes, a character a run: `1` right, `0` wrong, `-` unanswered."""

    earlier: str
    later: str


def change_test(samples: Iterable[Sample]) -> float:
    """The p-value that some queries' rates have moved, each in whichever direction.

    On an unchanged host, a query's right runs fall between earlier and later hypergeometrically.
    The statistic adds up how surprising each query's division is; its exact distribution is the
    convolution of theirs. Queries that always give one answer neither add to it nor dilute it.
    """
    chances, observed = {0: 1.0}, 0
    for earlier, later in samples:
        before, after = (len(runs.replace("-", "")) for runs in (earlier, later))
        right = (earlier + later).count("1")
        divisions = {
            share: comb(after, share) * comb(before, right - share) / comb(before + after, right)
            for share in range(max(0, right - before), min(right, after) + 1)
        }
        likeliest = max(divisions.values())
        surprise = {s: round(_STEPS * log(likeliest / chance)) for s, chance in divisions.items()}
        observed += surprise[later.count("1")]
        widened: dict[int, float] = defaultdict(float)
        for total, so_far in chances.items():
            for share, chance in divisions.items():
                widened[total + surprise[share]] += so_far * chance
        chances = widened
    return min(1.0, sum(chance for total, chance in chances.items() if total >= observed))


def contradicts(sample: Sample) -> bool:
    """Whether the last run gave the answer that was the rarer one before."""
    right, wrong, last = sample.earlier.count("1"), sample.earlier.count("0"), sample.later[-1:]
    return (last == "0" and right > wrong) or (last == "1" and wrong > right)


def is_suspicious(samples: Sequence[Sample]) -> bool:
    """Whether the canaries' runs differ enough to be worth a test. This alone claims nothing."""
    if sum(map(contradicts, samples)) < 2:
        return False
    steady = [sample for sample in samples if not {"0", "1"} <= set(sample.earlier)]
    if len(steady) >= _STEADY_SHARE * len(samples) and sum(map(contradicts, steady)) >= 2:
        return True
    return change_test(samples) <= _SUSPICION


def level(error_rate: float, canary: int) -> float:
    """The part of `error_rate` that the nth canary may use. However many, they sum to no more."""
    return error_rate / (canary * (canary + 1))
