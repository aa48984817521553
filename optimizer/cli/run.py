"""The main job, and `evaluate`."""

from typing import Literal

from optimizer.cli import console, flags, skill_creator
from optimizer.cli.options import Options, takes

_EVERY = ("path", *flags.FLAGS)
_SEARCH_ONLY = tuple(name for name in flags.SEARCHING if name != "max_chars")


@takes(*(name for name in _EVERY if name not in flags.EVALUATING))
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
@takes(*_EVERY, hidden=_SEARCH_ONLY)
def evaluate(options: Options) -> None:
    """Measure the skills as they are.

    \b
    Examples:
      optimize-description evaluate skills/ledger --host claude-code --host codex
      optimize-description evaluate skills/ --fail-under 0.8
      optimize-description evaluate skills/ --catalog installed --compare-clean
      optimize-description evaluate skills/ --baseline main
    """
    if ignored := [flags.FLAGS[name].flag for name in _SEARCH_ONLY if name in options.given]:
        console.warn(f"evaluate rewrites nothing, so it ignores {', '.join(ignored)}.")
    _run(Options({k: v for k, v in options.given.items() if k not in _SEARCH_ONLY}), "evaluate")


def _run(typed: Options, command: Literal["optimize", "evaluate"]) -> None:
    options = skill_creator.translate(typed, evaluating=command == "evaluate")
    spec = options.spec()
    their_json = "eval_set" in typed.given and not options.json
    if their_json:
        skill_creator.require_one_skill(spec)

    from optimizer.api.run import run
    from optimizer.cli.outcome import leave, near, print_report
    from optimizer.cli.watching import watch
    from optimizer.report import phrases
    from optimizer.report.skill_creator import skill_creator_json

    result = watch(lambda hooks: run(spec, command, hooks), yes=options.yes)
    if options.json or their_json:
        theirs = their_json and result.status != "planned"
        console.print_json(skill_creator_json(result) if theirs else result.to_json())
        report = result.folder and f"Report: {near(result.folder) / 'report.html'}"
        for line in filter(None, (result.headline, phrases.proxy_note(result), report)):
            console.notice(line)
    else:
        print_report(result, options)
    skill_creator.hand_back(typed, result)
    leave(result)
