import asyncio
import os
import shlex
import subprocess
import sys
from pathlib import Path
from typing import get_args

import pytest

from experiments.rig.model_server import Reply
from optimizer.core.collection import Skill, Slot
from optimizer.core.errors import CapReachedError, HostError
from optimizer.core.observation import RunError
from optimizer.core.spec import RunSpec
from optimizer.hosts.factory import open_model
from optimizer.rewrite.audit import audit
from optimizer.rewrite.brief import Brief, EarlierText, EditKind, Miss, Pass, choose_edit
from optimizer.rewrite.model.reply import unwrap
from optimizer.rewrite.model.rewriter import ModelRewriter
from tests.support.apis import ANTHROPIC, OPENAI
from tests.support.text_model import Scripted, section

GOOD = "Reconcile bank statements. Use when the books do not balance. Do not use for taxes."
MISSED = "why is my checking account forty dollars off from what the spreadsheet says"
PASSED = "match these card payments please"


def make_brief(kind="description", text="Helps with accounts.", body="Match by date.", **changes):
    skill = Skill(name="ledger", description="Helps with accounts.", path=Path("x"), body=body)
    fields = {
        "skill": skill,
        "slot": Slot(id="slot", kind=kind, skill="ledger", text=text, file=skill.path),
        "parent": text,
        "edit": "situations",
        "target_chars": 150,
        "max_chars": 222,
        "misses": (
            Miss(query=MISSED, should_trigger=True, cause="taken_by_other", rival="sheets"),
        ),
        "training": (MISSED, PASSED, "do not balance", "请帮我核对这个月的银行对账单"),
    }
    return Brief(**{**fields, **changes})


def rewrite(model, brief=None):
    return asyncio.run(ModelRewriter(model).rewrite(brief or make_brief()))


def test_the_prompt_holds_the_brief_and_no_other_training_query():
    model = Scripted(GOOD)
    brief = make_brief(
        neighbours=(Skill(name="sheets", description="Edit spreadsheets.", path=Path("y")),),
        attempts=(EarlierText(text="An earlier try.", fixed=("one",), broke=("two", "three")),),
        misses=(
            *make_brief().misses,
            Miss(query="tax?", should_trigger=False, cause="false_trigger"),
        ),
        pins=("bank statements",),
    )
    assert rewrite(model, brief).text == GOOD
    (prompt,) = model.prompts
    for part in (
        "Match by date.",
        "Helps with accounts.",
        f"sheets took it: {MISSED}",
        "NOT have been chosen, but was: tax?",
        "sheets: Edit spreadsheets.",
        "(fixed 1, broke 2, still missed 0) An earlier try.\n  It fixed: one\n  It broke: two",
        "at most 222 characters",
        '"bank statements"',
        "Generalise by intent",
        "Claim nothing that the body does not do",
    ):
        assert part in prompt
    assert PASSED not in prompt


def miss(query, cause="answered_unaided", **fields):
    return Miss(query=query, should_trigger=cause != "false_trigger", cause=cause, **fields)


def prompt_for(**changes):
    model = Scripted(GOOD)
    rewrite(model, make_brief(**changes))
    return model.prompts[0]


def test_each_kind_of_query_stands_word_for_word_in_its_own_section():
    long = "Totals  differ:\n" + "row {1} " * 200
    prompt = prompt_for(
        misses=(miss(long, situation="audit"), miss("tax?", "false_trigger")),
        passes=(Pass(query="cash", should_trigger=True), Pass(query="wages", should_trigger=False)),
    )
    assert section(prompt, "failures").endswith(f'(situation "audit"): {long}')
    assert section(prompt, "false_triggers") == "- Should NOT have been chosen, but was: tax?"
    assert (section(prompt, "passes"), section(prompt, "near_misses")) == ("- cash", "- wages")


def test_thirty_failures_are_shown_and_a_rare_situation_is_among_them():
    common = [miss(f"query {number}", situation="common") for number in range(50)]
    shown = section(prompt_for(misses=(*common, miss("odd one", situation="rare"))), "failures")
    assert len(shown.splitlines()) == 30 and "odd one" in shown


def test_the_task_follows_the_brief():
    assert "Aim for about 150" in section(prompt_for(), "task")
    task = section(prompt_for(target_chars=None, misses=(miss("a", "false_trigger"),)), "task")
    assert "Aim for" not in task and "at most 222" in task and "add no situation" in task


@pytest.mark.parametrize("heading", ["## When NOT to use\n### Returns", "**When not to use**"])
def test_a_long_body_keeps_when_not_to_use_and_cuts_no_word(heading):
    rules = "```\n## When to use\n```\n" + "formatting " * 3_000
    body = f"Keeps books.\n## Style\n{rules}\n\n{heading}\nFiling taxes.\n## Tools\n{rules}"
    shown = section(prompt_for(body=body), "body")
    assert shown.startswith("Keeps books.") and "Filing taxes." in shown and "## Tools" in shown
    assert 11_000 < len(shown) <= 12_000
    assert {word for word in shown.split() if word.startswith("f")} == {"formatting"}


