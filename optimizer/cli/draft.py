"""The `draft-queries` command."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from optimizer.cli import console, flags
from optimizer.cli.options import Options, takes
from optimizer.core.errors import InputError

if TYPE_CHECKING:
    from optimizer.run.draft import DraftOutcome


@takes(
    *("path", "queries", "skills", "catalogs", "routers", "rewriter", "anthropic_client"),
    *(*flags.SPENDING, "state", "config", "json"),
    hidden=("hosts",),  # as in a run, the first host is the default rewriter
)
def draft(
    options: Options,
    count: Annotated[
        int | None,
        typer.Option(
            metavar="N", min=4, max=100, help="Queries for each skill. Default: 20; 10 with --test."
        ),
    ] = None,
    test: Annotated[
        bool, typer.Option("--test", help="Add fresh test queries to a set, in a file beside it.")
    ] = False,
    more: Annotated[
        bool, typer.Option("--more", help="Add ordinary queries to a set, in a file beside it.")
    ] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write new sets here, not beside the skills.")
    ] = None,
) -> None:
    """Write labelled queries for you to review.

    The model named by --rewriter drafts them from each skill's body and its neighbours. With no
    model you get a template, for one skill. They go to queries.json beside the skill, or to a new
    --queries file; nothing is overwritten.

    \b
    Examples:
      optimize-description draft-queries skills/ledger --rewriter claude-code
      optimize-description draft-queries skills/ --rewriter codex --dry-run
      optimize-description draft-queries skills/ledger --rewriter claude-code --test
    """
    if test and more:
        raise InputError("--test and --more add different kinds of query. Give one at a time.")
    spec = options.spec(out=out)  # a config file's `out` is for runs

    from optimizer.cli.watching import watch
    from optimizer.run.draft import default_count, draft_queries
    from optimizer.run.draft_files import Addition

    addition: Addition | None = "test" if test else "more" if more else None
    wanted = count or default_count(addition)
    drafted = watch(lambda hooks: draft_queries(spec, wanted, addition, hooks), yes=options.yes)
    if options.json:
        console.print_json(_as_json(drafted))
    else:
        _print(drafted, with_plan=spec.dry_run)
    if drafted.stopped:
        raise drafted.stopped


def _print(drafted: "DraftOutcome", *, with_plan: bool) -> None:
    from optimizer.core.paths import shown
    from optimizer.report import phrases

    if drafted.plan and with_plan:
        for label, value in phrases.plan_rows(drafted.plan):
            console.say(f"{label}: {value}")
    for skipped in drafted.skipped:
        console.say(f"Skipped {skipped.name}: {skipped.reason}")
    for verb, files in (("Would write", drafted.planned), ("Wrote", drafted.written)):
        for file in files:
            kind = "a template for " if drafted.template else ""
            counts = f"{file.positive} should trigger, {file.negative} should not"
            console.say(f"{verb} {shown(file.file)} ({kind}{file.skill}: {counts})")
    if drafted.spend and drafted.spend.cost:
        console.say(f"Spent {phrases.money(drafted.spend.cost)}.")
    if drafted.written and drafted.template:
        console.say(
            "No model was named, so this is only a template: runs refuse it until each REPLACE ME "
            "row is replaced or deleted. To have a model draft the queries, delete it and add "
            "--rewriter claude-code, or another model."
        )
    elif drafted.written:
        console.say("These queries are model-labelled. Review each label before you trust a score.")


def _as_json(drafted: "DraftOutcome") -> str:
    fields = {
        "template": drafted.template,
        "written": [file._asdict() for file in drafted.written],
        "planned": [file._asdict() for file in drafted.planned],
        "skipped": [skipped.model_dump() for skipped in drafted.skipped],
        "plan": drafted.plan and drafted.plan.model_dump(),
        "stopped": drafted.stopped and str(drafted.stopped),
    }
    return json.dumps(fields, indent=2, default=str)
