"""The record of a run. Every report is rebuilt from it."""

import json
from datetime import datetime
from typing import Any, Literal

from pydantic import ConfigDict, Field

from optimizer.model.base import Frozen
from optimizer.model.collection import Edit, Listed, Skipped
from optimizer.model.observation import Observation
from optimizer.model.query import QueryFile, Split

FORMAT_VERSION = 1

Verdict = Literal["improved", "shorter", "unchanged", "inconclusive"]
Status = Literal["finished", "planned", "capped", "host_failed", "interrupted"]
CandidateStatus = Literal["leader", "beaten", "worse", "blocked", "rejected", "unfinished"]
Cause = Literal[
    "not_listed",
    "description_hidden",
    "description_cut",
    "taken_by_other",
    "mentioned_not_loaded",
    "answered_unaided",
    "stopped_at_router",
    "false_trigger",
]

EXIT_CODES: dict[Status, int] = {"capped": 4, "host_failed": 3, "interrupted": 130}


class Rate(Frozen):
    """`count` of `total`, with its 95% Wilson interval."""

    count: int
    total: int
    low: float
    high: float

    @property
    def value(self) -> float | None:
        return self.count / self.total if self.total else None


class Score(Frozen):
    """Share of answered queries that pass, for the original and for the leader.

    With no leader `after` repeats `before`; `evaluate` has no `after`.
    """

    before: float | None = None
    after: float | None = None
    before_rate: Rate | None = None
    after_rate: Rate | None = None


class Outcome(Frozen):
    """How one query fared with one text on one host."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    query_id: str
    host: str
    triggers: int
    runs: int
    """Answered runs. Fewer than `--runs` where the query was settled early."""
    errors: int = 0
    passed: bool | None = Field(alias="pass")
    cause: Cause | None = None
    loaded: tuple[str, ...] = ()
    """The load order of a typical run."""
    flaky: bool = False
    trace: str | None = None
    """Relative to the run's folder."""


class QueryRow(Outcome):
    """The original's outcome for one query, skill and host."""

    query: str
    skill: str | None
    """None for a query on which no skill of a collection should load."""
    should_trigger: bool
    split: Split | None
    rival: str | None = None
    """The skill that loaded instead."""
    relation: Literal["overlap", "delegation"] | None = None
    """Whether `rival` took the query wrongly, or the labels expected it."""
    advice: str | None = None
    """What would help, where wording will not."""


class Change(Frozen):
    """A query whose outcome the leader changed."""

    query: str
    skill: str | None
    host: str
    split: Split | None
    should_trigger: bool


class CandidateRecord(Frozen):
    """One candidate for one skill, and how far it got."""

    id: str
    skill: str
    origin: str
    """`author`, or the rewriter's SPEC."""
    texts: dict[str, str]
    """Slot id to text; empty where the rewriter gave nothing usable."""
    status: CandidateStatus
    reason: str = ""
    settings: dict[str, str | int] = {}
    """How it was asked for: kind of edit, target length, parent."""
    train: Rate | None = None
    validation: Rate | None = None
    """Both count only the queries that were settled before it was dropped."""
    runs: int = 0
    overfits: bool = False
    outcomes: tuple[Outcome, ...] = ()


class Test(Frozen):
    """A one-sided exact test of the leader against the original."""

    __test__ = False

    claim: Literal["these_queries", "unseen_queries"]
    skill: str | None = None
    """None where it covers all the edits together."""
    before: Rate
    after: Rate
    """Right runs for `these_queries`; passing test queries for `unseen_queries`."""
    queries: int
    p_value: float
    level: float
    passed: bool


class Confirmation(Frozen):
    error_rate: float
    """The chance of any false claim, over all attempts on the same original."""
    attempt: int
    tests: tuple[Test, ...]
    more_runs: int | None = None
    """About the `--confirm-runs` that would decide an inconclusive result."""
    more_queries: int | None = None
    """About how many more `test` queries would decide the claim on unseen queries."""


class Theft(Frozen):
    """Queries of `owner` on which `taker` loads."""

    taker: str
    owner: str | None
    queries: tuple[str, ...]
    candidate: str | None = None
    """The candidate that was blocked for it; None where the original does it."""


class Figures(Frozen):
    """A collection's routing on one host, from the first answered run of each query."""

    any_skill: Rate
    entry_first: Rate | None = None
    specialised: Rate
    recall: Rate
    precision: Rate
    load_orders: tuple[tuple[tuple[str, ...], int], ...] = ()


