"""The `check` command."""

import atexit
import gc
import json
from pathlib import Path
from typing import Annotated

import typer
from rich.text import Text

from optimizer.cli import console
from optimizer.cli.options import Options, takes
from optimizer.report.text import visible

_FLAGS = ("queries", "skills", "catalogs", "routers", "workspace", "listing", "listing_budget")


@takes(*_FLAGS, "ignore", "show_descriptions", "config", "json")
def check(
    options: Options,
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="PATH...", help="Skills' folders or SKILL.md files, or folders of skills."
        ),
    ] = None,
    live: Annotated[
        str | None,
        typer.Option(
            metavar="AGENT[:MODEL]",
            help="Start the installed agent against a local stub, and show the listing that it "
            "sends. Free, and needs no login.",
        ),
    ] = None,
) -> None:
    """Lint skills, maps and queries, and show what each agent's listing keeps. No model, no cost.

    Exits 1 if it finds an error. Warnings alone leave the exit code at 0.

    \b
    Examples:
      optimize-description check skills/
      optimize-description check skills/ledger --catalog installed
      optimize-description check . --live claude-code
      optimize-description check . --ignore 'name-folder:vendor/*'
      optimize-description check skills/ --listing claude-code --listing-budget 8000 --json
    """
    _spare_the_collector()
    from optimizer.check import annotations, checkup, views

    spec = options.spec(path=paths[0]) if paths else options.spec()
    found = checkup.check(spec, paths[1:] if paths else (), live)
    lines = (Text(visible(line), style) for line, style in views.as_lines(found))
    if options.json:
        # GitHub's runner takes `##[` for a command wherever it stands in a line.
        console.print_json(json.dumps(views.as_json(found), indent=2).replace("##[", "##\\u005b"))
    elif annotations.on_github():
        with annotations.commands_stopped(console.say):
            console.show(lines)
    else:
        console.show(lines)
    if annotations.on_github():
        write = console.notice if options.json else console.say
        for annotation in annotations.annotations(found.findings):
            write(annotation)
    if found.count("error"):
        raise typer.Exit(1)


def _spare_the_collector() -> None:
    """Nearly all that a check makes lives until the exit, so searching it for garbage is waste."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
