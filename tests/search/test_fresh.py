"""The search on drafted queries, through whole commands with a host and a model in this process."""

import itertools
import json
from pathlib import Path

import pytest

from experiments.rig import ledger
from experiments.simulator.host import SimulatedModel, draw
from optimizer.report.certainty import certainty
from tests.support import drafting
from tests.support.in_process import prompts, run_on
from tests.support.project import write_skill
from tests.support.queries import save
from tests.support.text_model import section

EVERYTHING = ledger.description(ledger.SITUATIONS)


def by_situation(collection, prompt, earlier=0):
    if prompt.startswith("Use the "):
        return [ledger.NAME]
    return [ledger.NAME] if ledger.loads(prompt, collection.skills[0].description) else []


def is_original(collection):
    return collection.skills[0].description == ledger.description()


def model(**replies):
    """The ledger's model, with some tasks answered otherwise."""
    return SimulatedModel(lambda task, prompt: replies.get(task, ledger.answer)(prompt))


def skill(named=None, more=()):
    """Its author has 6 + 6 training queries and 4 + 4 for validation."""
    folder = ledger.write_skill(Path("ledger"), named and ledger.description(named))
    rows = json.loads(ledger.write_queries(folder / "queries.json").read_text("utf-8"))
    rows = [row | {"split": "train" if n % 10 < 6 else "validation"} for n, row in enumerate(rows)]
    save(folder / "queries.json", [*rows, *more])
    return folder


def authors(split):
    rows = json.loads(Path("ledger/queries.json").read_text("utf-8"))
    return [row["query"] for row in rows if row["split"] == split]


def sealed(result):
    return {row.query for row in result.drafted if row.split == "test"}


def test_a_gain_is_found_on_drafts_and_confirmed_on_sealed_ones():
    result = run_on(skill(), by_situation, model=model())
    assert (result.verdict, result.covers) == ("improved", "unseen_queries")
    assert [edit.after for edit in result.edits] == [EVERYTHING]
    assert len(result.queries) == 20
    assert {row.labelled_by for row in result.drafted} == {"model"}
    assert result.runs.launched < 150
    (test,) = result.confirmation.tests
    assert (test.gain.lost, test.queries, test.gain.on_even_mix) == (0, len(sealed(result)), None)
    assert 0 < test.gain.low < test.gain.mean < test.gain.high
    gained = {one.situation for one in result.situations if one.after.count > one.before.count}
    assert gained <= set(ledger.SITUATIONS[1::2])

    file = Path(result.folder, "queries.drafted.json")
    again = run_on("ledger", by_situation, command="evaluate", queries=file, runs=1)
    assert {row.query for row in again.queries} == {row.query for row in result.drafted}


def test_no_validation_or_sealed_query_reaches_the_model_that_rewrites():
    tests = [{"query": "Chase up those bounced cheques", "should_trigger": True, "split": "test"}]
    writer = model()
    result = run_on(skill(more=tests), by_situation, model=writer)
    unseen = {*authors("validation"), *authors("test"), *sealed(result)}
    shown = "\n".join([*prompts(writer), *prompts(writer, "audit")])
    assert len(unseen) > 12
    assert any(query in shown for query in authors("train"))
    assert [query for query in unseen if query in shown] == []
    drafts = "\n".join([*prompts(writer, "draft"), *prompts(writer, "label")])
    assert [text for text in (*authors("validation"), ledger.description()) if text in drafts] == []


@pytest.mark.parametrize("named", [ledger.SITUATIONS[::2], ledger.SITUATIONS])
def test_the_scores_of_unseen_queries_change_no_prompt_of_the_rewriter(named):
    folder, first, second = skill(named), model(), model()
    result = run_on(folder, by_situation, model=first, state="first")
    unseen = {*authors("validation"), *sealed(result)}

    def contrary(collection, prompt, earlier):
        loaded = by_situation(collection, prompt)
        return loaded if prompt not in unseen else [] if loaded else [ledger.NAME]

    other = run_on(folder, contrary, model=second, state="second")
    assert other.scores["validation"] != result.scores["validation"]
    assert prompts(second) == prompts(first)
    hunted = [{row.query for row in one.drafted} - sealed(one) for one in (result, other)]
    assert hunted[0] == hunted[1]