class Comparison(Frozen):
    """The same queries in another setting: without the catalog, or at a git ref."""

    label: str
    host: str
    rate: Rate
    gained: tuple[str, ...] = ()
    lost: tuple[str, ...] = ()
    """Queries that pass, and that fail, in the main setting but not in this one."""


class HostResult(Frozen):
    host: str
    version: str | None = None
    models: tuple[str, ...] = ()
    route: str = ""
    proxy: bool = False
    overall: Score = Score()
    scores: dict[Split, Score] = {}
    unanswered: int = 0
    listing: tuple[Listed, ...] = ()
    """The author's own skills, as this host shows the original."""
    figures_before: Figures | None = None
    figures_after: Figures | None = None


class Fit(Frozen):
    """Characters of description in the whole collection."""

    budget: int
    before: int
    after: int
    """With the edits; if they do not fit, the closest that did no harm."""
    fits: bool


class Runs(Frozen):
    launched: int = 0
    reused: int = 0
    errors: int = 0


class Spend(Frozen):
    cost: float | None = None
    """US dollars, rewriter included; None if some of it has no known price."""
    model_calls: int = 0
    """Calls to the rewriter or grader."""
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    seconds: float = 0


class Plan(Frozen):
    """What a run may spend, known before it starts."""

    min_runs: int
    max_runs: int
    stored_runs: int = 0
    max_model_calls: int = 0
    min_cost: float | None = None
    max_cost: float | None = None
    routes: dict[str, str] = {}
    """SPEC to who pays."""
    paid: bool = False


class Progress(Frozen):
    stage: str
    launched: int
    reused: int
    errors: int
    cost: float | None
    seconds_left: float | None


class TracedRun(Frozen):
    candidate: str
    host: str
    phase: str
    observation: Observation


class Trace(Frozen):
    """Every run of one prompt: the content of one file under `traces/`."""

    query: str
    runs: tuple[TracedRun, ...]


class Result(Frozen):
    format_version: int = FORMAT_VERSION
    command: Literal["optimize", "evaluate"]
    verdict: Verdict | None = None
    status: Status = "finished"
    headline: str = ""
    """The verdict in one plain sentence."""
    stopped: str | None = None
    """Why the run did not finish, and what to do."""
    usage_limit: bool = False
    resets_at: datetime | None = None
    """When the usage limit that stopped it ends."""
    proxy: bool
    covers: Literal["these_queries", "unseen_queries"] | None = None
    scores: dict[Split, Score] = {}
    edits: tuple[Edit, ...] = ()
    """What `proposed.diff` holds."""
    unconfirmed_edits: tuple[Edit, ...] = ()
    """What `unconfirmed.diff` holds."""
    runs: Runs = Runs()
    queries: tuple[QueryRow, ...] = ()

    skills: dict[str, str] = {}
    """The skills worked on, with their original descriptions."""
    gained: tuple[Change, ...] = ()
    lost: tuple[Change, ...] = ()
    candidates: tuple[CandidateRecord, ...] = ()
    confirmation: Confirmation | None = None
    hosts: tuple[HostResult, ...] = ()
    thefts: tuple[Theft, ...] = ()
    comparisons: tuple[Comparison, ...] = ()
    fit: Fit | None = None
    validation_uses: int = 0
    """How many different sets of candidates these validation queries have chosen among."""
    gate_passed: bool | None = None
    """None unless `--fail-under` was given."""
    notes: tuple[str, ...] = ()
    """Findings and advice, in plain sentences."""
    warnings: tuple[str, ...] = ()
    skipped: tuple[Skipped, ...] = ()
    query_files: tuple[QueryFile, ...] = ()
    plan: Plan | None = None
    spend: Spend = Spend()
    settings: dict[str, Any] = {}
    """The RunSpec, without secrets."""
    root: str = ""
    """The folder that edits' paths are relative to."""
    base_files: dict[str, str | None] = {}
    """Edited file to its SHA-256 when read; None for a new file."""
    folder: str | None = None
    """The run's folder; None for a dry run."""
    started_at: datetime | None = None

    @property
    def exit_code(self) -> int:
        return EXIT_CODES.get(self.status, 1 if self.gate_passed is False else 0)

    def to_json(self) -> str:
        """The text of `result.json`. It is ASCII, so no locale or terminal can garble it."""
        absent = {"verdict"} if self.verdict is None else set()
        return json.dumps(self.model_dump(mode="json", exclude=absent), indent=2) + "\n"
