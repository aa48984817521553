"""The search's statistics, on simulated hosts."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from experiments.simulator.search import MemoryRecords
from experiments.simulator.tables import (
    FLAKY,
    STEADY,
    World,
    fixed_protocol_leader,
    make_queries,
    rates_missing,
    scenario,
)

SURE = (1.0, 0.0)


def random_world(seed, size):
    queries = make_queries("s0", size)

    def rates(*key):
        dice = random.Random(f"{seed} {key}")
        return {query.text: dice.choice([0, 0.3, 0.6, 0.9, 1, 1]) for query in queries}

    return World(seed, queries, rates(), lambda skill, number, brief: rates(number))


def leader_of(search):
    return next((entry.texts["s0"] for entry in search.outcome.leaders), None)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    seed=st.integers(0, 10**6),
    size=st.sampled_from([10, 20]),
    rewrites=st.integers(1, 6),
    runs=st.sampled_from([1, 3, 5]),
    concurrency=st.sampled_from([1, 4, 16]),
)
def test_racing_picks_the_leader_that_running_everything_picks(
    seed, size, rewrites, runs, concurrency
):
    options = {"rewrites": rewrites, "runs": runs, "concurrency": concurrency}
    raced = leader_of(random_world(seed, size).search(**options))
    best = fixed_protocol_leader(random_world(seed, size), rewrites, runs)
    assert raced in (best or [None])
    assert raced == leader_of(random_world(seed, size).search(protocol="fixed", **options))


def test_equally_noisy_candidates_are_claimed_in_at_most_five_of_a_hundred_seeds():
    searches = [scenario(seed, kind="same", host=FLAKY).search() for seed in range(100)]
    verdicts = [search.outcome.verdict for search in searches]
    assert verdicts.count("improved") <= 5
    assert verdicts.count("inconclusive") >= 20  # so confirmation had something to turn down


def test_a_real_gain_is_confirmed_in_half_the_fixed_protocols_runs():
    search = scenario(0, kind="gain").search()
    assert search.outcome.verdict == "improved"
    assert search.runs <= 150


def test_the_same_search_again_launches_nothing_and_says_the_same():
    world, records = scenario(5, kind="gain", host=FLAKY), MemoryRecords()
    first = world.search(records)
    briefs = len(world.briefs)
    again = world.search(records)
    assert first.outcome.evidence.confirmation is not None
    assert again.runs == 0
    assert len(world.briefs) == briefs
    assert again.outcome.evidence.confirmation == first.outcome.evidence.confirmation


def test_each_fresh_try_at_the_same_original_must_pass_a_stricter_level():
    world, records = scenario(0, kind="gain", host=SURE), MemoryRecords()
    tries = [world.search(records, fresh=True).outcome.evidence.confirmation for _ in range(4)]
    levels = [confirmation.tests[0].level for confirmation in tries]
    assert levels == sorted(set(levels), reverse=True)
    assert sum(levels) <= 0.05
    assert all(confirmation.tests[0].passed for confirmation in tries)


@pytest.mark.parametrize("cap", [7, 45, 70, 95])
def test_a_search_that_was_cut_off_goes_on_without_repeating_a_run(cap):
    whole = scenario(0, kind="gain", host=SURE).search().runs
    world, records = scenario(0, kind="gain", host=SURE), MemoryRecords()
    assert world.search(records, max_runs=cap).capped
    rest = world.search(records)
    assert rest.outcome.verdict == "improved"
    assert cap + rest.runs == whole


def curing(splits, test=0, spoiling=()):
    queries = make_queries("s0", 20, test)
    missed = {query.text for query in queries if query.expected}
    spoilt = {query.text for query in queries if query.split in spoiling and query.forbidden}
    left = {query.text for query in queries if query.split not in splits} & missed | spoilt
    before = rates_missing(queries, missed - {"s0 expected 0"}, SURE)
    return World(
        0, queries, before, lambda *_: rates_missing(queries, left - {"s0 expected 0"}, SURE)
    )


def test_a_gain_on_training_alone_is_called_overfitting():
    outcome = curing({"train"}).search().outcome
    assert outcome.verdict == "unchanged"
    assert any("overfits" in note for note in outcome.remarks.notes)


def test_a_gain_on_validation_does_not_excuse_a_loss_on_training():
    outcome = curing({"validation"}, spoiling={"train"}).search().outcome
    assert outcome.verdict == "unchanged"
    assert {entry.status for entry in outcome.attempts} == {"worse"}


@pytest.mark.parametrize(
    ("world", "verdict", "unseen"),
    [
        (curing({"train", "validation", "test"}, test=12), "improved", True),
        (curing({"train", "validation", "test"}, test=4), "improved", False),
        (curing({"train", "validation"}, test=12), "improved", False),
        (curing({"train", "validation"}, test=12, spoiling={"test"}), "inconclusive", False),
    ],
)
def test_the_test_split_decides_what_the_verdict_covers(world, verdict, unseen):
    outcome = world.search().outcome
    assert (outcome.verdict, outcome.evidence.unseen) == (verdict, unseen)


def test_the_fixed_protocol_runs_everything_and_confirms_nothing():
    search = scenario(0, kind="gain").search(protocol="fixed")
    assert search.runs == 300
    assert (search.outcome.verdict, search.outcome.evidence.confirmation) == ("inconclusive", None)


def test_briefs_do_not_depend_on_validation_outcomes():
    def briefs(validation_rate):
        world = random_world(5, 20)
        write, held_out = world.write, {q.text for q in world.queries if q.split == "validation"}
        world.write = lambda *asked: {
            text: validation_rate if text in held_out else rate
            for text, rate in write(*asked).items()
        }
        world.search(rewrites=8)
        assert not any(
            text in brief.model_dump_json() for brief in world.briefs for text in held_out
        )
        return world.briefs

    assert len(briefs(0)) == 8
    assert briefs(0) == briefs(1)


def test_a_collection_shares_runs_and_proposes_only_real_gains():
    world = scenario(2, kind="gain", host=STEADY, skills=12, improvable=4)
    search = world.search()
    assert search.outcome.verdict == "improved"
    assert {"s0", "s1", "s2", "s3"} >= {entry.skill for entry in search.outcome.leaders}
    assert len(search.outcome.leaders) >= 3
    assert search.runs < 12 * 300 / 2
