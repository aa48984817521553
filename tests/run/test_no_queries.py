"""The main job for skills that have no queries, or too few."""

import json
import shlex
from pathlib import Path

import pytest

from experiments.simulator.host import SimulatedModel
from optimizer import InputError, RunSpec, evaluate, optimize
from optimizer.run.apply import apply_run
from tests.support import drafting
from tests.support.drafting import TOPICS, rows, write
from tests.support.in_process import prompts, run_on
from tests.support.queries import save
from tests.support.text_model import section


def tune(path, model=None, **options):
    return run_on(path, drafting.decide, model=model or drafting.model(), **options)


def labellers(result):
    return {row.labelled_by for row in (*result.queries, *result.drafted)}


def test_a_skill_with_no_queries_gets_a_confirmed_diff_and_a_rerun_is_free():
    books, notices = write("books"), []
    result = tune(books, hooks={"on_notice": notices.append})
    assert (result.verdict, result.covers) == ("improved", "unseen_queries")
    assert (result.queries, labellers(result)) == ((), {"model"})
    assert "All labels are a model's" in Path(result.folder, "summary.md").read_text("utf-8")
    assert "books has no queries, so command:model will draft some." in notices
    assert [file.name for file in books.iterdir()] == ["SKILL.md"]

    model = drafting.model()
    again = tune(books, model)
    assert (again.edits, again.runs.launched, model.calls) == (result.edits, 0, [])
    apply_run(Path(result.folder))
    assert drafting.description(TOPICS["books"]) in (books / "SKILL.md").read_text("utf-8")


@pytest.mark.parametrize(("positives", "negatives"), [(1, 0), (0, 1), (3, 0), (2, 1)])
def test_a_handful_of_queries_is_enough(positives, negatives):
    books = write("books")
    save(books / "queries.json", rows("books", positives, negatives))
    result = tune(books)
    assert (result.verdict, labellers(result)) == ("improved", {"author", "model"})
    assert len(result.queries) == positives + negatives


def test_a_collection_drafts_for_the_skills_that_have_none():
    save(write("books", named=3) / "queries.json", rows("books", 6, 4))
    write("trips")
    write("plants", extra="disable-model-invocation: true\n")
    result = tune("skills")
    assert [edit.skill for edit in result.edits] == ["trips"]
    assert [skipped.name for skipped in result.skipped] == ["plants"]


def test_under_a_cap_the_skill_that_misses_most_goes_first():
    write("books", named=3), write("plants", named=3), write("trips")
    result = tune("skills", max_runs=200)
    assert [edit.skill for edit in result.edits] == ["trips"]


def test_cases_that_are_no_queries_get_one_warning():
    for name in TOPICS:
        cases = {"evals": [{"prompt": "Do it", "expected_output": "Done"}]}
        save(write(name) / "evals/evals.json", cases)
    (warning,) = [text for text in tune("skills", dry_run=True).warnings if "Passed over" in text]
    assert "books/evals/evals.json" in warning
    assert warning.endswith("So were 2 more files.")


@pytest.mark.parametrize(
    ("options", "verdict"),
    [
        ({"skills": ["books"], "candidates": ["Use for invoices, payroll, refunds."]}, "improved"),
        ({"draft_router": True}, "improved"),
        ({"validation": 0}, "improved"),
    ],
)
def test_other_options_work_with_no_queries(options, verdict):
    write("books"), write("trips", named=3)
    assert tune("skills", **options).verdict == verdict


def test_a_named_file_limits_the_work_to_its_skills():
    write("books"), write("trips")
    mine = save(Path("mine.json"), [row | {"skill": "books"} for row in rows("books", 2, 0)])
    model = drafting.model()
    assert list(tune("skills", model, queries=mine).skills) == ["books"]
    assert {section(prompt, "skill") for prompt in prompts(model, "draft")} == {"books"}


