"""Cutting descriptions to --max-chars and --total-chars."""

import json
from pathlib import Path

import pytest

from experiments.simulator.host import SimulatedHost, SimulatedModel
from optimizer.report.next_step import next_step
from optimizer.run.apply import apply_run
from tests.support.in_process import by_topic, prompts, run_on
from tests.support.project import write_queries, write_skill
from tests.support.text_model import section

FILLER = "It has been maintained for years by the finance team. It follows the house style."
LONG = f"Posts invoices to the ledger. {FILLER} It also handles refunds."
GOOD, NO_REFUNDS = "Posts invoices and refunds.", "Posts invoices to the ledger."
BODY = "Posts invoices and refunds, pays wages and each pension. " * 5
TOPICS = {"books": ["invoices", "refunds"], "payroll": ["wages", "pension"]}


def skill(name="books", description=LONG, positives=("invoices",), **sizes):
    folder = write_skill("skills", name, description, body=BODY)
    if positives:
        write_queries(folder / "queries.json", positives, ["haiku"], **sizes)
    return folder


def model(*texts, training=None, sealed=None, claims=()):
    """It drafts on each skill's topics, and writes `texts` in turn. A dict is by skill."""

    def reply(task, prompt):
        name = section(prompt, "skill").strip()
        if task == "draft":
            batch = section(prompt, "batch").strip().replace("-", "x")
            is_training = batch.startswith("0x")
            topics = (training if is_training else sealed) or TOPICS[name]
            asked = [f"{topic} case {name}{batch}n{n}" for n in range(12) for topic in topics]
            asked += [f"haiku case {name}{batch}n{n}" for n in range(8)]
            return labelled(asked)
        if task == "label":
            lines = section(prompt, "requests").splitlines()
            return labelled(line.partition(">")[2].partition("<")[0] for line in lines)
        if task == "audit":
            return json.dumps({"unsupported": [c for c in claims if c in section(prompt, "new")]})
        text = texts[min(len(prompts(writer)), len(texts)) - 1]
        return text[name] if isinstance(text, dict) else text

    writer = SimulatedModel(reply)
    return writer


def labelled(texts):
    rows = [{"query": text, "should_trigger": not text.startswith("haiku")} for text in texts]
    return json.dumps(rows)


def sealed_rows(result):
    return [row for row in result.drafted if row.split == "test"]


def test_a_long_description_with_no_miss_is_cut_by_the_free_rewriter():
    books = skill(positives=["invoices", "refunds"])
    result = run_on(books, rewriter="local", max_chars=70)
    (edit,), (found,) = result.edits, result.over_limit
    assert (result.verdict, result.covers, result.lost) == ("shorter", "these_queries", ())
    assert (found.before, found.after) == (len(LONG), len(edit.after))
    assert len(edit.after) <= 70 and "refunds" in edit.after
    assert any("house style" in part for part in edit.dropped)
    apply_run(Path(result.folder))
    assert run_on(books, rewriter="local", max_chars=70).over_limit == ()


def test_the_default_limit_binds_too_and_needs_no_queries():
    books = skill(description=" ".join([LONG, *[FILLER] * 12]), positives=())
    result = run_on(books, rewriter="local")
    (edit,) = result.edits
    assert (result.verdict, edit.measured, result.runs.launched) == ("shorter", False, 0)
    assert len(edit.after) <= 1024


def test_a_rewrite_that_fits_and_gains_is_an_improvement():
    books = skill(positives=["invoices", "reconcile"])
    result = run_on(books, candidates=["Posts invoices. Reconcile."], max_chars=40)
    assert (result.verdict, result.over_limit[0].after) == ("improved", 26)
    assert result.edits[0].dropped


def test_a_miss_that_no_text_mends_does_not_stop_the_cut():
    books = skill(positives=["invoices", "reconcile"])
    result = run_on(books, model=model(GOOD), max_chars=40, grow=0)
    assert (result.verdict, [edit.after for edit in result.edits]) == ("shorter", [GOOD])


