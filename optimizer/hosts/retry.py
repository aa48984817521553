"""The one policy for trying a failed call again."""

import asyncio
import random
from collections.abc import Awaitable, Callable
from itertools import count
from typing import TypeVar

from optimizer.core.errors import HostError
from optimizer.core.observation import ErrorKind, RunError
from optimizer.core.redact import redact

MOST_TRIES = 15
TRIES_WITHOUT_PROGRESS = 6
TRIES_IF_BILLED = 2
QUOTED_CHARS = 400
_TRIES_IN_AN_OUTAGE = 3

_Result = TypeVar("_Result")


class CallError(Exception):
    """One call failed, in a way that need not affect others. `billed` says that it may have
    been paid for all the same; `wait` replaces the usual pause before the next try."""

    def __init__(
        self,
        kind: ErrorKind,
        message: str,
        *,
        tries: int = MOST_TRIES,
        wait: float | None = None,
        billed: bool = False,
    ) -> None:
        super().__init__(message)
        self.error = RunError(kind=kind, message=redact(message)[:QUOTED_CHARS])
        self.tries, self.wait, self.billed = tries, wait, billed


class Retrier:
    """Repeats the smallest thing that can be repeated: an API's request, or a program's run.

    It is shared by all calls to one provider. While other calls get through, a failure is bad
    luck and is tried many times. While none does, the provider is down, and trying for long would
    only put off saying so.
    """

    def __init__(self) -> None:
        self._successes = 0
        self._down = False
        self._lasting: HostError | None = None

    async def call(
        self,
        send: Callable[[], Awaitable[_Result]],
        on_retry: Callable[[RunError], None] = lambda error: None,
    ) -> _Result:
        """Raises the last CallError, or a HostError, which all later calls then raise too."""
        successes, futile, attempts = self._successes, 0, count(1)
        while not self._lasting:
            attempt = next(attempts)
            try:
                result = await send()
            except HostError as error:
                self._lasting = error
                raise
            except CallError as failure:
                futile = futile + 1 if successes == self._successes else 1
                successes = self._successes
                if futile >= (_TRIES_IN_AN_OUTAGE if self._down else TRIES_WITHOUT_PROGRESS):
                    self._down = True
                    raise
                if attempt >= failure.tries:
                    raise
                on_retry(failure.error)
                await asyncio.sleep(_pause(failure, attempt))
            else:
                self._successes += 1
                self._down = False
                return result
        raise self._lasting


def _pause(failure: CallError, attempt: int) -> float:
    if failure.wait is not None:
        return failure.wait
    first, longest = (1, 30) if failure.error.kind == "rate_limit" else (0.25, 4)
    return min(first * 2.0 ** (attempt - 1), longest) * random.uniform(0.75, 1.25)
