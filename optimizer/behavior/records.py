"""Behavior cases, and the record of an evaluation of them."""

import json
from datetime import datetime
from pathlib import Path
from typing import Literal

from optimizer.core.base import Frozen
from optimizer.core.evidence import Difference, Rate
from optimizer.core.observation import RunError, RunLimit
from optimizer.core.plan import Plan, Runs, Spend, Status
from optimizer.core.result import EXIT_CODES, FORMAT_VERSION

Arm = Literal["with_change", "without_change", "old_version"]
Signal = Literal["trigger", "uptake", "result"]
AssertionType = Literal[
    "contains",
    "regex",
    "file_exists",
    "valid_json",
    "row_count",
    "tool_used",
    "skill_used",
    "command",
    "sentence",
]
FindingKind = Literal[
    "not_loaded",
    "loaded_not_followed",
    "loaded_but_wrong",
    "right_without",
    "always_passes",
    "always_fails",
    "regressed",
    "flaky",
    "hosts_disagree",
    "slower_without_gain",
    "more_tokens_without_gain",
]


class Assertion(Frozen):
    text: str
    """What it claims, in words. Unique within its case."""
    type: AssertionType
    values: tuple[str, ...] = ()
    """Tokens, patterns or names; for `command`, its arguments."""
    negated: bool = False
    file: str | None = None
    """A path or glob in the workspace. None means the reply and every file written."""
    ignore_case: bool = False
    min_rows: int = 0
    max_rows: int | None = None
    signal: Signal = "result"


class Case(Frozen):
    id: str
    """Also the name of its folder in an iteration."""
    name: str
    prompt: str
    expected_output: str = ""
    inputs: dict[str, Path] = {}
    """Path in the workspace to the file that is copied there."""
    assertions: tuple[Assertion, ...] = ()


class Grade(Frozen):
    """One assertion on one run. `error` and `ungraded` count neither for nor against."""

    text: str
    signal: Signal
    outcome: Literal["pass", "fail", "error", "ungraded"]
    evidence: str

    @property
    def passed(self) -> bool | None:
        return {"pass": True, "fail": False}.get(self.outcome)


class OutputFile(Frozen):
    path: str
    size: int
    preview: str | None
    """The start of its text; None for a binary file."""


class CaseRun(Frozen):
    """One run of one case, in one arm, on one host."""

    case: str
    arm: Arm
    host: str
    model: str | None = None
    number: int
    """From 1."""
    error: RunError | None = None
    limits: tuple[RunLimit, ...] = ()
    """The limits of ours that it met."""
    set_aside: bool = False
    """It failed under one of them, so its grades are errors."""
    triggered: bool | None = None
    """Whether the skill loaded; None where the agent had nothing to find."""
    loaded: tuple[str, ...] = ()
    tools: tuple[str, ...] = ()
    reply: str = ""
    files: tuple[OutputFile, ...] = ()
    total_tokens: int | None = None
    duration_ms: int | None = None
    grades: tuple[Grade, ...] = ()
    folder: str | None = None
    """Relative to the iteration's folder."""

    @property
    def answered(self) -> bool:
        return self.error is None and not self.set_aside

    @property
    def seconds(self) -> float | None:
        return None if self.duration_ms is None else self.duration_ms / 1000

    def passes(self, *signals: Signal) -> list[bool]:
        """Each graded assertion's outcome. By default loading is left out: it is not the goal."""
        wanted = signals or ("uptake", "result")
        return [g.passed for g in self.grades if g.signal in wanted and g.passed is not None]

    def pass_rate(self, *signals: Signal) -> float | None:
        passes = self.passes(*signals)
        return sum(passes) / len(passes) if passes else None

    def met(self, signal: Signal) -> bool | None:
        """Whether all of a signal's graded assertions pass; None if there are none."""
        passes = self.passes(signal)
        return all(passes) if passes else None


class Spread(Frozen):
    """Unknown is None, never zero."""

    mean: float | None = None
    stddev: float | None = None
    min: float | None = None
    max: float | None = None


class ArmSummary(Frozen):
    pass_rate: Spread
    time_seconds: Spread
    tokens: Spread
    trigger: Rate | None
    uptake: Rate | None
    result: Rate | None
    """The three signals: runs in which the skill loaded, was followed, and got it right."""
    runs: int
    """Answered runs."""
    errors: int


class Delta(Frozen):
    """The change's mean less the baseline's."""

    pass_rate: float | None
    time_seconds: float | None
    tokens: float | None


class Summary(Frozen):
    """Both arms, on one host or on all together."""

    change: ArmSummary
    baseline: ArmSummary
    delta: Delta
    difference: Difference | None


class CaseFinding(Frozen):
    kind: FindingKind
    message: str
    case: str | None = None

    @property
    def sentence(self) -> str:
        return self.message if self.case is None else f"Case {self.case}. {self.message}"


class Feedback(Frozen):
    """A note of the author's on an earlier iteration."""

    iteration: int
    case: str | None
    """None where it names no case of today's."""
    text: str


class BehaviorResult(Frozen):
    """The record of one iteration. Its reports and `benchmark.json` are rebuilt from it."""

    format_version: int = FORMAT_VERSION
    command: Literal["behavior"] = "behavior"
    status: Status = "finished"
    headline: str = ""
    stopped: str | None = None
    usage_limit: bool = False
    resets_at: datetime | None = None
    subject: str
    """The name of the skill, agent or instructions file."""
    baseline: str
    """As the user gave it."""
    baseline_arm: Arm
    iteration: int | None = None
    summary: Summary | None = None
    hosts: dict[str, Summary] = {}
    last_iteration: int | None = None
    since_last_iteration: Difference | None = None
    findings: tuple[CaseFinding, ...] = ()
    gate_passed: bool | None = None
    """None unless `--gate` or `--fail-under` was given."""
    gate_failures: tuple[str, ...] = ()
    cases: tuple[Case, ...] = ()
    left_out: tuple[str, ...] = ()
    """For each case that could not be run, why."""
    case_runs: tuple[CaseRun, ...] = ()
    feedback: tuple[Feedback, ...] = ()
    warnings: tuple[str, ...] = ()
    runs: Runs = Runs()
    plan: Plan | None = None
    spend: Spend = Spend()
    folder: str | None = None
    """The iteration's folder; None if nothing ran."""
    started_at: datetime | None = None

    @property
    def exit_code(self) -> int:
        return EXIT_CODES.get(self.status, 1 if self.gate_passed is False else 0)

    def to_json(self) -> str:
        """The text of `result.json`, in ASCII."""
        return json.dumps(self.model_dump(mode="json"), indent=2) + "\n"
