"""Worlds in which each text gives each of the author's queries a fixed chance of a right run."""

import random
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from experiments.simulator.host import SimulatedHost, draw
from experiments.simulator.search import MemoryRecords, Searched, collection_of, run_search
from optimizer.core.collection import Collection
from optimizer.core.query import Query, Split
from optimizer.rewrite.brief import Brief, Rewrite

ORIGINAL = "The original."
STEADY = (0.985, 0.015)
"""Chances of a right run on a query that a text handles, and on one that it does not.
Three runs then agree 96% of the time, as published Claude Code runs do."""
FLAKY = (0.8, 0.25)

Rates = Mapping[str, float]
"""Query text to the chance of a right run."""


def make_queries(skill: str, count: int, test: int = 0) -> list[Query]:
    """Half positive and half near-misses, split 60/40, and `test` more in the test split."""
    half = count // 2
    splits: list[Split] = ["train" if n < round(half * 0.6) else "validation" for n in range(half)]
    splits += ["test"] * (test // 2)
    return [
        Query(
            id=f"{skill} {label} {number}",
            text=f"{skill} {label} {number}",
            owner=skill,
            split=split,
            **{label: frozenset([skill])},
        )
        for label in ("expected", "forbidden")
        for number, split in enumerate(splits)
    ]


@dataclass
class World:
    """A host on which each description gives each of its skill's queries a fixed rate.

    It is also the rewriter: `write` gives the rates of a skill's nth rewrite, given its brief.
    """

    seed: int
    queries: Sequence[Query]
    original: Rates
    write: Callable[[str, int, Brief | None], Rates]
    rates: dict[str, Rates] = field(default_factory=dict)
    briefs: list[Brief] = field(default_factory=list)
    _asked: Counter[tuple[str, str]] = field(default_factory=Counter)

    def __post_init__(self) -> None:
        self.rates[ORIGINAL] = self.original
        self._by_text = {query.text: query for query in self.queries}
        self.names = tuple(dict.fromkeys(str(query.owner) for query in self.queries))
        self.collection = collection_of(dict.fromkeys(self.names, ORIGINAL))
        self.host = SimulatedHost(self._decide)

    def _decide(self, collection: Collection, prompt: str, earlier: int) -> Sequence[str]:
        query = self._by_text.get(prompt)
        if query is None:  # a control run, which asks for a skill by name
            return self.names
        text = collection.by_name[str(query.owner)].description
        run = self._asked[text, prompt]
        self._asked[text, prompt] += 1
        loads = text in self.rates and self.is_right(text, prompt, run) == bool(query.expected)
        return [str(query.owner)] if loads else []

    async def rewrite(self, brief: Brief) -> Rewrite:
        self.briefs.append(brief)
        return Rewrite(text=self.text_of(brief.skill.name, len(brief.attempts), brief))

    def text_of(self, skill: str, number: int, brief: Brief | None = None) -> str:
        text = f"Rewrite {number + 1} of {skill}."
        if text not in self.rates:
            self.rates[text] = self.write(skill, number, brief)
        return text

    def is_right(self, text: str, prompt: str, run: int) -> bool:
        """The nth run of a text and a query is the same draw, in whatever order it is asked."""
        return draw(self.seed, text, prompt, run) < self.rates[text][prompt]

    def search(self, records: MemoryRecords | None = None, **options: Any) -> Searched:
        return run_search(self.host, self.collection, self.queries, self, records, **options)


def fixed_protocol_leader(world: World, rewrites: int, runs: int = 3) -> list[str] | None:
    """The texts that tie for the lead when every query is run `runs` times for every text.

    It shares no code with the product, but sees the same draws.
    """

    def passes(text: str, split: Split) -> int:
        asked = [query.text for query in world.queries if query.split == split]
        rights = [sum(world.is_right(text, prompt, run) for run in range(runs)) for prompt in asked]
        return sum(right > runs / 2 for right in rights)

    texts = [world.text_of(world.names[0], number) for number in range(rewrites)]
    floor = passes(ORIGINAL, "train")
    scores = {text: passes(text, "validation") for text in texts if passes(text, "train") >= floor}
    best = max(scores.values(), default=0)
    if best <= passes(ORIGINAL, "validation"):
        return None
    return [text for text, score in scores.items() if score == best]


def rates_missing(queries: Sequence[Query], missed: set[str], host: tuple[float, float]) -> Rates:
    return {query.text: host[query.text in missed] for query in queries}


def scenario(
    seed: int,
    *,
    kind: str,
    host: tuple[float, float] = STEADY,
    size: int = 20,
    rewrites: int = 4,
    skills: int = 1,
    improvable: int = 1,
    fixes: float = 0.8,
    test: int = 0,
) -> World:
    """The original misses half of each skill's positives.

    `same`: every rewrite has the original's rate on every query.
    `shuffled`: each text misses each positive with a chance of a half, so none is better.
    `gain`: for the first `improvable` skills, one rewrite cures `fixes` of those misses.
    """
    rng = random.Random(seed)
    own = {f"s{number}": make_queries(f"s{number}", size, test) for number in range(skills)}
    queries = [query for some in own.values() for query in some]
    missed, cured, lucky = {}, {}, {}
    for name, some in own.items():
        positives = [query.text for query in some if query.expected]
        misses = rng.sample(positives, len(positives) // 2)
        if kind == "shuffled":
            misses = [text for text in positives if rng.random() < 0.5]
        missed[name], cured[name] = set(misses), set(misses[: round(len(misses) * fixes)])
        lucky[name] = rng.randrange(rewrites) if kind == "gain" and len(lucky) < improvable else -1

    def write(name: str, number: int, brief: Brief | None) -> Rates:
        misses = missed[name] - cured[name] if number == lucky[name] else missed[name]
        if kind == "shuffled":
            dice = random.Random(f"{seed} {name} {number}")
            misses = {query.text for query in own[name] if query.expected and dice.random() < 0.5}
        return rates_missing(own[name], misses, host)

    return World(seed, queries, rates_missing(queries, set().union(*missed.values()), host), write)
