"""Tell which of the author's skills an agent or a user means."""

import re
from collections.abc import Iterable

from optimizer.core.collection import Skill

_NAME = r"\w(?:[\w:.-]{0,100}\w)?"
_QUOTED = rf"[`'\"*]*({_NAME})[`'\"*]*"
_USE = (
    r"(?<!not )(?<!n't )(?<!dont )(?<!never )"
    r"\b(?:use|load|invoke|run|try|apply|should(?:'ve| have) (?:used|loaded))"
)
_REQUESTS = (
    re.compile(rf"^[/$]({_NAME})(?![\w/])"),
    re.compile(rf"{_USE} (?:the |my |our |your )?[/$]?{_QUOTED} skill\b(?!')", re.I),
    re.compile(rf"{_USE} (?:the )?(?:skill:? |[/$]){_QUOTED}(?![\w/])", re.I),
)
_MENTIONS = (
    re.compile(rf"(?<!\S)[/$]({_NAME})(?![\w/])"),
    re.compile(rf"(?<!\S){_QUOTED}[ -]skill\b", re.I),
    re.compile(rf"\bskill:? (?:called |named )?{_QUOTED}", re.I),
    re.compile(rf"{_USE} {_QUOTED}(?=\W*$|[,.!]| (?:for|to|on|please|instead|here)\b)", re.I),
)
_LONGEST_SEARCHED = 2_000


class SkillNames:
    def __init__(self, skills: Iterable[Skill]) -> None:
        self._by_alias: dict[str, str] = {}
        for skill in skills:
            self._by_alias[skill.name.casefold()] = skill.name
            for short in (skill.name.rpartition(":")[2], skill.path.parent.name):
                self._by_alias.setdefault(short.casefold(), skill.name)
                if skill.plugin:
                    self._by_alias.setdefault(f"{skill.plugin}:{short}".casefold(), skill.name)

    def own(self, aliases: Iterable[str]) -> set[str]:
        """The author's skills among these names, as agents report them."""
        found = (self._by_alias.get(alias.strip().lstrip("/").casefold()) for alias in aliases)
        return {name for name in found if name}

    def requested_in(self, prompt: str) -> set[str]:
        """`/ledger`, or "use the ledger skill"."""
        return self._matching(_REQUESTS, prompt)

    def mentioned_in(self, prompt: str) -> set[str]:
        """Named as a skill, which a skill called `pdf` is not by every prompt about a PDF."""
        return self._matching(_MENTIONS, prompt)

    def _matching(self, patterns: Iterable[re.Pattern[str]], prompt: str) -> set[str]:
        opening = prompt[:_LONGEST_SEARCHED]
        return self.own(name for pattern in patterns for name in pattern.findall(opening))
