"""Where skills and subagent definitions lie in a folder."""

import os
import re
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from optimizer.core.errors import InputError
from optimizer.core.files import read_text
from optimizer.core.limits import MAX_SKILLS

SKILL_FILE = "SKILL.md"
NEVER_SEARCHED = {
    ".git",
    ".hg",
    ".optimize-description",
    "node_modules",
    "site-packages",
    "__pycache__",
}
# A SKILL.md below one of these is sample data or a copy, unless the folder is itself a skill.
_SAMPLES = {"fixtures", "__fixtures__", "testdata", "worktrees", "__MACOSX"}
_RESOURCES = {"assets", "evals", "examples", "references", "scripts", "templates", "tests"}
_MAX_FOLDERS = 100 * MAX_SKILLS


def is_skill_file(file: Path) -> bool:
    return file.name.lower() == SKILL_FILE.lower()


def skill_file_in(folder: Path) -> Path | None:
    return _skill_file(folder, _entries(folder))


def one_skill(path: Path) -> Path:
    """For work on one skill: a folder stands for its own SKILL.md, whatever lies below it."""
    return skill_file_in(path) or path


def skills_beside(folder: Path) -> list[Path]:
    """The skill files of the folders that share a parent with this one."""
    folders = (Path(entry) for entry in _entries(folder.parent) if _is_folder(entry))
    files = [file for other in folders if (file := skill_file_in(other))]
    check_count(len(files), folder.parent)
    return files


def agent_files_in(folder: Path) -> list[Path]:
    files = (file for file in folder.rglob("*.md") if not is_skill_file(file))
    return sorted(file for file in files if file.stem.upper() not in ("README", "AGENTS", "CLAUDE"))


def find_files(root: Path) -> list[Path]:
    """Every skill file below `root`, and every Markdown file of a folder of subagents."""
    files: list[Path] = []
    for file in _walk(root):
        files.append(file)
        check_count(len(files), root)
    return files


def check_count(count: int, where: Path) -> None:
    if count > MAX_SKILLS:
        raise InputError(
            f"{where}: more than the limit of {MAX_SKILLS:,} skills. Name a smaller folder."
        )


def repository_root(path: Path) -> Path | None:
    return next((folder for folder in (path, *path.parents) if _has(folder, ".git")), None)


def _walk(root: Path) -> Iterator[Path]:
    # Links wait until the real folders are done, so that a skill is found where it really lies.
    folders, links = deque([(root, root.resolve(), False)]), deque[tuple[Path, Path, bool]]()
    seen = set(root.resolve().parents)
    while folders or links:
        folder, real, in_skill = (folders or links).popleft()
        if real in seen:
            continue
        seen.add(real)
        if len(seen) > _MAX_FOLDERS:
            raise InputError(f"{root}: more than {_MAX_FOLDERS:,} folders. Name a smaller folder.")
        entries = _entries(folder)
        if file := _skill_file(folder, entries):
            yield file
        elif folder != root and _holds_no_skills(folder, entries):
            continue
        elif _holds_agents(folder):
            yield from agent_files_in(folder)
            continue
        in_skill = file is not None or (in_skill and folder.name != "skills")
        for entry in _folders_to_search(entries, in_skill=in_skill):
            if entry.is_symlink():
                links.append((Path(entry), Path(entry).resolve(), in_skill))
            else:
                folders.append((Path(entry), real / entry.name, in_skill))


def _holds_no_skills(folder: Path, entries: list[os.DirEntry[str]]) -> bool:
    return folder.name in _SAMPLES or any(entry.name == "pyvenv.cfg" for entry in entries)


def _folders_to_search(entries: list[os.DirEntry[str]], in_skill: bool) -> list[os.DirEntry[str]]:
    folders = [entry for entry in entries if entry.name not in NEVER_SEARCHED and _is_folder(entry)]
    return [entry for entry in folders if not (in_skill and _holds_resources(entry))]


def _holds_resources(folder: os.DirEntry[str]) -> bool:
    """A skill may itself be named `tests`. A sample in such a folder has another name."""
    if folder.name not in _RESOURCES:
        return False
    if not os.path.isfile(file := Path(folder, SKILL_FILE)):  # noqa: PTH113 (never raises)
        return True
    try:
        return not re.search(rf"""(?m)^name: *["']?{folder.name}["']?\s*$""", read_text(file))
    except InputError:
        return True


def _holds_agents(folder: Path) -> bool:
    return folder.name == "agents" and (
        folder.parent.name == ".claude" or _has(folder.parent, ".claude-plugin")
    )


def _skill_file(folder: Path, entries: list[os.DirEntry[str]]) -> Path | None:
    names = (entry.name for entry in entries if entry.name.lower() == SKILL_FILE.lower())
    name = min(names, default=None)  # capitals sort first
    return folder / name if name else None


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return sorted(entries, key=lambda entry: entry.name)
    except OSError:
        return []  # Agents pass over a folder that they may not read, too.


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # a link to itself
        return False


def _has(folder: Path, name: str) -> bool:
    return os.path.lexists(folder / name)
