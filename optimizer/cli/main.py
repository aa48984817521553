"""The `optimize-description` command: finds the subcommand, and turns failures into exit codes."""

import io
import sys
from collections.abc import Iterable
from importlib import import_module
from typing import Annotated

import typer

from optimizer.cli import console
from optimizer.cli.parsing import HELP_ALL, MAIN_JOB, PROGRAM, Root, Sectioned, SectionedGroup
from optimizer.core.errors import OptimizerError

# Command to "module:attribute" in this package: a function, or a Typer for a group of commands.
# `--help` imports them all, so each imports the work that it does inside its function.
COMMANDS = {
    MAIN_JOB: "run:optimize",
    "evaluate": "run:evaluate",
    "check": "check:check",
    "draft-queries": "draft:draft",
    "transcripts": "transcripts:transcripts",
    "try": "try_prompt:try_prompt",
    "verify": "verify:verify",
    "apply": "apply:apply",
    "behavior": "behavior:behavior",
    "jobs": "jobs:jobs",
    "serve": "jobs:serve",
}


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        build_app([name for name in sys.argv[1:2] if name in COMMANDS] or COMMANDS)(
            prog_name=PROGRAM
        )
    except OptimizerError as failure:
        console.error(str(failure))
        sys.exit(failure.exit_code)
    except OSError as failure:
        console.error(
            f"{failure.filename}: {failure.strerror}" if failure.filename else f"{failure}"
        )
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)


def build_app(names: Iterable[str] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        cls=Root,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={
            "help_option_names": ["-h", "--help", HELP_ALL],
            "max_content_width": 100,
        },
    )
    app.callback()(_root)
    for name in names:
        module, _, attribute = COMMANDS[name].partition(":")
        command = getattr(import_module(f"optimizer.cli.{module}"), attribute)
        if isinstance(command, typer.Typer):
            for subcommand in command.registered_commands:
                subcommand.cls = Sectioned
            app.add_typer(command, name=name, cls=SectionedGroup)
        else:
            app.command(name, cls=Sectioned)(command)
    return app


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        console.say(f"{PROGRAM} {version('description-optimizer')}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Measure how often coding agents load your skills, and propose better descriptions.

    \b
    Examples:
      optimize-description skills/ledger                      a free first look, on a proxy
      optimize-description skills/ledger --host claude-code   the same on a real agent
      optimize-description skills/ --total-chars 8000         fit a collection to a budget
      optimize-description evaluate skills/ --fail-under 0.8  a gate for CI
      optimize-description apply RUN_DIR                      take a run's proposal

    Exit codes: 0 finished, 1 a gate failed, 2 bad input, 3 the host failed, 4 stopped at a cap,
    130 interrupted.
    """
