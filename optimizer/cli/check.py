"""The `check` command."""

import json
from pathlib import Path
from typing import Annotated

import typer
from rich.text import Text

from optimizer.cli import console
from optimizer.cli.options import Options, takes
from optimizer.report.text import visible

_FLAGS = ("queries", "skills", "catalogs", "routers", "workspace", "listing", "listing_budget")


@takes(*_FLAGS, "config", "json")
def check(
    options: Options,
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="PATH...", help="Skills' folders or SKILL.md files, or folders of skills."
        ),
    ] = None,
) -> None:
    """Lint skills, maps and queries, and show what each agent's listing keeps. No model, no cost.

    Exits 1 if it finds an error. Warnings alone leave the exit code at 0.

    \b
    Examples:
      optimize-description check skills/
      optimize-description check skills/ledger --catalog installed
      optimize-description check skills/ --listing claude-code --listing-budget 8000 --json
    """
    from optimizer.check import checkup, views

    spec = options.spec(path=paths[0]) if paths else options.spec()
    found = checkup.check(spec, paths[1:] if paths else ())
    if options.json:
        console.print_json(json.dumps(views.as_json(found), indent=2))
    else:
        console.show(Text(visible(line), style) for line, style in views.as_lines(found))
    if found.count("error"):
        raise typer.Exit(1)
