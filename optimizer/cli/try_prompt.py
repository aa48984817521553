"""The `try` command."""

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from optimizer.cli import console, flags
from optimizer.cli.options import Options, takes, typed_text
from optimizer.core.errors import HostError
from optimizer.core.result import EXIT_CODES
from optimizer.report.text import visible_line

if TYPE_CHECKING:
    from optimizer.run.try_prompt import SkillOutcome, Tried, TriedRun

_REPLY_CHARS = 600
_LISTED = {"whole": "as", "cut": "cut short, as", "hidden": "by name alone, with no description"}


@takes(
    *("path", "catalogs", "routers", "workspace", *flags.HOSTS, *flags.SPENDING),
    *("state", "config", "json"),
    reworded={
        "skills": ("NAME", "In a collection, a skill that should load. Repeatable."),
        "runs": ("N", "Runs on each host. Default: 1."),
    },
)
def try_prompt(
    options: Options,
    prompt: Annotated[str, typer.Argument(metavar="PROMPT", help="A request, in quotes.")],
) -> None:
    """Show what loads for one prompt, and why.

    \b
    Examples:
      optimize-description try skills/ "close the books for March"
      optimize-description try skills/ledger "close the books" --host claude-code --runs 3
    """
    spec = options.spec(runs=options.given.get("runs", 1))

    from optimizer.cli.watching import watch
    from optimizer.run import try_prompt as work

    tried = watch(lambda hooks: work.try_prompt(spec, typed_text(prompt), hooks), yes=options.yes)
    if options.json:
        runs = [run.model_dump(mode="json") for run in tried.runs]
        fields = {"runs": runs, "status": tried.ending.status, "plan": tried.plan.model_dump()}
        console.print_json(json.dumps(fields, indent=2))
    else:
        for line in _lines(tried, with_plan=spec.dry_run):
            console.say(line)
    if stopped := tried.ending.stopped:
        (console.error if tried.ending.status == "host_failed" else console.notice)(stopped)
        raise typer.Exit(EXIT_CODES[tried.ending.status])
    answering = {run.host for run in tried.runs if not run.error}
    for run in tried.runs:
        if run.error and run.host not in answering:
            raise HostError(f"{run.host} gave no answer: {run.error.message}")


def _lines(tried: "Tried", *, with_plan: bool) -> Iterator[str]:
    from optimizer.report import phrases

    if with_plan:
        yield from (f"{label}: {value}" for label, value in phrases.plan_rows(tried.plan))
    for run in tried.runs:
        yield from _on_run(run)
    if any(run.proxy for run in tried.runs):
        yield "local is a proxy, and a real agent may choose otherwise. Name one with --host."
    if tried.ending.spend.cost:
        yield f"Spent {phrases.money(tried.ending.spend.cost)}."


def _on_run(run: "TriedRun") -> Iterator[str]:
    from optimizer.report import phrases

    host = phrases.short_host(run.host)
    if run.error:
        yield f"{host} failed ({run.error.kind}), which says nothing of what would load."
        yield f"  {visible_line(run.error.message, _REPLY_CHARS)}"
        return
    yield visible_line(f"{host} loaded {', then '.join(run.loaded or ()) or 'no skill'}.")
    for skill in run.skills:
        if skill.cause:
            why = f"taken by {skill.rival}" if skill.cause == "taken_by_other" else None
            yield "  " + visible_line(f"Not {skill.name}: {why or phrases.CAUSES[skill.cause]}.")
        yield from _on_listing(skill)
    if run.tools:
        yield f"  Tools called: {visible_line(', '.join(run.tools), _REPLY_CHARS)}"
    if run.reply.strip():
        yield f"  {'Scores' if run.proxy else 'It said'}: {visible_line(run.reply, _REPLY_CHARS)}"


def _on_listing(skill: "SkillOutcome") -> Iterator[str]:
    from optimizer.measure.causes import NOT_WORDING

    if skill.listed:
        text = "" if skill.listed.state == "hidden" else f': "{skill.listed.shown}"'
        yield "  " + visible_line(f"{skill.name} is listed {_LISTED[skill.listed.state]}{text}")
    if skill.cause and skill.cause in NOT_WORDING:
        yield f"  {NOT_WORDING[skill.cause]}"
