"""Build an evaluation's result from its graded runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from optimizer.behavior.findings import analyze
from optimizer.behavior.gate import gate_failures, is_gated
from optimizer.behavior.inputs import BehaviorInputs
from optimizer.behavior.records import BehaviorResult, Case, CaseRun
from optimizer.behavior.summary import summarize, summarize_hosts
from optimizer.core.evidence import Difference
from optimizer.core.plan import Ending, Plan, Status
from optimizer.core.spec import RunSpec
from optimizer.report.behavior_checks import in_words

_VERDICTS = {
    "improved": "The change beats its baseline",
    "worse": "The change does worse than its baseline",
    "unchanged": "The change does no better than its baseline",
    "inconclusive": "These runs cannot tell the change from its baseline",
}


@dataclass(frozen=True)
class Iteration:
    number: int
    folder: Path
    runs: tuple[CaseRun, ...]


def build_result(
    spec: RunSpec,
    inputs: BehaviorInputs,
    plan: Plan,
    ending: Ending,
    iteration: Iteration | None,
    *,
    warnings: Sequence[str],
    started_at: datetime,
) -> BehaviorResult:
    """`iteration` is None if nothing was run."""
    cases, left_out = inputs.case_file.cases, inputs.case_file.left_out
    runs = iteration.runs if iteration else ()
    last = inputs.history.last if iteration else None
    summary = summarize(runs) if iteration else None
    failures = None
    if is_gated(spec) and ending.status == "finished":
        failures = gate_failures(runs, last, left_out, spec)
    return BehaviorResult(
        status=ending.status,
        headline=_headline(ending.status, summary.difference if summary else None, cases, runs),
        stopped=ending.stopped,
        usage_limit=ending.usage_limit,
        resets_at=ending.resets_at,
        subject=inputs.subject.name,
        baseline=spec.baseline or "none",
        baseline_arm=inputs.baseline.arm,
        iteration=iteration.number if iteration else None,
        summary=summary,
        hosts=summarize_hosts(runs),
        last_iteration=last.number if last else None,
        since_last_iteration=last.compare(runs) if last else None,
        findings=analyze(cases, runs),
        gate_passed=None if failures is None else not failures,
        gate_failures=failures or (),
        cases=cases,
        left_out=left_out,
        case_runs=runs,
        feedback=inputs.history.feedback,
        warnings=tuple(warnings),
        runs=ending.runs,
        plan=plan,
        spend=ending.spend,
        folder=str(iteration.folder) if iteration else None,
        started_at=started_at,
    )


def _headline(
    status: Status, difference: Difference | None, cases: Sequence[Case], runs: Sequence[CaseRun]
) -> str:
    if status == "planned":
        return "Nothing was run."
    if status != "finished":
        so_far = f" So far {in_words(difference)}." if difference else ""
        return f"Stopped early, with no verdict.{so_far}"
    unanswered = sum(not run.answered for run in runs)
    aside = f" {unanswered} of {len(runs)} runs count neither way." if unanswered else ""
    if difference:
        return f"{_VERDICTS[difference.verdict]}: {in_words(difference)}.{aside}"
    if any(case.assertions for case in cases):
        return f"No assertion was graded in both arms, so there is no verdict.{aside}"
    return (
        "There are no assertions yet. Read the outputs, add some, and run this again: "
        "they are graded on the stored outputs."
    )
