"""The review of first drafts, through the terminal's reviewer with typed answers."""

import io
import json
from contextlib import nullcontext
from pathlib import Path

import pytest

from optimizer.cli import console
from optimizer.cli.review import TerminalReviewer
from optimizer.queries.write import Draft
from tests.support import drafting
from tests.support.drafting import TOPICS, write
from tests.support.in_process import run_on

MINE = "refunds for the Müller account, please"


@pytest.fixture
def typing(monkeypatch):
    """A reviewer who types these lines, and then nothing more."""

    def reviewer(*lines):
        monkeypatch.setattr("sys.stdin", io.StringIO("".join(f"{line}\n" for line in lines)))
        return TerminalReviewer(nullcontext)

    monkeypatch.setattr(console, "at_terminal", lambda: True)
    return reviewer


def tune(path, reviewer=None, approve=True, **options):
    """The result, and how many runs and model calls it paid for."""
    model, hooks = drafting.model(), {"reviewer": reviewer, "approve": lambda plan: approve}
    result = run_on(path, drafting.decide, model=model, hooks=hooks, **options)
    return result, result.runs.launched + len(model.calls)


@pytest.mark.parametrize(
    ("lines", "kept"),
    [
        ([""], "a+ b+ c-"),
        (["1, 3", "d2", "+ d", "-e", "y"], "a- c+ d+ e-"),
        (["d 1 2", "d 2", "f 2", "- 3", ""], "b-"),
        (["4", "0", "1 9", "n", "+", "d", "²", ""], "a+ b+ c-"),
        (["1", "s"], ""),
        (["1"], ""),
    ],
)
def test_rows_are_flipped_dropped_and_added(typing, lines, kept):
    rows = typing(*lines).review("books", [Draft("a", True), Draft("b", True), Draft("c", False)])
    assert " ".join(row.query + "-+"[row.should_trigger] for row in rows) == kept


def test_a_drafts_text_cannot_act_on_the_terminal(typing, capsys):
    typing("").review("books", [Draft("\x1b[2J[bold]pay\n  2  yes  \u202eme", True)])
    assert "  1  yes     \\x1b[2J[bold]pay 2 yes \\u202eme\n" in capsys.readouterr().err


@pytest.mark.parametrize("saved", [True, False])
def test_reviewed_rows_are_the_authors_and_no_rerun_pays_again(typing, saved):
    books = write("books")
    first, _ = tune(books, typing("11", "d 1", f"+ {MINE}", "", "y" * saved))
    labels = {row.query: row.should_trigger for row in first.queries}
    assert (first.verdict, len(labels), sum(labels.values())) == ("improved", 16, 11)
    assert {(row.labelled_by, row.split) for row in first.queries} == {
        ("author", "train"),
        ("author", "validation"),
    }
    assert labels[MINE]
    assert not labels.keys() & {row.query for row in first.drafted}

    assert (books / "queries.json").exists() is saved
    if saved:
        written = json.loads((books / "queries.json").read_bytes())
        assert written == [{"query": q, "should_trigger": label} for q, label in labels.items()]
    for reviewer in (lambda: None, lambda: typing("s"), lambda: typing("", "")):
        again, paid = tune(books, reviewer())
        assert (again.edits, again.queries, paid) == (first.edits, first.queries, 0)


def test_a_skipped_review_leaves_every_label_a_models(typing):
    books = write("books")
    result, _ = tune(books, typing("s"))
    assert (result.verdict, result.queries) == ("improved", ())
    assert tune(books)[1] == 0
    assert not (books / "queries.json").exists()


def test_nothing_is_drafted_or_shown_before_the_plan_is_approved(typing, capsys):
    books = write("books")
    declined, paid = tune(books, typing(""), approve=False)
    assert (declined.status, paid, capsys.readouterr().err) == ("planned", 0, "")
    assert declined.plan.max_model_calls > tune(books, dry_run=True)[0].plan.max_model_calls


def test_a_file_that_appears_meanwhile_is_not_replaced(typing):
    file, reviewer = write("books") / "queries.json", typing("")
    reviewer.wants_saved = lambda files: file.write_text("mine", "utf-8")
    result, _ = tune(file.parent, reviewer)
    assert (result.verdict, file.read_text("utf-8")) == ("improved", "mine")
    assert any("could not be written" in warning for warning in result.warnings)


def test_a_collection_is_reviewed_for_the_same_few_skills_each_time(typing, monkeypatch):
    monkeypatch.setattr("optimizer.run.main_job.review.MOST_SKILLS", 2)
    for name in TOPICS:
        write(name, named=1 if name == "books" else 3)
    first, _ = tune("skills", typing("", "", "y"))
    assert [file.parent.name for file in sorted(Path().glob("skills/*/*.json"))] == [
        "books",
        "plants",
    ]
    again, paid = tune("skills", typing("", "y"))
    assert (again.edits, paid) == (first.edits, 0)
    assert [edit.skill for edit in first.edits] == ["books"]