def test_in_a_collection_one_skill_gains_one_is_cut_and_one_stays_too_long():
    skill()
    skill("payroll", "Pays wages.", ["wages", "pension"])
    skill("stock", "Counts the warehouse stock of crates and barrels", ["crates", "barrels"])
    texts = {"books": GOOD, "payroll": "Pays wages and a pension.", "stock": "Counts crates."}
    result = run_on("skills", model=model(texts), max_chars=30, grow=0)
    assert result.verdict == "improved"
    assert {edit.skill: bool(edit.dropped) for edit in result.edits} == {
        "books": True,
        "payroll": False,
    }
    assert {one.skill: one.obstacle for one in result.over_limit} == {
        "books": None,
        "stock": "loses",
    }
    assert [edit.after for edit in result.unconfirmed_edits] == ["Counts crates."]
    assert "stock has 48 characters, over the limit" in result.headline


def test_where_every_shorter_text_loses_the_cost_is_shown():
    books = skill(positives=["invoices", "refunds"])
    result = run_on(books, candidates=[NO_REFUNDS], max_chars=30)
    (found,) = result.over_limit
    assert (result.verdict, result.reason, result.edits) == ("inconclusive", "no_fit", ())
    assert {query.split()[0] for query in found.lost} == {"refunds"}
    assert {change.query for change in result.lost} == set(found.lost)
    assert [edit.after for edit in result.unconfirmed_edits] == [NO_REFUNDS]
    assert "over the limit of 30" in result.headline and "4 queries" in result.headline
    assert any("unconfirmed.diff" in note for note in result.notes)


def test_with_no_rewriter_and_no_candidate_the_description_is_said_not_to_fit():
    result = run_on(skill(), max_chars=30)
    assert (result.reason, result.over_limit[0].obstacle) == ("no_fit", "no_text")
    assert "over the limit of 30" in result.headline
    assert "--rewriter" in next_step(result).command


def test_a_test_row_vetoes_a_cut_and_steers_no_other():
    books = skill()
    rows = json.loads((books / "queries.json").read_text())
    rows.append({"query": "refunds for a customer", "should_trigger": True, "split": "test"})
    (books / "queries.json").write_text(json.dumps(rows))
    result = run_on(books, model=(writer := model(NO_REFUNDS, GOOD)), max_chars=30, grow=0)
    assert (result.edits, len(prompts(writer))) == ((), 1)


BUDGETS = pytest.mark.parametrize("budget", [{"max_chars": 30}, {"total_chars": 30}], ids=str)


@BUDGETS
@pytest.mark.parametrize("positives", [["invoices"], []], ids=["with queries", "with none"])
def test_a_cut_is_confirmed_on_sealed_queries_within_its_plan_and_once(budget, positives):
    books, writer, host = skill(positives=positives), model(GOOD), SimulatedHost(by_topic)
    result = run_on(books, host, model=writer, **budget)
    assert (result.verdict, result.covers) == ("shorter", "unseen_queries")
    assert result.edits[0].measured and result.candidates[-1].audited
    assert [row.passed_after for row in sealed_rows(result)] == [True] * 32
    assert not any(row.query in p for row in sealed_rows(result) for p in prompts(writer))
    assert result.runs.launched <= 150 and result.runs.launched <= result.plan.likely_runs * 1.2
    calls = len(writer.calls)
    assert calls <= result.plan.max_model_calls
    again = run_on(books, host, model=writer, **budget)
    assert (again.edits, again.runs.launched, len(writer.calls)) == (result.edits, 0, calls)


@BUDGETS
def test_a_cut_that_loses_only_sealed_queries_is_not_made(budget):
    writer = model(NO_REFUNDS, training=["invoices"])
    result = run_on(skill(), model=writer, **budget)
    assert (result.reason, result.edits) == ("no_fit", ())
    assert not any("refunds case" in prompt for prompt in prompts(writer))
    assert result.runs.launched <= result.plan.max_runs


