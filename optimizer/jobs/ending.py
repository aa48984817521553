"""How a job's turn ended."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from optimizer.core.errors import UsageLimitError
from optimizer.core.job import JobStatus
from optimizer.core.result import Result

_UNKNOWN_RESET = timedelta(hours=1)
_SHORTEST_WAIT = timedelta(seconds=5)


class TurnEnding(NamedTuple):
    status: JobStatus
    message: str
    exit_code: int = 0
    resumes_at: datetime | None = None


QUIET = TurnEnding("quiet", "Nothing has changed.")
INTERRUPTED = TurnEnding("interrupted", "Stopped by a signal; it goes on at the next start.", 130)


def ending_of(result: Result, remark: str = "") -> TurnEnding:
    """`remark` is the job's own sentence on the tuning."""
    message = f"{result.stopped or result.headline} {remark}".strip()
    if result.status == "finished":
        return TurnEnding("tuned", message)
    if result.status == "planned":
        return TurnEnding("planned", message)
    if result.status == "interrupted":
        return INTERRUPTED
    if result.status == "capped":
        return TurnEnding("capped", message, result.exit_code)
    if result.usage_limit:
        return waiting(message, result.resets_at)
    return TurnEnding("failed", message, result.exit_code)


def waiting(message: str, resets_at: datetime | None) -> TurnEnding:
    now = datetime.now(UTC)
    until = max(resets_at or now + _UNKNOWN_RESET, now + _SHORTEST_WAIT)
    return TurnEnding("waiting", message, UsageLimitError.exit_code, until)
