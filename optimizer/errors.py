"""Expected failures. Each message is written for the user: the file, the cause and the remedy."""

from datetime import datetime


class OptimizerError(Exception):
    """Base of every failure that is reported as one message, without a traceback."""

    exit_code = 2


class InputError(OptimizerError):
    """A file, an option or the set-up is wrong."""


class NoQueriesError(InputError):
    """No labelled query speaks of the skills asked for."""


class HostError(OptimizerError):
    """A host or model failed in a way that further runs would not cure, or gave no signal."""

    exit_code = 3


class UsageLimitError(HostError):
    """The account's quota is used up. `resets_at` is timezone-aware, or None if unknown."""

    def __init__(self, message: str, resets_at: datetime | None = None) -> None:
        super().__init__(message)
        self.resets_at = resets_at


class CapReachedError(OptimizerError):
    """The next run would pass a cap on runs or money."""

    exit_code = 4
