"""The gate's error rates, on a few simulated trials. experiments/change_gate.py runs many."""

from statistics import mean

import pytest

from experiments.simulator.change import Noise, harmless, loses_half, takes_half, trial
from optimizer.core.observation import Observation
from tests.change.conftest import TOPICS
from tests.support.in_process import SimulatedHost, by_topic

FLAKY = Noise("flaky", 0.8, 0.2)


def test_on_a_flaky_host_it_catches_a_loss_and_a_theft_and_passes_a_harmless_edit():
    seeds = range(10)
    lost = [trial(seed, FLAKY, loses_half) for seed in seeds]
    assert sum(one.at_fault == {f"s{seed}"} for seed, one in enumerate(lost)) >= 8
    assert mean(one.runs for one in lost) <= 150
    assert sum(bool(trial(seed, FLAKY, harmless(1)).at_fault) for seed in seeds) <= 1
    assert trial(0, FLAKY, takes_half(is_new=True)).at_fault == {"new"}


def test_a_new_skill_is_caught_although_it_shares_no_word_with_the_queries_that_it_takes():
    theft = takes_half(is_new=True, word="synonym")
    verdicts = [trial(seed, Noise("steady", 0.95, 0.2), theft) for seed in range(20)]
    assert sum(one.at_fault == {"new"} for one in verdicts) >= 15


@pytest.mark.parametrize(("edited", "fails"), [(1, True), (3, False)])
def test_the_error_rate_is_shared_among_the_skills_under_suspicion(office, edited, fails):
    def unlucky(collection, prompt, earlier):
        """Two queries of each edited skill miss four runs in a row: six pairs of evidence."""
        (name,) = by_topic(collection, prompt) or [""]
        is_edited = name and "more" in collection.by_name[name].description
        return [] if is_edited and earlier < 4 and prompt.split()[0] in TOPICS[name][:2] else [name]

    for name in list(TOPICS)[:edited]:
        office.describe(name, *TOPICS[name], "more")
    assert bool(office.gate(unlucky).change.faults) == fails


@pytest.mark.parametrize("is_in_the_wording", [True, False])
def test_a_small_loss_must_outlast_a_meaningless_edit(office, is_in_the_wording):
    def decide(collection, prompt, earlier):
        text = collection.by_name["ledger"].description
        turned = "cash" in text if is_in_the_wording else text.endswith("cash.")
        return [] if turned and prompt.startswith("journal") else by_topic(collection, prompt)

    office.describe("ledger", *TOPICS["ledger"], "cash")
    result = office.gate(decide)
    assert result.gate_passed != is_in_the_wording
    assert [one.confirmed for one in result.change.moved] == [is_in_the_wording]


@pytest.mark.parametrize(
    ("lost", "close_before", "close_after", "fails"),
    [
        (4, True, True, False),
        (1, True, False, False),
        (2, True, False, True),
        (1, False, False, True),
    ],
)
def test_on_a_proxy_a_move_near_the_line_is_no_loss(office, lost, close_before, close_after, fails):
    def decide(collection, prompt, earlier):
        is_close = (
            close_after if "cash" in collection.by_name["ledger"].description else close_before
        )
        return Observation(
            loaded=tuple(by_topic(collection, prompt)), unsure=("ledger",) * is_close
        )

    host = SimulatedHost(decide)
    host.info = host.info.model_copy(update={"proxy": True, "paid": False})
    office.describe("ledger", *TOPICS["ledger"][lost:], "cash")
    assert office.gate(host).gate_passed != fails
    assert set(host.asked.values()) == {1}


@pytest.mark.parametrize(
    ("thief", "taken", "fails"),
    [("worker", 2, False), ("worker", 3, True), ("greedy", 1, False), ("greedy", 2, True)],
)
def test_on_a_proxy_a_skill_that_loads_second_counts_for_less(office, thief, taken, fails):
    host = SimulatedHost(by_topic)  # it loads in the order of the names
    host.info = host.info.model_copy(update={"proxy": True, "paid": False})
    office.describe(thief, *TOPICS["payroll"][:taken])
    assert office.gate(host).gate_passed != fails
