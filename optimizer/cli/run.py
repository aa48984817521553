"""The main job, and `evaluate`."""

from typing import Literal

from optimizer.cli import console, flags, skill_creator
from optimizer.cli.options import Options, takes
from optimizer.core.errors import InputError

_SEARCH_ONLY = flags.only_for("optimize")
_FOR_THE_GATE = ("rewriter", "grow", "pins")


def _flags_of(command: str) -> list[str]:
    return [name for name, option in flags.FLAGS.items() if option.declared.only in ("", command)]


@takes("path", *_flags_of("optimize"))
def optimize(options: Options) -> None:
    """Propose a better description (the default).

    Measures the skills at PATH, tries rewrites, and writes a run's folder with a diff if one wins.
    No skill file changes until you `apply` it.

    \b
    Examples:
      optimize-description skills/ledger --host claude-code:sonnet --max-cost 5
      optimize-description skills/ledger --rewriter none --candidate "Use when..."
      optimize-description --config run.toml --dry-run
    """
    _run(options, "optimize")


# The search's flags are taken and ignored, so that a script can give both commands the same ones.
@takes("path", *_flags_of("evaluate"), hidden=_SEARCH_ONLY)
def evaluate(options: Options) -> None:
    """Measure the skills as they are.

    With --gate no-worse, it runs only what changed since --baseline, and --rewriter SPEC adds a
    fix for what fails.

    \b
    Examples:
      optimize-description evaluate skills/ledger --host claude-code --host codex
      optimize-description evaluate skills/ --fail-under 0.8
      optimize-description evaluate skills/ --catalog installed --compare-clean
      optimize-description evaluate skills/ --baseline main --gate no-worse
    """
    options = _with_usable_gate(options)
    used = _FOR_THE_GATE if "gate" in options.configured | options.given else ()
    ignored = [name for name in _SEARCH_ONLY if name not in used]
    _run(options.without(ignored, "evaluate rewrites nothing, so it ignores"), "evaluate")


def _with_usable_gate(options: Options) -> Options:
    values = options.configured | options.given
    if "gate" not in values or (values["gate"] == "no-worse" and values.get("baseline")):
        return options
    usage = "--gate no-worse --baseline GIT_REF"
    if "gate" in options.given:
        raise InputError(f"evaluate's gate compares with an earlier commit. Write {usage}.")
    # A file that is shared with `behavior`, whose gates need no ref.
    return options.without(["gate"], f"evaluate's only gate is {usage}, so it ignores")


def _run(typed: Options, command: Literal["optimize", "evaluate"]) -> None:
    options = skill_creator.translate(typed, evaluating=command == "evaluate")
    spec = options.spec()
    their_json = "eval_set" in typed.given and not options.json
    if their_json:
        skill_creator.require_one_skill(spec)

    from optimizer.cli.outcome import leave, print_report, tell_ending
    from optimizer.cli.watching import watch
    from optimizer.report.skill_creator import skill_creator_json
    from optimizer.run.command import run

    result = watch(lambda hooks: run(spec, command, hooks), yes=options.yes)
    if options.json or their_json:
        theirs = their_json and result.status != "planned"
        console.print_json(skill_creator_json(result) if theirs else result.to_json())
        tell_ending(result, options)
    else:
        print_report(result, options)
    skill_creator.hand_back(typed, result)
    leave(result, reported=not (options.json or their_json))
