import asyncio
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from optimizer.core.collection import Skill, Slot
from optimizer.rewrite.brief import Brief, EarlierText, Miss
from optimizer.rewrite.local.rewriter import LocalRewriter
from optimizer.skills.edit import text_problem

BODY = """
# Ledger

Reconcile **bank statements** with the [general ledger](docs/ledger.md). Always back up first.

## When to use

- Closing the books at month end
- Tracing a missing payment — see `references/tracing.md`
- Splitting shared expenses between departments
- See the table below

## When NOT to use

- Filing tax returns (use `tax-filing`)
- Use a spreadsheet for quick sums

## Steps

- Running the import script with every flag

```markdown
## When to use
- Deleting the production database
```
"""
GOOD = (
    "Reconcile bank statements with the general ledger. Use when balances do not match, even by a "
    "cent, after an import from the bank. Do not use for payroll."
)
LONG = (
    "Create, edit, and validate invoices (PDF, HTML, plain text) for small firms. Ships with forty "
    "templates and a dark theme. This skill should be used when drafting a quote, chasing a late "
    "payment, issuing a credit note, or changing tax rates — even if nobody says invoice. "
    "Do not use for payroll, expense claims, or bank reconciliation (use ledger)."
)


def rewrite(
    parent, edit="situations", *, body=BODY, kind="description", description=None, **fields
):
    skill = Skill(
        name="ledger", description=description or parent, body=body, path=Path("SKILL.md")
    )
    slot = Slot(id="slot", kind=kind, skill="ledger", text=parent, file=skill.path)
    limit = fields.pop("max_chars", 1024)
    brief = Brief(
        skill=skill,
        slot=slot,
        parent=parent,
        edit=edit,
        target_chars=limit,
        max_chars=limit,
        **fields,
    )
    result = asyncio.run(LocalRewriter().rewrite(brief))
    assert bool(result.text) != bool(result.reason)
    if result.text:
        assert len(result.text) <= limit
        assert text_problem(slot, result.text) is None
    return result.text


def every_rewrite(parent, **fields):
    texts = []
    while text := rewrite(parent, attempts=[EarlierText(text=t) for t in texts], **fields):
        assert text not in (parent, *texts)
        texts.append(text)
    return texts


def missed(query, cause="answered_unaided"):
    return [Miss(query=query, should_trigger=True, cause=cause)]


def test_a_vague_description_gets_the_bodys_purpose_and_situations():
    assert rewrite("Helps with the ledger.") == (
        "Helps with the ledger. Reconcile bank statements with the general ledger. Use when: "
        "closing the books at month end; tracing a missing payment; splitting shared expenses "
        "between departments."
    )


def test_a_boundary_comes_from_the_bodys_exclusions():
    assert (
        rewrite(GOOD, "boundary") == f"{GOOD} Do not use for: filing tax returns (use tax-filing)."
    )


def test_every_rewrite_keeps_the_authors_sentences_and_takes_no_instruction():
    texts = every_rewrite(GOOD)
    assert len(texts) >= 3
    for text in texts:
        assert all(sentence in text for sentence in GOOD.split(". "))
        for debris in ("back up", "references", "below", "spreadsheet", "script", "Deleting", "*"):
            assert debris not in text


def test_with_little_room_the_misses_choose_the_situation():
    room = len(GOOD) + 62
    assert "shared expenses" in rewrite(GOOD, max_chars=room, misses=missed("split expenses"))
    assert "missing payment" in rewrite(GOOD, max_chars=room, misses=missed("trace this payment"))


@pytest.mark.parametrize(
    ("section", "sentence"),
    [
        (
            "- User wants to **merge** two accounts",
            "Use when: user wants to merge two accounts.",
        ),
        (
            "Use it when you need to:\n- Merge two accounts",
            "Use when you need to: merge two accounts.",
        ),
        (
            "Use when the user:\n- Asks about old accounts",
            "Use when the user: asks about old accounts.",
        ),
        ("- Merge two accounts", "Use to: merge two accounts."),
        ("- The totals are wrong", "Use when: the totals are wrong."),
        ('- "Where did my money go?"', 'Use when: "Where did my money go?"'),
        ("Use this skill when two accounts disagree.", "Use when two accounts disagree."),
        ("**Don't use this skill for:**\n- Quarterly tax", "Do not use for: quarterly tax."),
    ],
)
def test_each_way_of_listing_situations_becomes_a_sentence(section, sentence):
    body = f"# Ledger\n\n## When to Use This Skill\n\n{section}\n"
    assert rewrite("Keeps books", body=body) == f"Keeps books. {sentence}"


