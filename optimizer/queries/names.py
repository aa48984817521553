"""Resolve the names in labels to skills: `plugin:skill`, a bare name, a folder or a path."""

import difflib
import json
import re
import unicodedata
from collections import defaultdict

from optimizer.core.collection import Collection, Skill
from optimizer.core.errors import InputError
from optimizer.queries.formats.place import quoted


def bare_name(skill: Skill) -> str:
    return skill.name.rpartition(":")[2]


def names_skill(text: str, name: str) -> bool:
    """A name that is also an ordinary word counts only where it is used as a skill's."""
    word = re.escape(name)
    forms = [rf"[/$]{word}(?![/.]\w)", rf"[`'\"]?{word}[`'\"]? skill", rf"skill:? [`'\"]?{word}"]
    if "-" in name:
        forms.append(rf"{word}(?![/.]\w)")
    return bool(re.search(rf"(?<![\w/.-])(?:{'|'.join(forms)})(?![\w-])", text, re.IGNORECASE))


class Names:
    def __init__(self, collection: Collection) -> None:
        self.own = frozenset(skill.name for skill in collection.skills)
        self.skipped = frozenset(_tidy(skill.name) for skill in collection.skipped)
        self._skills = collection.by_name
        # Earlier tables win: the author's own over the catalog, and a name over an alias.
        self._tables: list[dict[str, set[str]]] = [defaultdict(set) for _ in range(4)]
        for skill in self._skills.values():
            exact, alias = self._tables[:2] if skill.name in self.own else self._tables[2:]
            exact[_tidy(skill.name)].add(skill.name)
            for spelling in _spellings(skill):
                alias[_tidy(spelling)].add(skill.name)

    def knows(self, name: str) -> bool:
        return bool(self._matches(name))

    def resolve(self, name: str, where: object) -> str | None:
        """The skill's name as hosts report it, or None if no skill goes by `name`."""
        matches = self._matches(name)
        if len(matches) > 1:
            raise InputError(
                f"{where}: {quoted(name)} could be {' or '.join(sorted(matches))}. "
                "Write the whole name."
            )
        return next(iter(matches), None)

    def was_skipped(self, name: str) -> bool:
        """Whether it names a skill of the collection that could not be read."""
        return _tidy(name).rpartition(":")[2] in self.skipped

    def nearest(self, name: str, cutoff: float = 0.6) -> str | None:
        close = difflib.get_close_matches(_tidy(name)[:200], self._skills, 1, cutoff)
        return next(iter(close), None)

    def matching(self, pattern: re.Pattern[str]) -> list[str]:
        """The skills for which the input of Claude Code's Skill tool would match."""
        return sorted(
            name
            for name, skill in self._skills.items()
            if any(
                pattern.search(json.dumps({"skill": spelling}, separators=(",", ":")))
                for spelling in _spellings(skill)
            )
        )

    def _matches(self, name: str) -> set[str]:
        if name in self._skills:
            return {name}
        tidy = _tidy(name)
        if found := self._look_up(tidy):
            return found
        # Outside its plugin's folder a skill does not know the prefix that labels give it.
        unprefixed = self._look_up(tidy.rpartition(":")[2])
        return {match for match in unprefixed if not self._skills[match].plugin}

    def _look_up(self, tidy: str) -> set[str]:
        return next((table[tidy] for table in self._tables if tidy in table), set())


def _spellings(skill: Skill) -> list[str]:
    names = [bare_name(skill), *filter(None, [skill.folder])]
    return names + [f"{skill.plugin}:{name}" for name in names if skill.plugin]


def _tidy(name: str) -> str:
    name = unicodedata.normalize("NFKC", name).strip(" `$@").rstrip(".")
    name = name.casefold().replace("\\", "/").removesuffix("/skill.md")
    return re.sub(r"[\s_]+", "-", name.rstrip("/").rpartition("/")[2])
