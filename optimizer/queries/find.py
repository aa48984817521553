"""Find query files under their usual names, and list the files of a folder of cases."""

import itertools
import os
import re
from collections.abc import Set
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from optimizer.limits import MAX_QUERIES
from optimizer.model.collection import Collection, Skill
from optimizer.queries import spellings
from optimizer.queries.documents import CASE_FILES, SUFFIXES
from optimizer.queries.names import bare_name
from optimizer.queries.rows import too_many

_FOLDERS = ("", "evals", "eval", "evaluations", "tests", "tests/evals", "queries")
_USUAL = re.compile(
    r"(eval)?queries|labels|evalset|routing(evals?|cases)?|"
    r"(trigger|activation)(s|ing)?(evals?|queries|cases|tests|fixtures|prompts|dataset|set)?"
)
_SHARED = re.compile(r"evals?|(test)?(prompts|cases|queries)")
_SPLIT_FILE = re.compile(r"(train|validation|val|dev|test|holdout)(queries|set)?")


@dataclass(frozen=True)
class Find:
    """Files that together would be one set of queries."""

    path: Path
    """The first file, or the folder of cases."""
    files: tuple[Path, ...]
    shared: bool = False
    """The name is also used for other things, such as behavior cases."""


class Finder:
    """Looks beside each skill and at the collection's root, listing each folder once."""

    def __init__(self, collection: Collection) -> None:
        self._listings: dict[Path, dict[str, list[Path]]] = {}
        self._homes = {skill.path.parent for skill in collection.skills if skill.kind == "skill"}
        root = collection.root
        roots = [root, root.parent] if root.name == "skills" else [root]
        if root.name == "skills" and root.parent.name.startswith("."):  # as in .claude/skills
            roots += {root.parent.parent} - {Path(os.path.expanduser("~"))}  # noqa: PTH111
        self.roots = [folder for folder in roots if folder not in self._homes]
        self.plugins: dict[Path, list[str]] = {}
        """The folders below the root that have a `skills` folder, and the skills in it."""
        for skill in collection.skills:
            folder = _plugin_folder(skill)
            if folder and root in folder.parents and folder not in self._homes:
                self.plugins.setdefault(folder, []).append(skill.name)
        self._claimed = {key for skill in collection.skills for key in _keys(skill)}

    def for_skill(self, skill: Skill) -> list[Find]:
        finds = self._within(skill.path.parent) if skill.kind == "skill" else []
        roots = [*self.roots, *self.plugins.keys() & {_plugin_folder(skill)}]
        folders = [root / name for root in roots for name in _FOLDERS[1:]]
        folders += [skill.path.parent] * (skill.kind == "agent")
        for folder in folders:
            for key in _keys(skill):
                for path in self._listing(folder).get(key, []):
                    if path.is_dir():
                        finds += self._in_folder(path) or [
                            Find(path, files_under(path), shared=True)
                        ]
                    else:
                        finds.append(Find(path, (path,)))
        return finds

    def shared_in(self, roots: list[Path]) -> list[Find]:
        return [find for root in roots for find in self._within(root, self._claimed)]

    def _in_folder(self, folder: Path, claimed: Set[str] = frozenset()) -> list[Find]:
        finds, parts, cases = [], [], []
        for key, paths in self._listing(folder).items():
            for path in paths if key not in claimed else []:
                if path.is_dir():
                    cases += _case_file(path)
                elif _USUAL.fullmatch(key) or _SHARED.fullmatch(key):
                    finds.append(Find(path, (path,), shared=not _USUAL.fullmatch(key)))
                if path.is_file() and _SPLIT_FILE.fullmatch(key):
                    parts.append(path)
        if any(split_of(path) == "train" for path in parts):
            finds = [find for find in finds if find.path not in parts]
            finds.insert(0, Find(parts[0], tuple(parts)))
        return finds + [Find(folder, tuple(cases), shared=True)] * bool(cases)

    def _within(self, folder: Path, claimed: Set[str] = frozenset()) -> list[Find]:
        present = self._listing(folder)
        return [
            find
            for name in _FOLDERS
            if not name or (name.partition("/")[0] in present and folder / name not in self._homes)
            for find in self._in_folder(folder / name, claimed if name else frozenset())
        ]

    def _listing(self, folder: Path) -> dict[str, list[Path]]:
        if folder not in self._listings:
            listing = self._listings[folder] = {}
            try:
                entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
            except OSError:
                entries = []
            for entry in entries:
                path = folder / entry.name
                if _is_query_file(path):
                    listing.setdefault(spellings.key(path.stem), []).append(path)
                elif entry.is_dir() and not entry.name.startswith("."):
                    listing.setdefault(spellings.key(entry.name), []).append(path)
        return self._listings[folder]


def files_under(folder: Path) -> tuple[Path, ...]:
    """Every file that could hold queries. A case's folder counts as one, without its fixtures."""
    found: list[Path] = []
    for parent, folders, names in os.walk(folder):
        if case := _case_file(Path(parent)):
            found += case
            folders.clear()
        else:
            found += filter(_is_query_file, (Path(parent, name) for name in names))
            folders[:] = [
                name
                for name in folders
                if not name.startswith(".") and name not in ("node_modules", "results", "fixtures")
            ]
        if len(found) > MAX_QUERIES:
            raise too_many(folder)
    return tuple(sorted(found))


def split_of(file: Path) -> str:
    """The split that a file's name, or its folder's, stands for."""
    for name in (file.stem, file.parent.name):
        if match := _SPLIT_FILE.fullmatch(spellings.key(name)):
            return match[1]
    return ""


def additions(path: Path) -> list[Path]:
    """The files that `draft-queries` added to this file or folder. They are read with it."""
    folder, stem = _place_of_additions(path)
    name = re.compile(re.escape(stem) + r"\.(test|more)(-\d+)?\.json")
    return sorted(file for file in folder.glob("*.*.json") if name.fullmatch(file.name))


def next_addition(path: Path, kind: Literal["test", "more"]) -> Path:
    folder, stem = _place_of_additions(path)
    names = (f"{stem}.{kind}{f'-{number}' * (number > 1)}.json" for number in itertools.count(1))
    return next(folder / name for name in names if not os.path.lexists(folder / name))


def usual_file(skill: Skill) -> Path:
    """Where a new set goes. Subagents share a folder, so theirs carry their names."""
    return skill.path.with_name(f"{bare_name(skill)}." * (skill.kind == "agent") + "queries.json")


def _place_of_additions(path: Path) -> tuple[Path, str]:
    return (path, "queries") if path.is_dir() else (path.parent, path.stem)


def _plugin_folder(skill: Skill) -> Path | None:
    above = skill.path.parent.parent
    return above.parent if above.name == "skills" else None


def _keys(skill: Skill) -> set[str]:
    keys = {spellings.key(name) for name in (bare_name(skill), skill.folder) if name}
    return keys | {key + ending for key in keys for ending in ("queries", "eval", "triggers")}


def _is_query_file(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES and not path.name.startswith((".", "~$"))


def _case_file(folder: Path) -> list[Path]:
    return [folder / name for name in CASE_FILES if os.path.isfile(folder / name)][:1]  # noqa: PTH113
