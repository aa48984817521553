"""What `--gate no-worse` fails, what it passes, and what it runs."""

from pathlib import Path

import pytest

from tests.change.conftest import MAP, TOPICS, faults, moved, row
from tests.support.in_process import by_topic
from tests.support.skill_files import write


def test_a_confirmed_loss_fails_and_names_only_the_skill_at_fault(office):
    office.describe("ledger", "journal", "balance")
    office.describe("travel", *TOPICS["travel"], "trains")
    result = office.gate()
    assert faults(result) == {("ledger", "loses")}
    assert moved(result) == {"accrual", "invoice"}
    assert row(result, "ledger") == ("edited", (6, 6), (4, 6))
    assert row(result, "travel") == ("edited", (6, 6), (6, 6))
    assert result.headline == "Worse than at main: ledger lost 2 queries."


def test_a_new_false_trigger_is_a_loss(office):
    office.describe("ledger", *TOPICS["ledger"], "poemledger")
    assert faults(office.gate()) == {("ledger", "loses")}


def test_one_unlucky_run_is_no_loss(office):
    def slips_once(collection, prompt, earlier):
        is_new = "cash" in collection.by_name["ledger"].description
        return [] if is_new and not earlier else by_topic(collection, prompt)

    office.describe("ledger", *TOPICS["ledger"], "cash")
    assert not faults(office.gate(slips_once))


@pytest.mark.parametrize("thief", ["greedy", "ledger"], ids=["new, with no queries", "edited"])
def test_loading_on_a_neighbours_queries_fails_even_if_the_neighbour_still_loads(office, thief):
    office.describe(thief, *TOPICS["ledger"] * (thief == "ledger"), "wages", "payslip")
    result = office.gate()
    assert faults(result) == {(thief, "takes")}
    assert moved(result) == {"wages", "payslip"}
    assert "payroll" not in result.headline
    assert row(result, "payroll")[0] is None


def test_theft_is_seen_on_a_query_that_its_owner_already_missed(office):
    office.describe("payroll", "wages")
    office.commit()
    office.describe("greedy", "pension")
    assert faults(office.gate()) == {("greedy", "takes")}


def test_an_overlap_that_was_there_before_is_not_held_against_an_edit(office):
    office.describe("ledger", *TOPICS["ledger"], "wages")
    office.commit()
    office.describe("ledger", *TOPICS["ledger"], "wages", "cash")
    assert not faults(office.gate())


def test_a_new_skill_that_keeps_to_itself_passes_however_it_fares(office):
    office.describe("garden", "roses", "weeds")
    office.label("garden", ["roses", "tulips"], ["weeds"])
    result = office.gate()
    assert not faults(result)
    assert row(result, "garden") == ("new", None, (1, 3))


@pytest.mark.parametrize(
    ("before", "after", "fails"),
    [
        ("journal balance", "journal accrual invoice", False),
        ("journal balance accrual", "journal invoice", True),
        ("journal balance poemledger recipeledger", "journal", False),
        ("journal balance poemledger recipeledger", "nothing", True),
    ],
    ids=["gains more", "loses more", "narrowed", "emptied"],
)
def test_gains_make_up_for_losses(office, before, after, fails):
    office.describe("ledger", before)
    office.commit()
    office.describe("ledger", after)
    result = office.gate()
    assert bool(faults(result)) == fails
    assert any(one.kind == "lost" for one in result.change.moved)


def test_gains_on_queries_that_the_change_brought_make_up_for_nothing(office):
    office.describe("ledger", "journal", "balance", "accrual", "cash", "coins")
    office.label("ledger", [*TOPICS["ledger"], "cash", "coins"])
    assert moved(office.gate()) == {"invoice"}


