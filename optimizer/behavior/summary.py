"""Figures for each arm, and the verdicts that rest on them."""

from collections.abc import Callable, Iterable, Sequence
from statistics import fmean, stdev

from optimizer.behavior.compare import by_case, compare_runs
from optimizer.behavior.records import ArmSummary, CaseRun, Delta, Spread, Summary
from optimizer.core.evidence import Rate
from optimizer.measure.stats import wilson


def split_arms(runs: Iterable[CaseRun]) -> tuple[list[CaseRun], list[CaseRun]]:
    """The baseline's runs, then the change's."""
    listed = list(runs)
    change = [run for run in listed if run.arm == "with_change"]
    return [run for run in listed if run.arm != "with_change"], change


def summarize(runs: Iterable[CaseRun]) -> Summary:
    before, after = split_arms(runs)
    baseline, change = _summarize_arm(before), _summarize_arm(after)

    def gain(old: Spread, new: Spread) -> float | None:
        return None if old.mean is None or new.mean is None else new.mean - old.mean

    return Summary(
        change=change,
        baseline=baseline,
        delta=Delta(
            pass_rate=gain(baseline.pass_rate, change.pass_rate),
            time_seconds=gain(baseline.time_seconds, change.time_seconds),
            tokens=gain(baseline.tokens, change.tokens),
        ),
        difference=compare_runs(before, after),
    )


def summarize_hosts(runs: Sequence[CaseRun]) -> dict[str, Summary]:
    hosts = dict.fromkeys(run.host for run in runs)
    return {host: summarize(run for run in runs if run.host == host) for host in hosts}


def _summarize_arm(runs: Sequence[CaseRun]) -> ArmSummary:
    answered = [run for run in runs if run.error is None]
    return ArmSummary(
        pass_rate=_spread(answered, CaseRun.pass_rate),
        time_seconds=_spread(answered, lambda run: run.seconds),
        tokens=_spread(answered, lambda run: run.total_tokens),
        trigger=_share(run.triggered for run in answered),
        uptake=_share(run.met("uptake") for run in answered),
        result=_share(run.met("result") for run in answered),
        runs=sum(run.answered for run in runs),
        errors=sum(not run.answered for run in runs),
    )


def _spread(runs: Sequence[CaseRun], measure: Callable[[CaseRun], float | None]) -> Spread:
    cases = by_case(runs, measure).values()
    values = [value for case in cases for value in case]
    if not values:
        return Spread()
    return Spread(
        mean=fmean(fmean(case) for case in cases),  # a case that lost a run weighs no less
        stddev=stdev(values) if len(values) > 1 else None,
        min=min(values),
        max=max(values),
    )


def _share(outcomes: Iterable[bool | None]) -> Rate | None:
    known = [outcome for outcome in outcomes if outcome is not None]
    return wilson(sum(known), len(known)) if known else None
