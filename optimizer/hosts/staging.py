"""The files through which a host sees a collection.

For a trigger run: `layout = lay_out(collection, "skills")`, then
`async with pool.lease(layout.files) as root` (providers.folders.FolderPool). For real work:
`real_bodies=True`, then `async with staged_in(task.workspace, layout.files)`.
"""

import json
import os
import re
import shutil
import tempfile
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path

from optimizer.errors import InputError
from optimizer.hosts.listing import bare_name
from optimizer.model.base import fingerprint
from optimizer.model.collection import Collection, Skill
from optimizer.providers.folders import Content, Files, remove, write_file

_STUB = "This skill has no further instructions. Load any other that applies, or answer briefly.\n"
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
_DATA_SUFFIXES = (".json", ".jsonl", ".yaml", ".yml", ".csv", ".tsv", ".xlsx")


@dataclass
class Layout:
    """Files to stage, by relative path with forward slashes."""

    files: dict[str, Content] = field(default_factory=dict)
    paths: dict[str, str] = field(default_factory=dict)
    """Skill name to its staged file."""
    _taken: set[str] = field(default_factory=set)

    def add(self, skill: Skill, path: str, text: str) -> None:
        self.files[path] = text
        self.paths[skill.name] = path

    def add_skill(
        self, skill: Skill, parent: str, *, body: bool, extras: bool, **keys: object
    ) -> str:
        """Stage a SKILL.md below `parent`, with more frontmatter `keys`. Returns its folder."""
        folder = self.free_name(parent, skill.folder or bare_name(skill))
        if extras:
            self.files.update({f"{folder}/{name}": file for name, file in supporting_files(skill)})
        self.add(skill, f"{folder}/SKILL.md", definition(skill, body=body, **keys))
        return folder

    def free_name(self, parent: str, name: str) -> str:
        """A path below `parent`: `name` itself wherever every file system allows that."""
        stem = f"{parent}/{_UNSAFE_IN_A_NAME.sub('_', name[:_LONGEST_FOLDER]) or '_'}"
        path, count = stem, 1
        while path.casefold() in self._taken:
            count += 1
            path = f"{stem}-{count}"
        self._taken.add(path.casefold())
        return path


def lay_out(collection: Collection, parent: str, *, real_bodies: bool = False) -> Layout:
    """Every skill as `parent/NAME/SKILL.md`. Routers always have their real bodies."""
    layout = Layout()
    for skill, body, extras in staged_skills(collection, real_bodies):
        layout.add_skill(skill, parent, body=body, extras=extras)
    return layout


def staged_skills(collection: Collection, real_bodies: bool) -> Iterator[tuple[Skill, bool, bool]]:
    """Each skill, whether it has its real body, and whether its other files go with it."""
    for skill in (*collection.skills, *collection.catalog):
        body = real_bodies or skill.name in collection.routers
        yield skill, body, real_bodies and skill.kind == "skill"


def definition(skill: Skill, *, body: bool, **keys: object) -> str:
    """A SKILL.md or agent file. It has none of the author's hooks or tool permissions."""
    keys = {"name": bare_name(skill), "description": skill.description, **keys}
    lines = [f"{key}: {quoted(value)}\n" for key, value in keys.items() if value]
    return f"---\n{''.join(lines)}---\n{marked_body(skill, body)}"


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
            if file != skill.path and file.is_file() and not is_private(name):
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
