"""Use the store from the event loop, which must not stand still while the store does."""

import asyncio
from collections.abc import Callable
from contextvars import ContextVar
from typing import ParamSpec, TypeVar

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

must_not_wait = ContextVar("must_not_wait", default=False)


class WouldWaitError(Exception):
    """The store is locked or remote, and nothing was done."""


async def unblocked(
    call: Callable[_Arguments, _Result], *args: _Arguments.args, **kwargs: _Arguments.kwargs
) -> _Result:
    """Make an idempotent call to the store: at once if it is free, and else in a thread."""
    token = must_not_wait.set(True)
    try:
        return call(*args, **kwargs)
    except WouldWaitError:
        pass
    finally:
        must_not_wait.reset(token)
    return await asyncio.to_thread(call, *args, **kwargs)
