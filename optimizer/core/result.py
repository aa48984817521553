"""The record of a run. Every report is rebuilt from it."""

import json
from datetime import datetime
from typing import Any, Literal

from pydantic import ConfigDict, Field

from optimizer.core.base import Frozen
from optimizer.core.change import ChangeReport
from optimizer.core.collection import Edit, Listed, Skipped
from optimizer.core.evidence import (
    BehaviorCheck,
    Confirmation,
    Covers,
    Rate,
)
from optimizer.core.observation import Observation
from optimizer.core.plan import Plan, Runs, Spend, Status
from optimizer.core.query import QueryFile, Split

FORMAT_VERSION = 1

Verdict = Literal["improved", "shorter", "unchanged", "inconclusive"]
CandidateStatus = Literal["leader", "beaten", "worse", "blocked", "rejected", "unfinished"]
Reason = Literal[
    "nothing_missed",
    "nothing_to_win",
    "no_candidate",
    "no_usable_candidate",
    "no_gain",
    "theft",
    "not_confirmed",
    "too_small",
    "not_on_sealed",
    "no_sealed_queries",
    "out_of_runs",
    "worse_on_host",
    "worse_on_test",
    "not_alone",
    "not_tested",
    "held_back",
    "no_fit",
]
"""Why nothing is proposed."""
Cause = Literal[
    "not_listed",
    "description_hidden",
    "description_cut",
    "taken_by_other",
    "mentioned_not_loaded",
    "answered_unaided",
    "out_of_turns",
    "stopped_at_router",
    "false_trigger",
]

EXIT_CODES: dict[Status, int] = {"capped": 4, "host_failed": 3, "interrupted": 130}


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
    labelled_by: Literal["author", "model"] = "author"


class DraftedQueryRow(QueryRow):
    """A query that this run drafted. A rewriter may see `train` ones; `test` ones are sealed."""

    situation: str = ""
    passed_after: bool | None = None
    """With its skill's leading rewrite, where that was run on it."""


class SituationRate(Frozen):
    """How a skill fares on the drafted queries of one situation."""

    skill: str
    situation: str
    should_trigger: bool
    before: Rate
    after: Rate | None = None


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
    audited: bool | None = None
    """Whether a model's text was checked against the skill's body; None for other texts."""
    outcomes: tuple[Outcome, ...] = ()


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


class OverLimit(Frozen):
    """A description that is longer than `--max-chars`, and what became of it."""

    skill: str
    limit: int
    before: int
    after: int | None = None
    """The length of the proposed text; None if the description stays too long."""
    obstacle: Literal["no_text", "loses", "held_back"] | None = None
    """Why it stays too long; None also where the run stopped first."""
    detail: str = ""
    """Why no text was written, or why it was held back."""
    lost: tuple[str, ...] = ()
    """Queries that the least harmful text within the limit loses."""


class Gate(Frozen):
    """What `--fail-under` found."""

    passed: bool
    least: float
    unanswered: int = 0
    """Queries with no answer, which count against it."""
    unreadable: tuple[str, ...] = ()
    """Skills whose files could not be read. Any fails it."""
    not_shown: tuple[str, ...] = ()
    """Skills whose descriptions a host's agent does not show as written. Any fails it."""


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
    reason: Reason | None = None
    reason_detail: str = ""
    status: Status = "finished"
    headline: str = ""
    """The verdict in one plain sentence."""
    stopped: str | None = None
    """Why the run did not finish, and what to do."""
    usage_limit: bool = False
    resets_at: datetime | None = None
    """When the usage limit that stopped it ends."""
    no_signal: bool = False
    """It stopped because a host answered, yet loaded no skill at all."""
    proxy: bool
    covers: Covers | None = None
    scores: dict[Split, Score] = {}
    edits: tuple[Edit, ...] = ()
    """What `proposed.diff` holds."""
    unconfirmed_edits: tuple[Edit, ...] = ()
    """What `unconfirmed.diff` holds."""
    runs: Runs = Runs()
    queries: tuple[QueryRow, ...] = ()
    drafted: tuple[DraftedQueryRow, ...] = ()
    situations: tuple[SituationRate, ...] = ()

    skills: dict[str, str] = {}
    """The skills worked on, with their original descriptions."""
    gained: tuple[Change, ...] = ()
    lost: tuple[Change, ...] = ()
    candidates: tuple[CandidateRecord, ...] = ()
    confirmation: Confirmation | None = None
    behavior_checks: tuple[BehaviorCheck, ...] = ()
    hosts: tuple[HostResult, ...] = ()
    thefts: tuple[Theft, ...] = ()
    comparisons: tuple[Comparison, ...] = ()
    fit: Fit | None = None
    over_limit: tuple[OverLimit, ...] = ()
    validation_uses: int = 0
    """How many different sets of candidates these validation queries have chosen among."""
    gate_passed: bool | None = None
    """None unless a gate was asked for."""
    gate: Gate | None = None
    change: ChangeReport | None = None
    """What `--gate no-worse` found."""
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
    verifies: str | None = None
    """The folder of the run whose proposal `verify` tested."""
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
        fields = self.model_dump(mode="json", exclude=absent)
        fields["base_files"] = self.base_files  # pydantic garbles an undecodable path in a key
        return json.dumps(fields, indent=2) + "\n"
