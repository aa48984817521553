"""A model's text must be true: it is audited against the body, and repaired or dropped."""

import json
import sys
from pathlib import Path

import pytest

from experiments.simulator.host import SimulatedModel
from optimizer import optimize
from tests.support.in_process import prompts, run_on
from tests.support.project import spec, write_queries, write_skill
from tests.support.text_model import section

TRUE = "Posts invoices. Use to reconcile accounts."
BOASTS = "Posts invoices. Use to reconcile accounts, or for taxes."


@pytest.fixture
def books():
    folder = write_skill("skills", "books", "Posts invoices.")
    write_queries(folder / "queries.json", ["invoices", "reconcile"], ["haiku"])
    return folder


def finds_taxes(text):
    return json.dumps({"unsupported": ["tax work"] * ("taxes" in text)})


def model(repair, audit=finds_taxes):
    def reply(task, prompt):
        if task == "audit":
            return audit(section(prompt, "new"))
        return repair if section(prompt, "unsupported") else BOASTS

    return SimulatedModel(reply)


def test_a_text_that_claims_more_than_the_body_is_repaired_and_paid_for_once(books):
    writer = model(repair=TRUE)
    for _ in range(2):
        result = run_on(books, model=writer, rewrites=1, grow=0)
        assert [task for task, _ in writer.calls] == ["rewrite", "audit"] * 2
    assert ([edit.after for edit in result.edits], result.candidates[0].audited) == ([TRUE], True)
    assert section(prompts(writer)[1], "unsupported") == "- tax work"
    assert "not checked against the body" not in result.to_json()


@pytest.mark.parametrize(
    "writer",
    [
        lambda: model(repair=f"{BOASTS} Really."),
        lambda: model(repair=TRUE, audit=lambda text: finds_taxes(text) * ("taxes" in text)),
    ],
    ids=["still claims it", "the repair cannot be audited"],
)
def test_it_is_dropped_unrun_unless_the_repair_passes_an_audit(books, writer):
    result = run_on(books, model=writer(), rewrites=1, grow=0)
    (record,) = result.candidates
    assert (result.edits, result.unconfirmed_edits) == ((), ())
    assert (record.status, record.runs, "tax work" in record.reason) == ("rejected", 0, True)


def test_where_no_audit_can_be_made_the_result_says_so(books):
    writer = model(repair=TRUE, audit=lambda text: "It looks fine to me.")
    result = run_on(books, model=writer, rewrites=1, grow=0)
    assert (result.verdict, result.candidates[0].audited) == ("improved", False)
    assert "not checked against the body" in result.to_json()


def test_a_program_that_ignores_its_task_goes_on_without_drafts_or_audit(books, tmp_path):
    program = tmp_path / "always.py"
    program.write_text(
        "import os\n"
        "open('tasks.log', 'a').write(os.environ['OPTIMIZE_DESCRIPTION_TASK'] + ' ')\n"
        f"print({TRUE!r})"
    )
    result = optimize(spec(books, rewriter=f"command:'{sys.executable}' -IS always.py"))
    assert (result.verdict, result.covers, result.drafted) == ("improved", "these_queries", ())
    assert sum("without drafts or audit" in warning for warning in result.warnings) == 1
    first, *rest = Path("tasks.log").read_text().split()
    assert (first, set(rest)) == ("draft", {"rewrite"})
    assert "not checked against the body" in result.to_json()
