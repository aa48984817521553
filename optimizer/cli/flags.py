"""Every flag that commands share: those of RunSpec's fields, and the command line's own."""

from pathlib import Path

from optimizer.core import spec
from optimizer.core.options import OPTIONS, Option
from optimizer.core.spec import Flag

SKILL_CREATOR = "skill-creator's flags"
SECTIONS = (
    *(spec.INPUTS, spec.HOSTS, spec.REWRITING, spec.SCORING, spec.GATES, spec.BEHAVIOR),
    *(spec.SPENDING, spec.FILES, SKILL_CREATOR),
)


def _own(flag: str, metavar: str, section: str, kind: type, help_text: str) -> Option:
    return Option(flag, help_text, Flag(metavar, section, common=True), kind)


def _theirs(flag: str, metavar: str, kind: type, help_text: str, only: str = "") -> Option:
    return Option(flag, help_text, Flag(metavar, SKILL_CREATOR, only=only), kind)


_NOT_IN_THE_SPEC = (
    _own("--yes", "", spec.SPENDING, bool, "Do not ask before a paid run."),
    _own("--config", "FILE", spec.FILES, Path, "These options as TOML. Flags win."),
    _own("--json", "", spec.FILES, bool, "Print the result as JSON, and nothing else, on stdout."),
    _theirs("--eval-set", "FILE", Path, "--queries; also makes stdout skill-creator's JSON."),
    _theirs("--skill-path", "DIR", Path, "PATH."),
    _theirs("--model", "MODEL", str, "--host claude-code:MODEL, unless --host is given."),
    _theirs("--num-workers", "N", int, "--concurrency."),
    _theirs("--runs-per-query", "N", int, "--runs."),
    _theirs("--trigger-threshold", "P", float, "--threshold."),
    _theirs("--max-iterations", "N", int, "--rewrites N-1: the original is one.", only="optimize"),
    _theirs("--holdout", "F", float, "--validation."),
    _theirs("--report", "FILE", str, "Copy report.html to FILE; `auto` opens it; or `none`."),
    _theirs("--results-dir", "DIR", Path, "Write the run, with results.json, in a folder in DIR."),
    _theirs("--verbose", "", bool, "List every query's outcome on stderr."),
)

FLAGS = {name: option for name, option in OPTIONS.items() if option.declared.section}
FLAGS |= {option.flag.removeprefix("--").replace("-", "_"): option for option in _NOT_IN_THE_SPEC}


def in_section(section: str) -> tuple[str, ...]:
    return tuple(name for name, option in FLAGS.items() if option.declared.section == section)


def only_for(command: str) -> tuple[str, ...]:
    """With "", the flags that `optimize` and `evaluate` share."""
    return tuple(name for name, option in FLAGS.items() if option.declared.only == command)


HOSTS = in_section(spec.HOSTS)
SPENDING = in_section(spec.SPENDING)
