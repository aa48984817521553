"""What a behavior evaluation's reports say, and its HTML page."""

from collections.abc import Sequence
from typing import NamedTuple

from optimizer.behavior.records import ArmSummary, BehaviorResult, Case, CaseRun, Spread, Summary
from optimizer.behavior.summary import split_arms
from optimizer.report import phrases
from optimizer.report.behavior_checks import in_words
from optimizer.report.blocks import Block, Item, Section, Table, first
from optimizer.report.pages import render_page

_TONES = {"improved": "good", "worse": "bad", "inconclusive": "warn", "unchanged": ""}


class CaseView(NamedTuple):
    case: Case
    change: list[CaseRun]
    baseline: list[CaseRun]
    notes: list[str]

    @property
    def title(self) -> str:
        case = self.case
        return f"Case {case.id}" + ("" if case.name == case.id else f": {case.name}")

    @property
    def rows(self) -> list[tuple[str, str, str]]:
        """Each assertion, with how it fared in the change and in the baseline."""
        return [
            (each.text, _passes(each.text, self.change), _passes(each.text, self.baseline))
            for each in self.case.assertions
        ]

    @property
    def has_failures(self) -> bool:
        return any(not run.answered or False in run.passes() for run in self.change)

    def pairs(self) -> list[tuple[CaseRun | None, CaseRun | None]]:
        """Runs side by side, by host and number."""
        change, baseline = (
            {(run.host, run.number): run for run in runs} for runs in (self.change, self.baseline)
        )
        return [(change.get(key), baseline.get(key)) for key in {**change, **baseline}]


def render_report(result: BehaviorResult) -> str:
    return render_page(
        "behavior.html",
        "optimizer.behavior.report",
        result=result,
        label=label(result),
        arms=arm_titles(result),
        figures=figures(result),
        sections=remarks(result, limit=1_000),
        cases=case_views(result),
    )


def case_views(result: BehaviorResult) -> list[CaseView]:
    runs: dict[str, list[CaseRun]] = {case.id: [] for case in result.cases}
    for run in result.case_runs:
        runs[run.case].append(run)
    views = []
    for case in result.cases:
        baseline, change = split_arms(runs[case.id])
        notes = [
            f"Your note on iteration {note.iteration}: {note.text}"
            for note in result.feedback
            if note.case == case.id
        ]
        views.append(CaseView(case, change, baseline, notes))
    return views


def label(result: BehaviorResult) -> tuple[str, str]:
    """A word or two for how the evaluation ended, and their tone."""
    if result.status != "finished":
        return phrases.ENDINGS[result.status]
    if result.gate_passed is not None:
        return ("Gate passed", "good") if result.gate_passed else ("Gate failed", "bad")
    if difference := result.summary and result.summary.difference:
        return difference.verdict.capitalize(), _TONES[difference.verdict]
    return "Not graded", ""


def arm_titles(result: BehaviorResult) -> tuple[str, str]:
    old = result.baseline_arm == "old_version"
    return "With the change", "Old version" if old else "Without it"


def figures(result: BehaviorResult) -> Section:
    blocks: list[Block] = []
    for host, summary in result.hosts.items():
        verdict = summary.difference if len(result.hosts) > 1 else None
        blocks.append(f"On {host}" + (f": {in_words(verdict)}" if verdict else ""))
        blocks.append(Table(("", *arm_titles(result)), _figure_rows(summary)))
    if since := result.since_last_iteration:
        blocks.append(
            f"Against iteration {result.last_iteration}: {since.verdict}; {in_words(since)}."
        )
    return Section("Figures", blocks)


def remarks(result: BehaviorResult, limit: int) -> list[Section]:
    unsettled = {
        f"Case {run.case}, {grade.outcome}: {grade.evidence}": None
        for run in result.case_runs
        for grade in run.grades
        if grade.passed is None and run.error is None
    } | {
        f"Case {run.case}, error in {run.arm} ({run.error.kind}): {run.error.message}": None
        for run in result.case_runs
        if run.error
    }
    loose_notes = [note for note in result.feedback if note.case is None]
    return [
        Section("The gate failed", [Item(text, mark="x") for text in result.gate_failures]),
        Section("Findings", first([Item(found.sentence) for found in result.findings], limit)),
        Section(
            "Counted neither for nor against",
            first([Item(phrases.excerpt(text, 400)) for text in unsettled], limit),
        ),
        Section("Cases left out", first([Item(why) for why in result.left_out], limit)),
        Section("Your other notes", [Item(note.text) for note in loose_notes]),
    ]


def _figure_rows(summary: Summary) -> list[tuple[str, ...]]:
    def cells(arm: ArmSummary) -> dict[str, str]:
        errors = f", {phrases.count(arm.errors, 'error')}" if arm.errors else ""
        return {
            "Trigger: it loaded": phrases.rate(arm.trigger),
            "Uptake: it was followed": phrases.rate(arm.uptake),
            "Result: it was right": phrases.rate(arm.result),
            "Assertions passed": _spread(arm.pass_rate, "{:.0%}"),
            "Time of a run": _spread(arm.time_seconds, "{:.1f} s"),
            "Tokens of a run": _spread(arm.tokens, "{:,.0f}"),
            "Runs answered": f"{arm.runs}{errors}",
        }

    change, baseline = cells(summary.change), cells(summary.baseline)
    return [(name, change[name], baseline[name]) for name in change]


def _spread(spread: Spread, form: str) -> str:
    if spread.mean is None:
        return "unknown"
    deviation = f" (sd {form.format(spread.stddev)})" if spread.stddev else ""
    return form.format(spread.mean) + deviation


def _passes(text: str, runs: Sequence[CaseRun]) -> str:
    grades = [grade for run in runs for grade in run.grades if grade.text == text]
    passes = [grade.passed for grade in grades if grade.passed is not None]
    if passes:
        return f"{sum(passes)}/{len(passes)}"
    return grades[0].outcome if grades else "-"
