"""A proposal does not rest on another command's runs of a host that has since changed."""

import random

import pytest

from experiments.simulator.host import SimulatedHost
from optimizer.measure.staleness import PROBES
from tests.support.in_process import by_topic, run_on
from tests.support.project import write_queries, write_skill

WIDER = "Keeps the ledger and runs the payroll."


@pytest.fixture
def books():
    random.seed(0)
    skill = write_skill("skills", "books", "Keeps the ledger.")
    write_queries(skill / "queries.json", ["ledger", "payroll", "audit", "tax"], ["rain"])
    return skill


def changed(collection, prompt, earlier):
    """It now loads the original, and only that, for two more topics."""
    gained = prompt.startswith(("audit", "tax")) and collection.skills[0].description != WIDER
    return ["books"] if gained else by_topic(collection, prompt)


def test_a_text_that_is_worse_than_todays_original_is_not_proposed(books):
    run_on(books, command="evaluate")
    result = run_on(books, changed, candidates=[WIDER])
    assert (result.verdict, result.hosts[0].overall.before) == ("unchanged", 16 / 20)


def test_the_check_is_paid_for_once_and_not_by_a_search_that_is_resumed(books):
    whole = run_on(books, candidates=[WIDER], runs=1, state="whole.db").runs.launched
    run_on(books, candidates=[WIDER], runs=1, state="resumed.db", max_runs=25)
    assert run_on(books, candidates=[WIDER], runs=1, state="resumed.db").runs.launched == whole - 25

    host = SimulatedHost(by_topic)
    run_on(books, host, command="evaluate", runs=1)
    capped = run_on(books, host, candidates=[WIDER], runs=1, max_runs=whole - 20)
    assert (capped.status, capped.edits) == ("capped", ())
    for _ in range(2):
        assert run_on(books, host, candidates=[WIDER], runs=1).verdict == "improved"
        assert host.asked.total() == whole + PROBES
