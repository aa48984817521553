"""Expected failures. Each message is written for the user: the file, the cause and the remedy."""

from datetime import datetime
from typing import Literal

Cap = Literal["max_runs", "max_cost", "daily_max_runs", "daily_max_cost"]


class OptimizerError(Exception):
    """Base of every failure that is reported as one message, without a traceback."""

    exit_code = 2


class InputError(OptimizerError):
    """A file, an option or the set-up is wrong."""


class NoQueriesError(InputError):
    """No labelled query speaks of the skills asked for. `seen` names the files that came near."""

    def __init__(self, finding: str, remedy: str, seen: str = "") -> None:
        super().__init__(f"{finding} {remedy}{seen}")
        self.finding, self.seen = finding, seen


class HostError(OptimizerError):
    """A host or model failed in a way that further runs would not cure, or gave no signal."""

    exit_code = 3


class NoSignalError(HostError):
    """A host answers, yet loads no skill even when asked for one by name."""


class UsageLimitError(HostError):
    """The account's quota is used up. `resets_at` is timezone-aware, or None if unknown."""

    def __init__(self, message: str, resets_at: datetime | None = None) -> None:
        super().__init__(message)
        self.resets_at = resets_at


class StaleRunsError(OptimizerError):
    """A host has changed behind its name, and its runs so far are retired. Whatever was worked
    out from them is void: the work starts over, with the same runner."""

    exit_code = 3

    def __init__(self, host: str, change: str) -> None:
        super().__init__(f"{host} {change}, so its earlier runs were retired.")
        self.host = host


class CapReachedError(OptimizerError):
    """The next call could pass a cap. `cap` is the setting, and `limit` its value."""

    exit_code = 4

    def __init__(self, message: str, cap: Cap | None = None, limit: float | None = None) -> None:
        super().__init__(message)
        self.cap, self.limit = cap, limit
