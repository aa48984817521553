"""`try`: ask the hosts about one prompt, and say why each run went as it did."""

import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from optimizer.core.base import Frozen, fingerprint
from optimizer.core.collection import Collection, Listed
from optimizer.core.errors import InputError
from optimizer.core.observation import Observation, RunError
from optimizer.core.plan import Ending, Plan
from optimizer.core.query import Query
from optimizer.core.result import Cause
from optimizer.core.spec import RunSpec
from optimizer.core.text import long_words
from optimizer.measure.causes import diagnose
from optimizer.measure.evaluator import Evaluator
from optimizer.measure.plan import Demand, make_plan
from optimizer.measure.together import together
from optimizer.queries.names import Names
from optimizer.queries.read import asked_for
from optimizer.run.cautions import cautions
from optimizer.run.hooks import Hooks
from optimizer.run.session import open_session
from optimizer.skills.discover import read_collection


class SkillOutcome(Frozen):
    name: str
    listed: Listed | None
    """None if the host does not list it."""
    cause: Cause | None = None
    """Why it did not load; None if it did."""
    rival: str | None = None


class TriedRun(Frozen):
    host: str
    loaded: tuple[str, ...] | None
    """None if the run was not answered."""
    error: RunError | None = None
    proxy: bool = False
    skills: tuple[SkillOutcome, ...] = ()
    """Those asked about; else those that loaded; else the one whose words are nearest."""
    tools: tuple[str, ...] = ()
    reply: str = ""
    """The agent's own words, or the proxy's scores."""


@dataclass(frozen=True)
class Tried:
    runs: Sequence[TriedRun]
    plan: Plan
    ending: Ending


async def try_prompt(spec: RunSpec, prompt: str, hooks: Hooks) -> Tried:
    """No stored run is reused: whoever asks again wants to see what happens this time."""
    if not prompt.strip():
        raise InputError("PROMPT is empty. Give a request as a user would type it, in quotes.")
    collection = read_collection(
        spec.path, catalogs=spec.catalogs, routers=spec.routers, workspace=spec.workspace
    )
    asked = asked_for(collection, spec.skills, Names(collection))
    query, phase = Query(id=fingerprint(prompt), text=prompt), f"try-{uuid.uuid4().hex}"
    async with open_session(spec, hooks, real_loads=bool(collection.routers)) as session:
        evaluator = session.evaluator(collection)
        for warning in (*collection.warnings, *cautions(evaluator, tuple(asked), spec)):
            session.warn(warning)
        plan = make_plan([_demand(evaluator, host, prompt) for host in evaluator.hosts], spec)

        async def ask() -> None:
            await together(
                evaluator.sample(host, evaluator.original, query, spec.runs, phase)
                for host in evaluator.hosts
            )

        ending = await session.approve_and_run(plan, ask, lambda: "Asking")
    if ending.stopped:
        cause = ending.stopped.removesuffix(f" {session.resume}")
        ending = ending.model_copy(update={"stopped": cause})
    runs = []
    for score in evaluator.scores(evaluator.original, phase).values():
        # An error that a later attempt made good is no run of its own.
        unanswered = evaluator.most_runs(score.host) - len(score.answered)
        for run in (*score.answered, *score.errors[:unanswered]):
            runs.append(_explained(evaluator, score.host, query, run, asked))
    return Tried(runs, plan, ending)


def _demand(evaluator: Evaluator, host: str, prompt: str) -> Demand:
    runs, each = evaluator.most_runs(host), evaluator.estimate(host, prompt)
    provider = evaluator.hosts[host].info
    return Demand(provider=provider, each=each, least=runs, likely=runs, most=runs, repeats=runs)


def _explained(
    evaluator: Evaluator, host: str, query: Query, run: Observation, asked: Sequence[str]
) -> TriedRun:
    if run.error:
        return TriedRun(host=host, loaded=None, error=run.error)
    listing, skills = evaluator.listing(host, evaluator.original), []
    own = [name for name in run.loaded if name in evaluator.rule.own]
    for name in asked or own or _nearest(evaluator.collection, query.text):
        wanted = query.model_copy(update={"expected": frozenset({name}), "owner": name})
        score = evaluator.rule.score(host, wanted, [run], [])
        found = diagnose(evaluator, evaluator.original, score)
        why = {"cause": found.cause, "rival": found.rival} if found else {}
        skills.append(SkillOutcome(name=name, listed=listing.get(name), **why))
    proxy = evaluator.hosts[host].info.proxy
    return TriedRun(
        host=host,
        loaded=run.loaded,
        proxy=proxy,
        skills=tuple(skills),
        tools=run.tools,
        reply=run.trace if proxy else run.reply,
    )


def _nearest(collection: Collection, prompt: str) -> Iterator[str]:
    """None where no description shares a telling word with the prompt."""
    words = long_words(prompt, 4)
    shared = {s.name: len(words & long_words(f"{s.name} {s.full_text}")) for s in collection.skills}
    name = max(shared, key=shared.__getitem__)
    if shared[name] or len(shared) == 1:
        yield name
