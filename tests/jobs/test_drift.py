from itertools import product
from math import comb, prod

import pytest

from optimizer.jobs.drift import Sample, drift_p_value, is_suspicious, level


def test_reversed_queries_add_up_in_either_direction_and_steady_ones_do_not_dilute():
    changed = [Sample("11", "0000"), Sample("0-0", "11-11")]
    steady = [Sample("11", "1111"), Sample("00", "")] * 10
    assert drift_p_value(changed + steady) == pytest.approx(comb(6, 2) ** -2)
    assert drift_p_value(steady) == 1


@pytest.mark.parametrize("rates", [(0.5, 0.5), (0.1, 0.8), (0.95, 0.3)])
def test_an_unchanged_host_passes_no_level_more_often_than_that_level(rates):
    outcomes = ["".join(runs) for runs in product("01", repeat=5)]
    found = [
        (
            drift_p_value(Sample(runs[:2], runs[2:]) for runs in pair),
            prod(
                p ** r.count("1") * (1 - p) ** r.count("0")
                for p, r in zip(rates, pair, strict=True)
            ),
        )
        for pair in product(outcomes, repeat=2)
    ]
    for allowed in (0.011, 0.05, 0.2):
        assert 0 < sum(chance for p_value, chance in found if p_value <= allowed) <= allowed


def test_two_surprises_are_suspicious_only_on_a_steady_host():
    surprises = [Sample("11", "0"), Sample("00", "1")]
    assert is_suspicious([*surprises, *[Sample("11", "1")] * 18])
    assert not is_suspicious([surprises[0], *[Sample("11", "1")] * 18])
    assert not is_suspicious([*surprises, *[Sample("11", "1"), Sample("10", "1")] * 9])


def test_one_earlier_run_shows_no_query_of_a_flaky_host_to_be_steady():
    samples = [Sample("1", "0")] * 2 + [Sample("1", "1")] * 18
    assert (is_suspicious(samples), is_suspicious(samples, flaky=True)) == (True, False)


def test_ten_years_of_daily_canaries_stay_within_the_error_rate():
    assert sum(level(0.05, canary) for canary in range(1, 3651)) < 0.05