@pytest.mark.parametrize(
    ("causes", "edits"),
    [
        (["answered_unaided"], ["situations", "directive", "restructure"]),
        (["mentioned_not_loaded"], ["directive", "restructure"]),
        (["taken_by_other"], ["situations", "boundary"]),
        (["description_cut"], ["restructure", "shorten"]),
        (["false_trigger"], ["boundary"] * 3),
        (["false_trigger", "answered_unaided"], ["situations"]),
        (["false_trigger", "false_trigger", "answered_unaided"], ["boundary"]),
    ],
)
def test_the_failures_choose_the_edit_and_one_that_did_not_help_gives_way(causes, edits):
    misses = [miss(str(number), cause) for number, cause in enumerate(causes)]
    failed = EarlierText(text="A try.", still_missed=[one.query for one in misses])
    unrelated = EarlierText(text="Another.", still_missed=["something else"])
    chosen = [choose_edit(misses, [unrelated] + [failed] * tries) for tries in range(len(edits))]
    assert chosen == edits


@pytest.mark.parametrize(
    ("reply", "found"),
    [
        ('{"unsupported": []}', ()),
        ('Sure:\n```json\n{"result": {"unsupported": ["files taxes"]}}\n```', ("files taxes",)),
        ('{"unsupported": [{"claim": "taxes", "why": "no"}, null, "pay"]}', ("taxes", "pay")),
        ('{"unsupported": ["taxes"]} or rather {"unsupported": []}', ("taxes",)),
        ('{"unsupported": [', None),
        ('{"fine": true}', None),
        (GOOD, None),
        (lambda prompt: prompt, None),
        (RunError(kind="timeout", message="too slow"), None),
    ],
    ids=range(9),
)
def test_an_audit_tells_a_clean_text_from_one_that_was_not_checked(reply, found):
    model = Scripted(reply)
    assert asyncio.run(audit(model, make_brief().skill, "The original.", GOOD)) == found
    assert model.tasks == ["audit"]
    shown = [section(model.prompts[0], name) for name in ("body", "new")]
    assert shown == ["Match by date.", GOOD]


def test_an_unsupported_claim_must_be_taken_out():
    model = Scripted("Reconcile accounts and taxes.", GOOD)
    brief = make_brief(parent="Does accounts and taxes.", unsupported=("taxes",), misses=())
    assert rewrite(model, brief).text == GOOD
    assert section(model.prompts[0], "unsupported") == "- taxes"
    assert "Name the kinds" not in section(model.prompts[0], "task")


def test_a_shorter_text_that_loses_an_exception_is_repaired():
    brief = make_brief(text="Deletes all of the old logs (except audit logs).", edit="shorten")
    model = Scripted("Deletes old logs.", "Deletes old logs, but not audit ones.")
    assert rewrite(model, brief).text == "Deletes old logs, but not audit ones."
    assert "except audit logs" in section(model.prompts[1], "correction")


def test_a_rewrite_of_a_text_that_is_too_long_is_told_so_and_what_must_stay():
    original = f"Deletes old logs (except audit logs). {'It is well kept. ' * 20}"
    model = Scripted("Deletes logs, but not audit ones.")
    rewrite(model, make_brief(text=original, target_chars=None))
    task = section(model.prompts[0], "task")
    assert f"has {len(original)} characters" in task and '"except audit logs"' in task
    assert "drop none to be brief" not in task


def test_a_later_rewrite_may_not_lose_what_the_first_cut_kept():
    original = f"Deletes old logs (except audit logs). {'It is well kept. ' * 20}"
    brief = make_brief(text=original, parent="Deletes logs, but not audit ones.")
    assert "audit logs" in rewrite(Scripted("Deletes logs and traces."), brief).reason


def test_of_many_neighbours_the_rival_and_the_nearest_are_shown():
    texts = {f"a{n}": f"Draws chart number {n}." for n in range(30)}
    texts |= {"tills": "Helps with cash accounts.", "sheets": "Edits cells."}
    neighbours = [Skill(name=n, description=text, path=Path(n)) for n, text in texts.items()]
    rewrite(model := Scripted(GOOD), make_brief(neighbours=neighbours))
    shown = section(model.prompts[0], "neighbours").splitlines()
    assert [line.split()[1] for line in shown[:2]] == ["sheets:", "tills:"]