@pytest.mark.parametrize("why", ["the model only rewrites", "the cap is too low"])
def test_where_nothing_is_drafted_after_all_the_skills_without_queries_are_skipped(why):
    save(write("books") / "queries.json", rows("books", 8, 4))
    write("trips")
    if why == "the cap is too low":
        result = tune("skills", max_runs=70, runs=1)
    else:
        text = drafting.description(TOPICS["books"])
        result = tune("skills", SimulatedModel(lambda task, prompt: text))
    assert (list(result.skills), result.drafted) == (["books"], ())
    assert [skipped.name for skipped in result.skipped] == ["trips"]
    assert [edit.skill for edit in (*result.edits, *result.unconfirmed_edits)] == ["books"]


@pytest.mark.parametrize("path", ["skills/books", "skills"])
@pytest.mark.parametrize(
    "content", ['[{"query": "cut', "", [], ["no label"], [{"query": "a", "should_triger": 1}]]
)
def test_drafts_never_stand_in_for_a_broken_file(path, content):
    write("trips")
    save(write("books") / "queries.json", content)
    model = drafting.model()
    with pytest.raises(InputError, match=r"queries\.json"):
        tune(path, model)
    assert model.calls == []


def test_a_broken_file_among_sound_ones_skips_its_skill():
    save(write("books") / "queries.json", "[{")
    save(write("trips", named=3) / "queries.json", rows("trips", 4, 2))
    write("plants", named=3)
    result = tune("skills")
    assert list(result.skills) == ["plants", "trips"]
    assert [(skipped.name, skipped.unreadable) for skipped in result.skipped] == [("books", True)]


@pytest.mark.parametrize("path", ["skills/books", "skills"])
def test_a_runs_drafts_are_read_as_model_labelled_queries(path):
    write("books"), write("trips")
    first = tune(path)
    file = Path(first.folder, "queries.drafted.json")
    for command in ("evaluate", "optimize"):
        result = run_on(path, drafting.decide, command=command, queries=file, runs=1)
        assert {row.query for row in result.queries} == {row.query for row in first.drafted}
        assert labellers(result) == {"model"}


@pytest.fixture
def codex_alone(monkeypatch):
    save(Path("bin/codex"), "").chmod(0o755)
    monkeypatch.setenv("PATH", str(Path("bin").absolute()))


@pytest.mark.parametrize(
    ("options", "flags"),
    [
        ({}, "--host codex"),
        ({"skills": ["books"], "max_runs": 200}, "--skill books --host codex --max-runs 200"),
        ({"hosts": ["command:agent"]}, "--host command:agent --rewriter codex"),
        ({"hosts": ["gemini"], "rewriter": "none"}, "--host gemini"),
        ({"hosts": ["gemini"], "grow": 0}, "--host gemini"),
        ({"rewriter": "gemini", "rewrites": 0}, "--rewriter gemini"),
    ],
)
def test_with_no_model_one_message_gives_the_command(codex_alone, options, flags):
    write("books", folder="my skills"), write("trips", folder="my skills")
    before = set(Path().rglob("*"))
    with pytest.raises(InputError) as refusal:
        optimize(RunSpec(path="my skills", **options))
    command = shlex.split(str(refusal.value).split("`")[1])
    assert command == ["optimize-description", "my skills", *flags.split()]
    assert set(Path().rglob("*")) == before


def test_the_message_fits_too_few_queries_evaluate_and_a_machine_with_no_agent(codex_alone):
    books = write("books")
    with pytest.raises(InputError, match="draft-queries skills/books --rewriter codex`"):
        evaluate(RunSpec(path=books, fail_under=0.5))
    (books / "queries.json").write_text(json.dumps(rows("books", 1, 0)), "utf-8")
    with pytest.raises(InputError, match=r"too few queries.*skills/books --host codex`"):
        optimize(RunSpec(path=books))
    Path("bin/codex").unlink()
    with pytest.raises(InputError, match="No agent is on PATH"):
        optimize(RunSpec(path=books))
