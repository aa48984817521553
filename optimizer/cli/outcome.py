"""Print a finished run for a person: the report, then the next command to type."""

import os
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import NoReturn

import typer
from rich.text import Text

from optimizer.cli import console, flags
from optimizer.cli.options import Options
from optimizer.cli.parsing import PROGRAM
from optimizer.model.behavior import BehaviorResult
from optimizer.model.result import Result
from optimizer.redact import redact
from optimizer.report import phrases
from optimizer.report.sections import Room, all_sections
from optimizer.report.terminal import Layout
from optimizer.report.text import visible

_ROOM_FOR_ONE, _ROOM_FOR_MANY = Room(edits=3, items=10, rows=10), Room(edits=3, items=5, rows=10)
_TO_FINISH = {"planned": "Run it", "host_failed": "Once that is put right"}
_FOR_DRAFTING = ("path", "queries", "skills", "hosts", "rewriter", "config")
_A_SCREENFUL = 50  # past it the verdict has scrolled away, so it is said again
_NOT_REPEATED = ("fresh", "dry_run", "out", "json", "report", "verbose")


def print_report(result: Result, options: Options) -> None:
    layout = Layout(console.stdout)
    headline = list(layout.headline(*phrases.label(result), result.headline))
    lines = headline.copy()
    if note := phrases.proxy_note(result):
        lines += layout.paragraph(Text(note, "yellow"))
    if result.status == "planned" and result.plan:
        lines += layout.plan(result.plan)
    else:
        folder = os.path.join(near(result.folder), "") if result.folder else ""  # noqa: PTH118
        room = _ROOM_FOR_ONE if len(result.skills) == 1 else _ROOM_FOR_MANY
        lines += layout.sections(all_sections(result, room, folder=folder))
    if len(lines) > _A_SCREENFUL:
        lines += headline
    if steps := list(_next_steps(result, options)):
        lines += [Text(), Text("Next", "bold")]
        width = max(len(purpose) for purpose, _ in steps) + 2
        # Never wrapped, so that a command can be copied.
        lines += [
            Text.assemble((f"  {purpose + ':':{width}}", "dim"), visible(redact(command)))
            for purpose, command in steps
        ]
    console.show(lines)


def leave(result: Result | BehaviorResult) -> NoReturn:
    """Say why the run stopped early, if it did, and exit with its code."""
    if result.stopped:
        (console.error if result.status == "host_failed" else console.notice)(result.stopped)
    raise typer.Exit(result.exit_code)


def near(path: str) -> Path:
    """As short as it can be typed from here."""
    whole = Path(path).absolute()
    return whole.relative_to(Path.cwd()) if whole.is_relative_to(Path.cwd()) else whole


def _next_steps(result: Result, options: Options) -> Iterator[tuple[str, str]]:
    words = ["evaluate"] if result.command == "evaluate" else []
    again = {name: value for name, value in options.given.items() if name not in _NOT_REPEATED}
    if result.folder:
        yield "Read the report", str(near(result.folder) / "report.html")
    if result.status != "finished":
        purpose = _TO_FINISH.get(result.status, "Go on from the stored runs")
        names = ("out", "fresh") if result.status == "planned" else ("out",)
        kept = {name: options.given[name] for name in names if name in options.given}
        yield purpose, _command(words, again | kept)
    elif result.proxy:
        yield "Measure a real agent", _command(words, again | {"hosts": ["claude-code"]})
    elif words and any(row.passed is False for row in result.queries):
        own = (*flags.EVALUATING, "fail_under", "description")
        shared = {name: value for name, value in again.items() if name not in own}
        yield "Look for better wording", _command([], shared)
    if result.confirmation and result.verdict == "inconclusive":
        if runs := result.confirmation.more_runs:
            yield "Decide with more runs", _command([], again | {"confirm_runs": runs})
        if wanted := result.confirmation.more_queries:
            kept = {name: again[name] for name in _FOR_DRAFTING if name in again}
            drafting = _command(["draft-queries"], kept)
            yield f"Add about {wanted} test queries", f"{drafting} --test"
    if result.edits and result.folder:
        yield "Apply it", shlex.join([PROGRAM, "apply", str(near(result.folder))])


def _command(words: list[str], given: dict[str, object]) -> str:
    line = [PROGRAM, *words, *([str(given["path"])] if "path" in given else [])]
    for name, flag in flags.FLAGS.items():
        value = given.get(name, [])
        for item in value if isinstance(value, list) else [value]:
            line += [flag.flag] if item is True else [flag.flag, str(item)]
    return shlex.join(line)
