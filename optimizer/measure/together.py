"""Await many things at once."""

import asyncio
from collections.abc import Coroutine, Iterable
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
