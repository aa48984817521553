"""Measure the original, with the control runs that show whether the host can tell us anything."""

import asyncio
from collections.abc import Sequence

from optimizer.core.errors import NoSignalError
from optimizer.core.query import Query
from optimizer.measure.evaluator import Evaluator
from optimizer.measure.scores import QueryScore, Scores, require_answers
from optimizer.measure.together import together

CONTROL_RUNS = 3
_CONTROL = "control"
_BLAND_TEXT = "Miscellaneous notes."


async def measure_original(evaluator: Evaluator, queries: Sequence[Query]) -> Scores:
    """Near-misses wait until every host has loaded a skill, so that a dead one costs little."""
    evaluator.runner.expect(len(queries))
    silent, alive = set(evaluator.hosts), asyncio.Event()

    def listen(score: QueryScore) -> None:
        if score.right:
            silent.discard(score.host)
        if not silent:
            alive.set()

    async def positives() -> Scores:
        wanting = [query for query in queries if query.expected]
        found = await evaluator.settle_all(evaluator.original, wanting, on_settled=listen)
        await together(require_signal(evaluator, host, found) for host in evaluator.hosts)
        alive.set()
        return found

    async def near_misses() -> Scores:
        await alive.wait()
        return await evaluator.settle_all(
            evaluator.original, [q for q in queries if not q.expected]
        )

    first, second = await together([positives(), near_misses()])
    scores = first | second
    require_answers(scores.values())
    return scores


async def require_signal(evaluator: Evaluator, host: str, positives: Scores) -> None:
    """If no positive fires, ask for a skill by name to tell a dead host from a bad description."""
    if evaluator.hosts[host].info.proxy or _has_loaded(evaluator, host):
        return
    answered = [score for score in positives.values() if score.host == host and score.answered]
    wanted = {name for score in answered for name in score.query.expected}
    listed = wanted.intersection(evaluator.listing(host, evaluator.original))
    if not listed:
        return
    name = min(listed)
    skill = evaluator.collection.by_name[name]
    noun = "subagent" if skill.kind == "agent" else "skill"
    text = f"Use the {name} {noun} now, before anything else. It is for: {skill.description}"
    control = Query(id=f"control-{name}", text=text, expected=frozenset([name]), owner=name)
    for runs in range(1, CONTROL_RUNS + 1):
        score = await evaluator.sample(host, evaluator.original, control, runs, _CONTROL)
        if score.right:
            return
    require_answers([score], "control runs")
    evaluator.runner.retire(evaluator.hosts[host].info)  # or these misses would outlive the repair
    raise NoSignalError(
        f"{host} gave no signal: it loaded {name} for no query, and not even in a control run "
        "that asked for it by name. The fault is in the set-up, not the description. Check that "
        "the host can load skills at all; the traces show what it did."
    )


def _has_loaded(evaluator: Evaluator, host: str) -> bool:
    """Whether any run so far has loaded a router, or a skill that some query expects."""
    so_far = [s for s in evaluator.scores(evaluator.original).values() if s.host == host]
    expected = {name for score in so_far for name in score.query.expected}
    loaded = {name for score in so_far for run in score.answered for name in run.loaded}
    return not loaded.isdisjoint(expected | evaluator.collection.routers)


async def ignores_wording(
    evaluator: Evaluator, host: str, skill: str, scores: Sequence[QueryScore]
) -> bool:
    """Whether queries that load a skill still do once its description says nothing."""
    slots = [s for s in evaluator.collection.slots if s.skill == skill and s.kind != "new_file"]
    variant = evaluator.variant({slot.id: _BLAND_TEXT for slot in slots}, "control")
    asked = await together(
        evaluator.sample(host, variant, score.query, 1, _CONTROL) for score in scores[:CONTROL_RUNS]
    )
    return all(score.triggers(skill) for score in asked)
