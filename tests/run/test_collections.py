"""Collections: theft, routers, caps, the shared budget and comparisons."""

import json
import shutil
from pathlib import Path

import pytest

from optimizer import evaluate, optimize
from optimizer.core.errors import InputError
from optimizer.report.certainty import certainty
from optimizer.run.apply import apply_run
from tests.support.project import (
    BY_TOPIC,
    git,
    logged,
    rewriter,
    rows,
    spec,
    write_queries,
    write_skill,
)

FIRST_MATCH = f"{BY_TOPIC}\nloaded = loaded[:1]"
THROUGH_THE_MAP = f"""
{BY_TOPIC}
for router in [name for name in loaded if name.endswith("overview")]:
    lines = [line.lower() for line in open(paths[router]) if line.startswith("|")]
    loaded += [n for n in skills for line in lines if topic in line and f"`{{n}}`" in line]
"""
MAP = "Pick a skill.\n\n| Goal | Skill |\n|---|---|\n| Bills | `books` |\n| Wages | `payroll` |"


def skill(name, description, positives, negatives=("haiku",)):
    folder = write_skill("skills", name, description)
    write_queries(folder / "queries.json", positives, negatives)
    return folder


@pytest.fixture
def office():
    skill("books", "Posts invoices.", ["invoices", "reconcile"])
    skill("payroll", "Pays wages.", ["wages", "pension"], ["poem"])
    return Path("skills")


def routing_labels(**topics):
    found = [row for t, name in topics.items() for row in rows(t, expected_skills=name.split())]
    Path("labels.json").write_text(json.dumps(found))
    return "labels.json"


@pytest.mark.parametrize("decide", [FIRST_MATCH, BY_TOPIC], ids=["takes", "also loads"])
def test_a_rewrite_that_gains_by_theft_is_blocked_and_the_runner_up_wins(office, decide):
    thief, honest = "Posts invoices. Reconcile wages.", "Posts invoices. Reconcile."
    result = optimize(spec(office / "books", decide, candidates=[thief, honest]))
    assert [edit.after for edit in result.edits] == [honest]
    (theft,) = result.thefts
    assert (theft.taker, theft.owner, theft.candidate) == ("books", "payroll", "c1")
    assert {query.split()[0] for query in theft.queries} == {"wages"}
    assert "payroll" in result.candidates[0].reason


def test_a_rewrite_that_harms_a_sibling_without_loading_is_blocked(office):
    crowding = f"{BY_TOPIC}\nif len(skills['books']) > 20 and topic == 'wages': loaded = []"
    result = optimize(spec(office / "books", crowding, candidates=["Posts invoices. Reconcile."]))
    assert (result.verdict, result.candidates[0].status) == ("unchanged", "blocked")


def test_an_exclusion_that_backfires_loses(office):
    text = "Posts invoices. Reconcile. Do not use for haiku or wages."
    assert optimize(spec(office / "books", candidates=[text])).verdict == "unchanged"


def test_two_skills_that_claim_one_phrase_are_named_and_both_are_scored(office):
    skill("books", "Posts invoices and wages.", ["invoices"])
    writer = rewriter("print(f'Pays wages, as in edition {number} of this description.')")
    result = optimize(spec(office, FIRST_MATCH, rewriter=writer, rewrites=1))
    assert {row.skill for row in result.queries} == {"books", "payroll"}
    assert [(theft.taker, theft.owner) for theft in result.thefts] == [("books", "payroll")]
    (overlap,) = [note for note in result.notes if "books and payroll overlap" in note]
    assert "Few wordings were tried" in overlap and "merging" not in overlap


def test_overlap_is_told_from_delegation(office):
    skill("books", "Posts invoices.", ["invoices", "pays"], ["wages"])
    result = evaluate(spec(office / "books"))
    relations = {row.query.split()[0]: (row.rival, row.relation) for row in result.queries}
    assert relations["pays"] == ("payroll", "overlap")
    assert relations["wages"] == ("payroll", "delegation")