def test_a_description_that_misses_nothing_costs_little_and_buys_no_rewrite():
    writer = model()
    result = run_on(skill(ledger.SITUATIONS), by_situation, model=writer)
    assert (result.verdict, result.reason, prompts(writer)) == ("unchanged", "nothing_missed", [])
    assert result.runs.launched <= 50


def test_a_gap_that_the_authors_queries_do_not_show_is_found():
    folder = skill()
    rows = json.loads((folder / "queries.json").read_text("utf-8"))
    passing = [
        r for r in rows if r["should_trigger"] == ledger.loads(r["query"], ledger.description())
    ]
    save(folder / "queries.json", passing)
    assert run_on(folder, by_situation, model=model()).verdict == "improved"
    assert run_on(folder, by_situation, model=model(), grow=0).verdict == "unchanged"


def test_a_lone_miss_among_its_situations_passes_is_not_shown_to_the_rewriter():
    odd = []

    def slips(collection, prompt, earlier):
        if (
            not odd
            and "bank fees" in prompt
            and prompt not in Path("ledger/queries.json").read_text()
        ):
            odd.append(prompt)
        return [] if prompt in odd else by_situation(collection, prompt)

    writer = model()
    assert run_on(skill(), slips, model=writer).verdict == "improved"
    assert odd[0] not in "".join(prompts(writer))


def test_what_a_rewrite_broke_is_shown_and_mended():
    def forgetful(prompt):
        text = ledger.answer(prompt)
        return text if section(prompt, "attempts") else text.replace("bank fees, ", "")

    writer = model(rewrite=forgetful)
    result = run_on(skill(), by_situation, model=writer)
    assert [edit.after for edit in result.edits] == [EVERYTHING]
    assert "bank fees" in section(prompts(writer)[-1], "failures")


def test_what_one_text_broke_is_not_held_against_another_that_fixes_as_much():
    odd = {"query": "Tick off the float, please", "should_trigger": True, "split": "train"}
    texts = itertools.chain(
        [ledger.description(ledger.SITUATIONS[1::2])], itertools.repeat(EVERYTHING)
    )
    writer = model(rewrite=lambda prompt: next(texts))
    result = run_on(skill(more=[odd]), by_situation, model=writer)
    assert [edit.after for edit in result.edits] == [EVERYTHING]


@pytest.mark.parametrize("grow", [None, 0])
def test_the_rewriter_is_told_why_its_last_reply_was_of_no_use(grow):
    def by_prompt(prompt):
        attempts = section(prompt, "attempts")
        if "changed nothing" not in attempts:
            return ledger.description()
        return EVERYTHING if "tax brackets" in attempts else f"{EVERYTHING} Also for tax brackets."

    result = run_on(skill(), by_situation, model=model(rewrite=by_prompt), grow=grow)
    assert [edit.after for edit in result.edits] == [EVERYTHING]


@pytest.mark.parametrize("cap", [None, 150])
def test_a_text_that_draws_drafted_near_misses_is_tested_on_as_many_of_them(cap):
    folder = skill()
    everyones = {*authors("train"), *authors("validation")}

    def host(collection, prompt, earlier):
        is_drawn = prompt not in everyones and not is_original(collection)
        return [ledger.NAME] if is_drawn else by_situation(collection, prompt)

    result = run_on(folder, host, model=model(rewrite=lambda prompt: EVERYTHING), max_runs=cap)
    assert result.edits == ()
    labels = [row.should_trigger for row in result.drafted if row.split == "test"]
    assert labels.count(False) >= labels.count(True) / 2


def test_near_misses_beyond_those_asked_for_do_not_end_the_drafting():
    def answer(task, prompt):
        if task == "draft":
            return json.dumps(drafting.rows("books", 6, 40, prompt))
        return drafting.answer(task, prompt)

    result = run_on(
        drafting.write("books", 2), drafting.decide, model=SimulatedModel(answer), grow=800
    )
    assert (result.verdict, result.covers) == ("improved", "unseen_queries")


