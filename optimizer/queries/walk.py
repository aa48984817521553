"""List the files of a repository that could hold queries, within a limit of files and time."""

import os
import re
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from optimizer.core.collection import Collection
from optimizer.core.limits import MAX_SEARCH_FILES
from optimizer.core.state_folder import STATE_FOLDER
from optimizer.queries.formats.documents import CASE_FILES, PROSE_SUFFIXES, SUFFIXES

EVAL_FOLDERS = frozenset(["evals", "eval", "evaluations", "tests", "queries"])

_NEVER = frozenset(
    [STATE_FOLDER.name, ".git", ".hg", "node_modules", "site-packages", "__pycache__", "__MACOSX"]
)
_OUTPUT = re.compile(r"iteration-\d+|worktrees|\..*cache")
_RUN_FILES = frozenset(["result.json", "report.html"])
_NOT_QUERIES = frozenset(["skill.md", "result.json", "queries.drafted.json"])
_PROMISING = re.compile(r"quer|label|eval|trigger|activation|rout|prompts|cases|train|val", re.I)

_Queue = deque[tuple[Path, bool]]
"""Folders, and whether to search the whole of each. One that may hold unrelated things gives only
its evals and its files of promising names."""


@dataclass
class Walk:
    """What lies in and around a collection."""

    roots: list[Path]
    """The collection's folder, and those above it that are surely the same project's."""
    files: list[Path] = field(default_factory=list)
    skill_folders: set[Path] = field(default_factory=set)
    """Every folder with a SKILL.md, in the collection or not."""
    complete: bool = True


def walk(collection: Collection, deadline: float) -> Walk:
    """The skills' own folders and the folders of evals go first, so that a limit spares them."""
    found = Walk(_roots(collection.root))
    homes = [skill.path.parent for skill in collection.skills]
    way_to_skills = _with_all_above(homes)
    first, later = _starts(collection, homes, found.roots)

    seen: set[Path] = set()
    listed = 0
    while first or (later and listed <= MAX_SEARCH_FILES and time.thread_time() <= deadline):
        folder, whole = (first or later).popleft()
        if folder in seen:
            continue
        seen.add(folder)
        entries = _entries(folder)
        listed += len(entries)
        if folder not in way_to_skills and _holds_no_queries(folder, entries):
            continue
        if _take_files(folder, entries, found, whole=whole):
            for below in _folders(folder, entries, whole=whole):
                (first if _is_usual(below, way_to_skills) else later).append((below, True))
    found.complete = all(folder in seen for folder, _ in later)
    return found


def is_data_file(name: str) -> bool:
    return name.lower().endswith((*SUFFIXES, *PROSE_SUFFIXES)) and not name.startswith((".", "~$"))


def _with_all_above(folders: list[Path]) -> set[Path]:
    parents = {folder.parent for folder in folders}
    return parents.union(folders, *(parent.parents for parent in parents))


def _starts(
    collection: Collection, homes: Iterable[Path], roots: list[Path]
) -> tuple[_Queue, _Queue]:
    top = _project_folder(collection)
    first = deque((home, True) for home in homes)
    first += [(root, top is not None and root.is_relative_to(top)) for root in roots]
    return first, deque([(top, True)] if top else [])


def _is_usual(folder: Path, way_to_skills: set[Path]) -> bool:
    """A folder of evals beside the skills, or a folder directly in one."""
    return any(
        each.name.lower() in EVAL_FOLDERS and each.parent in way_to_skills
        for each in (folder, folder.parent)
    )


def _take_files(folder: Path, entries: list[os.DirEntry[str]], found: Walk, *, whole: bool) -> bool:
    """False for the folder of one case, whose other files are its fixtures."""
    names = [entry.name for entry in entries if _is(entry.is_file) or _is_lost(entry)]
    if any(name.lower() == "skill.md" for name in names):
        found.skill_folders.add(folder)
    elif (case := next((n for n in CASE_FILES if n in names), None)) and _is_case(folder, case):
        found.files.append(folder / case)
        return False
    for name in filter(is_data_file, names):
        if name.lower() not in _NOT_QUERIES and (whole or _PROMISING.search(name)):
            found.files.append(folder / name)
    return True


def _folders(folder: Path, entries: list[os.DirEntry[str]], *, whole: bool) -> Iterator[Path]:
    for entry in entries:
        if not _is(entry.is_dir) or entry.name in _NEVER or _OUTPUT.fullmatch(entry.name):
            continue
        path = folder / entry.name
        if entry.name.lower() in EVAL_FOLDERS:
            if not (entry.is_symlink() and folder.resolve().is_relative_to(path.resolve())):
                yield path
        elif whole and not entry.is_symlink() and not _is_personal(path):
            yield path


def _is(test: Callable[[], bool]) -> bool:
    try:
        return test()
    except OSError:  # a link that leads in a circle, or to a closed folder
        return False


def _is_lost(entry: os.DirEntry[str]) -> bool:
    """A link to queries that are not there, which their author should hear of."""
    return entry.is_symlink() and bool(_PROMISING.search(entry.name)) and not Path(entry).exists()


def _is_case(folder: Path, name: str) -> bool:
    return name == "case.yaml" or os.path.isdir(folder / "graders") or _has(folder, "case.yaml")  # noqa: PTH112


def _holds_no_queries(folder: Path, entries: list[os.DirEntry[str]]) -> bool:
    """Another repository, a Python environment, GitHub's own set-up, or a run's folder."""
    if folder.name.lower() in EVAL_FOLDERS:
        return False
    if folder.parent.name == ".github" and folder.name in ("workflows", "ISSUE_TEMPLATE"):
        return True
    names = {entry.name for entry in entries}
    return ".git" in names or "pyvenv.cfg" in names or names >= _RUN_FILES


def _roots(root: Path) -> list[Path]:
    roots = [root, root.parent] if root.name == "skills" else [root]
    if root.name == "skills" and root.parent.name.startswith("."):  # as in .claude/skills
        roots += {root.parent.parent} - {_home()}
    return roots


def _project_folder(collection: Collection) -> Path | None:
    """The folder to search throughout. None beside a lone skill, where anything may lie."""
    root = collection.root
    tops = [folder for folder in (root, *root.parents) if _has(folder, ".git")][:1]
    if root.name == "skills":
        tops.append(_roots(root)[-1])
    if collection.focus is None or root.name == "skills" or _has(root, ".claude-plugin"):
        tops.append(root)
    return next((top for top in tops if top != _home() and not _is_personal(top)), None)


def _is_personal(folder: Path) -> bool:
    """Such as ~/.claude, which holds its user's conversations."""
    return folder.name.startswith(".") and folder.parent == _home()


def _home() -> Path:
    return Path(os.path.expanduser("~"))  # noqa: PTH111


def _has(folder: Path, name: str) -> bool:
    return os.path.lexists(folder / name)


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return sorted(entries, key=lambda entry: entry.name)
    except OSError:
        return []
