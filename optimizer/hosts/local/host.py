"""The local host: a small, deterministic proxy for an agent's choice of skill."""

import asyncio
from functools import cached_property
from importlib.resources import files
from importlib.util import find_spec
from typing import TYPE_CHECKING

from cachetools import LRUCache

from optimizer.core.backends import AGENTS
from optimizer.core.base import Frozen, fingerprint
from optimizer.core.collection import Collection, Listed
from optimizer.core.errors import InputError
from optimizer.core.observation import Estimate, Observation, Provider, Usage
from optimizer.core.spec import RunSpec
from optimizer.hosts.base import Task
from optimizer.hosts.listing import listing_for

if TYPE_CHECKING:
    from optimizer.hosts.local.choice import Chooser, Menus

COEFFICIENTS_FILE = "coefficients.json"

_MAX_CACHED_SKILLS = 10_000
_FREE = Usage(cost=0)


class Coefficients(Frozen):
    """A logistic model of whether a skill loads."""

    intercept: float
    weights: dict[str, float]


class LocalHost:
    def __init__(self, spec: RunSpec) -> None:
        _require_runtime()
        self._spec = spec
        self._coefficients = Coefficients.model_validate_json(
            files("optimizer.hosts.local").joinpath(COEFFICIENTS_FILE).read_bytes()
        )
        self._menus: LRUCache[str, Menus] = LRUCache(_MAX_CACHED_SKILLS, getsizeof=_size_of)
        self._preparing = asyncio.Lock()

    @cached_property
    def info(self) -> Provider:
        from optimizer.hosts.local.embeddings import MODEL, model_identity

        spec = self._spec
        return Provider(
            label="local",
            identity=fingerprint(
                *("local", model_identity(spec.local_model), self._coefficients.model_dump()),
                *(spec.listing, spec.listing_budget, spec.max_turns, "with margins"),
            ),
            version=MODEL,
            route="nobody (runs locally)",
            paid=False,
            concurrency=1,
            proxy=True,
        )

    def estimate(self, collection: Collection, prompt: str) -> Estimate | None:
        return Estimate(likely=0, most=0)

    def listing(self, collection: Collection) -> tuple[Listed, ...]:
        return listing_for(self._spec.listing, collection, self._spec.listing_budget)

    async def observe(self, collection: Collection, prompt: str) -> Observation:
        await asyncio.sleep(0)  # nothing below waits, and a cancellation needs a way in
        prepared = await self._menus_for(collection)
        loaded, unsure, account = self._chooser.choose(prepared, prompt, self._spec.max_turns)
        return Observation(loaded=loaded, unsure=unsure, usage=_FREE, trace=account)

    async def perform(self, collection: Collection, task: Task) -> Observation:
        raise InputError(
            "The local host only scores descriptions and cannot carry out a task. Pass --host "
            f"with one of {', '.join(AGENTS)}, anthropic:MODEL, openai:MODEL or command:LINE."
        )

    async def close(self) -> None:
        self._menus.clear()

    @cached_property
    def _chooser(self) -> "Chooser":
        from optimizer.hosts.local.choice import Chooser

        model = self._coefficients
        return Chooser(self._spec.local_model, model.intercept, model.weights)

    async def _menus_for(self, collection: Collection) -> "Menus":
        """The collection, indexed. Those least recently used make room for a new one."""
        async with self._preparing:
            if collection.layout_digest not in self._menus:
                self._menus[collection.layout_digest] = await self._prepare(collection)
            return self._menus[collection.layout_digest]

    async def _prepare(self, collection: Collection) -> "Menus":
        chooser = await asyncio.to_thread(lambda: self._chooser)
        return await chooser.prepare(self.listing(collection), collection.maps)


def _size_of(prepared: "Menus") -> int:
    """In skills. Two always fit, so that an original and a candidate can take turns."""
    return min(len(prepared.listed) + 1, _MAX_CACHED_SKILLS // 2)


def _require_runtime() -> None:
    if not find_spec("onnxruntime"):
        raise InputError(
            "The local host needs onnxruntime, which is not installed; it may have no build for "
            "this Python on this machine. Try `pip install onnxruntime`, install on Python 3.13 "
            "(`uv tool install --python 3.13 description-optimizer`), or name another --host."
        )
