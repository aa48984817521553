"""The local host: a small, deterministic proxy for an agent's choice of skill."""

import asyncio
from functools import cached_property
from importlib.resources import files
from typing import TYPE_CHECKING

from optimizer.config import AGENTS, RunSpec
from optimizer.errors import InputError
from optimizer.hosts.base import Task
from optimizer.hosts.listing import listing_for
from optimizer.model.base import Frozen, fingerprint
from optimizer.model.collection import Collection, Listed
from optimizer.model.observation import Observation, Provider, Usage

if TYPE_CHECKING:
    from optimizer.hosts.local_choice import Chooser, Scene

COEFFICIENTS_FILE = "local_coefficients.json"

_MAX_CACHED_SKILLS = 10_000
_FREE = Usage(cost=0)


class Coefficients(Frozen):
    """A logistic model of whether a skill loads."""

    intercept: float
    weights: dict[str, float]


class LocalHost:
    def __init__(self, spec: RunSpec) -> None:
        self._spec = spec
        self._coefficients = Coefficients.model_validate_json(
            files("optimizer.hosts").joinpath(COEFFICIENTS_FILE).read_bytes()
        )
        self._scenes: dict[str, Scene] = {}
        self._preparing = asyncio.Lock()

    @cached_property
    def info(self) -> Provider:
        from optimizer.providers.embeddings import MODEL, model_identity

        spec = self._spec
        return Provider(
            label="local",
            identity=fingerprint(
                *("local", model_identity(spec.local_model), self._coefficients.model_dump()),
                *(spec.listing, spec.listing_budget, spec.max_turns),
            ),
            version=MODEL,
            route="nobody (runs locally)",
            paid=False,
            run_cost=0,
            concurrency=1,
            proxy=True,
        )

    def listing(self, collection: Collection) -> tuple[Listed, ...]:
        return listing_for(self._spec.listing, collection, self._spec.listing_budget)

    async def observe(self, collection: Collection, prompt: str) -> Observation:
        await asyncio.sleep(0)  # nothing below waits, and a cancellation needs a way in
        scene = await self._scene(collection)
        loaded, account = self._chooser.choose(scene, prompt, self._spec.max_turns)
        return Observation(loaded=loaded, usage=_FREE, trace=account)

    async def perform(self, collection: Collection, task: Task) -> Observation:
        raise InputError(
            "The local host only scores descriptions and cannot carry out a task. Pass --host "
            f"with one of {', '.join(AGENTS)}, anthropic:MODEL, openai:MODEL or command:LINE."
        )

    async def close(self) -> None:
        self._scenes.clear()

    @cached_property
    def _chooser(self) -> "Chooser":
        from optimizer.hosts.local_choice import Chooser

        model = self._coefficients
        return Chooser(self._spec.local_model, model.intercept, model.weights)

    async def _scene(self, collection: Collection) -> "Scene":
        """The collection, indexed. Those least recently used make room for a new one."""
        async with self._preparing:
            scene = self._scenes.pop(collection.digest, None)
            if scene is None:
                scene = await self._prepare(collection)
                room = max(_MAX_CACHED_SKILLS // max(len(collection.by_name), 1), 2)
                while len(self._scenes) >= room:
                    del self._scenes[next(iter(self._scenes))]
            self._scenes[collection.digest] = scene
            return scene

    async def _prepare(self, collection: Collection) -> "Scene":
        chooser = await asyncio.to_thread(lambda: self._chooser)
        return await chooser.prepare(self.listing(collection), collection.maps)