def test_a_drafter_that_repeats_itself_confirms_nothing():
    batches = []

    def draft(prompt):
        batches.append(ledger.answer(prompt))
        return batches[0]

    result = run_on(skill(), by_situation, model=model(draft=draft))
    assert (result.verdict, result.reason) == ("inconclusive", "no_sealed_queries")
    assert not any("earlier command" in note for note in result.notes)


def test_a_runs_open_drafts_never_come_back_as_test_rows():
    folder = ledger.write_skill(Path("ledger"))
    rows = [
        {"query": f"Check the March bank fees at Leeds branch {number}", "split": split}
        | {"should_trigger": True, "labelled_by": "model"}
        for number, split in enumerate(["train", "test"])
    ]
    queries = [ledger.write_queries(Path("own.json")), save(Path("queries.drafted.json"), rows)]
    result = run_on(folder, by_situation, command="evaluate", queries=queries, runs=1)
    assert [row.query for row in result.queries if row.split == "test"] == [rows[1]["query"]]


@pytest.mark.parametrize("split", ["validation", "train"])
def test_a_text_that_is_worse_on_the_authors_queries_is_not_proposed(split):
    folder = skill()
    everyones = {*authors("train"), *authors("validation")}

    def disagrees(collection, prompt, earlier):
        if prompt not in everyones:
            return by_situation(collection, prompt)
        is_right = is_original(collection) or prompt != authors(split)[0]
        return [ledger.NAME] if ledger.loads(prompt, EVERYTHING) == is_right else []

    result = run_on(folder, disagrees, model=model(rewrite=lambda prompt: EVERYTHING))
    assert (result.verdict, result.edits, sealed(result)) == ("unchanged", (), set())
    assert result.candidates[0].status == "worse"


@pytest.mark.parametrize("drafts", [True, False])
def test_a_text_that_loses_as_many_test_rows_as_it_gains_is_not_proposed(drafts):
    lost, gained = "Those bank fees look odd to me", "Chase up those bounced cheques"
    rows = [{"query": query, "should_trigger": True, "split": "test"} for query in (lost, gained)]

    def trades(collection, prompt, earlier):
        loses = prompt == lost and not is_original(collection)
        return [] if loses else by_situation(collection, prompt)

    options = {"model": model()} if drafts else {"candidates": [EVERYTHING]}
    result = run_on(skill(more=rows), trades, **options)
    assert (result.verdict, result.reason) == ("inconclusive", "worse_on_test")


def test_a_text_that_fits_only_the_training_queries_is_not_confirmed():
    writer = model()

    def learns_by_heart(collection, prompt, earlier):
        if not is_original(collection) and prompt in "".join(prompts(writer)):
            return by_situation(collection, prompt)
        return [ledger.NAME] if ledger.loads(prompt, ledger.description()) else []

    result = run_on(skill(), learns_by_heart, model=writer)
    assert (result.verdict, result.reason) == ("inconclusive", "not_on_sealed")
    assert 0 < len(sealed(result)) < 40


def test_a_gain_on_sealed_queries_does_not_excuse_a_loss_on_one_host():
    writer = model()

    def turns_on_sealed(collection, prompt, earlier):
        is_sealed = len(prompts(writer, "draft")) > 1
        if is_sealed and not is_original(collection) and ledger.loads(prompt, ledger.description()):
            return [] if draw(prompt) < 0.3 else [ledger.NAME]
        return [ledger.NAME] if ledger.loads(prompt, ledger.description()) else []

    result = run_on(skill(), by_situation, turns_on_sealed, model=writer)
    assert (result.verdict, result.reason) == ("inconclusive", "worse_on_host")


