"""Which failures of an HTTP API are tried again, and after how long."""

import random
import re
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from typing import TypeVar

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type

from optimizer.errors import HostError, UsageLimitError
from optimizer.model.observation import ErrorKind, RunError
from optimizer.redact import redact

MOST_TRIES = 15
TRIES_WITHOUT_PROGRESS = 6
_TRIES_IN_AN_OUTAGE = 3
TRIES_IF_BILLED = 2  # a call that timed out or came back garbled may have been paid for
_LONGEST_WAIT = 120
_A_YEAR = 365 * 86_400
_QUOTED_CHARS = 400

_NO_CREDIT = re.compile(r"credit balance|insufficient[_ ](quota|credit|balance|funds)", re.I)
_USAGE_LIMIT = re.compile(r"reached your [\w ]*usage limit", re.I)
_WRONG_MODEL = re.compile(
    r"model[_ ]not[_ ]found|(unknown|invalid|not a valid) model|model identifier is invalid"
    r"|model \S+ (does not exist|not found)|does not support tools|on-demand throughput",
    re.I,
)
_WRONG_KEY = re.compile(
    r"api[_ ]key[_ ](not valid|invalid)|(incorrect|invalid)[_ ]api[_ ]key", re.I
)

_Result = TypeVar("_Result")


class CallError(Exception):
    """One call failed, in a way that need not affect others."""

    def __init__(
        self, kind: ErrorKind, message: str, *, tries: int = MOST_TRIES, wait: float | None = None
    ) -> None:
        super().__init__(message)
        self.error = RunError(kind=kind, message=redact(message)[:_QUOTED_CHARS])
        self.tries = tries
        self.wait = wait


def status_error(
    label: str, key: str, status: int, headers: Mapping[str, str], body: object
) -> CallError | HostError:
    """What an HTTP error means. `key` names the credential, for the remedy."""
    whole = str(body)
    said = f"HTTP {status}: {redact(_message_in(body))[:_QUOTED_CHARS]}"
    wait = _retry_after(headers)
    if status == 402 or (status < 500 and _NO_CREDIT.search(whole)):
        return HostError(f"{label}: the account has no credit ({said}). Add some, and run again.")
    if status == 400 and _USAGE_LIMIT.search(whole):
        return UsageLimitError(f"{label}: the account's usage limit is reached ({said}).")
    if status in (401, 403) or (status == 400 and _WRONG_KEY.search(whole)):
        return HostError(f"{label}: access was refused ({said}). Check {key}.")
    if status == 404 or (status in (400, 422) and _WRONG_MODEL.search(whole)):
        return HostError(
            f"{label}: the model cannot be used ({said}). Check its name and the base URL."
        )
    passing = status in (408, 409, 429) or status >= 500
    passing = {"true": True, "false": False}.get(headers.get("x-should-retry", ""), passing)
    if passing and wait is not None and wait > _LONGEST_WAIT:
        resets_at = datetime.now(UTC) + timedelta(seconds=min(wait, _A_YEAR))
        return UsageLimitError(
            f"{label}: the server asks us to wait until {resets_at:%Y-%m-%d %H:%M} UTC ({said}). "
            "Run the same command then; finished runs are kept.",
            resets_at,
        )
    kind: ErrorKind = "rate_limit" if status == 429 else "api"
    return CallError(kind, said, tries=MOST_TRIES if passing else 1, wait=wait)


class Retrier:
    """The one retry layer of a client, shared by all its calls.

    While other calls get through, a failure is bad luck and is tried many times. While none does,
    the server is down, and trying for long would only put off saying so.
    """

    def __init__(self) -> None:
        self._successes = 0
        self._down = False
        self._lasting: HostError | None = None

    async def call(
        self, send: Callable[[], Awaitable[_Result]], on_retry: Callable[[RunError], None]
    ) -> _Result:
        """Raises the last CallError, or a HostError, which all later calls then raise too."""
        successes, futile = self._successes, 0

        def should_stop(state: RetryCallState) -> bool:
            nonlocal successes, futile
            futile = futile + 1 if successes == self._successes else 1
            successes = self._successes
            if futile >= (_TRIES_IN_AN_OUTAGE if self._down else TRIES_WITHOUT_PROGRESS):
                self._down = True
                return True
            return state.attempt_number >= _failure_of(state).tries

        retrying = AsyncRetrying(
            retry=retry_if_exception_type(CallError),
            stop=should_stop,
            wait=_wait,
            before_sleep=lambda state: on_retry(_failure_of(state).error),
            reraise=True,
        )
        result: _Result = await retrying(self._attempt, send)
        self._successes += 1
        self._down = False
        return result

    async def _attempt(self, send: Callable[[], Awaitable[_Result]]) -> _Result:
        if self._lasting:
            raise self._lasting
        try:
            return await send()
        except HostError as error:
            self._lasting = error
            raise


def _failure_of(state: RetryCallState) -> CallError:
    failure = state.outcome and state.outcome.exception()
    assert isinstance(failure, CallError)
    return failure


def _wait(state: RetryCallState) -> float:
    failure = _failure_of(state)
    if failure.wait is not None:
        return failure.wait
    first, longest = (1, 30) if failure.error.kind == "rate_limit" else (0.25, 4)
    return min(first * 2.0 ** (state.attempt_number - 1), longest) * random.uniform(0.75, 1.25)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, seconds_each in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            return max(0.0, float(headers[name]) * seconds_each)
    with suppress(KeyError, ValueError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None


def _message_in(body: object) -> str:
    while isinstance(body, dict) and (inner := body.get("error") or body.get("message")):
        body = inner
    return " ".join(str(body or "no message").split())
