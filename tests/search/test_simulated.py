"""The method's limits on a few simulated worlds. experiments/method_gain.py has the figures."""

from experiments.simulator.author import ScriptedAuthor
from experiments.simulator.situations import LARGE_GAIN, NO_EFFECT, TRADE, SituationWorld, on
from experiments.simulator.trials import judge, ours

SEEDS = range(5000, 5020)


def test_most_of_the_gain_is_delivered_within_300_runs():
    found = judge(ours(), on("flaky"), SEEDS)
    assert found.share > 0.6
    assert (found.most_runs <= 300, found.harmful_diffs) == (True, 0)


def test_a_search_that_would_go_on_ends_at_300_runs():
    # With no limit, these two worlds take over 320.
    assert 250 < judge(ours(), on("touchy", TRADE), [5008, 5051]).most_runs <= 300


def test_wording_without_effect_seldom_gets_a_diff():
    assert judge(ours(), on("touchy", NO_EFFECT), SEEDS).false_diffs <= 0.05


def test_a_cap_that_covers_every_search_but_no_proof_still_gives_a_diff():
    for seed in SEEDS[:3]:
        world = SituationWorld(seed, [on("steady", LARGE_GAIN)] * 5)
        assert ScriptedAuthor(world).search(max_runs=760).proposal
