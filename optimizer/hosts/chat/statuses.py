"""What an HTTP API's errors mean: which pass, and how long to wait."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime

from optimizer.core.errors import HostError, UsageLimitError
from optimizer.core.observation import ErrorKind
from optimizer.core.redact import redact
from optimizer.hosts.retry import MOST_TRIES, QUOTED_CHARS, CallError

_LONGEST_WAIT = 120
_A_YEAR = 365 * 86_400

_NO_CREDIT = re.compile(r"credit balance|insufficient[_ ](quota|credit|balance|funds)", re.I)
_USAGE_LIMIT = re.compile(r"reached your [\w ]*usage limit|enforced_spend_limit_reached", re.I)
_REGAINED = re.compile(r"regain access on (\d{4}-\d\d-\d\d) at (\d\d:\d\d) UTC")
# By name, as each SDK may bring its own HTTP library.
_NOT_CONNECTED = ("ConnectError", "ConnectTimeout", "PoolTimeout", "ProxyError")
_GATEWAY_TIMEOUTS = (504, 524)  # the model may have gone on, and been billed
_WRONG_MODEL = re.compile(
    r"model[_ ]not[_ ]found|(unknown|invalid|not a valid) model|model identifier is invalid"
    r"|model \S+ (does not exist|not found)|does not support tools|on-demand throughput",
    re.I,
)
_WRONG_KEY = re.compile(
    r"api[_ ]key[_ ](not valid|invalid)|(incorrect|invalid)[_ ]api[_ ]key", re.I
)


def status_error(
    label: str, key: str, status: int, headers: Mapping[str, str], body: object
) -> CallError | HostError:
    """What an HTTP error means. `key` names the credential, for the remedy."""
    whole = str(body)
    said = f"HTTP {status}: {redact(_message_in(body))[:QUOTED_CHARS]}"
    wait = _retry_after(headers)
    if status == 402 or (status < 500 and _NO_CREDIT.search(whole)):
        return HostError(f"{label}: the account has no credit ({said}). Add some, and run again.")
    if status in (400, 429) and wait is None and _USAGE_LIMIT.search(whole):
        message = f"{label}: the account's usage limit is reached ({said})."
        return UsageLimitError(message, _regained_at(whole))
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
    tries = MOST_TRIES if passing else 1
    return CallError(kind, said, tries=tries, wait=wait, billed=status in _GATEWAY_TIMEOUTS)


def connection_error(error: Exception) -> CallError:
    """A connection that was lost, as opposed to never made, may have carried a billed request."""
    cause = error.__cause__ or error
    never_made = type(cause).__name__ in _NOT_CONNECTED
    return CallError("api", f"cannot reach the server: {cause}", billed=not never_made)


def _regained_at(message: str) -> datetime | None:
    if when := _REGAINED.search(message):
        with suppress(ValueError):
            return datetime.fromisoformat(f"{when[1]}T{when[2]}Z")
    return None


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
