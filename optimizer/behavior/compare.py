"""Whether one set of runs does better than another, with an interval."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence

from optimizer.behavior.records import CaseRun, Grade, Signal
from optimizer.core.evidence import Difference
from optimizer.measure.means import Strata, compare_means


def by_case(runs: Iterable[CaseRun], measure: Callable[[CaseRun], float | None]) -> Strata:
    """What is known of one measure, for each case and host."""
    scores: dict[Hashable, list[float]] = defaultdict(list)
    for run in runs:
        if (value := measure(run)) is not None:
            scores[run.case, run.host].append(value)
    return scores


def compare_runs(
    before: Sequence[CaseRun], after: Sequence[CaseRun], *signals: Signal
) -> Difference | None:
    """Only assertions that were graded on both sides count, so that an error favours neither."""

    def graded(runs: Sequence[CaseRun]) -> set[tuple[str, str, str]]:
        return {(r.case, r.host, g.text) for r in runs for g in r.grades if g.passed is not None}

    shared = graded(before) & graded(after)

    def score(run: CaseRun) -> float | None:
        grades = tuple(g for g in run.grades if (run.case, run.host, g.text) in shared)
        return run.model_copy(update={"grades": grades}).pass_rate(*signals)

    return compare_means(by_case(before, score), by_case(after, score))


def at_worst(runs: Iterable[CaseRun]) -> list[CaseRun]:
    """The runs as if each error had gone against the change: a fail with it, a pass without."""

    def decided(run: CaseRun, grade: Grade) -> Grade:
        if grade.outcome != "error":
            return grade
        outcome = "fail" if run.arm == "with_change" else "pass"
        return grade.model_copy(update={"outcome": outcome})

    return [
        run.model_copy(update={"error": None, "grades": [decided(run, g) for g in run.grades]})
        for run in runs
    ]


def never_graded(runs: Sequence[CaseRun]) -> tuple[CaseRun, Grade] | None:
    """An assertion that has nothing but errors in one arm on one host."""
    grades = [((r.case, r.arm, r.host, g.text), r, g) for r in runs for g in r.grades]
    decided = {key for key, _, grade in grades if grade.passed is not None}
    for key, run, grade in grades:
        if grade.outcome == "error" and key not in decided:
            return run, grade
    return None
