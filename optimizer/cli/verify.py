"""The `verify` command."""

from pathlib import Path
from typing import Annotated

import typer

from optimizer.cli import console, flags
from optimizer.cli.options import Options, takes
from optimizer.core.backends import spec_forms


@takes(
    *(name for name in flags.HOSTS if name != "hosts"),
    *("grow", "runs", "confirm_runs", "error_rate", *flags.SPENDING),
    *("out", "state", "fresh", "config", "json"),
    reworded={
        "hosts": ("SPEC", f"Where to test it: {spec_forms()}. Repeatable."),
        "rewriter": ("SPEC", "Who drafts unseen queries, or `none`. Default: the first host."),
        "queries": ("FILE", "Labelled queries. Default: those of the run. Repeatable."),
    },
)
def verify(
    options: Options,
    folder: Annotated[Path, typer.Argument(metavar="RUN_DIR", help="A run's folder.")],
) -> None:
    """Test a run's proposal on another host, with no new search.

    It writes a run's folder of its own, with a diff if the proposal holds there.

    \b
    Examples:
      optimize-description verify RUN_DIR --host claude-code
      optimize-description verify RUN_DIR --host codex --max-cost 5
    """
    spec = options.spec(path=folder)

    from optimizer.cli.outcome import leave, print_report, tell_ending
    from optimizer.cli.watching import watch
    from optimizer.run import verify as work

    result = watch(lambda hooks: work.verify(folder, spec, hooks), yes=options.yes)
    if options.json:
        console.print_json(result.to_json())
        tell_ending(result, options)
    else:
        print_report(result, options)
    leave(result, reported=not options.json)
