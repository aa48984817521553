"""What a command may spend, how far it has got, and how it ended."""

from datetime import datetime
from typing import Literal

from optimizer.core.base import Frozen

Status = Literal["finished", "planned", "capped", "host_failed", "interrupted"]


class Runs(Frozen):
    launched: int = 0
    reused: int = 0
    errors: int = 0


class Spend(Frozen):
    cost: float | None = None
    """US dollars, rewriter included; None if some of it has no known price."""
    model_calls: int = 0
    """Calls to the rewriter or grader."""
    model_errors: int = 0
    """Those of them that failed."""
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    seconds: float = 0


class Plan(Frozen):
    """What a run may spend, known before it starts."""

    min_runs: int
    likely_runs: int | None = None
    max_runs: int
    stored_runs: int = 0
    max_model_calls: int = 0
    min_cost: float | None = None
    likely_cost: float | None = None
    max_cost: float | None = None
    routes: dict[str, str] = {}
    """SPEC to who pays."""
    models: dict[str, str] = {}
    """SPEC to the model that is expected to answer."""
    paid: bool = False
    notes: tuple[str, ...] = ()
    """What a cap rules out, and what would be cheaper."""


class Progress(Frozen):
    stage: str
    launched: int
    reused: int
    errors: int
    most_runs: int
    """For the whole command; never under `launched`."""
    cost: float | None
    seconds_left: float | None


class Ending(Frozen):
    """How a command's work ended, and what it used."""

    status: Status
    stopped: str | None = None
    usage_limit: bool = False
    resets_at: datetime | None = None
    no_signal: bool = False
    runs: Runs = Runs()
    spend: Spend = Spend()