BOTH_BETTER = """
books = "reconcile for last" in prompt
print("Posts invoices. Use to reconcile accounts." if books else "Pays wages. Use for a pension.")
"""


def test_a_collection_gets_one_diff_and_part_of_it_can_be_applied(office):
    git("init")
    Path("skills/broken").mkdir()
    Path("skills/broken/SKILL.md").write_text("no frontmatter")
    result = optimize(spec(office, rewriter=rewriter(BOTH_BETTER), rewrites=1))
    assert [edit.skill for edit in result.edits] == ["books", "payroll"]
    assert "broken" in {skipped.name for skipped in result.skipped}
    figures = result.hosts[0]
    assert (figures.figures_before.recall.value, figures.figures_after.recall.value) == (0.5, 1)
    git("apply", "--check", Path(result.folder) / "proposed.diff")
    assert apply_run(Path(result.folder), ["payroll"]).warnings
    assert "pension" in Path("skills/payroll/SKILL.md").read_text()
    assert "reconcile" not in Path("skills/books/SKILL.md").read_text()


def test_a_thief_in_the_same_round_does_not_sink_a_good_rewrite(office):
    write = BOTH_BETTER.replace("reconcile accounts", "reconcile wages or a pension")
    result = optimize(spec(office, FIRST_MATCH, rewriter=rewriter(write), rewrites=1))
    assert [edit.skill for edit in result.edits] == ["payroll"]


def test_under_a_cap_the_worst_skill_goes_first_and_repeating_finishes_the_job(office):
    skill("books", "Posts invoices.", ["invoices"])
    skill("payroll", "Helps.", ["wages", "pension"], ["poem"])
    for name in ("audit", "stock", "travel"):
        skill(name, f"Handles {name}.", [name], [f"un{name}able"])
    job = spec(office, rewriter=rewriter(BOTH_BETTER), rewrites=1, max_runs=90)
    result = optimize(job)
    assert (result.exit_code, [edit.skill for edit in result.edits]) == (4, ["payroll"])
    assert len(logged()) <= 90
    assert optimize(job).exit_code == 0


def test_stopping_at_the_router_rewrites_the_maps_line(office):
    write_skill("skills", "overview", "Start here for reconcile and wages work.", body=MAP)
    labels = routing_labels(reconcile="books", wages="payroll", haiku="")
    writer = rewriter("print('Bills, or accounts to reconcile')")
    result = optimize(spec(office, THROUGH_THE_MAP, queries=labels, rewriter=writer, rewrites=1))
    assert {row.cause for row in result.queries} == {None, "stopped_at_router"}
    assert [(edit.kind, edit.skill, edit.before) for edit in result.edits] == [
        ("route", "books", "Bills")
    ]
    after = result.hosts[0].figures_after
    assert (after.entry_first.value, after.specialised.value, after.precision.value) == (1, 1, 1)


def test_a_router_that_never_loads_gets_a_new_description(office):
    write_skill("skills", "overview", "The place to start.", body=MAP)
    labels = routing_labels(bills="books", wages="payroll", haiku="")
    writer = rewriter("print('Start here for bills and other office work.')")
    result = optimize(spec(office, THROUGH_THE_MAP, queries=labels, rewriter=writer, rewrites=1))
    assert [(edit.kind, edit.skill) for edit in result.edits] == [("description", "overview")]


def test_a_router_is_no_thief_where_its_map_still_leads_nowhere(office):
    write_skill("skills", "overview", "The place to start.", body=MAP)
    labels = routing_labels(bills="books", pension="payroll", haiku="")
    text = "Start here for bills and pension work."
    writer = rewriter(f"print({text!r} if number == 1 else 'Other office work')")
    result = optimize(spec(office, THROUGH_THE_MAP, queries=labels, rewriter=writer, rewrites=1))
    assert ([edit.after for edit in result.edits], result.thefts) == ([text], ())


