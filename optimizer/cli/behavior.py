"""The `behavior` command."""

from pathlib import Path
from typing import Annotated, Any

import typer

from optimizer.cli import console, flags
from optimizer.cli.options import Options, takes

_CASES, _HOSTS, _VERDICT, _FILES = "Behavior cases", "Hosts", "Gates", "Files and output"


def _option(flag: str, metavar: str | None, section: str, help_text: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=help_text, rich_help_panel=section)


# Flags that mean something else to the main job are declared here, with their own help.
@takes(
    *("workspace", "catalogs", "lean", "show_descriptions", "anthropic_client"),
    *("allow_shell", "grader", *flags.SPENDING, "state", "fresh", "config", "json"),
)
def behavior(
    options: Options,
    path: Annotated[
        Path | None,
        typer.Argument(
            metavar="PATH", help="A skill, an AGENTS.md or CLAUDE.md, or a subagent's file."
        ),
    ] = None,
    skills: Annotated[
        list[str] | None,
        _option("--skill", "NAME", _CASES, "The skill to test, where PATH holds several."),
    ] = None,
    cases: Annotated[
        Path | None, _option("--cases", "FILE", _CASES, "Default: evals/evals.json beside PATH.")
    ] = None,
    baseline: Annotated[
        str | None,
        _option(
            "--baseline",
            "none|GIT_REF|DIR",
            _CASES,
            "Compare with no instructions (the default), or with an older version.",
        ),
    ] = None,
    inline: Annotated[
        bool | None,
        _option("--inline", None, _CASES, "Put the instructions and references in the prompt."),
    ] = None,
    runs: Annotated[
        int | None, _option("--runs", "N", _CASES, "Runs of each case in each arm. Default: 3.")
    ] = None,
    hosts: Annotated[
        list[str] | None,
        _option(
            "--host",
            "SPEC",
            _HOSTS,
            "Who does the work; repeatable. One of claude-code[:MODEL], codex[:MODEL], "
            "gemini[:MODEL], opencode[:MODEL], anthropic:MODEL, openai:MODEL or command:LINE.",
        ),
    ] = None,
    max_turns: Annotated[
        int | None, _option("--max-turns", "N", _HOSTS, "Turns allowed for a run. Default: 20.")
    ] = None,
    gate: Annotated[
        str | None,
        _option(
            "--gate",
            "improved|no-worse",
            _VERDICT,
            "Exit 1 unless the change is that, and is no worse than in the last iteration.",
        ),
    ] = None,
    fail_under: Annotated[
        float | None,
        _option("--fail-under", "RATE", _VERDICT, "Exit 1 if a host's pass rate is under this."),
    ] = None,
    out: Annotated[
        Path | None,
        _option(
            "--out",
            "DIR",
            _FILES,
            "Where iteration-N goes. Default: .optimize-description/behavior/NAME.",
        ),
    ] = None,
    skill_creator_names: Annotated[
        bool | None,
        _option("--skill-creator-names", None, _FILES, "Write files for skill-creator's viewer."),
    ] = None,
) -> None:
    """Test whether an agent does better work with your instructions.

    Runs the cases in evals/evals.json with the instructions and against a baseline, grades the
    outputs, and writes a new iteration's folder.

    \b
    Examples:
      optimize-description behavior skills/ledger --host claude-code
      optimize-description behavior AGENTS.md --host codex --baseline main --gate no-worse
    """
    own = {name: value for name, value in locals().items() if value not in (options, None, [])}
    spelled = {name: f"--{name.replace('_', '-')}" for name in own.keys() - flags.FLAGS.keys()}
    options = Options(options.given | own, spelled)
    spec = options.spec()
    if baseline is None and spec.baseline:  # a folder in a config file is relative to that file
        beside = options.given["config"].parent / spec.baseline
        spec = options.spec(baseline=str(beside)) if beside.exists() else spec

    from optimizer.api.behavior import evaluate_behavior
    from optimizer.cli.outcome import leave, near
    from optimizer.cli.watching import watch
    from optimizer.report.behavior_terminal import behavior_lines

    result = watch(lambda hooks: evaluate_behavior(spec, hooks), yes=options.yes)
    if options.json:
        console.print_json(result.to_json())
        console.notice(result.headline)
    else:
        console.show(behavior_lines(result, console.stdout, near(result.folder or "")))
    leave(result)
