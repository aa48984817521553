"""Print how a run ended: what happened, how sure it is, what to do next, and then the details."""

import os
import shutil
import sys
from pathlib import Path
from typing import NoReturn

import typer
from rich.text import Text

from optimizer.behavior.records import BehaviorResult
from optimizer.cli import console
from optimizer.cli.options import Options
from optimizer.core.result import Result
from optimizer.report.certainty import certainty
from optimizer.report.commands import PROGRAM, Commands
from optimizer.report.headline import label, why_stopped
from optimizer.report.next_step import NextStep, next_step
from optimizer.report.phrases import plan_rows
from optimizer.report.sections import Room, all_sections
from optimizer.report.terminal import TerminalLayout
from optimizer.report.text import visible, visible_line

_ROOM_FOR_ONE, _ROOM_FOR_MANY = Room(edits=3, items=10, rows=12), Room(edits=3, items=5, rows=10)
_A_SCREENFUL = 24  # past it the opening has scrolled away, so it is said again


def print_report(result: Result, options: Options) -> None:
    layout, step = TerminalLayout(console.stdout), _next_step(result, options)
    headline = list(layout.headline(*label(result), result.headline))
    if stopped := why_stopped(result):
        headline += layout.paragraph(Text(visible_line(stopped)))
    if result.status == "planned" and result.plan:
        headline += layout.plan(result.plan)
    to_do = [Text(), *layout.labelled("Next", step.purpose), layout.command(step.command)]
    lines = [*headline, Text(), *layout.labelled("How sure", certainty(result)), *to_do]
    if result.status != "planned":
        folder = os.path.join(near(result.folder), "") if result.folder else ""  # noqa: PTH118
        room = _ROOM_FOR_ONE if len(result.skills) == 1 else _ROOM_FOR_MANY
        lines += layout.sections(all_sections(result, room, folder=folder))
        if folder:
            lines += [Text(), Text.assemble(("Report: ", "bold"), visible(f"{folder}report.html"))]
        if len(lines) > _A_SCREENFUL:
            lines += [*headline, *to_do[1:]]
    console.show(lines)


def tell_ending(result: Result, options: Options) -> None:
    """On stderr, where stdout is taken by JSON."""
    step = _next_step(result, options)
    console.notice(result.headline)
    if result.status == "planned" and result.plan:
        for name, value in plan_rows(result.plan):
            console.notice(f"{name}: {value}")
    console.notice(f"How sure: {certainty(result)}")
    console.notice(f"Next: {step.purpose}\n  {step.command}")
    if result.folder:
        console.notice(f"Report: {near(result.folder) / 'report.html'}")


def leave(result: Result | BehaviorResult, *, reported: bool = False) -> NoReturn:
    """Say why the run stopped early, unless a report on the same screen has; exit with its code."""
    if result.stopped and not (reported and sys.stdout.isatty() and sys.stderr.isatty()):
        (console.error if result.status == "host_failed" else console.notice)(result.stopped)
    raise typer.Exit(result.exit_code)


def near(path: str) -> Path:
    """As short as it can be typed from here."""
    whole = Path(path).absolute()
    return whole.relative_to(Path.cwd()) if whole.is_relative_to(Path.cwd()) else whole


def _next_step(result: Result, options: Options) -> NextStep:
    # As in `.venv/bin/optimize-description`, where the bare name would not be found.
    by_path = Path(sys.argv[0]).stem == PROGRAM and not shutil.which(PROGRAM)
    return next_step(result, Commands(result, options.given, sys.argv[0] if by_path else PROGRAM))
