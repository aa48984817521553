"""With a model named, the gate drafts the queries that it lacks, and looks for a fix."""

import json
from pathlib import Path

import pytest

from experiments.simulator.host import SimulatedHost, SimulatedModel
from optimizer.core.observation import Estimate
from tests.change.conftest import TOPICS, BudgetedHost
from tests.support.in_process import by_topic, prompts, rewriting
from tests.support.skill_files import git, snapshot, write

FIXED = "Use for journal, balance, accrual and invoice work."


def drafting(positives):
    rows = [{"query": f"{topic} matter to settle", "should_trigger": True} for topic in positives]
    rows.append({"query": "limerick about rain", "should_trigger": False})
    return SimulatedModel(lambda task, prompt: json.dumps(rows))


@pytest.fixture
def unlabelled(office):
    (office.skills / "ledger/queries.json").unlink()
    office.commit()
    return office


def test_queries_are_drafted_for_an_edited_skill_that_has_none(unlabelled):
    unlabelled.describe("ledger", "nothing")
    model = drafting(TOPICS["ledger"])
    result = unlabelled.gate(model=model, max_runs=70)
    assert result.headline == "Worse than at main: ledger lost 4 queries."
    assert {one.labelled_by for one in result.change.moved} == {"model"}
    assert len(json.loads(Path(result.folder, "queries.drafted.json").read_bytes())) == 5
    assert "model-labelled" in Path(result.folder, "summary.md").read_text("utf-8")
    assert "accrual" in prompts(model, "draft")[0]  # the skill as it was
    unlabelled.gate(model=model)
    assert len(prompts(model, "draft")) == 1


def test_drafting_is_in_the_plan_and_waits_for_approval(unlabelled):
    unlabelled.describe("ledger", "nothing")
    model = drafting(TOPICS["ledger"])
    model.estimate = lambda prompt: Estimate(likely=1, most=2)
    host = SimulatedHost(by_topic, cost=0)
    result = unlabelled.gate(host, model=model, hooks={"approve": lambda plan: False})
    assert (result.status, result.plan.likely_cost, model.calls) == ("planned", 2, [])


def test_one_lost_draft_may_be_a_wrong_label(unlabelled):
    unlabelled.describe("ledger", *TOPICS["ledger"][1:])
    assert unlabelled.gate(model=drafting(TOPICS["ledger"])).gate_passed


@pytest.mark.parametrize("options", [{"grow": 0}, {}], ids=["none wanted", "it only rewrites"])
def test_without_drafts_the_skill_is_said_not_to_be_judged(unlabelled, options):
    unlabelled.describe("ledger", "nothing")
    result = unlabelled.gate(model=SimulatedModel(lambda task, prompt: FIXED), **options)
    assert "ledger could not be judged" in result.headline


@pytest.mark.parametrize(
    ("skill", "broken", "fixed"),
    [
        ("ledger", ["journal"], FIXED),
        ("ledger", ["journal"], "Helps with journal, balance, accrual, invoice."),
        ("garden", ["roses", "wages"], "Use for growing roses."),
    ],
    ids=["a loss", "as it was", "a theft"],
)
def test_a_confirmed_fix_is_offered_and_the_gate_still_fails(office, skill, broken, fixed):
    office.describe(skill, *broken)
    before = snapshot(office.root)
    result = office.gate(model=rewriting(lambda prompt, number: fixed))
    assert result.exit_code == 1 and snapshot(office.root) == before
    assert result.runs.launched <= result.plan.max_runs
    assert "optimize-description apply" in Path(result.folder, "summary.md").read_text("utf-8")
    git(office.root, "apply", Path(result.folder, "proposed.diff").absolute())
    assert office.gate().exit_code == 0


@pytest.mark.parametrize(
    ("skill", "broken", "text"),
    [
        ("ledger", ["journal"], "Use for journal work of any kind."),
        ("ledger", ["journal"], "Use for journal, balance and accrual work."),
        ("ledger", ["journal"], f"{FIXED} Also for wages."),
        ("garden", ["roses", "wages"], "Use for nothing much."),
    ],
    ids=["no better", "a part", "a theft", "mutes a new skill"],
)
def test_a_rewrite_that_is_no_fix_is_not_offered(office, skill, broken, text):
    office.describe(skill, *broken)
    if skill == "garden":
        office.label(skill, ["roses"])
    result = office.gate(model=rewriting(lambda prompt, number: text))
    assert (result.exit_code, result.edits) == (1, ()) and result.change.no_fix
    assert not Path(result.folder, "proposed.diff").exists()


def test_no_fix_is_offered_with_which_the_gate_would_fail_for_another_cause(office):
    office.describe("ledger", "journal")
    model = rewriting(lambda prompt, number: f"{FIXED} It serves {'very ' * 30}small firms.")
    result = office.gate(BudgetedHost(by_topic), model=model)
    assert not result.edits and "out of the listing" in result.change.no_fix
    write(office.skills / "travel/queries.json", "[{")
    result = office.gate(model=model)
    assert not result.edits and "other faults" in result.change.no_fix


def test_a_cap_that_ends_the_search_for_a_fix_leaves_the_verdict(office):
    office.describe("ledger", "journal")
    needed = office.gate(state="other.db").runs.launched
    result = office.gate(model=rewriting(lambda prompt, number: FIXED), max_runs=needed + 4)
    assert (result.exit_code, result.edits, result.runs.launched) == (1, (), needed + 4)
    assert "cap" in result.change.no_fix


def test_a_rewriter_is_not_called_for_a_change_that_passes_nor_shown_held_out_queries(office):
    rows = [{"query": f"{t} question", "should_trigger": True} for t in TOPICS["ledger"]]
    rows[-1]["split"] = "test"
    write(office.skills / "ledger/queries.json", json.dumps(rows))
    office.commit()
    model = rewriting(lambda prompt, number: FIXED)
    office.describe("ledger", *TOPICS["ledger"], "cash")
    assert office.gate(model=model).gate_passed and not model.calls
    office.describe("ledger", "journal")
    assert office.gate(model=model).edits
    assert "accrual question" in prompts(model)[0] and "invoice question" not in prompts(model)[0]
