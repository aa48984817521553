"""`draft-queries`, with a real `command:` rewriter whose replies are scripted."""

import asyncio
import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from optimizer.core.errors import InputError
from optimizer.core.spec import RunSpec
from optimizer.queries.read import read_queries
from optimizer.run.draft import draft_queries
from optimizer.run.hooks import Hooks
from optimizer.skills.discover import read_collection
from tests.support.queries import YES, rows, save

MODEL = """
import hashlib, json, os, sys
prompt = sys.stdin.buffer.read().decode()
if os.environ["OPTIMIZE_DESCRIPTION_TASK"] == "label":
    with open("rows.log") as log:
        print(json.dumps([row for row in map(json.loads, log) if str(row["query"]) in prompt]))
    sys.exit()
with open("prompts.log", "a+", encoding="utf-8") as log:
    log.write(json.dumps(prompt) + "\\n")
    log.seek(0)
    call = len(log.readlines())
texts = [hashlib.sha256(f"{call} {prompt} {n}".encode()).hexdigest() for n in range(24)]
rows = [{"query": text, "should_trigger": n % 2 == 0} for n, text in enumerate(texts)]
reply = None
CHANGE
with open("rows.log", "a") as log:
    log.write("".join(json.dumps(row) + "\\n" for row in rows))
print(reply or "Here they are:\\n```json\\n" + json.dumps(rows) + "\\n```")
"""


def skill(name, extra=""):
    head = f"name: {name}\ndescription: About {name} things.\n{extra}"
    save(Path("skills", name, "SKILL.md"), f"---\n{head}---\n" + f"Body of {name}. " * 30)
    return Path("skills", name)


def model(change=""):
    save(Path("model.py"), MODEL.replace("CHANGE", change))
    return "command:" + shlex.join([sys.executable, "-IS", "model.py"])


def draft(path, count=20, addition=None, hooks=None, **options):
    spec = RunSpec(path=path, **options)
    return asyncio.run(draft_queries(spec, count, addition, hooks or Hooks()))


def read(path, file=None):
    return read_queries(read_collection(Path(path)), [file] if file else [], (), need_split=True)


def prompts():
    """Those that asked for drafts."""
    log = Path("prompts.log")
    return [json.loads(line) for line in log.read_bytes().splitlines()] if log.exists() else []


def test_a_draft_is_ready_for_a_run():
    ledger, _ = skill("ledger"), skill("tax")
    draft(ledger, rewriter=model())
    assert [(file.positive, file.negative) for file in read(ledger).files] == [(10, 10)]
    written = json.loads((ledger / "queries.json").read_bytes())
    assert {row["labelled_by"] for row in written} == {"model"}
    [prompt] = prompts()
    assert "Body of ledger" in prompt
    assert "tax: About tax things" in prompt
    assert "About ledger things" not in prompt


def test_unfit_queries_are_dropped_and_made_up_for():
    unfit = """
if call == 1:
    rows = [dict(query=q, should_trigger=label) for q, label in [
        ("Use the ledger skill on this", True), ("/ledger close March", True), ("...", True),
        ("Close the books for March", "yes"), ("close the books for March!", True),
        ("Unsure", "maybe"), (3, True),
    ]]"""
    ledger = skill("ledger")
    draft(ledger, rewriter=model(unfit))
    texts = [query.text for query in read(ledger).queries]
    assert len(texts) == 20
    assert [text for text in texts if len(text) != 64] == ["Close the books for March"]
    assert "Write 10 requests for which the skill should load, and 12" in prompts()[1]


@pytest.mark.parametrize(
    "change", ["reply = 'I cannot help.'", "sys.exit(1)", "reply = '[' * 9999"]
)
def test_a_useless_model_writes_nothing(change):
    drafted = draft(skill("ledger"), rewriter=model(change))
    assert drafted.stopped.exit_code == 3
    assert not Path("skills/ledger/queries.json").exists()


@pytest.mark.parametrize("content", [rows(), "broken", {"sql": "select 1"}])
def test_nothing_is_overwritten(content):
    ledger = skill("ledger")
    before = save(ledger / "queries.json", content).read_bytes()
    for options in ({}, {"rewriter": model()}, {"queries": ledger / "queries.json"}):
        with pytest.raises(InputError, match=r"queries\.json"):
            draft(ledger, **options)
    assert (ledger / "queries.json").read_bytes() == before
    assert prompts() == []


