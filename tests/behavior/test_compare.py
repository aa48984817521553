import random

import pytest

from optimizer.behavior.compare import compare_runs
from optimizer.measure.means import compare_means
from tests.support.behavior import made_runs


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        ([0] * 3, [1] * 3, "improved"),
        ([1] * 3, [0] * 3, "worse"),
        ([0], [1], "inconclusive"),
        ([0, 1, 0], [1, 1, 0], "inconclusive"),
        ([0.5] * 3, [0.5] * 3, "unchanged"),
        ([0.4] * 9, [0.8] * 9, "improved"),
    ],
)
def test_verdicts(before, after, verdict):
    found = compare_means({"case": before}, {"case": after})
    assert found.verdict == verdict
    assert found.low <= found.after - found.before <= found.high and found.low < found.high


def test_what_one_arm_lacks_favours_neither():
    before = made_runs("old_version", "pf", "pf") + made_runs("old_version", "ff", case="2")
    assert compare_runs(before, made_runs("with_change", "pe", "pe")).verdict == "unchanged"
    assert compare_runs(before, made_runs("with_change", "ee")) is None


@pytest.mark.parametrize(("cases", "runs"), [(1, 3), (3, 3), (10, 1), (10, 3), (3, 10)])
def test_equal_arms_are_seldom_called_improved(cases, runs):
    """The worst kind of case: flaky, and with assertions that all pass or all fail together."""
    chance = random.Random(0)

    def arm(rates):
        return {n: [chance.random() < rate for _ in range(runs)] for n, rate in enumerate(rates)}

    trials = [[chance.uniform(0.2, 0.8) for _ in range(cases)] for _ in range(600)]
    verdicts = [compare_means(arm(rates), arm(rates)).verdict for rates in trials]
    assert verdicts.count("improved") / len(trials) <= 0.05
