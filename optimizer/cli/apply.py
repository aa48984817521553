"""The `apply` command."""

from pathlib import Path
from typing import Annotated

import typer

from optimizer.cli import console
from optimizer.cli.options import typed_text


def apply(
    folder: Annotated[Path, typer.Argument(metavar="RUN_DIR", help="A run's folder.")],
    skills: Annotated[
        list[str] | None,
        typer.Option("--skill", metavar="NAME", help="Take only this skill's edits; repeatable."),
    ] = None,
) -> None:
    """Apply a run's proposed diff. Refuses if a file has changed since the run.

    \b
    Examples:
      optimize-description apply RUN_DIR
      optimize-description apply RUN_DIR --skill ledger
    """
    from optimizer.run.apply import apply_run
    from optimizer.skills.diff import by_file

    applied = apply_run(folder, tuple(typed_text(name) for name in skills or ()))
    for warning in applied.warnings:
        console.warn(warning)
    for file in by_file(applied.edits):
        console.say(f"Applied to {file}")