@pytest.mark.parametrize("named", [False, True])
def test_the_next_run_picks_up_additions(named):
    ledger = skill("ledger")
    file = Path("mine.csv") if named else ledger / "queries.csv"
    save(file, f'skill,query,label\nold,"{YES[0]}",y\nold,b,y\nold,c,n\nold,d,n\n')
    given = file if named else None
    echo = f"rows.insert(0, dict(query={YES[0].lower() + '!'!r}, should_trigger=False))"
    for addition in ("test", "test", "more"):
        draft(ledger, 4, addition, rewriter=model(echo), queries=given)

    queries = read(ledger, given).queries
    assert [query.split for query in queries].count("test") == 8
    assert len(queries) == 16
    assert sum("march" in query.text.lower() for query in queries) == 1
    assert all("March" not in prompt for prompt in prompts())


def test_a_collection_under_a_cap():
    for name in ("ledger", "tax", "payroll"):
        skill(name)
    skill("manual", "disable-model-invocation: true\n")
    save(skill("done") / "queries.json", rows())

    capped = draft("skills", rewriter=model(), max_runs=4)
    assert (len(capped.written), len(prompts()), capped.stopped.exit_code) == (2, 2, 4)
    rest = draft("skills", rewriter=model())
    assert (len(rest.written), len(prompts()), rest.stopped) == (1, 3, None)
    assert read("skills").targets == ("done", "ledger", "payroll", "tax")


def test_a_money_cap_needs_a_price():
    with pytest.raises(InputError, match="no price is known"):
        draft(skill("ledger"), rewriter=model(), max_cost=1)
    assert draft("skills", rewriter=model(), max_cost=1, run_cost=2).stopped.exit_code == 4
    assert prompts() == []


def test_a_dry_run_or_a_declined_plan_spends_nothing():
    ledger, decline = skill("ledger"), Hooks(approve=lambda plan: False)
    plans = [
        draft(ledger, rewriter=model(), dry_run=True, run_cost=0.5),
        draft(ledger, rewriter=model(), hooks=decline, run_cost=0.5),
        draft(ledger, dry_run=True),
    ]
    assert all(len(drafted.planned) == 1 for drafted in plans)
    assert (plans[0].plan.min_cost, plans[0].plan.max_cost) == (1, 2)
    assert prompts() == []
    assert not (ledger / "queries.json").exists()


def test_a_subagents_draft_is_found():
    agent = save(
        Path(".claude/agents/auditor.md"), "---\nname: auditor\ndescription: Audits.\n---\n"
    )
    draft(agent, rewriter=model())
    assert len(read(agent).queries) == 20


def test_the_command_without_a_model_writes_a_template_that_runs_refuse():
    command = [sys.executable, "-m", "optimizer", "draft-queries", skill("ledger")]
    said = subprocess.run(command, capture_output=True, check=True, encoding="utf-8").stdout
    assert "only a template" in said
    with pytest.raises(InputError, match=r"queries\.json:2 .*placeholder from the template"):
        read("skills/ledger")

    command += ["--queries", "new/q.json", "--count", "6", "--json"]
    answer = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert (answer["template"], answer["written"][0]["positive"]) == (True, 3)


def test_out_takes_a_file_for_each_skill_that_runs_can_read():
    skill("ledger"), skill("tax")
    drafted = draft(Path("skills"), rewriter=model(), out=Path("drafts"))
    assert [file.file.name for file in drafted.written] == ["ledger.json", "tax.json"]
    assert not list(Path("skills").rglob("*.json"))
    read = read_queries(read_collection(Path("skills")), [Path("drafts")], (), need_split=True)
    assert [query.owner for query in read.queries] == ["ledger"] * 20 + ["tax"] * 20


def test_a_collection_without_a_model_gets_the_command_to_run(monkeypatch):
    skill("ledger"), skill("tax")
    save(Path("bin/codex"), "").chmod(0o755)
    monkeypatch.setenv("PATH", str(Path("bin").absolute()))
    command = "`optimize-description draft-queries skills --rewriter codex --count 8`"
    with pytest.raises(InputError, match=command):
        draft("skills", 8)
    assert not list(Path("skills").rglob("*.json"))
    assert len(draft("skills", skills=["tax"]).written) == 1