@pytest.mark.parametrize(
    "body",
    [
        "",
        "# Ledger\n\nRun the import script before anything else.",
        "# Ledger\n\nYou are an expert accountant with years of experience.",
        "## When to use\n\n- Keeping books\n- <see wiki>\n- Accounts",
    ],
)
def test_offers_nothing_when_the_body_has_nothing(body):
    assert rewrite("Keeps books.", body=body) is None


def test_adds_no_english_to_another_language():
    assert rewrite("Сверяет банковские выписки.") is None


def test_cuts_nothing_to_cure_a_miss_that_length_did_not_cause():
    assert len(rewrite(LONG, "shorten", misses=missed("bill them"))) > len(LONG)
    assert len(rewrite(LONG, "shorten", misses=missed("bill them", "description_cut"))) < len(LONG)


def test_shortens_by_whole_clauses():
    assert rewrite(LONG, "shorten", max_chars=204) == (
        "Create, edit, and validate invoices for small firms. Use when drafting a quote, issuing a "
        "credit note, or changing tax rates. Do not use for payroll, expense claims, or bank "
        "reconciliation (use ledger)."
    )


@pytest.mark.parametrize("limit", range(200, len(LONG), 25))
def test_shortening_keeps_purpose_trigger_exclusion_and_pins(limit):
    text = rewrite(LONG, "shorten", max_chars=limit, pins=["credit note"])
    for kept in (
        "validate invoices",
        "when drafting a quote",
        "credit note",
        "Do not use for payroll, expense claims, or bank reconciliation (use ledger)",
    ):
        assert kept in text


def test_a_length_out_of_reach_gives_nothing():
    assert rewrite(LONG, "shorten", max_chars=60) is None


@pytest.mark.parametrize(
    "sentence",
    [
        "Use when you need a steady approach to finding and fixing leaks.",
        "For invoices that are overdue, use the dunning skill.",
        "Use when the import fails, when the totals differ.",
    ],
)
def test_leaves_no_fragment(sentence):
    assert rewrite(sentence, "shorten", max_chars=len(sentence) - 1) is None


def test_an_original_over_budget_is_shortened_whatever_the_edit():
    assert rewrite(LONG, "situations", max_chars=250).startswith("Create")


def test_angle_brackets_in_the_original_do_not_block_every_edit():
    assert rewrite("Turns <file> -> ledger rows for the yearly audit.").startswith("Turns file → ")


@pytest.mark.parametrize(
    ("goal", "longer"),
    [
        ("Money", "Money; tracing a missing payment"),
        ("Money trouble?", "Money trouble? Tracing a missing payment?"),
    ],
)
@pytest.mark.parametrize("kind", ["route", "index"])
def test_a_goal_grows_in_its_own_manner(kind, goal, longer):
    fields = {
        "description": GOOD,
        "misses": missed("trace a payment"),
        "max_chars": len(longer) + 8,
    }
    assert rewrite(goal, kind=kind, **fields) == longer


MARKS = '()"`,;:.—\n-#。é账'
PIECES = st.lists(st.sampled_from([*LONG.split(), *BODY.split(), *MARKS]), max_size=60).map(
    " ".join
)


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(
    PIECES,
    PIECES,
    st.sampled_from(["situations", "directive", "boundary", "restructure", "shorten"]),
    st.sampled_from(["description", "agent", "route"]),
    st.integers(1, 600),
)
def test_any_text_gives_a_safe_new_text_or_none(parent, body, edit, kind, limit):
    body = f"{body}\n\n## When to use\n\n- {body}\n"
    assert rewrite(parent, edit, body=body, kind=kind, max_chars=limit) != parent


def test_loads_no_embedding_model():
    script = "import sys, optimizer.rewrite.local.rewriter; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
