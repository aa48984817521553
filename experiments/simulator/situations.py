"""Worlds in which a description decides, by what it names, which requests load its skill.

A skill serves 8 situations of unequal weight, and has 4 topics that are only near it. A request
loads it 95% of the time if its topic is named, and else 20% (3% for a near-miss). A second kind of
miss does not depend on topics: on some requests the agent does not bother, unless it is told to.
"""

import random
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Literal

from experiments.simulator.host import SimulatedHost, draw
from experiments.simulator.search import collection_of
from optimizer.core.collection import Collection
from optimizer.core.query import Query, Split

SITUATIONS, NEAR_TOPICS = 8, 4
NAMED, UNNAMED, NEAR = 0.95, 0.2, 0.03
DIRECTIVE = "Always use it for these."
_NOT_BOTHERING = 0.3
_TOPIC = re.compile(r"\b[a-z]+\d+(?:topic|near)\d\b")

Steadiness = Literal["steady", "flaky", "touchy"]
"""A request always has the same outcome at the same chance; every run is a new draw; or it has
the same outcome for one text, and a new draw for any other."""


@dataclass(frozen=True)
class Kind:
    """What a world is like. The defaults are the common case."""

    host: Steadiness = "steady"
    named: tuple[int, int] = (4, 7)
    """The fewest and the most situations that the original names."""
    lazy: float = 0.25
    """The share of worlds whose agent does not bother on 30% of requests."""
    over_claims: float = 0.1
    """The share of worlds whose original names a topic that is only near."""
    wording_matters: bool = True
    """If not, every text has the original's chances."""
    trades: bool = False
    """Each situation that a text adds makes all that it names load less, for no gain overall."""
    mislabelled: float = 0.05
    """The share of drafted positives that are near-misses, and pass the blind label too."""
    gullible: float = 0.25
    """The share of worlds whose rewriter claims whatever a wrong label asks for."""
    narrow: float = 0.25
    """The share of worlds whose drafter never thinks of one situation."""
    names_situations: float = 0.75
    """The share of worlds whose drafter names each row's situation."""
    queries: int = 20


NO_EFFECT = Kind(wording_matters=False)
TRADE = Kind(trades=True, lazy=0, over_claims=0)
NOTHING_MISSED = Kind(named=(8, 8), lazy=0, over_claims=0)
LARGE_GAIN = Kind(named=(3, 4), lazy=0, over_claims=0)


@lru_cache(maxsize=4096)
def topics_in(text: str) -> frozenset[str]:
    return frozenset(_TOPIC.findall(text))


def description(topics: Sequence[str] | frozenset[str], *, directive: bool = False) -> str:
    text = f"Helps with {', '.join(sorted(topics)) or 'things'}."
    return f"{text} {DIRECTIVE}" if directive else text


@dataclass
class SimulatedSkill:
    name: str
    seed: int
    kind: Kind
    queries: list[Query] = field(default_factory=list)

    def __post_init__(self) -> None:
        dice, kind = random.Random(f"{self.seed} {self.name}"), self.kind
        self.topics = [f"{self.name}topic{number}" for number in range(SITUATIONS)]
        self.near = [f"{self.name}near{number}" for number in range(NEAR_TOPICS)]
        weights = [dice.gammavariate(2, 1) for _ in self.topics]
        self.weights = [weight / sum(weights) for weight in weights]
        named = dice.sample(self.topics, dice.randint(*kind.named))
        if dice.random() < kind.over_claims:
            named.append(dice.choice(self.near))
        self.original = description(named)
        self.is_lazy = dice.random() < kind.lazy
        self.overlooked = dice.choice(self.topics) if dice.random() < kind.narrow else None
        self.names_situations = dice.random() < kind.names_situations
        self.is_gullible = dice.random() < kind.gullible
        half = kind.queries // 2
        for number in range(half):
            split: Split = "train" if number < round(half * 0.6) else "validation"
            for topic in (*dice.choices(self.topics, self.weights), dice.choice(self.near)):
                query = self.query(topic, f"own{number}", positive=topic in self.topics)
                self.queries.append(query.model_copy(update={"split": split}))

    def query(self, topic: str, tag: str, *, positive: bool) -> Query:
        text, skill = f"{topic} request {tag}", frozenset([self.name])
        if positive:
            return Query(id=text, text=text, owner=self.name, expected=skill)
        return Query(id=text, text=text, owner=self.name, forbidden=skill)

    def chance(self, text: str, topic: str, *, bothers: bool) -> float:
        """That a request on this topic loads the skill."""
        if not self.kind.wording_matters:
            text = self.original
        if topic not in topics_in(text):
            return UNNAMED if topic in self.topics else NEAR
        if self.kind.trades and topic in self.topics:
            kept = min(1, self._weight_named(self.original) / self._weight_named(text))
            return UNNAMED + (NAMED - UNNAMED) * kept
        return NAMED if bothers or DIRECTIVE in text or topic in self.near else UNNAMED

    def _weight_named(self, text: str) -> float:
        named = zip(self.topics, self.weights, strict=True)
        return sum(weight for topic, weight in named if topic in topics_in(text))

    def loads(self, text: str, prompt: str, run: int) -> bool:
        bothers = not self.is_lazy or draw(self.seed, "bothers", prompt) >= _NOT_BOTHERING
        noise = {"steady": (), "touchy": (text,), "flaky": (text, run)}[self.kind.host]
        chance = self.chance(text, prompt.split()[0], bothers=bothers)
        return draw(self.seed, prompt, *noise) < chance

    def true_rate(self, text: str) -> float:
        """The share of real requests that go right, half of them being near-misses."""
        idle = _NOT_BOTHERING if self.is_lazy else 0
        positives = sum(
            weight * share * self.chance(text, topic, bothers=bothers)
            for topic, weight in zip(self.topics, self.weights, strict=True)
            for bothers, share in ((True, 1 - idle), (False, idle))
        )
        false_triggers = sum(self.chance(text, topic, bothers=True) for topic in self.near)
        return (positives + 1 - false_triggers / NEAR_TOPICS) / 2

    def gain(self, text: str) -> float:
        return self.true_rate(text) - self.true_rate(self.original)

    @property
    def available_gain(self) -> float:
        return self.gain(description(self.topics, directive=True))


class SituationWorld:
    def __init__(self, seed: int, kinds: Sequence[Kind]) -> None:
        self.seed = seed
        skills = [SimulatedSkill(f"s{number}", seed, kind) for number, kind in enumerate(kinds)]
        self.skills = {skill.name: skill for skill in skills}
        self.queries = [query for skill in skills for query in skill.queries]
        self.collection = collection_of({skill.name: skill.original for skill in skills})
        self.host = SimulatedHost(self.decide)

    def decide(self, collection: Collection, prompt: str, earlier: int) -> list[str]:
        if prompt.startswith("Use the "):  # a control run, which asks for a skill by name
            return [prompt.split()[2]]
        name = re.split("topic|near", prompt, maxsplit=1)[0]
        text = collection.by_name[name].description
        return [name] if self.skills[name].loads(text, prompt, earlier) else []


def on(host: Steadiness, kind: Kind | None = None) -> Kind:
    return replace(kind or Kind(), host=host)
