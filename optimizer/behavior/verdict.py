"""Turn graded runs into an iteration's result: its verdict, its gate and what went wrong."""

from collections.abc import Iterator, Sequence

from optimizer.behavior.compare import compare_runs
from optimizer.behavior.findings import analyze
from optimizer.behavior.summary import split_arms, summarize
from optimizer.config import RunSpec
from optimizer.errors import HostError
from optimizer.measure.tally import MOST_UNANSWERED
from optimizer.model.behavior import BehaviorResult, Case, CaseRun, Difference

_VERDICTS = {
    "improved": "The change beats its baseline",
    "worse": "The change does worse than its baseline",
    "unchanged": "The change does no better than its baseline",
    "inconclusive": "These runs cannot tell the change from its baseline",
}


def conclude(result: BehaviorResult, last: BehaviorResult | None, spec: RunSpec) -> BehaviorResult:
    """Fill in all that follows from `result.case_runs`."""
    runs = result.case_runs
    summary = summarize(runs)
    hosts = dict.fromkeys(run.host for run in runs)
    result = result.model_copy(
        update={
            "summary": summary,
            "hosts": {host: summarize(run for run in runs if run.host == host) for host in hosts},
            "findings": analyze(result.cases, runs),
            "last_iteration": last and last.iteration,
            "since_last_iteration": last and _since(last, result),
            "headline": _headline(result, summary.difference),
        }
    )
    if result.status != "finished" or (spec.gate is None and spec.fail_under is None):
        return result
    failures = tuple(_gate_failures(result, spec))
    return result.model_copy(update={"gate_passed": not failures, "gate_failures": failures})


def in_words(difference: Difference) -> str:
    points = 100 * (difference.after - difference.before)
    return (
        f"{difference.after:.0%} of assertions pass against {difference.before:.0%} "
        f"({points:+.0f} points, 95% interval {100 * difference.low:+.0f} to "
        f"{100 * difference.high:+.0f})"
    )


def require_gradings(cases: Sequence[Case], runs: Sequence[CaseRun]) -> None:
    """Stop where the grader failed too often for a score to mean anything."""
    sentences = {
        (case.id, assertion.text)
        for case in cases
        for assertion in case.assertions
        if assertion.type == "sentence"
    }
    answered = (run for run in runs if run.error is None)
    grades = [g for run in answered for g in run.grades if (run.case, g.text) in sentences]
    errors = [grade for grade in grades if grade.outcome == "error"]
    if len(errors) > len(grades) * MOST_UNANSWERED:
        raise HostError(
            f"The grader failed on {len(errors)} of {len(grades)} sentences, too many to judge. "
            f"One error: {errors[0].evidence}. Run this again, or name another --grader."
        )


def _headline(result: BehaviorResult, difference: Difference | None) -> str:
    if result.status != "finished":
        so_far = f" So far {in_words(difference)}." if difference else ""
        return f"Stopped early, with no verdict.{so_far}"
    if difference:
        return f"{_VERDICTS[difference.verdict]}: {in_words(difference)}."
    if any(case.assertions for case in result.cases):
        return "No assertion was graded in both arms, so there is no verdict."
    return (
        "There are no assertions yet. Read the outputs, add some, and run this again: "
        "they are graded on the stored outputs."
    )


def _since(last: BehaviorResult, result: BehaviorResult) -> Difference | None:
    """Only what was asked and checked in the same way both times is compared."""

    now = {(case.id, case.prompt, check) for case in result.cases for check in case.assertions}
    same = {
        (case.id, assertion.text)
        for case in last.cases
        for assertion in case.assertions
        if (case.id, case.prompt, assertion) in now
    }
    before = [
        run.model_copy(update={"grades": [g for g in run.grades if (run.case, g.text) in same]})
        for run in split_arms(last.case_runs)[1]
    ]
    return compare_runs(before, split_arms(result.case_runs)[1])


def _gate_failures(result: BehaviorResult, spec: RunSpec) -> Iterator[str]:
    overall = result.summary and result.summary.difference
    if not overall:
        yield "no assertion was graded in both arms"
        return
    for host, summary in result.hosts.items():
        rate = summary.change.pass_rate.mean or 0
        if spec.fail_under is not None and rate < spec.fail_under - 1e-9:
            yield f"the pass rate on {host} is {rate:.1%}, under {spec.fail_under:.1%}"
        if spec.gate and summary.difference and summary.difference.verdict == "worse":
            yield f"the change does worse than its baseline on {host}"
    if spec.gate == "improved" and overall.verdict != "improved":
        yield "the change was not shown to beat its baseline"
    elif spec.gate and overall.verdict == "worse" and len(result.hosts) > 1:
        yield "the change does worse than its baseline on all hosts together"
    since = result.since_last_iteration
    if spec.gate and since and since.verdict == "worse":
        yield f"the change does worse than in iteration {result.last_iteration}"

    # A gate must not pass because the assertion that would have shut it could not be graded.
    grades = [(run, grade) for run in result.case_runs for grade in run.grades]
    erred = {(r.case, r.arm, r.host, g.text) for r, g in grades if g.outcome == "error"}
    erred -= {(r.case, r.arm, r.host, g.text) for r, g in grades if g.passed is not None}
    if erred:
        case, arm, _, text = min(erred)
        yield f"case {case} has only errors in {arm} for: {text}"