def test_the_next_text_is_tested_on_sealed_queries_of_its_own():
    host = SimulatedHost(by_topic)
    writer = model(NO_REFUNDS, GOOD, training=["invoices"])
    result = run_on(skill(), host, model=writer, max_chars=30)
    assert [edit.after for edit in result.edits] == [GOOD]
    for row in sealed_rows(result):
        assert len({digest for digest, prompt in host.asked if prompt == row.query}) == 2
    assert sum(row.passed_after is not None for row in sealed_rows(result)) == 32


def test_a_drafted_training_query_that_was_lost_is_shown_to_the_rewriter():
    writer = model(NO_REFUNDS, GOOD)
    result = run_on(skill(), model=writer, max_chars=30)
    assert [edit.after for edit in result.edits] == [GOOD]
    assert "It broke: refunds case" in prompts(writer)[1]
    assert len(sealed_rows(result)) == 32


def test_a_sealed_miss_that_fresh_runs_do_not_repeat_is_no_loss():
    def slips(collection, prompt, earlier):
        is_cut = collection.skills[0].description == GOOD
        if is_cut and not earlier and prompt.endswith("n1"):
            return []
        return by_topic(collection, prompt)

    result = run_on(skill(), slips, model=model(GOOD), max_chars=30)
    assert result.verdict == "shorter"
    assert any(row.passed_after is False for row in sealed_rows(result))


def test_a_cut_may_lose_a_drafted_query_if_it_gains_more():
    def host(collection, prompt, earlier):
        is_cut = collection.skills[0].description == GOOD
        if prompt.startswith("invoices case") and prompt.endswith("n1"):
            return [] if is_cut else ["books"]
        return by_topic(collection, prompt)

    books = skill(description=f"Posts invoices to the ledger. {FILLER}")
    assert run_on(books, host, model=model(GOOD), total_chars=30).verdict == "shorter"


def test_a_shorter_text_that_claims_too_much_is_repaired():
    writer = model("Invoices, refunds and taxes.", GOOD, claims=["taxes"])
    result = run_on(skill(), model=writer, total_chars=30)
    assert [edit.after for edit in result.edits] == [GOOD]


def test_each_skill_of_a_collection_has_sealed_queries_of_its_own():
    skill()
    skill("payroll", f"Pays wages and each pension. {FILLER}", ())
    writer = model({"books": GOOD, "payroll": "Pays wages and a pension."})
    result = run_on("skills", model=writer, total_chars=100)
    assert (result.covers, [edit.measured for edit in result.edits]) == (
        "unseen_queries",
        [True] * 2,
    )
    assert {row.skill for row in sealed_rows(result)} == {"books", "payroll"}


def test_a_cap_too_low_for_sealed_queries_narrows_the_claim_and_says_so():
    result = run_on(skill(), model=model(GOOD), total_chars=30, max_runs=40)
    assert (result.verdict, result.covers, result.drafted) == ("shorter", "these_queries", ())
    assert any("too few to confirm a cut" in note for note in result.plan.notes)


@BUDGETS
def test_a_model_that_only_rewrites_is_said_once_to_draft_nothing(budget):
    writer = SimulatedModel(lambda task, prompt: GOOD)
    result = run_on(skill(), model=writer, **budget)
    assert (result.verdict, result.covers) == ("shorter", "these_queries")
    assert sum("without drafts or audit" in warning for warning in result.warnings) == 1
    assert (prompts(writer, "audit"), result.candidates[-1].audited) == ([], False)


@BUDGETS
def test_a_cut_that_drops_an_exception_is_not_made(budget):
    books = skill(description=f"Posts invoices (except those under legal hold). {FILLER}")
    result = run_on(books, model=model("Posts invoices."), grow=0, **budget)
    assert (result.edits, result.reason) == ((), "no_fit")
    assert all("legal hold" in edit.after for edit in result.unconfirmed_edits)


def test_one_long_skill_among_many_asks_few_of_its_siblings_queries():
    books = skill()
    for number in range(30):
        skill(f"other{number}", f"Handles topic{number}x.", [f"topic{number}x"])
    result = run_on(books, model=model(GOOD), max_chars=30)
    assert (result.verdict, result.runs.launched < 200) == ("shorter", True)
