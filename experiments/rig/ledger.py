"""One skill, and a scripted model that plays the agent and does every text task for it.

    with ModelServer() as server:
        agent = real_agent("claude-code", server, folder)
        server.script = lambda request: ledger.reply(agent, request)
        ledger.write_skill(project / "ledger")
        ledger.write_queries(project / "ledger/evals/eval_queries.json")

The skill serves eight situations, and its description names four. A request loads it if the listed
description names the request's situation. A rewrite adds the situations of the failures that it is
shown. Each reply follows from its prompt alone, so a resumed run gets the same replies.
"""

import json
import random
import re

from experiments.rig.model_server import Reply
from optimizer.hosts.agents.layout import layout_of

NAME = "ledger"
SITUATIONS = (
    *("bank fees", "missing cents", "payroll runs", "duplicate invoices"),
    *("petty cash", "card refunds", "supplier credits", "bounced cheques"),
)
NEAR_MISSES = ("savings rates", "share prices", "mortgage offers", "pension plans", "tax brackets")
BODY = (
    "# Ledger\n\nMatch each entry of the books with the bank's record, and list what is left over. "
    f"It covers {', '.join(SITUATIONS)}. Work month by month, and show each correction as a "
    "journal entry that the user can post.\n"
)
CALL_TOKENS, ANSWER_TOKENS, THINKING_TOKENS = 100, 400, 300

_OPENINGS = ("Check", "Go through", "Sort out", "Explain", "Look into", "Review", "Total", "Trace")
_MONTHS = ("January", "March", "April", "June", "July", "September", "October", "December")
_PLACES = ("Leeds", "Porto", "Graz", "Turku", "Lyon", "Ghent", "Brno", "Malmo", "Cork", "Bari")


def description(situations=SITUATIONS[::2]):
    return f"Balances accounts against bank records. Use for {', '.join(situations)}."


def write_skill(folder, text=None):
    folder.mkdir(parents=True, exist_ok=True)
    header = f"---\nname: {NAME}\ndescription: {text or description()}\n---\n"
    (folder / "SKILL.md").write_text(header + BODY, "utf-8")
    return folder


def write_queries(file, count=20):
    """The author's queries, of which half should load the skill."""
    rows = _rows(count // 2, count // 2, seed="author")
    file.parent.mkdir(parents=True, exist_ok=True)
    labelled = [{"query": row["query"], "should_trigger": row["should_trigger"]} for row in rows]
    file.write_text(json.dumps(labelled), "utf-8")
    return file


def reply(agent, request, delay=0):
    """A model's reply to a request from a real agent. Some runs that load nothing look around."""
    if not request.tools:
        text = answer(request.prompt)
        return Reply(text, output_tokens=THINKING_TOKENS + len(text) // 4, delay=delay)
    listed = dict(layout_of(agent.spec_text.partition(":")[0]).read_listing(request.text))
    call = None
    if request.turn == 1 and loads(request.prompt, listed.get(NAME, "")):
        call = agent.load(request, NAME)
    elif request.turn == 1 and request.prompt.startswith(_OPENINGS[::2]):
        call = agent.look(request)
    if call:
        return Reply(calls=[call], output_tokens=CALL_TOKENS, delay=delay)
    return Reply("Done.", output_tokens=ANSWER_TOKENS, delay=delay)


def loads(query, listed):
    return bool(set(_named_in(query)) & set(_named_in(listed)))


def task_of(prompt):
    """An agent is not told the task's name, so it is read from the prompt's sections."""
    for task, section in {"label": "requests", "audit": "new", "draft": "batch"}.items():
        if _section(prompt, section):
            return task
    return "rewrite"


def answer(prompt):
    match task_of(prompt):
        case "draft":
            positives, near_misses = re.findall(r"\d+", _section(prompt, "task"))[:2]
            return json.dumps(_rows(int(positives), int(near_misses), seed=prompt))
        case "label":
            queries = re.findall(r"<request>(.*?)</request>", prompt, re.DOTALL)
            return json.dumps([{"query": q, "should_trigger": bool(_named_in(q))} for q in queries])
        case "audit":
            claims = [topic for topic in NEAR_MISSES if topic in _section(prompt, "new")]
            return json.dumps({"unsupported": claims})
    return description(_named_in(_section(prompt, "current") + _section(prompt, "failures")))


def _rows(positives, near_misses, seed):
    rng, rows = random.Random(seed), []
    for topics, count in ((SITUATIONS, positives), (NEAR_MISSES, near_misses)):
        first = rng.randrange(len(topics))
        for index in range(count):
            topic = topics[(first + index) % len(topics)]
            opening, month, place = map(rng.choice, (_OPENINGS, _MONTHS, _PLACES))
            query = f"{opening} the {month} {topic} at {place} branch {rng.randrange(100, 1000)}"
            rows.append({"query": query, "should_trigger": topic in SITUATIONS, "situation": topic})
    return rows


def _named_in(text):
    return [situation for situation in SITUATIONS if situation in text]


def _section(prompt, name):
    found = re.search(rf'^<{name} about="[^"]*">\n(.*?)\n</{name}>$', prompt, re.M | re.DOTALL)
    return found[1] if found else ""
