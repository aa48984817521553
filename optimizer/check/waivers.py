"""`--ignore RULE[:GLOB]`: the findings that an author has accepted."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from optimizer.core.errors import InputError
from optimizer.skills.finding import Finding

RULES = frozenset(
    {
        *("no-frontmatter", "no-description", "no-name", "name-format", "name-length"),
        *("name-folder", "description-length", "compatibility-length", "metadata"),
        *("invalid-yaml", "unquoted-colon", "cut-at-hash", "triple-dash", "angle-brackets"),
        *("bom", "not-utf-8", "late-frontmatter", "line-ends", "duplicate-key", "file-name"),
        *("linked-file", "too-deep", "duplicate-name", "alias", "over-limit", "unreadable"),
        *("unread-key", "unread-folder", "not-in-plugin", "plugin-manifest"),
        *("shadowed-by-command", "overridden", "steering-hook", "not-listed"),
        *("listing-overflow", "entry-cut", "empty-opening", "same-opening"),
        *("dangling-route", "left-off-map"),
        *("unreadable-queries", "one-sided-queries", "few-queries", "query-split"),
        *("duplicate-query", "query-names-skill", "query-file"),
    }
)


class Waiver(NamedTuple):
    rule: str
    glob: str

    def covers(self, finding: Finding, top: Path) -> bool:
        """The glob may name the file or a folder above it, from any folder below `top`."""
        if finding.rule != self.rule:
            return False
        file = finding.file
        if file.is_relative_to(top) and not Path(self.glob).is_absolute():
            file = file.relative_to(top)
        path = f"/{file.as_posix()}/"
        globs = {self.glob.strip("/"), self.glob.replace("**/", "").strip("/")}
        return any(fnmatchcase(path, f"*/{glob}/*") for glob in globs)


def read_waivers(typed: Iterable[str], findings: Sequence[Finding]) -> list[Waiver]:
    rules = RULES.union(finding.rule for finding in findings)
    waivers = []
    for text in typed:
        rule, _, glob = (part.strip() for part in text.partition(":"))
        rule = rule.strip("[]").lower().replace("_", "-")
        if rule not in rules:
            close = get_close_matches(rule, sorted(rules), n=1)
            remedy = "Name one rule, as a finding shows it in brackets."
            if close:
                remedy = f"Did you mean {close[0]}?"
            raise InputError(f"--ignore {text}: there is no such rule. {remedy}")
        waivers.append(Waiver(rule, glob.replace("\\", "/").removeprefix("./") or "*"))
    return waivers
