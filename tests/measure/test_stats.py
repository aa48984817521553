from itertools import product
from math import comb, prod

import pytest
from scipy.stats import binomtest, fisher_exact

from optimizer.measure.stats import Stratum, attempt_level, holm, sign_test, stratified_test, wilson


def test_five_of_nine_is_27_to_81_percent():
    rate = wilson(5, 9)
    assert (round(rate.low, 2), round(rate.high, 2)) == (0.27, 0.81)


@pytest.mark.parametrize(("count", "total"), [(0, 4), (4, 4), (17, 60)])
def test_wilson_matches_scipy(count, total):
    expected = binomtest(count, total).proportion_ci(method="wilson")
    assert (wilson(count, total).low, wilson(count, total).high) == pytest.approx(
        expected, abs=1e-6
    )


@pytest.mark.parametrize("counts", [(3, 3, 0, 3), (4, 6, 2, 5), (0, 3, 3, 3), (2, 2, 0, 0)])
def test_one_stratum_is_fishers_test(counts):
    after, after_runs, before, before_runs = counts
    table = [[after, after_runs - after], [before, before_runs - before]]
    assert stratified_test([Stratum(*counts)]) == pytest.approx(fisher_exact(table, "greater")[1])


def test_the_stratified_test_keeps_its_level_when_queries_differ_in_rate():
    rates, runs = (0.2, 0.5, 0.9), 3

    def chance(right, rate):
        return comb(runs, right) * rate**right * (1 - rate) ** (runs - right)

    rejected = sum(
        prod(chance(a, rate) * chance(b, rate) for (a, b), rate in zip(seen, rates, strict=True))
        for seen in product(product(range(runs + 1), repeat=2), repeat=len(rates))
        if stratified_test(Stratum(a, runs, b, runs) for a, b in seen) <= 0.05
    )
    assert 0 < rejected <= 0.05


def test_sign_test_matches_scipy():
    assert sign_test(7, 2) == pytest.approx(binomtest(7, 9, alternative="greater").pvalue)
    assert sign_test(0, 0) == 1


def test_holm_stops_at_the_first_failure():
    assert [passed for _, passed in holm([0.04, 0.001, 0.03], 0.05)] == [False, True, False]


def test_all_attempts_together_stay_within_the_error_rate():
    assert 0.0499 < sum(attempt_level(0.05, attempt) for attempt in range(1, 5000)) <= 0.05