def test_one_fixed_query_is_offered_unconfirmed_and_no_sealed_query_is_bought():
    odd = {"query": "Tick off the float, please", "should_trigger": True, "split": "train"}
    longer = f"{EVERYTHING} Also for counting a till."

    def host(collection, prompt, earlier):
        is_named = prompt == odd["query"] and "till" in collection.skills[0].description
        return [ledger.NAME] if is_named else by_situation(collection, prompt)

    result = run_on(skill(ledger.SITUATIONS, [odd]), host, model=model(rewrite=lambda _: longer))
    assert (result.verdict, result.reason, sealed(result)) == ("inconclusive", "too_small", set())
    assert [edit.after for edit in result.unconfirmed_edits] == [longer]


def test_under_a_low_cap_the_sealed_mix_is_weighted_and_the_result_says_so():
    result = run_on(skill(ledger.SITUATIONS[2:]), by_situation, model=model(), max_runs=150)
    (test,) = result.confirmation.tests
    assert result.verdict == "improved"
    assert 0 < test.gain.on_even_mix < test.gain.mean
    assert "situations that changed" in Path(result.folder, "summary.md").read_text("utf-8")


def test_a_rerun_pays_for_nothing_and_is_no_new_attempt():
    first, writer = run_on(skill(), by_situation, model=model()), model()
    again = run_on("ledger", by_situation, model=writer)
    assert (again.runs.launched, writer.calls) == (0, [])
    assert (again.edits, again.confirmation) == (first.edits, first.confirmation)


def test_a_second_attempt_has_a_stricter_level_and_none_of_the_firsts_sealed_queries():
    def same_drafts_again():
        """Whatever it is asked, it gives the same batches in the same order."""
        seeds = itertools.count()
        task = '<task about="">\nWrite 26 and 6\n</task>\n<batch about="">\n{}\n</batch>'
        return lambda prompt: ledger.answer(task.format(next(seeds) + skipped))

    skipped = 0
    other = f"{EVERYTHING} Works month by month."
    first = run_on(skill(), by_situation, model=model(draft=same_drafts_again()))
    skipped = 1  # the batch for training is stored
    writer = model(draft=same_drafts_again())
    second = run_on("ledger", by_situation, model=writer, candidates=[other])
    levels = [result.confirmation.tests[0].level for result in (first, second)]
    assert (second.verdict, levels) == ("improved", [pytest.approx(0.04), pytest.approx(0.005)])
    assert sealed(first).isdisjoint(sealed(second))


def test_a_cap_of_150_is_enough_for_a_verdict():
    result = run_on(skill(), by_situation, model=model(), max_runs=150)
    assert (result.verdict, result.covers, result.exit_code) == ("improved", "unseen_queries", 0)


def test_under_a_cap_too_low_for_sealed_proof_the_plan_says_so_and_nothing_is_drafted():
    writer = model()
    result = run_on(skill(), by_situation, model=writer, max_runs=90)
    assert any("too low" in note or "too few" in note for note in result.plan.notes)
    assert (result.verdict, result.covers) == ("improved", "these_queries")
    assert prompts(writer, "draft") == []


def test_grow_is_the_most_that_is_drafted():
    result = run_on(skill(), by_situation, model=model(), grow=30)
    assert 0 < len(result.drafted) <= 30
    assert any("--grow 30 leaves too few" in note for note in result.plan.notes)


def test_each_skill_of_a_collection_gets_a_share_of_the_error_rate():
    for name in drafting.TOPICS:
        save(drafting.write(name) / "queries.json", drafting.rows(name, 6, 4))
    result = run_on("skills", drafting.decide, model=drafting.model())
    assert len(result.edits) == 3
    levels = [test.level for test in result.confirmation.tests]
    assert levels == pytest.approx([0.04 / 3, 0.04 / 2, 0.04])


@pytest.mark.parametrize("named", [2, 3])
def test_a_text_that_takes_the_drafts_of_a_skill_without_queries_is_blocked(named):
    drafting.write("books")
    drafting.write("trips", named)

    def greedy(task, prompt):
        text = drafting.answer(task, prompt)
        return f"{text} Also flights." if task == "rewrite" and "invoices" in text else text

    def first_only(collection, prompt, earlier):
        return drafting.decide(collection, prompt)[:1]

    result = run_on("skills", first_only, model=SimulatedModel(greedy))
    assert [edit.skill for edit in result.edits] == ["trips"] * (named == 2)
    assert "takes queries of trips" in [candidate.reason for candidate in result.candidates]


