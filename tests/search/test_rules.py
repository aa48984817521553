"""Each rule by which the search decides, with a case that goes wrong without it."""

import pytest

from experiments.budget_sharing import first_loss, sharing_by
from experiments.simulator.wordy import wordy_world
from optimizer.search.shorten.lengths import Sharing
from tests.support.in_process import by_topic, prompts, rewriting, run_on
from tests.support.project import write_queries, write_skill

BETTER = "Posts invoices. Use to reconcile accounts."


def skill(name, description, positives, **sizes):
    folder = write_skill("skills", name, description)
    write_queries(folder / "queries.json", positives, [f"un{name}able"], **sizes)
    return folder


def adding_the_missed_topic(prompt, number):
    missed = {"invoices": "reconcile", "wages": "pension", "stock": "recount"}
    current = prompt.split("<current")[1].split("</current>")[0]
    kept = next(topic for topic in missed if topic in current)
    return f"Handles {kept}. Use to {missed[kept]}."


def test_several_edits_must_each_pass_a_stricter_level():
    skill("books", "Handles invoices.", ["invoices", "reconcile"], train=1, validation=1)
    skill("payroll", "Handles wages.", ["wages", "pension"], train=1, validation=1)
    skill("store", "Handles stock.", ["stock", "recount"], train=1, validation=1)
    # Two changed queries and two runs of each give 1 in 36: enough for one edit, not for three.
    options = {"rewrites": 1, "confirm_runs": 2, "grow": 0}
    together = run_on("skills", model=rewriting(adding_the_missed_topic), **options)
    assert (together.verdict, len(together.unconfirmed_edits)) == ("inconclusive", 3)
    alone = run_on("skills/books", model=rewriting(adding_the_missed_topic), state="b", **options)
    assert alone.verdict == "improved"


def test_a_gain_over_all_hosts_does_not_excuse_a_loss_on_one():
    def turns_against_it(collection, prompt, earlier):
        if earlier and prompt.startswith("reconcile for last"):
            return [] if by_topic(collection, prompt) else ["books"]
        if prompt.startswith("reconcile") and not prompt.startswith("reconcile for last"):
            return []
        return by_topic(collection, prompt)

    books = skill("books", "Posts invoices.", ["invoices", "reconcile"])
    result = run_on(books, by_topic, turns_against_it, candidates=[BETTER], runs=1, confirm_runs=6)
    (test,) = result.confirmation.tests
    assert test.p_value < test.level
    assert (result.verdict, test.passed) == ("inconclusive", False)


def test_an_edit_whose_gain_is_gone_beside_the_other_edits_is_dropped():
    def write(prompt, number):
        text = adding_the_missed_topic(prompt, number)
        its_round = 0 if "reconcile" in text else 1
        return text if (number - 1) // 2 == its_round else f"{text.split('.')[0]}, as ever."

    def crowded(collection, prompt, earlier):
        both = all("Use to" in skill.description for skill in collection.skills)
        return [] if both and prompt.startswith("reconcile") else by_topic(collection, prompt)

    skill("books", "Handles invoices.", ["invoices", "reconcile"])
    skill("payroll", "Handles wages.", ["wages", "pension"])
    result = run_on("skills", crowded, model=rewriting(write), rewrites=2, grow=0)
    assert [edit.skill for edit in result.edits] == ["payroll"]
    assert not result.unconfirmed_edits


def test_a_shorter_text_is_not_blamed_for_a_miss_that_fresh_runs_do_not_repeat():
    def slips_once(collection, prompt, earlier):
        short = len(collection.skills[0].description) < 40
        if short and not earlier and prompt.startswith("invoices for last"):
            return []
        return by_topic(collection, prompt)

    filler = "It has been maintained for years by the finance team."
    books = skill("books", f"Posts invoices to the ledger. {filler}", ["invoices"])
    short = "Posts invoices to the ledger."
    result = run_on(books, slips_once, candidates=[short], total_chars=35, runs=1)
    assert (result.verdict, [edit.after for edit in result.edits]) == ("shorter", [short])


def test_a_rewrite_builds_on_the_best_text_so_far():
    books = skill("books", "Posts invoices.", ["invoices", "reconcile", "audit"])
    texts = ["Posts invoices, and can reconcile them.", "Posts invoices, for the whole firm."]
    model = rewriting(lambda prompt, number: texts[min(number, 2) - 1])
    run_on(books, model=model, rewrites=3, grow=0)
    current = [prompt.split("<current")[1].split("</current>")[0] for prompt in prompts(model)]
    assert [texts[0] in text for text in current] == [False, True, True]


@pytest.mark.parametrize("by_model", [False, True], ids=["local", "a model"])
def test_optuna_shares_a_budget_at_a_lower_true_loss_than_an_even_cut(by_model):
    def loss(rule):
        with sharing_by(rule):
            return sum(first_loss(wordy_world(seed, 10), 0.55, by_model) for seed in (2000, 2001))

    assert loss(None) < 0.7 * loss(Sharing())
