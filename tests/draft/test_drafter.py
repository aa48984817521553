import asyncio
import json
from pathlib import Path

import pytest

from optimizer.core.collection import Collection, Skill
from optimizer.core.errors import CapReachedError
from optimizer.core.observation import RunError
from optimizer.core.query import Query
from optimizer.draft.drafter import Drafter, DraftRequest
from optimizer.draft.repeats import repeats
from tests.support.text_model import Scripted, section

BODY = "Match each line of a statement with an entry. " * 6
YES, NO = 'Why is {March} "off" by $40?\nSee  books.csv', "File my tax return"


def rows(*labelled):
    return json.dumps([{"query": text, "should_trigger": label} for text, label in labelled])


BOTH = rows((YES, True), (NO, False))


def draft(model, body=BODY, **fields):
    skills = (
        Skill(name="ledger", description="The old wording.", body=body, path=Path("a")),
        Skill(name="tax", description="Files returns.", path=Path("b")),
    )
    request = {"skill": "ledger", "positives": 1, "near_misses": 1, "batch": "one", **fields}
    drafter = Drafter(model, Collection(root=Path(), skills=skills))
    return asyncio.run(drafter.draft(DraftRequest(**request)))


def texts(batch):
    return [query.text for query in batch.queries]


def test_a_batch_is_drafted_from_the_body_and_labelled_blind():
    drafted = [
        {"query": YES, "should_trigger": True, "situation": "Month-end  gap"},
        {"query": NO, "should_trigger": False, "situation": None},
    ]
    model = Scripted(json.dumps(drafted), BOTH)
    example = Query(id="1", text="账对不上", expected={"ledger"}, owner="ledger")
    fields = {"avoid": ["An old draft"], "taken": ["A sealed one"], "covered": ["month end gap"]}
    yes, no = draft(model, examples=[example], **fields).queries

    assert (yes.text, yes.expected, yes.situation) == (YES, {"ledger"}, "month end gap")
    assert (no.text, no.expected, no.forbidden, no.situation) == (NO, set(), {"ledger"}, "")
    assert (yes.owner, yes.labelled_by, yes.split) == ("ledger", "model", None)
    assert model.tasks == ["draft", "label"]
    drafting, labelling = model.prompts
    for prompt in model.prompts:
        assert BODY.strip() in prompt and "tax: Files returns." in prompt
        assert "old wording" not in prompt and "A sealed one" not in prompt
    assert all(part in drafting for part in ("Should load it: 账对不上", "An old draft", "end gap"))
    assert YES in section(labelling, "requests")
    assert "gap" not in labelling and "账" not in labelling


def test_the_labellers_prompt_does_not_depend_on_the_drafters_labels_or_order():
    one, other = Scripted(BOTH), Scripted(rows((NO, True), (YES, False)))
    draft(one), draft(other, batch="two")
    assert one.prompts[1] == other.prompts[1]
    assert one.prompts[0] != other.prompts[0]


def test_a_body_that_says_nothing_gives_way_to_the_description():
    model = Scripted(BOTH)
    draft(model, body="See the script.")
    assert all("The old wording." in prompt for prompt in model.prompts)


def test_only_rows_that_the_labeller_agrees_with_are_kept():
    drafted = rows(*((f"{topic} totals", True) for topic in ("cash", "card", "loan", "rent", "fx")))
    labels = [("FX totals!", True), ("card totals", False), ("cash totals", True)]
    labels += [("rent totals", True), ("rent totals", False), ("never drafted", True)]
    batch = draft(Scripted(drafted, rows(*labels)))
    assert (texts(batch), batch.dropped) == (["cash totals", "fx totals"], 3)


@pytest.mark.parametrize(
    "unfit",
    [
        "Use the ledger skill",
        "Sync with sk-abcdefghijklmnopqrstuvwx",
        "Please close the March books, thanks",
        "file my TAX return!",
        "Colour \x1b[31m it",
        "?!",
        "word " * 500,
    ],
    ids=lambda text: ascii(text)[:20],
)
def test_an_unfit_row_is_dropped_before_it_is_labelled(unfit):
    model = Scripted(rows((YES, True), (NO, False), (unfit, True)), BOTH)
    batch = draft(model, taken=["Close the books for March"])
    assert (texts(batch), batch.dropped) == ([YES, NO], 1)
    assert model.prompts[1].count("<request>") == 2


@pytest.mark.parametrize(
    ("one", "other", "is_repeat"),
    [
        ("Close the books for March", "Hi, could you close my March books?", True),
        ("Match card payments with bank lines", "Match card payments with bank lines today", True),
        ("请核对这个月的银行对账单", "核对这个月的银行对账单吧", True),
        ("I have a long and detailed question today about {}, from work", "refunds|payroll", False),
        ("请帮我核对这个月的{}", "工资单|银行账", False),
        ("Help with case {} of the set", "17|18", False),
        ("Help with batch {}", "3 item 4|4 item 3", False),
        ("Port the parser to {}", "C#|C++", False),
        ("Fix my report", "Fix my tax report", False),
    ],
)
def test_a_template_with_another_topic_is_no_repeat(one, other, is_repeat):
    pair = map(one.format, other.split("|")) if "{}" in one else (one, other)
    assert repeats(*pair) is is_repeat


@pytest.mark.parametrize(
    "reply",
    [
        f"Here are [2] of them:\n```json\n{BOTH}\n```\nAnything {{else}}?",
        f'{{"result": {{"queries": {BOTH}}}}}',
        f"<think>{rows(('A first idea', True))}</think>{BOTH}",
        BOTH[1:-1].replace("}, {", "}\n{"),
        BOTH[:-1] + ', {"query": "Cut off", "should_trigger": tr',
        '[{"query": 3, "should_trigger": true}, "x", {"query": "No label"}, ' + BOTH[1:],
        '[{"query": "Never closed, ' + BOTH[1:],
        rows((YES, True))[:-1] + f", {{'query': '{NO}', 'should_trigger': False,}}]",
    ],
    ids=range(8),
)
def test_wrapping_and_bad_rows_lose_no_good_row(reply):
    assert texts(draft(Scripted(reply))) == [YES, NO]


@pytest.mark.parametrize(
    ("replies", "failure"),
    [
        (["Reconcile bank statements."], "not_queries"),
        ([lambda prompt: prompt], "not_queries"),
        (['{"a":' * 50_000], "not_queries"),
        ([BOTH, "Reconcile bank statements."], "not_queries"),
        ([RunError(kind="timeout", message="too slow")], "error"),
        ([BOTH, RunError(kind="timeout", message="too slow")], "error"),
        (["[]"], None),
        ([BOTH, "[]"], None),
    ],
    ids=range(8),
)
def test_an_empty_batch_says_why(replies, failure):
    model = Scripted(*replies)
    batch = draft(model)
    assert (batch.queries, batch.failure, len(model.prompts)) == ((), failure, len(replies))
    assert bool(batch.message) == bool(failure)


def test_a_cap_passes_through():
    with pytest.raises(CapReachedError):
        draft(Scripted(BOTH, CapReachedError("cap")))
