"""The `behavior` command."""

from optimizer.cli import console, flags
from optimizer.cli.options import Options, takes
from optimizer.core.backends import spec_forms

_REWORDED = {
    "path": ("PATH", "A skill, an AGENTS.md or CLAUDE.md, or a subagent's file."),
    "skills": ("NAME", "The skill to test, where PATH holds several."),
    "hosts": ("SPEC", f"Who does the work: {spec_forms(without='local')}. Repeatable."),
    "baseline": (
        "none|GIT_REF|DIR",
        "Compare with no instructions (the default), or with an older version.",
    ),
    "runs": ("N", "Runs of each case in each arm. Default: 3."),
    "max_turns": ("N", "Turns allowed for a run. Default: 20."),
    "gate": (
        "improved|no-worse",
        "Exit 1 unless the change is that, and is no worse than in the last iteration.",
    ),
    "fail_under": ("RATE", "Exit 1 if a host's pass rate is under this."),
    "out": ("DIR", "Where iteration-N goes. Default: .optimize-description/behavior/NAME."),
}


@takes(
    *(*_REWORDED, "workspace", "catalogs", "routers", "lean", "show_descriptions"),
    *("anthropic_client", "cases", "allow_shell", "grader", *flags.only_for("behavior")),
    *(*flags.SPENDING, "state", "fresh", "config", "json"),
    reworded=_REWORDED,
)
def behavior(options: Options) -> None:
    """Test whether an agent does better work with your instructions.

    Runs the cases in evals/evals.json with the instructions and against a baseline, grades the
    outputs, and writes a new iteration's folder.

    \b
    Examples:
      optimize-description behavior skills/ledger --host claude-code
      optimize-description behavior AGENTS.md --host codex --baseline main --gate no-worse
    """
    spec = options.spec()
    if spec.baseline and "baseline" not in options.given:
        # A folder in a config file is relative to that file.
        beside = options.given["config"].parent / spec.baseline
        spec = options.spec(baseline=str(beside)) if beside.exists() else spec

    from optimizer.behavior.report.terminal import behavior_lines
    from optimizer.cli.outcome import leave, near
    from optimizer.cli.watching import watch
    from optimizer.run.behavior import evaluate_behavior

    result = watch(lambda hooks: evaluate_behavior(spec, hooks), yes=options.yes)
    if options.json:
        console.print_json(result.to_json())
        console.notice(result.headline)
    else:
        console.show(behavior_lines(result, console.stdout, near(result.folder or "")))
    leave(result)
