"""Why an iteration fails `--gate` or `--fail-under`."""

from collections.abc import Iterator, Sequence

from optimizer.behavior.compare import at_worst, compare_runs, never_graded
from optimizer.behavior.iterations import LastIteration
from optimizer.behavior.records import CaseRun
from optimizer.behavior.summary import split_arms, summarize_hosts
from optimizer.core.evidence import Difference
from optimizer.core.spec import RunSpec
from optimizer.report.phrases import count


def is_gated(spec: RunSpec) -> bool:
    return spec.gate is not None or spec.fail_under is not None


def gate_failures(
    runs: Sequence[CaseRun], last: LastIteration | None, left_out: Sequence[str], spec: RunSpec
) -> tuple[str, ...]:
    """A gate passes only if it would however the unanswered runs had come out."""
    if compare_runs(*split_arms(runs)) is None:
        failures = ["no assertion was graded in both arms"]
    else:
        failures = list(_shortfalls(runs, last, spec))
    if never := never_graded(runs):
        run, grade = never
        failures.append(
            f"case {run.case} has only errors in {run.arm} for: {grade.text} ({grade.evidence})"
        )
    if not failures:
        undecided = sum(any(g.outcome == "error" for g in run.grades) for run in runs)
        failures = [
            f"{count(undecided, 'run')} of {len(runs)} gave no answer, and at worst {shortfall}"
            for shortfall in _shortfalls(at_worst(runs), last, spec)
        ]
    if left_out:
        failures.append(f"{count(len(left_out), 'case')} could not be run: {left_out[0]}")
    return tuple(failures)


def _shortfalls(
    runs: Sequence[CaseRun], last: LastIteration | None, spec: RunSpec
) -> Iterator[str]:
    by_host = summarize_hosts(runs)
    if spec.fail_under is not None:
        for host, summary in by_host.items():
            rate = summary.change.pass_rate.mean or 0
            if rate < spec.fail_under - 1e-9:
                yield f"the pass rate on {host} is {rate:.1%}, under {spec.fail_under:.1%}"
    if spec.gate is None:
        return
    for host, summary in by_host.items():
        if _is_worse(summary.difference):
            yield f"the change does worse than its baseline on {host}"
    yield from _overall_shortfalls(runs, last, spec.gate, several_hosts=len(by_host) > 1)


def _overall_shortfalls(
    runs: Sequence[CaseRun], last: LastIteration | None, gate: str, *, several_hosts: bool
) -> Iterator[str]:
    overall = compare_runs(*split_arms(runs))
    if gate == "improved" and (overall is None or overall.verdict != "improved"):
        yield "the change was not shown to beat its baseline"
    elif several_hosts and _is_worse(overall):
        yield "the change does worse than its baseline on all hosts together"
    if last and _is_worse(last.compare(runs)):
        yield f"the change does worse than in iteration {last.number}"


def _is_worse(difference: Difference | None) -> bool:
    return difference is not None and difference.verdict == "worse"
