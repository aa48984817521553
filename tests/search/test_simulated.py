"""The method's limits on a few simulated worlds. experiments/method_gain.py has the figures."""

from experiments.simulator.situations import NO_EFFECT, on
from experiments.simulator.trials import judge, ours

SEEDS = range(5000, 5020)


def test_most_of_the_gain_is_delivered_within_300_runs():
    found = judge(ours(), on("flaky"), SEEDS)
    assert found.share > 0.6
    assert (found.most_runs <= 300, found.harmful_diffs) == (True, 0)


def test_wording_without_effect_seldom_gets_a_diff():
    assert judge(ours(), on("touchy", NO_EFFECT), SEEDS).false_diffs <= 0.05
