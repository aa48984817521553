"""What the graded runs say about the instructions, and about the assertions themselves."""

from collections.abc import Iterable, Iterator, Sequence

from optimizer.behavior.records import Case, CaseFinding, CaseRun, FindingKind
from optimizer.behavior.summary import split_arms, summarize

_RISE = 1.25
_SMALLEST_RISE_SECONDS = 1.0  # less than this is the machine's noise

_Found = Iterator[tuple[FindingKind, str]]


def analyze(cases: Sequence[Case], runs: Sequence[CaseRun]) -> tuple[CaseFinding, ...]:
    by_case: dict[str, list[CaseRun]] = {case.id: [] for case in cases}
    for run in runs:
        if run.answered:
            by_case[run.case].append(run)

    findings = []
    for case in cases:
        before, after = split_arms(by_case[case.id])
        found = [*_not_loaded(case, after), *_loaded(case, after), *_right_without(before, after)]
        for assertion in case.assertions:
            found += _constant(assertion.text, before, after)
            found += _unsteady(assertion.text, before, after)
        findings += [CaseFinding(kind=kind, message=text, case=case.id) for kind, text in found]
    for host in dict.fromkeys(run.host for run in runs):
        found = [*_costs(host, [run for run in runs if run.host == host])]
        findings += [CaseFinding(kind=kind, message=text) for kind, text in found]
    return tuple(findings)


def _share(runs: list[CaseRun], after: list[CaseRun]) -> str:
    return f"{len(runs)} of {len(after)} runs with the change"


def _not_loaded(case: Case, after: list[CaseRun]) -> _Found:
    unloaded = [run for run in after if run.triggered is False]
    unwanted = any(a.type == "skill_used" and a.negated for a in case.assertions)
    if unloaded and not unwanted:
        yield (
            "not_loaded",
            f"Not loaded in {_share(unloaded, after)}. Work on the description, or try the body "
            "alone with --inline.",
        )


def _loaded(case: Case, after: list[CaseRun]) -> _Found:
    seen = [run for run in after if run.triggered is not False]
    if ignored := [run for run in seen if run.met("uptake") is False]:
        yield (
            "loaded_not_followed",
            f"Loaded but not followed in {_share(ignored, after)}. Make that guidance plainer.",
        )
    wrong = [run for run in seen if run.met("result") is False]
    if followed := [run for run in wrong if run.met("uptake")]:
        yield (
            "loaded_but_wrong",
            f"Followed, yet the result was wrong, in {_share(followed, after)}. The guidance may "
            "be at fault.",
        )
    elif wrong and not any(assertion.signal == "uptake" for assertion in case.assertions):
        yield (
            "loaded_but_wrong",
            f"The result was wrong in {_share(wrong, after)}: either loaded but not followed, or "
            'followed in vain. An assertion with "signal": "uptake" would tell which.',
        )


def _right_without(before: list[CaseRun], after: list[CaseRun]) -> _Found:
    unaided = [run for run in before if run.arm == "without_change"]
    if unaided and all(run.met("result") for run in unaided):
        yield (
            "right_without",
            "Right without the skill in every baseline run. This case cannot show that it helps.",
        )
    elif right := [run for run in after if run.triggered is False and run.met("result")]:
        yield "right_without", f"Right without the skill having loaded, in {_share(right, after)}."


def _outcomes(text: str, runs: Iterable[CaseRun]) -> list[bool]:
    grades = (grade for run in runs for grade in run.grades if grade.text == text)
    return [g.passed for g in grades if g.passed is not None and g.signal != "trigger"]


def _constant(text: str, before: list[CaseRun], after: list[CaseRun]) -> _Found:
    old, new = _outcomes(text, before), _outcomes(text, after)
    if old and new:
        if all(old + new):
            yield "always_passes", f"Always passes in both arms, so it proves nothing: {text}"
        elif not any(old + new):
            yield "always_fails", f"Always fails in both arms; is it right, and possible? {text}"
        elif all(old) and not any(new):
            yield "regressed", f"Always passed before the change, and now always fails: {text}"


def _unsteady(text: str, before: list[CaseRun], after: list[CaseRun]) -> _Found:
    repeats: dict[tuple[str, str], list[bool]] = {}
    for run in (*after, *before):
        repeats.setdefault((run.arm, run.host), []).extend(_outcomes(text, [run]))
    several = len({host for _, host in repeats}) > 1
    if mixed := [
        f"{sum(passes)} of {len(passes)} in {arm}" + (f" on {host}" if several else "")
        for (arm, host), passes in repeats.items()
        if any(passes) and not all(passes)
    ]:
        yield "flaky", f"Flaky, passing {' and '.join(mixed)}: {text}"

    rates = {host: p for (arm, host), p in repeats.items() if arm == "with_change" and p}
    shares = [sum(passes) / len(passes) for passes in rates.values()]
    if shares and max(shares) - min(shares) > 0.5:
        counts = ", ".join(f"{sum(p)} of {len(p)} on {host}" for host, p in rates.items())
        yield "hosts_disagree", f"Hosts disagree, passing {counts}: {text}"


def _costs(host: str, runs: list[CaseRun]) -> _Found:
    summary = summarize(runs)
    if summary.difference is None or summary.difference.verdict == "improved":
        return
    old, new = summary.baseline.time_seconds.mean, summary.change.time_seconds.mean
    if old and new and new >= max(old * _RISE, old + _SMALLEST_RISE_SECONDS):
        yield (
            "slower_without_gain",
            f"Time rose from {old:.1f} s to {new:.1f} s a run on {host}, without a clear gain.",
        )
    old, new = summary.baseline.tokens.mean, summary.change.tokens.mean
    if old and new and new >= old * _RISE:
        yield (
            "more_tokens_without_gain",
            f"Tokens rose from {old:,.0f} to {new:,.0f} a run on {host}, without a clear gain.",
        )
