"""The main job, and `evaluate`."""

from typing import Literal

import typer

from optimizer.cli import console, flags
from optimizer.cli.options import Options, takes

_GATE = ("fail_under", "baseline", "compare_clean")
_SEARCH = ("protocol", "error_rate", "confirm_runs")


@takes(
    "path",
    *(flags.WHAT + flags.HOSTS + flags.REWRITING),
    *(name for name in flags.SCORING if name not in _GATE),
    *(flags.SPENDING + flags.FILES),
)
def optimize(options: Options) -> None:
    """Propose a better description. The default command."""
    _run(options, "optimize")


@takes(
    "path",
    *(flags.WHAT + flags.HOSTS),
    *(name for name in flags.SCORING if name not in _SEARCH),
    *(flags.SPENDING + flags.FILES),
)
def evaluate(options: Options) -> None:
    """Measure the skills as they are."""
    _run(options, "evaluate")


def _run(options: Options, command: Literal["optimize", "evaluate"]) -> None:
    spec = options.spec()

    from optimizer.api.run import run
    from optimizer.cli.watching import watch

    result = watch(lambda hooks: run(spec, command, hooks), yes=options.yes)
    if options.json:
        console.print_json(result.to_json())
    else:
        console.say(result.headline)
    raise typer.Exit(result.exit_code)
