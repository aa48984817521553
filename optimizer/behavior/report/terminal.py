"""A behavior evaluation in the terminal."""

from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path

from rich.console import Console
from rich.text import Text

from optimizer.behavior.records import BehaviorResult, CaseRun
from optimizer.behavior.report.sections import (
    CaseView,
    arm_titles,
    case_views,
    figures,
    label,
    remarks,
)
from optimizer.report import phrases
from optimizer.report.blocks import Block, Item, Section, Table
from optimizer.report.terminal import WIDEST, TerminalLayout
from optimizer.report.text import visible, visible_line

_MOST_CASES, _MOST_REMARKS, _MOST_LINES = 5, 15, 8


def behavior_lines(result: BehaviorResult, console: Console, folder: Path) -> Iterator[Text]:
    """`folder` is the iteration's, as it should be shown."""
    layout = TerminalLayout(console)
    if result.status == "planned" and result.plan:
        yield from layout.headline(*label(result), result.headline)
        yield from layout.plan(result.plan)
        return

    # Where not all fit, the cases with notes or failures are the ones worth reading.
    views = sorted(case_views(result), key=lambda view: (not view.notes, not view.has_failures))
    for view in views[:_MOST_CASES]:
        yield from layout.sections([_case_section(result, view)])
        yield from _side_by_side(result, view, console)
    yield from layout.sections([figures(result), *remarks(result, _MOST_REMARKS)])

    yield from layout.headline(*label(result), result.headline)
    runs, cost = result.runs, result.spend.cost
    spent = f"; {phrases.money(cost)} spent" if cost else ""
    errors = phrases.count(runs.errors, "error")
    yield Text(f"Runs: {runs.launched:,} launched, {runs.reused:,} reused, {errors}{spent}.")
    yield Text(visible_line(f"Every case and output: {folder / 'report.html'}"))
    yield Text(visible_line(f"Your notes for the next iteration: {folder / 'feedback.json'}"))


def _case_section(result: BehaviorResult, view: CaseView) -> Section:
    blocks: list[Block] = [phrases.quoted(view.case.prompt)]
    blocks += [Item(phrases.excerpt(note)) for note in view.notes]
    if view.rows:
        rows = [(change, baseline, visible_line(text, 200)) for text, change, baseline in view.rows]
        blocks.append(Table((*arm_titles(result), "Assertion"), rows))
    return Section(view.title, blocks)


def _side_by_side(result: BehaviorResult, view: CaseView, console: Console) -> Iterator[Text]:
    width = max((min(console.width, WIDEST) - 5) // 2, 16)

    def column(title: str, runs: list[CaseRun]) -> list[Text]:
        run = min(runs, key=lambda run: run.error is not None, default=None)
        lines = [line for line in _output(run).splitlines() if line.strip()]
        wrapped = Text(visible("\n".join(lines))).wrap(console, width, overflow="fold")
        cut = [Text("...", "dim")] if len(wrapped) > _MOST_LINES else []
        return [Text(f"{title}, first run", "dim"), *wrapped[:_MOST_LINES], *cut]

    columns = map(column, arm_titles(result), (view.change, view.baseline))
    yield Text()
    for left, right in zip_longest(*columns, fillvalue=Text()):
        gap = " " * (width - left.cell_len)
        line = Text.assemble("  ", left, gap, (" | ", "dim"), right)
        line.rstrip()
        yield line


def _output(run: CaseRun | None) -> str:
    if run is None:
        return "(not run)"
    if run.error:
        return f"(error: {run.error.kind})"
    files = [f"[{file.path}]\n{file.preview or ''}" for file in run.files[:_MOST_LINES]]
    return "\n".join([run.reply, *files])[: WIDEST * _MOST_LINES * 2]
