"""What the gate never passes on: errors, broken files, caps and stale runs."""

import pytest

from optimizer.core.observation import Observation, RunError
from tests.change.conftest import TOPICS, faults, moved
from tests.support.in_process import by_topic
from tests.support.skill_files import write

ERROR = Observation(error=RunError(kind="timeout", message="no answer"))


@pytest.mark.parametrize("file", ["SKILL.md", "queries.json"])
def test_it_cannot_pass_over_an_unreadable_skill(office, file):
    write(office.skills / "ledger" / file, b"---\nname: [\xff\x00")
    assert faults(office.gate()) == {("ledger", "unreadable")}


@pytest.mark.parametrize(
    ("topic", "side", "fails"),
    [
        ("journal", "new", True),
        ("wages", "new", True),
        ("invoice", "new", False),
        ("journal", "old", False),
    ],
    ids=["could be a loss", "could be a theft", "failed before", "passes now"],
)
def test_an_error_is_no_miss_and_no_pass(office, topic, side, fails):
    def decide(collection, prompt, earlier):
        is_new = "cash" in collection.by_name["ledger"].description
        is_silent = prompt.startswith(topic) and is_new == (side == "new")
        return ERROR if is_silent else by_topic(collection, prompt)

    office.describe("ledger", "journal", "balance")
    office.commit()
    office.describe("ledger", "journal", "balance", "cash")
    result = office.gate(decide)
    assert faults(result) == ({("ledger", "unanswered")} if fails else set())
    assert not result.change.moved


def test_errors_cannot_clear_a_suspected_loss(office):
    office.describe("ledger", *TOPICS["ledger"][1:])
    result = office.gate(lambda c, prompt, earlier: ERROR if earlier else by_topic(c, prompt))
    assert faults(result) == {("ledger", "unanswered")}


def test_a_host_that_loads_nothing_passes_nothing(office):
    office.describe("ledger", "nothing")
    result = office.gate(lambda *_: [])
    assert (result.exit_code, result.gate_passed) == (3, None)


def test_a_cap_gives_no_verdict_and_the_same_command_goes_on(office):
    office.describe("ledger", "journal")
    capped = office.gate(max_runs=24)
    assert (capped.exit_code, capped.gate_passed) == (4, None)
    result = office.gate()
    assert faults(result) == {("ledger", "loses")} and result.runs.reused >= 24


def test_it_never_rests_on_stored_runs_alone(office):
    def changed(collection, prompt, earlier):
        return (
            []
            if "cash" in collection.by_name["ledger"].description
            else by_topic(collection, prompt)
        )

    office.describe("ledger", *TOPICS["ledger"], "cash")
    first, again = office.gate(), office.gate()
    assert not faults(again) and 0 < again.runs.launched < first.runs.launched
    assert faults(office.gate(changed)) == {("ledger", "loses")}


def test_a_stored_miss_at_the_baseline_hides_no_loss(office):
    office.describe("ledger", *TOPICS["ledger"], "cash")
    assert not faults(office.gate(lambda c, p, _: [] if "invoice" in p else by_topic(c, p)))
    office.describe("ledger", "journal", "balance", "accrual")
    assert moved(office.gate()) == {"invoice"}


def test_fail_under_holds_beside_it(office):
    office.describe("travel", "nothing")
    office.commit()
    assert office.gate(fail_under=0.9).exit_code == 1
    assert office.gate(fail_under=0.5).exit_code == 0
    office.describe("ledger", "journal", "balance", "accrual")
    result = office.gate(fail_under=0.5)
    assert faults(result) == {("ledger", "loses")} and result.gate.passed