@pytest.mark.parametrize("how", ["deleted", "relabelled", "file deleted"])
def test_taking_labels_away_hides_nothing(office, how):
    office.describe("ledger", "journal", "balance")
    near_misses = ["poemledger", "recipeledger", *["accrual", "invoice"] * (how == "relabelled")]
    file = office.label("ledger", ["journal", "balance"], near_misses)
    if how == "file deleted":
        file.unlink()
    result = office.gate()
    assert (faults(result), moved(result)) == ({("ledger", "loses")}, {"accrual", "invoice"})
    named = {(label.query, label.kind) for label in result.change.dropped_labels}
    assert named >= {(f"{topic} question", how.split()[-1]) for topic in ("accrual", "invoice")}
    assert len(named) == (6 if how == "file deleted" else 2)


def test_moving_a_query_to_its_thief_hides_nothing(office):
    office.describe("greedy", "wages")
    office.label("greedy", ["wages"])
    office.label("payroll", TOPICS["payroll"][1:], ["poempayroll", "recipepayroll"])
    result = office.gate()
    assert faults(result) == {("greedy", "takes")}
    assert [label.kind for label in result.change.dropped_labels] == ["relabelled"]


def test_a_query_that_is_labelled_for_two_skills_may_load_both(office):
    office.describe("helper", "wages")
    office.label("helper", ["wages"])
    assert not faults(office.gate())


def test_with_no_change_to_a_listed_text_no_host_is_opened(office):
    write(office.root / "AGENTS.md", f"Build with make.\n\n## Skills\n\n{MAP}")
    office.commit()
    write(office.root / "AGENTS.md", f"Build with just.\n\n## Skills\n\n{MAP}")
    write(office.root / "README.md", "Read me.")
    office.describe("ledger", *TOPICS["ledger"], body="Another body.", extra="license: MIT\n")
    office.label("travel", ["flight"])
    result = office.gate(hosts=["anthropic:no-such-model"], rewriter="command:no-such-program")
    assert (faults(result), result.runs.launched, result.hosts) == (set(), 0, ())
    assert not result.change.rows and len(result.change.dropped_labels) == 5
    assert "deletes or relabels 5 queries" in result.headline
    assert (Path(result.folder) / "summary.md").exists()


def test_it_pays_for_the_edited_skill_and_one_run_of_a_sample_of_the_rest(office):
    for number in range(30):
        office.describe(f"other{number}", f"matter{number}x")
        office.label(f"other{number}", [f"matter{number}x{n}" for n in range(5)], ["poem"])
    office.commit()
    office.describe("ledger", *TOPICS["ledger"], "cash")
    planned = office.gate(dry_run=True).plan
    result = office.gate(lambda collection, prompt, _: by_topic(collection, prompt.split("x")[0]))
    assert result.runs.launched == planned.min_runs == 2 * 6 + 40
    assert [row.skill for row in result.change.rows] == list(result.skills) == ["ledger"]


def test_a_skill_with_no_queries_is_said_not_to_be_judged(office):
    (office.skills / "ledger/queries.json").unlink()
    office.commit()
    office.describe("ledger", "nothing")
    result = office.gate()
    assert not faults(result) and row(result, "ledger") == ("edited", None, None)
    assert "ledger could not be judged" in result.headline


def test_a_neighbours_loss_counts_although_the_edited_skill_does_not_load(office):
    def decide(collection, prompt, earlier):
        is_put_off = "never wages" in collection.by_name["ledger"].description
        return [] if is_put_off and prompt.startswith("wages") else by_topic(collection, prompt)

    office.describe("ledger", *TOPICS["ledger"], "never wages")
    result = office.gate(decide)
    assert (faults(result), moved(result)) == ({("ledger", "loses")}, {"wages"})


def test_a_loss_on_any_host_fails_and_local_has_no_say_beside_them(office):
    office.describe("ledger", "journal")
    hosts = ["local", "command:host0", "command:host1"]
    result = office.gate(lambda c, prompt, _: ["ledger"], by_topic, hosts=hosts)
    assert [fault.host for fault in result.change.faults] == ["host1"]
    assert [host.host for host in result.hosts] == ["host0", "host1"]
