"""Stub bodies, a skill's other files, and a plain layout for hosts that are no agent program."""

import json
import os
import posixpath
import re
import shutil
import tempfile
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path

from optimizer.core.base import fingerprint
from optimizer.core.collection import Collection, Skill
from optimizer.core.errors import InputError
from optimizer.hosts.folders import Content, Files, remove, write_file
from optimizer.queries.formats.documents import PROSE_SUFFIXES
from optimizer.queries.signs import holds_labels

_STUB = "This skill has no further instructions.\n"
_UNSAFE_IN_A_NAME = re.compile(r'[<>:"/\\|?*\x00-\x1f]|^\.|[. ]$')
_LONGEST_FOLDER = 80
# YAML reads these as line breaks, or refuses them. Claude Code ends the frontmatter at any `---`.
_UNSAFE_IN_YAML = re.compile(r"[\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]|-(?=--)")
# A line number may come first, as from `cat -n`; the sign of a diff or a path from grep may not.
_MARKER = re.compile(r"^(?: *\d+(?:\t|: ?|\| ?|→))?<!-- skill ([0-9a-f]{12}) -->", re.MULTILINE)

NEVER_STAGED = (".git", ".optimize-description", "node_modules", ".venv", "__pycache__")
ANSWER_FOLDERS = ("evals", "iteration-[0-9]*")
_ANSWER_FILES = (
    "*queries*",
    "*trigger*",
    "eval[-_.]*",
    "evals[-_.]*",
    "*[-_.]eval.*",
    "*[-_.]evals.*",
)
_ABOUT_TESTS = re.compile("test|eval|trigger|quer", re.IGNORECASE)
_DATA_SUFFIXES = (".json", ".jsonl", ".yaml", ".yml", ".csv", ".tsv", ".xlsx")


class FreeNames:
    """Hands out paths that differ even where letter case does not count."""

    def __init__(self) -> None:
        self._taken: set[str] = set()

    def take(self, wanted: str) -> str:
        path, count = wanted, 1
        while path.casefold() in self._taken:
            count += 1
            path = f"{wanted}-{count}"
        self._taken.add(path.casefold())
        return path


@dataclass
class Layout:
    """Files to stage, by relative path with forward slashes."""

    files: dict[str, Content] = field(default_factory=dict)
    paths: dict[str, str] = field(default_factory=dict)
    """Skill name to its staged file."""


def lay_out(collection: Collection, parent: str, *, real_bodies: bool = False) -> Layout:
    """Every skill as `parent/NAME/SKILL.md`. Routers always have their real bodies."""
    layout, free = Layout(), FreeNames()
    for skill in (*collection.skills, *collection.catalog):
        folder = free.take(f"{parent}/{safe_name(skill.folder or skill.bare_name)}")
        if real_bodies and skill.kind == "skill":
            add_other_files(layout.files, skill, folder)
        body = marked_body(skill, real_bodies or skill.name in collection.routers)
        layout.paths[skill.name] = path = f"{folder}/SKILL.md"
        layout.files[path] = tidy_header(skill) + body
    return layout


def safe_name(name: str) -> str:
    """`name` itself wherever every file system allows that."""
    return _UNSAFE_IN_A_NAME.sub("_", name[:_LONGEST_FOLDER]) or "_"


def add_other_files(files: dict[str, Content], skill: Skill, folder: str) -> None:
    """What a skill that is staged in `folder` needs for real work."""
    files.update({f"{folder}/{name}": file for name, file in supporting_files(skill)})
    for name, file in skill.shared:
        files.setdefault(posixpath.normpath(f"{folder}/{name}"), file)


def tidy_header(skill: Skill, **keys: object) -> str:
    """Frontmatter that any reader takes alike, with a name, a description and `keys`."""
    keys = {"name": skill.bare_name, "description": skill.description, **keys}
    lines = [f"{key}: {quoted(value)}\n" for key, value in keys.items() if value]
    return f"---\n{''.join(lines)}---\n"


def marked_body(skill: Skill, real: bool) -> str:
    return f"<!-- skill {marker_of(skill)} -->\n{skill.body if real else _STUB}"


