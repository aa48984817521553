"""Tie a file to the skills that it speaks of, by where it lies and what it is named."""

import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from optimizer.core.collection import Collection
from optimizer.queries.formats import spellings
from optimizer.queries.names import bare_name
from optimizer.queries.walk import EVAL_FOLDERS, Walk

_FILLER = re.compile(
    r"\d+|v\d+|skills?|evals?|evaluations?|tests?|trigger(s|ing)?|activation|queries|prompts|cases"
    r"|labels|set|fixtures|workspace|train|val|validation|dev|holdout|positives?|negatives?"
    r"|checks|specs?|scenarios|dataset|routing|gold"
)
_COMMON_FOLDERS = EVAL_FOLDERS | {"test", "docs", "data", "skills", "plugins", "tasks", "cases"}


@dataclass(frozen=True)
class Tie:
    """One of `skill` and `among` is set."""

    folder: Path
    """The nearest folder above the file that holds skills."""
    anchor: Path
    """The file or folder that is named after the skill, else `folder`."""
    skill: str | None = None
    among: tuple[str, ...] = ()
    """The skills that lie below `folder`, which the file may speak of."""
    subject: str | None = None
    """The skill that a plain yes or no is for."""
    in_a_copy: bool = False


class Ties:
    def __init__(self, collection: Collection, found: Walk) -> None:
        self._roots, self._root = found.roots, collection.root
        skills = collection.skills
        self._homes = {skill.path.parent: skill.name for skill in skills if skill.kind == "skill"}
        self._others = found.skill_folders - self._homes.keys()
        self._around_others = {above for folder in self._others for above in folder.parents}
        self._plugins = {home.parents[1] for home in self._homes if home.parent.name == "skills"}
        self._agents = {skill.name for skill in skills if skill.kind == "agent"}
        self._in_dot_folders = {
            skill.name
            for skill in skills
            if any(part.startswith(".") for part in skill.path.parts[len(self._root.parts) :])
        }
        self._below: dict[Path, list[str]] = {root: [] for root in found.roots}
        self._by_key: dict[str, list[str]] = {}
        for skill in skills:
            for folder in skill.path.parents:
                self._below.setdefault(folder, []).append(skill.name)
            for name in dict.fromkeys(map(spellings.key, (bare_name(skill), skill.folder))):
                self._by_key.setdefault(name, []).append(skill.name)

    def of(self, file: Path) -> Tie | None:
        """None for a file that belongs to a skill outside the collection."""
        for folder in file.parents:
            if among := self._below.get(folder):
                return self._within(folder, among, file)
            if folder in self._others:
                return self._in_a_copy(folder)
            if folder in self._around_others:
                break
        else:
            return None
        # Evals often keep a sample skill among them; a plugin of its own is not ours.
        above = next((each for each in folder.parents if self._below.get(each)), None)
        if above is None or (folder / "skills") in self._around_others:
            return None
        return self._named(above, self._below[above], file)

    def _within(self, folder: Path, among: list[str], file: Path) -> Tie:
        home = self._homes.get(folder)
        if home and len(among) == 1:
            return Tie(folder, folder, home, subject=home)
        if tie := self._named(folder, among, file) or self._named_elsewhere(folder, file):
            return tie
        skills = [name for name in among if name not in self._agents]
        # Beside one published skill, those in folders such as .claude are its author's tools.
        skills = [name for name in skills if name not in self._in_dot_folders] or skills
        alone = folder in self._roots or folder.is_relative_to(self._root)
        alone |= folder not in self._around_others and folder not in self._others
        subject = skills[0] if len(skills) == 1 and alone else None
        return Tie(folder, folder, among=tuple(among), subject=home or subject)

    def _named(self, folder: Path, among: list[str], file: Path) -> Tie | None:
        """By the file's name, or that of a folder between it and `folder`."""
        parts = (*file.parts[:-1], file.stem)
        for at in reversed(range(len(folder.parts), len(parts))):
            if parts[at].lower() in _COMMON_FOLDERS and parts[at - 1].lower() not in EVAL_FOLDERS:
                continue
            for key in _keys(parts[at]):
                matches = [skill for skill in self._by_key.get(key, ()) if skill in among]
                if len(matches) == 1:
                    return Tie(folder, Path(*file.parts[: at + 1]), matches[0], subject=matches[0])
        return None

    def _named_elsewhere(self, folder: Path, file: Path) -> Tie | None:
        """A tool's folder may hold a few skills and the tests of others. A plugin tests its own."""
        if folder in self._homes or folder in self._plugins:
            return None
        return self._named(folder, self._below[self._root], file)

    def _in_a_copy(self, folder: Path) -> Tie | None:
        """A copy of an own skill, such as the one in .claude/skills, may hold its only queries."""
        matches = self._by_key.get(spellings.key(folder.name), [])
        if len(matches) != 1 or not folder.is_relative_to(self._root):
            return None
        return Tie(folder, folder, matches[0], subject=matches[0], in_a_copy=True)


@lru_cache(maxsize=4096)
def _keys(name: str) -> list[str]:
    """The name less the filler at its ends, longest first: `ledger.trigger-eval` gives `ledger`."""
    words = re.findall(r"[^\W_]+", name.casefold())
    filler = [bool(_FILLER.fullmatch(word)) for word in words]
    spans = [
        words[start:end]
        for start in range(len(words))
        if all(filler[:start])
        for end in range(start + 1, len(words) + 1)
        if all(filler[end:]) and (not all(filler) or end - start == len(words))
    ]
    return sorted((spellings.key("".join(span)) for span in spans), key=len, reverse=True)
