"""Order the repeats of a prompt so that each finds the one before it in the model's cache."""

import asyncio
from collections.abc import AsyncIterator, Hashable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field


@dataclass
class _Repeats:
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    unfinished: int = 0
    has_place: bool = False


class RepeatQueue:
    """A prompt keeps one of `places` until all its repeats are done, as a cache soon expires."""

    def __init__(self, places: int) -> None:
        self._places = asyncio.Semaphore(places)
        self._prompts: dict[Hashable, _Repeats] = {}

    @asynccontextmanager
    async def turn(self, prompt: Hashable) -> AsyncIterator[None]:
        repeats = self._prompts.setdefault(prompt, _Repeats())
        repeats.unfinished += 1
        try:
            async with repeats.lock:
                if not repeats.has_place:
                    await self._places.acquire()
                    repeats.has_place = True
                yield
        finally:
            repeats.unfinished -= 1
            if not repeats.unfinished:
                del self._prompts[prompt]
                if repeats.has_place:
                    self._places.release()