def test_lines_of_the_router_that_loaded_are_rewritten_and_applied_one_by_one(office):
    write_skill("skills", "a-guide", "Start here for nothing much.", body=MAP)
    router = write_skill("skills", "overview", "Start here: reconcile, pension.", body=MAP)
    labels = routing_labels(reconcile="books", pension="payroll", haiku="")
    writer = rewriter(
        "print('Bills, reconcile' if 'reconcile for' in prompt else 'Wages, pension')"
    )
    result = optimize(spec(office, THROUGH_THE_MAP, queries=labels, rewriter=writer, rewrites=1))
    assert [edit.file for edit in result.edits] == ["skills/overview/SKILL.md"] * 2
    before = (router / "SKILL.md").read_text()
    for name, old, new in [("books", "Bills", ", reconcile"), ("payroll", "Wages", ", pension")]:
        apply_run(Path(result.folder), [name])
        assert (router / "SKILL.md").read_text() == (before := before.replace(old, old + new))
    with pytest.raises(InputError, match="already applied"):
        apply_run(Path(result.folder))


def test_a_drafted_router_is_measured_with_and_without(office):
    git("init")
    needs_router = "loaded = [n for n in skills if n.endswith('overview') and topic != 'haiku']\n"
    needs_router += f"found = loaded\n{BY_TOPIC}\n"
    needs_router += "loaded = found + loaded if found or topic != 'invoices' else []"
    labels = routing_labels(invoices="books", wages="payroll", haiku="")
    result = optimize(spec(office, needs_router, queries=labels, draft_router=True))
    assert [edit.kind for edit in result.edits] == ["new_file"]
    assert any("12 pass with the drafted router" in note for note in result.notes)
    git("apply", Path(result.folder) / "proposed.diff")
    assert Path(result.edits[0].file).is_file()


FILLER = "It has been maintained for years by the finance team. It follows the house style."


@pytest.fixture
def wordy():
    skill("books", f"Posts invoices to the ledger. {FILLER} It can reconcile too.", ["invoices"])
    skill("payroll", f"Pays wages to the staff. {FILLER} It handles each pension.", ["pension"])
    write_skill("skills", "stock", f"Counts the stock in the warehouse. {FILLER}")
    return Path("skills")


def test_a_collection_is_fitted_without_losing_a_query(wordy):
    result = optimize(spec(wordy, rewriter="local", total_chars=260))
    assert (result.verdict, result.fit.fits, result.lost) == ("shorter", True, ())
    apply_run(Path(result.folder))
    texts = evaluate(spec(wordy, fail_under=1))
    assert texts.gate_passed
    assert sum(len(listed.shown) for listed in texts.hosts[0].listing) == result.fit.after <= 260
    assert {edit.skill: edit.measured for edit in result.edits}["stock"] is False
    assert "proves little" in certainty(result)


BURIED = f"{FILLER} Ask the platform group about its history. It was first written in the spring."


@pytest.mark.parametrize(("trained", "budget"), [(2, 260), (0, 380)], ids=["kept", "given back"])
def test_a_word_that_queries_need_survives_at_the_end_of_a_description(trained, budget):
    for name in ("books", "stock", "travel"):
        text = f"Looks after the {name} of the firm. {BURIED} It also handles un{name}ables."
        write_skill("skills", name, text)
    found = rows("unbooksables", trained, 4 - trained, should_trigger=True)
    Path("skills/books/queries.json").write_text(json.dumps(found))
    result = optimize(spec("skills", rewriter="local", total_chars=budget, pins=["nowhere"]))
    assert (result.verdict, result.lost, result.skipped) == ("shorter", (), ())
    assert any("'nowhere'" in warning for warning in result.warnings)


def test_a_cut_that_lets_a_skill_load_on_a_siblings_queries_is_undone(wordy):
    spills = (
        f"{BY_TOPIC}\nloaded += ['stock'] * (topic == 'invoices' and len(skills['stock']) < 99)"
    )
    result = optimize(spec(wordy, spills, rewriter="local", total_chars=340))
    assert (result.verdict, "stock" in {edit.skill for edit in result.edits}) == ("shorter", False)


