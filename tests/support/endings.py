"""A real run for each way in which one can end, on hosts and a model in this process."""

import asyncio
import json
import re
from pathlib import Path

from experiments.rig import ledger
from experiments.simulator.host import SimulatedHost, SimulatedModel
from optimizer import RunSpec
from optimizer.core.observation import Observation, RunError
from optimizer.run.hooks import Hooks
from optimizer.run.verify import verify
from tests.support.in_process import prompts, run_on

WHOLE = ledger.description(ledger.SITUATIONS)
CUT = f"Use for {', '.join(ledger.SITUATIONS)}."


def agent(collection, prompt, earlier):
    """In a collection, a query ends with the name of the skill that it is about."""
    if prompt.startswith("Use the "):
        return [prompt.split()[2]]
    meant = [s for s in collection.skills if prompt.endswith(s.name)] or collection.skills
    return [skill.name for skill in meant if ledger.loads(prompt, skill.description)]


def model(text="", **replies):
    """The ledger's model, but for the tasks in `replies`. `text` goes into each drafted row."""

    def reply(task, prompt):
        answer = replies.get(task) or ledger.answer(prompt)
        if task == "draft" and task not in replies:
            name = re.search(r"^<skill .*\n(.*)", prompt, re.MULTILINE)[1]
            return json.dumps([_marked(row, name, text) for row in json.loads(answer)])
        return answer

    return SimulatedModel(reply)


def drying_up():
    """A model that drafts nothing once it has rewritten."""

    def reply(task, prompt):
        return "[]" if task == "draft" and prompts(dried) else ledger.answer(prompt)

    dried = SimulatedModel(reply)
    return dried


def _marked(row, skill, text=""):
    query = row["query"] if skill == ledger.NAME else f"{row['query']} for {skill}"
    return row | {"query": query, "situation": row.get("situation", "") + text}


def on_collection(host=agent, **options):
    """Of three skills, two miss half of their situations."""
    for name, text in {"north": None, "south": None, "whole": WHOLE}.items():
        file = ledger.write_skill(Path("my skills", name), text) / "SKILL.md"
        file.write_text(file.read_text("utf-8").replace(ledger.NAME, name), "utf-8")
        queries = ledger.write_queries(file.parent / "evals/eval_queries.json", 12)
        rows = [_marked(row, name) for row in json.loads(queries.read_bytes())]
        queries.write_text(json.dumps(rows), "utf-8")
    return run_on("my skills", host, **options)


def on_ledger(host=agent, text=None, queries=20, **options):
    ledger.write_skill(Path("my skills/ledger"), text)
    if queries:
        ledger.write_queries(Path("my skills/ledger/evals/eval_queries.json"), queries)
    return run_on("my skills/ledger", host, **options)


def stand_in():
    host = SimulatedHost(agent, "local")
    host.info = host.info.model_copy(update={"proxy": True})
    return host


def verified(host, **options):
    """A proposal from the proxy, tested on `host`."""
    folder = Path(on_ledger(stand_in(), candidates=[WHOLE], out="first").folder)
    hooks = Hooks(hosts={"command:real": SimulatedHost(host, "real")})
    return asyncio.run(
        verify(folder, RunSpec(path=folder, hosts=["command:real"], **options), hooks)
    )


def unmoved(collection, prompt, earlier):
    return [ledger.NAME] if ledger.loads(prompt, ledger.description()) else []


def failing(collection, prompt, earlier):
    return Observation(error=RunError(kind="crash", message="the agent is down"))


def interrupting(collection, prompt, earlier):
    raise asyncio.CancelledError


ENDINGS = {
    "improved": lambda: on_ledger(model=model()),
    "improved_on_own_queries": lambda: on_ledger(candidates=[WHOLE]),
    "improved_unaudited": lambda: on_ledger(model=model(audit="I cannot say.")),
    "improved_on_local": lambda: on_ledger(stand_in(), candidates=[WHOLE]),
    "improved_with_no_queries": lambda: on_ledger(queries=0, model=model()),
    "improved_collection": lambda: on_collection(model=model()),
    "verified": lambda: verified(agent),
    "verify_refuted": lambda: verified(unmoved),
    "verify_capped": lambda: verified(agent, max_runs=5, runs=1),
    "nothing_missed": lambda: on_ledger(text=WHOLE, model=model()),
    "nothing_to_win": lambda: on_ledger(text=WHOLE, candidates=["Keeps books."]),
    "no_candidate": lambda: on_ledger(),
    "no_usable_candidate": lambda: on_ledger(model=model(rewrite=ledger.description())),
    "no_gain": lambda: on_ledger(model=model(rewrite=ledger.description() + " Use it often.")),
    "no_gain_on_local": lambda: on_ledger(stand_in(), candidates=[ledger.description() + " Do."]),
    "no_sealed_queries": lambda: on_ledger(model=drying_up()),
    "out_of_runs": lambda: on_ledger(model=model(), max_runs=150, error_rate=1e-6),
    "not_tested": lambda: on_ledger(candidates=[WHOLE], protocol="fixed"),
    "not_confirmed": lambda: on_ledger(candidates=[WHOLE], confirm_runs=1, error_rate=0.001),
    "shorter": lambda: on_ledger(text=WHOLE, model=model(rewrite=CUT), total_chars=150),
    "within_limit": lambda: on_ledger(text=WHOLE, model=model(rewrite=CUT), max_chars=150),
    "over_limit": lambda: on_ledger(text=WHOLE, candidates=["Keeps books."], max_chars=20),
    "no_fit": lambda: on_ledger(total_chars=10),
    "capped": lambda: on_ledger(model=model(), max_runs=10),
    "capped_at_once": lambda: on_ledger(command="evaluate", max_runs=0),
    "failed": lambda: on_ledger(failing, command="evaluate"),
    "interrupted": lambda: on_ledger(interrupting),
    "planned": lambda: on_ledger(model=model(), dry_run=True),
    "measured": lambda: on_ledger(command="evaluate"),
    "measured_on_local": lambda: on_ledger(stand_in(), command="evaluate"),
    "gate_failed": lambda: on_ledger(command="evaluate", fail_under=0.9),
    "gate_passed": lambda: on_ledger(text=WHOLE, command="evaluate", fail_under=0.9),
}
