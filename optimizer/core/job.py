"""What the service records about its jobs."""

from datetime import datetime
from typing import Literal

from optimizer.core.base import Frozen
from optimizer.core.collection import Edit
from optimizer.core.query import Query
from optimizer.core.result import Verdict

JobStatus = Literal[
    "running", "waiting", "interrupted", "quiet", "tuned", "planned", "capped", "failed", "skipped"
]
ProposalStatus = Literal["open", "applied", "withdrawn", "declined"]
HookStatus = Literal["due", "started", "done", "withdrawal_due"]
"""What the hook has yet to hear of a proposal."""

UNFINISHED: tuple[JobStatus, ...] = ("running", "waiting", "interrupted")


class JobTurn(Frozen):
    """One turn of a job. An unfinished one is taken up again, with what is left of its caps."""

    id: str
    job: str
    status: JobStatus = "running"
    message: str = ""
    exit_code: int = 0
    due_at: datetime
    started_at: datetime
    finished_at: datetime | None = None
    resumes_at: datetime | None = None
    """When the usage limit that it waits for ends."""
    runs: int = 0
    cost: float | None = 0
    """US dollars; None if some of it has no known price."""
    verdict: Verdict | None = None
    proxy: bool = False
    pass_rate: float | None = None
    """Of today's texts, on the worst host, if they were measured."""
    canary_rate: float | None = None
    """The share of right runs in the canary."""
    drift: bool = False
    commit: str | None = None
    folder: str | None = None
    proposal: str | None = None
    """The folder in the outbox, if this turn delivered one."""
    notes: tuple[str, ...] = ()


class Proposal(Frozen):
    id: str
    """The same for the same edits to the same files, as they were when it was delivered."""
    job: str
    folder: str
    delivered_at: datetime
    edits: tuple[Edit, ...]
    bases: dict[str, str | None]
    """Slot id to a hash of the file that the diff fits; None for a new file."""
    proxy: bool = False
    """Only `local` has measured it."""
    status: ProposalStatus = "open"
    hook: HookStatus = "due"


class Probe(Frozen):
    """A query that the canary asks of one host."""

    host: str
    query: Query
    outcomes: str
    """One character a run, oldest first: `1` right, `0` wrong, `-` unanswered."""


class Watch(Frozen):
    """How the hosts have answered, for as long as they have been shown the same thing."""

    id: str
    shown: str
    probes: tuple[Probe, ...]
    first_runs: int
    """How many of each probe's outcomes come from the tuning."""
    models: dict[str, frozenset[str]]
    flaky: frozenset[str] = frozenset()
    """The hosts that answered several probes both ways in the tuning."""
    asked: int = 0
    canaries: int = 0


class Memory(Frozen):
    """What a job carries from one turn to the next."""

    settled: str | None = None
    """A hash of the inputs of the last tuning, if it finished."""
    fresh_token: str | None = None
    """Set while a tuning that must not reuse older observations is unfinished."""
    watch: Watch | None = None
    reported_failure: int | None = None
    """The exit code of the failure that the hook was told of, until the job works again."""