def quoted(value: object) -> str:
    """One line that YAML, TOML and JSON all read back as `value`."""
    text = json.dumps(value, ensure_ascii=False)
    return _UNSAFE_IN_YAML.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def marker_of(skill: Skill) -> str:
    return fingerprint(skill.name)[:12]


def markers_in(output: str) -> list[str]:
    """The markers of the staged bodies that a tool's output shows, in order."""
    return _MARKER.findall(output)


def is_private(name: str) -> bool:
    """Whether a file's name is that of a query set, of behavior cases or of secrets."""
    name = name.lower()
    answers = name.endswith(_DATA_SUFFIXES) and any(fnmatch(name, form) for form in _ANSWER_FILES)
    return answers or name == ".env" or name.startswith(".env.")


def holds_answers(file: Path) -> bool:
    """Whether a file has trigger labels in it, whatever its name."""
    # Prose about skills says "should trigger" too, so it counts only where tests are kept.
    is_prose = file.suffix.lower() in PROSE_SUFFIXES
    if is_prose and not _ABOUT_TESTS.search(f"{file.parent.name}/{file.name}"):
        return False
    return holds_labels(file)


def supporting_files(skill: Skill) -> Iterator[tuple[str, Path]]:
    """A skill's references, scripts and assets. Its tests and nested skills are left out."""
    root = skill.path.parent
    if not skill.path.is_file():
        return
    seen = {root.resolve()}
    for parent, folders, names in os.walk(root, followlinks=True):
        here = Path(parent)
        wanted = []
        for name in sorted(folders):
            real = (here / name).resolve()
            unwanted = any(fnmatch(name.lower(), form) for form in (*NEVER_STAGED, *ANSWER_FOLDERS))
            if not (unwanted or real in seen or root.resolve().is_relative_to(real)):
                seen.add(real)
                wanted += [] if (real / "SKILL.md").exists() else [name]
        folders[:] = wanted
        for name in names:
            file = here / name
            if (
                file != skill.path
                and file.is_file()
                and not (is_private(name) or holds_answers(file))
            ):
                yield file.relative_to(root).as_posix(), file


@asynccontextmanager
async def staged_in(workspace: Path, files: Files, hide: Iterable[str] = ()) -> AsyncIterator[None]:
    """Put files in a folder for a while. What they displace, and the paths in `hide`, come back."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as shelf:
        loan = _Loan(workspace, Path(shelf))
        try:
            try:
                loan.put(files, hide)
            except OSError as error:
                raise InputError(f"{workspace}: cannot stage the skills here: {error}") from error
            yield
        finally:
            loan.take_back()


class _Loan:
    """Changes to a workspace, kept so that they can be undone."""

    def __init__(self, workspace: Path, shelf: Path) -> None:
        self._workspace = workspace.resolve()
        self._shelf = shelf
        self._shelved: list[Path] = []
        self._files: list[Path] = []
        self._folders: list[Path] = []

    def put(self, files: Files, hide: Iterable[str]) -> None:
        for name in hide:
            self._shelve(self._workspace / name)
        for name, content in files.items():
            for parent in reversed(Path(name).parents[:-1]):
                folder = self._workspace / parent
                if folder.is_symlink() or not folder.is_dir():
                    self._shelve(folder)
                    folder.mkdir()
                    self._folders.append(folder)
            self._shelve(self._workspace / name)
            self._files.append(self._workspace / name)
            write_file(self._workspace / name, content)

    def take_back(self) -> None:
        for file in filter(self._inside, self._files):
            remove(file)
        for folder in filter(self._inside, reversed(self._folders)):
            if folder.relative_to(self._workspace).parts[0] == ".git":
                remove(folder)
            with suppress(OSError):  # the agent left something of its own in it
                folder.rmdir()
        for index, path in reversed(list(enumerate(self._shelved))):
            if self._inside(path):
                remove(path)
                path.parent.mkdir(parents=True, exist_ok=True)
                shutil.move(self._shelf / str(index), path)

    def _shelve(self, path: Path) -> None:
        if os.path.lexists(path) and self._inside(path):
            shutil.move(path, self._shelf / str(len(self._shelved)))
            self._shelved.append(path)

    def _inside(self, path: Path) -> bool:
        # The agent may have put a link in the place of a folder.
        return path.parent.resolve() == path.parent
