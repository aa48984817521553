"""A host and a text model in this process, each of which answers by a given function."""

from collections import Counter
from collections.abc import Callable, Iterable
from hashlib import blake2b

from optimizer.core.collection import Collection, Listed
from optimizer.core.observation import (
    Completion,
    Estimate,
    ModelTask,
    Observation,
    Provider,
    Usage,
)
from optimizer.hosts.base import Task

Decide = Callable[[Collection, str, int], Observation | Iterable[str]]
"""Given the skills, a prompt and how often the two were asked before: the run, or what loads."""


def draw(*key: object) -> float:
    """A number from 0 to 1 that depends on the key alone, and so not on the order of asking."""
    digest = blake2b(" ".join(map(str, key)).encode(), digest_size=6).digest()
    return int.from_bytes(digest) / 2**48


class SimulatedHost:
    def __init__(self, decide: Decide, label: str = "simulated", cost: float | None = None) -> None:
        self.decide, self.cost = decide, cost
        self.info = Provider(label=label, identity=label, route="nobody")
        self.asked: Counter[tuple[str, str]] = Counter()
        self.on_run: Callable[[], None] = lambda: None

    def estimate(self, collection: Collection, prompt: str) -> Estimate | None:
        return None if self.cost is None else Estimate(likely=self.cost, most=self.cost)

    def listing(self, collection: Collection) -> tuple[Listed, ...]:
        skills = collection.skills
        return tuple(Listed(name=s.name, shown=s.description, state="whole") for s in skills)

    async def observe(self, collection: Collection, prompt: str) -> Observation:
        self.on_run()
        earlier = self.asked[collection.digest, prompt]
        self.asked[collection.digest, prompt] += 1
        answer = self.decide(collection, prompt, earlier)
        if isinstance(answer, Observation):
            return answer
        return Observation(loaded=tuple(answer), usage=Usage(cost=self.cost))

    async def perform(self, collection: Collection, task: Task) -> Observation:
        raise NotImplementedError("A simulated host does no real work.")

    async def close(self) -> None:
        return None


class SimulatedModel:
    def __init__(self, reply: Callable[[ModelTask, str], str]) -> None:
        self.reply = reply
        self.info = Provider(label="simulated model", identity="model", route="nobody")
        self.calls: list[tuple[ModelTask, str]] = []

    def estimate(self, prompt: str) -> Estimate | None:
        return Estimate(likely=0, most=0)

    async def complete(self, prompt: str, task: ModelTask) -> Completion:
        self.calls.append((task, prompt))
        return Completion(text=self.reply(task, prompt))

    async def close(self) -> None:
        return None