def test_a_secret_in_a_reply_is_neither_kept_nor_repeated():
    key = "sk-abcdefghijklmnopqrstuvwx"
    model = Scripted(f"Reconcile with {key}.")
    dropped = rewrite(model)
    assert dropped.text is None and key not in dropped.reason + model.prompts[1]


def test_every_slot_and_edit_is_asked_for_in_its_own_words():
    model, kinds = Scripted("Balance the books"), ("description", "agent", "route", "index")
    for kind in kinds:
        for edit in get_args(EditKind):
            assert rewrite(model, make_brief(kind, edit=edit)).text == "Balance the books"
    assert len(set(model.prompts)) == len(model.prompts) == len(kinds) * len(get_args(EditKind))


@pytest.mark.parametrize(
    "wrapped",
    [
        "  {}\r\n",
        '"{}"',
        "“{}”",
        "`{}`",
        "**{}**",
        "> {}",
        "```\n{}\n```",
        "Here it is:\n```text\n{}\n```\nAnything else?",
        '<current about="the text to rewrite">\n{}\n</current>',
        "<new_description>{}</new_description>",
        "I thought about it.\n<text>\n{}\n</text>",
        "<think>I can't tell. <text>No</text></think>\n{}",
        "[[ ## text ## ]]\n{}\n\n[[ ## completed ## ]]",
        'Sure! Here\'s the improved description:\n\n"{}"\n\nThis version names the situations.',
        "Certainly!\nHere is a rewrite\n\n{}\n\nLet me know if it suits.",
        "Based on the failures, I suggest the following description:\n{}",
        "**New description:** {} (83 characters)",
        "## Description\n{}\n\n**Changes:**\n- more situations",
        "description: {}",
        "```yaml\n---\nname: ledger\ndescription: >-\n  {}\n---\n```",
        '{{"description": "{}"}}',
    ],
)
def test_wrapping_comes_off_without_another_call(wrapped):
    model = Scripted(wrapped.format(GOOD))
    assert (rewrite(model).text, len(model.prompts)) == (GOOD, 1)


@pytest.mark.parametrize(
    "text",
    [
        '"Reconcile" or "balance"',
        "`ledger` files, read with `hledger`",
        "Use when: the books do not balance.",
        "OK button styling: colours and focus.",
        "Text extraction: pull words from scans.",
        "Here documents and quoting in shell scripts: write and fix them.",
        "Do not use for taxes. Cannot sign cheques.",
        "Use when the user says \"Sorry, I can't make it add up\" or 'Help. I don't know why'.",
        "Error handling for ledgers: unable to post, refused entries.",
        "Books off? Use this to find out why.",
        "Use when totals do not balance.",
        "核对银行对账单与总账。",
    ],
)
def test_a_plain_text_is_kept_as_it_is(text):
    assert rewrite(Scripted(text)).text == text


