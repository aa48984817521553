"""Await many things at once."""

import asyncio
from collections.abc import AsyncIterator, Coroutine, Iterable
from typing import Any, TypeVar

_T = TypeVar("_T")


async def together(jobs: Iterable[Coroutine[Any, Any, _T]]) -> list[_T]:
    """Results in order. The first failure cancels the rest, and is raised as itself."""
    listed = list(jobs)
    if len(listed) == 1:
        return [await listed[0]]
    tasks = [asyncio.create_task(job) for job in listed]
    try:
        return await asyncio.gather(*tasks)
    except BaseException:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        raise


async def interleaved(streams: Iterable[AsyncIterator[_T]]) -> AsyncIterator[_T]:
    """One item of each stream, all awaited at once; then the next of each, until all have ended."""

    async def step(stream: AsyncIterator[_T]) -> list[_T]:
        async for item in stream:
            return [item]
        return []

    live = list(streams)
    while live:
        steps = await together(map(step, live))
        live = [stream for stream, items in zip(live, steps, strict=True) if items]
        for items in filter(None, steps):
            yield items[0]