def test_a_routers_line_is_rewritten_for_drafts_that_stop_at_the_router():
    for name in ("books", "trips"):
        save(drafting.write(name, named=3) / "queries.json", drafting.rows(name, 1, 1))
    body = (
        "| Goal | Skill |\n|---|---|\n| invoices | `books` |\n| flights, hotels, visas | `trips` |"
    )
    write_skill("skills", "overview", "Start here for any work.", body=body)

    def through_the_map(collection, prompt, earlier):
        topic = prompt.split()[0]
        if topic == drafting.NEAR:
            return []
        lines = [slot for slot in collection.slots if slot.kind == "route"]
        return ["overview", *(slot.skill for slot in lines if topic in slot.text)]

    def answer(task, prompt):
        return drafting.answer(task, prompt.replace("\noverview\n</skill>", "\nbooks\n</skill>"))

    result = run_on("skills", through_the_map, model=SimulatedModel(answer))
    assert [(edit.kind, edit.skill) for edit in result.edits] == [("route", "books")]
    assert result.covers == "unseen_queries"


@pytest.mark.parametrize(("books_names", "rewritten"), [((), False), (("flights",), True)])
def test_a_siblings_miss_is_this_skills_work_only_if_it_took_the_query(books_names, rewritten):
    named = drafting.description([*drafting.TOPICS["books"], *books_names])
    write_skill("skills", "books", named, "Keeps the books. " * 15)
    write_skill("skills", "trips", "Plans.")
    routes = [("invoices", "books"), ("flights", "trips"), (drafting.NEAR, "")]
    rows = [
        {"query": drafting.request(topic, n), "expected_skills": [name] if name else []}
        for topic, name in routes
        for n in range(6)
    ]
    writer, labels = drafting.model(), save(Path("routes.json"), rows)
    run_on("skills", drafting.decide, model=writer, queries=labels, skills=["books"], rewrites=1)
    shown = ["flights" in section(prompt, "false_triggers") for prompt in prompts(writer)]
    assert shown == [True] * rewritten


@pytest.mark.parametrize("trips", ["are routed", "need a better description"])
def test_a_drafted_router_is_confirmed_by_repeats_and_other_edits_on_sealed_queries(trips):
    routed = ["books", "trips"] if trips == "are routed" else ["books"]
    for name in ("books", "trips"):
        save(drafting.write(name) / "queries.json", drafting.rows(name, 12, 4))

    def decide(collection, prompt, earlier):
        found = [name for name in routed if prompt.split()[0] in drafting.TOPICS[name]]
        return (collection.routers and found) or drafting.decide(collection, prompt)

    result = run_on("skills", decide, model=drafting.model(), draft_router=True)
    assert (result.verdict, result.covers) == ("improved", "these_queries")
    claims = {"skills-overview": "these_queries"}
    if "trips" not in routed:
        claims["trips"] = "unseen_queries"
    assert {edit.skill for edit in result.edits} == claims.keys()
    assert {test.skill: test.claim for test in result.confirmation.tests if test.passed} == claims
    assert result.confirmation.error_rate == 0.05
    assert ("the other edits are confirmed" in certainty(result)) == ("trips" in claims)


def test_the_mix_is_not_weighted_for_a_text_that_slips_all_over():
    def shaky(collection, prompt, earlier):
        slips = not is_original(collection) and not earlier and prompt in authors("train")
        was_loaded = ledger.loads(prompt, ledger.description())
        is_near_miss = not ledger.loads(prompt, EVERYTHING)
        if slips and (was_loaded or is_near_miss):
            return [] if was_loaded else [ledger.NAME]
        return by_situation(collection, prompt)

    result = run_on(skill(), shaky, model=model(), max_runs=200)
    assert result.confirmation.tests[0].gain.on_even_mix is None
