"""A made-up collection, host and rewriter, for driving the real search code quickly."""

import asyncio
import random
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import blake2b
from pathlib import Path
from typing import Any

from optimizer.config import RunSpec
from optimizer.hosts.base import Task
from optimizer.measure.budget import Budget
from optimizer.measure.meter import Meter
from optimizer.measure.runner import Runner
from optimizer.model.collection import Collection, Listed, Skill, Slot
from optimizer.model.observation import Observation, Provider
from optimizer.model.query import Query, QuerySet, Split
from optimizer.rewriters.base import Brief, Rewrite
from optimizer.search.study import Chooser, by_optuna
from optimizer.search.tune import Search
from optimizer.search.writer import Writer

ORIGINAL = "The original."
STEADY = (0.985, 0.015)
"""Chances of a right run on a query that a text handles, and on one that it does not.
Three runs then agree 96% of the time, as published Claude Code runs do."""
FLAKY = (0.8, 0.25)

Rates = Mapping[str, float]
"""Query text to the chance of a right run."""


class MemoryRecords:
    """The store's behaviour without its database, which would be most of a trial's time."""

    def __init__(self) -> None:
        self._observations: dict[str, dict[tuple[str, int], Observation]] = defaultdict(dict)
        self._replies: dict[str, str] = {}
        self._generations: dict[str, str] = {}
        self._ordinals: dict[str, int] = {}
        self._highest: Counter[str] = Counter()

    def observations(self, scene: str) -> dict[tuple[str, int], Observation]:
        return dict(self._observations[scene])

    def add_observation(
        self, scene: str, prompt: str, repeat: int, observation: Observation
    ) -> None:
        if observation.error is None:
            self._observations[scene].setdefault((prompt, repeat), observation)

    def reply(self, key: str) -> str | None:
        return self._replies.get(key)

    def add_reply(self, key: str, text: str) -> None:
        self._replies[key] = text

    def generation(self, scope: str) -> str:
        return self._generations.get(scope, "")

    def renew(self, scope: str, token: str) -> None:
        self._generations[scope] = token

    def ordinal(self, key: str, series: Sequence[str]) -> int:
        if key not in self._ordinals:
            self._ordinals[key] = 1 + max(self._highest[name] for name in series)
            for name in series:
                self._highest[name] = self._ordinals[key]
        return self._ordinals[key]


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
    info: Provider = Provider(label="simulated", identity="simulated", route="nobody")  # noqa: RUF009
    rates: dict[str, Rates] = field(default_factory=dict)
    briefs: list[Brief] = field(default_factory=list)
    _asked: Counter[tuple[str, str]] = field(default_factory=Counter)

    def __post_init__(self) -> None:
        self.rates[ORIGINAL] = self.original
        self._by_text = {query.text: query for query in self.queries}
        self.names = tuple(dict.fromkeys(str(query.owner) for query in self.queries))
        self.collection = Collection(
            root=Path(),
            skills=tuple(Skill(name=n, description=ORIGINAL, path=Path(n)) for n in self.names),
            slots=tuple(
                Slot(id=name, kind="description", skill=name, text=ORIGINAL, file=Path(name))
                for name in self.names
            ),
        )

    def listing(self, collection: Collection) -> tuple[Listed, ...]:
        return tuple(Listed(name=name, shown="", state="whole") for name in self.names)

    async def observe(self, collection: Collection, prompt: str) -> Observation:
        query = self._by_text.get(prompt)
        if query is None:  # a control run, which asks for a skill by name
            return Observation(loaded=self.names)
        text = collection.by_name[str(query.owner)].description
        run = self._asked[text, prompt]
        self._asked[text, prompt] += 1
        loads = text in self.rates and self.is_right(text, prompt, run) == bool(query.expected)
        return Observation(loaded=(str(query.owner),) * loads)

    async def perform(self, collection: Collection, task: Task) -> Observation:
        raise NotImplementedError("A simulated host does no real work.")

    async def close(self) -> None:
        return None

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
        digest = blake2b(f"{self.seed} {text} {prompt} {run}".encode(), digest_size=6).digest()
        return int.from_bytes(digest) / 2**48 < self.rates[text][prompt]

    def search(
        self, records: MemoryRecords | None = None, choose: Chooser = by_optuna, **options: Any
    ) -> Search:
        """Run the product's own search. `options` are RunSpec's."""
        spec, records = RunSpec(path=Path(), **options), records or MemoryRecords()
        query_set = QuerySet(targets=self.names, queries=tuple(self.queries))

        async def run() -> Search:
            token = f"token {self._asked.total()}" if spec.fresh else None
            budget = Budget(spec.max_runs)
            runner = Runner(records, budget, fresh_token=token, concurrency=spec.concurrency)
            meter = Meter(
                runner,
                [self],
                self.collection,
                runs=spec.runs,
                threshold=spec.threshold,
                stop_early=spec.protocol == "race",
            )
            writer = Writer(self, "simulated", records, "simulated")
            search = Search(meter, query_set, spec, writer, choose=choose)
            await search.run()
            return search

        return asyncio.run(run())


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
