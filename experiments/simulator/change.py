"""A collection of 40 skills, a change to it, and the gate's own decision code."""

import asyncio
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from experiments.simulator.host import SimulatedHost, draw
from experiments.simulator.search import MemoryRecords, collection_of
from experiments.simulator.situations import Steadiness
from optimizer.change.difference import ShownDifference
from optimizer.change.judge import Judge
from optimizer.change.labels import Labels, join_labels
from optimizer.change.selection import select
from optimizer.core.collection import Collection
from optimizer.core.query import Query
from optimizer.hosts.base import Host
from optimizer.measure.evaluator import Evaluator, Variant
from optimizer.measure.runner import Runner
from optimizer.measure.spend import Spending

SKILLS, POSITIVES = 40, 10
_HALF = POSITIVES // 2
_TOPIC = re.compile(r"(?:topic|synonym)(\d+x\d+)")


class Noise(NamedTuple):
    steadiness: Steadiness
    named: float
    """The chance that a request loads a skill which names its topic. The rest is a near-miss's."""
    unnamed: float
    """The chance that it loads its own skill all the same."""


class Verdict(NamedTuple):
    at_fault: frozenset[str]
    runs: int


def topics(skill: int, count: int = POSITIVES, word: str = "topic") -> str:
    return " ".join(f"{word}{skill}x{number}" for number in range(count))


def harmless(count: int) -> Callable[[int], Mapping[str, str]]:
    def edit(skill: int) -> Mapping[str, str]:
        edited = ((skill + step) % SKILLS for step in range(count))
        return {f"s{number}": f"Use this for {topics(number)}." for number in edited}

    return edit


def loses_half(skill: int) -> Mapping[str, str]:
    return {f"s{skill}": f"Helps with {topics(skill, _HALF)}."}


def takes_half(*, is_new: bool, word: str = "topic") -> Callable[[int], Mapping[str, str]]:
    """With `synonym`, the thief shares no word with the queries that it takes."""

    def edit(skill: int) -> Mapping[str, str]:
        victim = (skill + 17) % SKILLS
        taken = sorted(topics(victim, word=word).split(), key=lambda topic: draw(skill, topic))
        own = "" if is_new else topics(skill)
        return {"new" if is_new else f"s{skill}": f"Helps with {own} {' '.join(taken[:_HALF])}."}

    return edit


def trial(seed: int, noise: Noise, edit: Callable[[int], Mapping[str, str]]) -> Verdict:
    before = {f"s{number}": f"Helps with {topics(number)}." for number in range(SKILLS)}
    old, new = collection_of(before), collection_of({**before, **edit(seed % SKILLS)})

    def decide(collection: Collection, prompt: str, earlier: int) -> list[str]:
        kind, topic = prompt.split()[:2]
        owner, topic = (
            f"s{topic.removeprefix('topic').partition('x')[0]}",
            topic.removeprefix("topic"),
        )
        loaded = []
        for skill in collection.skills:
            is_named = topic in _topics_in(skill.description)
            if skill.name != owner and (kind == "near" or not is_named):
                continue
            chance = (
                1 - noise.named if kind == "near" else noise.named if is_named else noise.unnamed
            )
            keys = {
                "steady": (),
                "touchy": (skill.description,),
                "flaky": (collection.digest, earlier),
            }
            if draw(seed, skill.name, prompt, *keys[noise.steadiness]) < chance:
                loaded.append(skill.name)
        return loaded

    return asyncio.run(judge_change(SimulatedHost(decide), old, new, _labels()))


async def judge_change(
    host: Host,
    old: Collection,
    new: Collection,
    labels: Labels,
    records: MemoryRecords | None = None,
) -> Verdict:
    runner = Runner(records or MemoryRecords(), Spending())
    evaluator = Evaluator(runner, [host], new, runs=1, threshold=0.5, repeats="all")
    difference, asked = ShownDifference(old, new), {skill.name for skill in new.skills}
    judge = Judge(evaluator, (Variant("old", old), evaluator.original), difference, labels, asked)
    selection = select(difference, labels.queries, asked, {}, free=host.info.proxy)
    await judge.run(selection)
    if judge.failing:
        await judge.follow_up(selection)
    return Verdict(frozenset(charge.skill for charge in judge.failing), runner.counts.launched)


@cache
def _topics_in(description: str) -> frozenset[str]:
    return frozenset(_TOPIC.findall(description))


@cache
def _labels() -> Labels:
    queries: Sequence[Query] = [
        Query(id=text, text=text, owner=f"s{skill}", **{label: frozenset([f"s{skill}"])})
        for skill in range(SKILLS)
        for topic in topics(skill).split()
        for text, label in ((f"do {topic}", "expected"), (f"near {topic}", "forbidden"))
    ]
    return join_labels(queries, queries, {})