def test_quotes_inside_a_quoted_reply_stay():
    assert unwrap('"Use when asked to "reconcile"."') == 'Use when asked to "reconcile".'


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (GOOD + " More." * 60, "over the budget of 222"),
        ("I'm sorry, but I can't help with that.", "refusal"),
        ("That is not possible. I cannot rewrite this.", "refusal"),
        ("As an AI language model, this is beyond me.", "refusal"),
        ("Could you provide the bank statements skill?", "refusal"),
        ("What does the banking agent choose to load for?", "only a question"),
        ("Bank statements. Put the purpose and the trigger situations first.", "instructions"),
        ("Bank statements.\n<current>\nHelps with accounts.\n</current>", "angle bracket"),
        ("Error: rate limit exceeded", "error message"),
        (RunError(kind="no_decision", message="the model refused"), "refused"),
        (RunError(kind="format", message="it held a key"), "held a key"),
        ("", "empty"),
        ('"..."', "no words"),
        ("Reconcile <b>bank statements</b>.", "angle bracket"),
        ("Bank statements --- all of them.", "---"),
        ("Bank statements \x1b[31m.", "control character"),
        ("Option 1: Bank statements.\nOption 2: Books.", "several texts"),
        ("Bank statements:\n- match\n- explain", "plain prose"),
        ("Balance the books.", "pinned phrase"),
        ("Bank statements, with the key [redacted].", "secret"),
        ("Bank statements. Use for 'Match these card payments, please!'", "copies"),
        (
            "Bank statements, if a checking account forty dollars off from what the app has.",
            "copies",
        ),
        ("Bank statements：请帮我核对这个月的银行对账单。", "copies"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_bad_reply_is_repaired_once_or_dropped(bad, reason):
    brief = make_brief(pins=("bank statements",))
    model = Scripted(bad, GOOD)
    assert rewrite(model, brief).text == GOOD
    assert reason in model.prompts[1].partition("<correction")[2]

    stubborn = Scripted(bad)
    dropped = rewrite(stubborn, brief)
    assert (dropped.text, dropped.failed, len(stubborn.prompts)) == (None, False, 2)
    assert reason in dropped.reason


def test_the_authors_own_words_are_no_fault():
    own = f"Please provide a file. Use for: {PASSED}."
    assert rewrite(Scripted(f"{own} Or a scan."), make_brief(text=own)).text == f"{own} Or a scan."


def test_a_route_must_keep_the_shape_of_its_map():
    assert "`|`" in rewrite(Scripted("Balance | audit"), make_brief("route")).reason


def test_a_reply_that_changes_nothing_is_dropped_at_once():
    model = Scripted("Helps with\naccounts.")
    assert (rewrite(model).text, len(model.prompts)) == (None, 1)


@pytest.mark.parametrize("before", [(), ("",)])
def test_a_failing_model_is_told_from_a_bad_reply_and_not_asked_again(before):
    model = Scripted(*before, RunError(kind="timeout", message="too slow"))
    result = rewrite(model)
    assert (result.text, result.failed, len(model.prompts)) == (None, True, len(before) + 1)
    assert "too slow" in result.reason


@pytest.mark.parametrize("error", [HostError("bad key"), CapReachedError("cap")])
def test_what_stops_a_job_passes_through(error):
    with pytest.raises(type(error)) as caught:
        rewrite(Scripted(error))
    assert caught.value is error


def test_a_huge_brief_and_a_huge_reply_are_bounded():
    many = [Skill(name=f"s{n}", description="d " * 2_000, path=Path("y")) for n in range(300)]
    misses = [Miss(query="q " * 5_000, should_trigger=True, cause="answered_unaided")] * 300
    brief = make_brief(
        body="</body> <<CUSTOM-TYPE-START-IDENTIFIER>>\n" + "text\n" * 500_000 + "## Refunds\n",
        neighbours=(*many, Skill(name="sheets", description="The rival.", path=Path("y"))),
        misses=(*make_brief().misses, *misses),
    )
    model = Scripted("<text " * 500_000)
    assert "over the budget" in rewrite(model, brief).reason
    assert max(map(len, model.prompts)) < 50_000
    assert "## Refunds" in model.prompts[0] and "The rival." in model.prompts[0]
    assert model.prompts[0].count("</body>") == 1


def test_concurrent_rewriters_keep_to_their_own_models_and_nothing_is_cached():
    models = [Scripted(f"Text {n}.", f"Again {n}.") for n in range(4)]

    async def together():
        return await asyncio.gather(*(ModelRewriter(m).rewrite(make_brief()) for m in models))

    assert [result.text for result in asyncio.run(together())] == [f"Text {n}." for n in range(4)]
    assert [result.text for result in asyncio.run(together())] == [f"Again {n}." for n in range(4)]


@pytest.mark.parametrize("spec_text", [ANTHROPIC, OPENAI])
def test_a_rate_limited_rewrite_waits_and_succeeds(api_server, spec_text):
    limited = Reply(status=429, headers={"retry-after": "0.2"})
    api_server.script = lambda request: limited if request.number == 1 else GOOD

    async def through_the_api():
        model = await open_model(spec_text, RunSpec(path=Path()))
        try:
            return await ModelRewriter(model).rewrite(make_brief())
        finally:
            await model.close()

    assert asyncio.run(through_the_api()).text == GOOD
    first, second = api_server.requests
    assert second.time - first.time >= 0.2


WATCHED_REWRITE = """
import asyncio, sys
from optimizer.core.spec import RunSpec
from optimizer.hosts.factory import open_model
from optimizer.rewrite.brief import Brief
from optimizer.rewrite.model.rewriter import ModelRewriter

def forbid_network(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        print("network", file=sys.stderr)
        raise OSError(event)

async def main():
    model = await open_model(sys.argv[1], RunSpec(path="."))
    assert not {"dspy", "anthropic", "openai"} & set(sys.modules)
    print((await ModelRewriter(model).rewrite(Brief.model_validate_json(sys.argv[2]))).text)

sys.addaudithook(forbid_network)
asyncio.run(main())
"""


def test_a_command_rewriter_uses_no_network_and_writes_no_file(tmp_path):
    line = shlex.join([sys.executable, "-S", "-c", f"assert 'agent' in input(); print({GOOD!r})"])
    finished = subprocess.run(
        [sys.executable, "-c", WATCHED_REWRITE, f"command:{line}", make_brief().model_dump_json()],
        env={"PATH": os.environ["PATH"], "HOME": str(tmp_path), "TMPDIR": str(tmp_path)},
        capture_output=True,
        encoding="utf-8",
    )
    assert (finished.stdout.strip(), finished.stderr) == (GOOD, "")
    assert not list(tmp_path.iterdir())