def test_a_model_that_cannot_cut_deeper_is_asked_no_more_than_was_planned(wordy):
    writer = rewriter("print('Posts invoices, pays each pension and counts all the stock too.')")
    result = optimize(spec(wordy, rewriter=writer, total_chars=100))
    assert len(logged("briefs")) <= result.plan.max_model_calls


def test_a_budget_that_cannot_be_met_says_how_close_it_gets_and_keeps_pins(wordy):
    result = optimize(spec(wordy, rewriter="local", total_chars=100, pins=["reconcile"]))
    assert (result.verdict, result.edits, result.fit.fits) == ("inconclusive", (), False)
    assert f"closest it gets is {result.fit.after}" in result.headline
    assert result.fit.after < result.fit.before
    assert all("reconcile" in e.after for e in result.unconfirmed_edits if e.skill == "books")


def test_a_crowded_listing_is_reported_and_a_hidden_description_is_not_rewritten(office):
    for number in range(40):
        write_skill("catalog", f"a{number:02}", f"Filler {number}. " + "Word after word. " * 23)
    write_skill("skills", "books", "Posts invoices. " + "More words here. " * 30)
    options = {"catalogs": ["catalog"], "listing": "claude-code", "listing_budget": 8000}
    writer = rewriter("print('Never asked.')")
    result = optimize(spec(office / "books", hosts=["local"], rewriter=writer, **options))
    assert "description_hidden" in {row.cause for row in result.queries}
    assert any("listing budget" in warning for warning in result.warnings)
    assert not logged("briefs")


def test_clean_and_crowded_are_compared(office):
    write_skill("catalog", "greedy", "All invoices are mine.")
    decide = f"{BY_TOPIC}\nloaded = ['greedy'] if 'greedy' in loaded else loaded"
    result = evaluate(spec(office, decide, catalogs=["catalog"], compare_clean=True))
    (clean,) = result.comparisons
    assert (clean.rate.count, result.hosts[0].overall.before_rate.count) == (16, 12)
    assert {query.split()[0] for query in clean.lost} == {"invoices"}


def test_a_baseline_is_scored_across_a_rename(office):
    body = "Open the daybook, match every supplier statement, then post balancing journal entries."
    shutil.rmtree("skills/books")
    write_skill("skills", "accounts", "Posts invoices.", body=body)
    git("init")
    git("add", "skills")
    git("commit", "-m", "Before the rename")
    shutil.rmtree("skills/accounts")
    skill("books", "Posts invoices. Reconcile.", ["invoices", "reconcile"])
    write_skill("skills", "books", "Posts invoices. Reconcile.", body=body)
    (then,) = evaluate(spec(office, baseline="HEAD")).comparisons
    assert (then.rate.count, then.lost) == (16, ())
    assert {query.split()[0] for query in then.gained} == {"reconcile"}


def test_naming_the_router_edits_its_file_alone(office):
    write_skill("skills", "overview", "Start here for reconcile and wages work.", body=MAP)
    labels = routing_labels(reconcile="books", wages="payroll", pension="payroll", haiku="")
    writer = rewriter("print('Bills, or accounts to reconcile')")
    job = spec(office / "overview", THROUGH_THE_MAP, queries=labels, rewriter=writer, rewrites=1)
    result = optimize(job)
    assert [(edit.kind, edit.file) for edit in result.edits] == [
        ("route", "skills/overview/SKILL.md")
    ]


def test_forty_long_descriptions_are_reported_before_tuning_and_shortened_without_queries():
    for number in range(40):
        write_skill("skills", f"s{number}", " ".join([f"Handles task {number}.", *[FILLER] * 5]))
    result = optimize(spec("skills", rewriter="local", total_chars=8000))
    assert any("overflow" in warning for warning in result.warnings)
    assert (result.verdict, result.runs.launched) == ("shorter", 0)
    assert not any(edit.measured for edit in result.edits)
    assert "unmeasured" in result.headline
