"""Check a pull request: `check`, and the gate against its base."""

from optimizer.action.runner import CiRunner, page
from optimizer.action.tasks import CheckTask, TaskOutcome
from optimizer.check import annotations, checkup, views
from optimizer.cli import console
from optimizer.cli.watching import watch
from optimizer.core.errors import OptimizerError
from optimizer.core.redact import redact
from optimizer.report import phrases
from optimizer.report.summary import summary_markdown
from optimizer.report.text import markdown_text, visible_line
from optimizer.run.command import run
from optimizer.skills.finding import Finding

_LISTED_ERRORS = 10
_LONGEST_MESSAGE = 1_000
_AT_THE_CAP = (
    "The runs so far are cached. Run the job again to go on, or raise the input `max-cost` or "
    "`max-runs`."
)


def measure(runner: CiRunner, task: CheckTask) -> TaskOutcome:
    for note in task.notes:
        runner.annotate("warning", note)
    errors: list[Finding] = []
    try:
        errors = _lint(runner, task)
        spec = task.spec.model_copy(update={"listing": task.spec.listing or task.stands_in_for})
        result = watch(lambda hooks: run(spec, "evaluate", hooks), yes=True)
    except OptimizerError as failure:
        message = visible_line(redact(str(failure)), _LONGEST_MESSAGE)
        paragraphs = ["## The check could not run", markdown_text(message), *_listed(errors)]
        markdown = page([*paragraphs, *_quoted(task.notes)])
        return TaskOutcome(exit_code=failure.exit_code, headline=message, markdown=markdown)

    notes = (*task.notes, _AT_THE_CAP) if result.status == "capped" else task.notes
    summary = summary_markdown(result, with_next=False)
    console.say(summary)
    exit_code = result.exit_code or int(bool(errors))
    only_lint_fails = errors and not result.exit_code
    return TaskOutcome(
        exit_code=exit_code,
        headline=f"{_found(errors)}." if only_lint_fails else result.stopped or result.headline,
        markdown=page([*_listed(errors), *_quoted(notes), summary]),
        is_news=bool(
            exit_code or task.changes_config or not (result.change and result.change.is_empty)
        ),
    )


def _lint(runner: CiRunner, task: CheckTask) -> list[Finding]:
    found = checkup.check(task.spec)
    for line, _ in views.as_lines(found):
        console.say(line)
    runner.commands += annotations.annotations(found.findings)
    return [finding for finding in found.findings if finding.severity == "error"]


def _found(errors: list[Finding]) -> str:
    return f"`check` found {phrases.count(len(errors), 'error')}"


def _listed(errors: list[Finding]) -> list[str]:
    if not errors:
        return []
    texts = (visible_line(f"[{error.rule}] {error}", 300) for error in errors[:_LISTED_ERRORS])
    return [f"## Failed: {_found(errors)}", "\n".join(f"- {markdown_text(t)}" for t in texts)]


def _quoted(notes: tuple[str, ...]) -> list[str]:
    return [f"> {markdown_text(note)}" for note in notes]
