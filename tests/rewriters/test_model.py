import asyncio
import os
import shlex
import subprocess
import sys
from pathlib import Path
from typing import get_args

import pytest

from optimizer.config import RunSpec
from optimizer.errors import CapReachedError, HostError
from optimizer.model.collection import Skill, Slot
from optimizer.model.observation import Completion, Provider, RunError
from optimizer.providers.factory import open_model
from optimizer.rewriters.base import Attempt, Brief, EditKind, Miss
from optimizer.rewriters.model import ModelRewriter
from optimizer.rewriters.model_reply import unwrap
from tests.support.apis import ANTHROPIC, OPENAI
from tests.support.model_server import Reply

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


class Scripted:
    """Gives its replies in turn; the last one repeats."""

    info = Provider(label="scripted", identity="scripted", route="nobody")

    def __init__(self, *replies):
        self.replies, self.prompts = replies, []

    async def complete(self, prompt):
        reply = self.replies[min(len(self.prompts), len(self.replies) - 1)]
        self.prompts.append(prompt)
        if isinstance(reply, Exception):
            raise reply
        return Completion(error=reply) if isinstance(reply, RunError) else Completion(text=reply)


def rewrite(model, brief=None):
    return asyncio.run(ModelRewriter(model).rewrite(brief or make_brief()))


def test_the_prompt_holds_the_brief_and_no_query_that_passed():
    model = Scripted(GOOD)
    brief = make_brief(
        neighbours=(Skill(name="sheets", description="Edit spreadsheets.", path=Path("y")),),
        attempts=(Attempt(text="An earlier try.", fixed=1, asked=3),),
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
        "(fixed 1 of 3) An earlier try.",
        "at most 222 characters",
        '"bank statements"',
        "Generalise by intent",
        "Claim nothing that the body does not do",
    ):
        assert part in prompt
    assert PASSED not in prompt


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
        ("", "empty"),
        ('"..."', "no words"),
        ("Reconcile <b>bank statements</b>.", "angle bracket"),
        ("Bank statements --- all of them.", "---"),
        ("Bank statements \x1b[31m.", "control character"),
        ("Option 1: Bank statements.\nOption 2: Books.", "several texts"),
        ("Bank statements:\n- match\n- explain", "plain prose"),
        ("Balance the books.", "pinned phrase"),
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
    assert max(map(len, model.prompts)) < 45_000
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
from optimizer.config import RunSpec
from optimizer.providers.factory import open_model
from optimizer.rewriters.base import Brief
from optimizer.rewriters.model import ModelRewriter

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
