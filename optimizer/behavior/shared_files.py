"""The files outside a skill's folder that it reads, such as those that its plugin shares."""

import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatch
from pathlib import Path

from optimizer.behavior.workspace import files_under
from optimizer.core.collection import Skill
from optimizer.core.errors import InputError
from optimizer.core.limits import MAX_FILE_BYTES
from optimizer.hosts.staging import ANSWER_FOLDERS, NEVER_STAGED, is_private, supporting_files
from optimizer.skills.layout import repository_root
from optimizer.skills.plugins import Plugins

MAX_SHARED_FILES = 5_000
_HOME = "../.."
"""From a staged skill to its plugin's folder. Nothing is staged above it."""
_MENTION = re.compile(r"(?<![\w./-])(?P<root>\$\{?\w*PLUGIN_ROOT\}?/)?(?P<path>[\w.-]+/?[\w./-]*)")
_READ_FOR_MENTIONS = (".md", ".mdx", ".rst", ".sh")
# An agent would act on these by itself, if it found them beside its skills.
_AGENT_SETUP = re.compile(
    r"(?i)\..*|(agents|commands|rules|output-styles|policies|plugins?)/.*|hooks/hooks\.json"
    r"|(settings.*|opencode)\.jsonc?|config\.toml|(claude|agents|gemini)(\.local)?\.md"
)


def shared_files(skill: Skill, today: Skill, hidden: Path) -> dict[str, Path]:
    """By their path from the staged skill's folder. `hidden` is never among them.

    An old copy that was moved away from them has those of `today`, its newer version.
    """
    versions = [_Surroundings(path) for path in dict.fromkeys((skill.path, today.path))]
    found: dict[str, Path] = {}
    unread = [("", skill.body)]
    unread += [(posixpath.dirname(name), _text(file)) for name, file in supporting_files(skill)]
    while unread:
        folder, text = unread.pop()
        for name, file in _mentioned(text, folder, versions):
            if name not in found and not file.samefile(hidden):
                found[name] = file
                unread.append((posixpath.dirname(name), _text(file)))
        if len(found) > MAX_SHARED_FILES:
            raise InputError(
                f"{skill.path}: it refers to over {MAX_SHARED_FILES:,} files outside its folder, "
                "too many to copy for each run. Keep what it needs in a smaller folder."
            )
    return dict(sorted(found.items()))


def _mentioned(
    text: str, folder: str, versions: Sequence["_Surroundings"]
) -> Iterator[tuple[str, Path]]:
    for root, path in dict.fromkeys(_MENTION.findall(text)):
        if not (root or "/" in path or folder.startswith("..")):
            continue
        for version in versions:
            if files := version.find(path.rstrip("."), folder, from_root=bool(root)):
                yield from files.items()
                break


def _text(file: Path) -> str:
    if file.suffix.lower() not in _READ_FOR_MENTIONS or file.stat().st_size > MAX_FILE_BYTES:
        return ""
    return file.read_text("utf-8", "replace")


class _Surroundings:
    """What lies around one version of a skill."""

    def __init__(self, skill_file: Path) -> None:
        self._folder = skill_file.parent
        plugin = Plugins().owner_of(skill_file)
        self._plugin = plugin.folder if plugin else None
        self._top = repository_root(self._folder) or self._plugin or self._folder.parent.parent

    def find(self, path: str, folder: str, *, from_root: bool) -> dict[str, Path]:
        """The files that a path stands for, in a text that is staged in `folder`."""
        if not from_root:
            for name in (posixpath.normpath(posixpath.join(start, path)) for start in (folder, "")):
                source = Path(os.path.normpath(self._folder / name))
                if os.path.exists(source):  # noqa: PTH110 (it may be no valid path)
                    return self._files_at(name, source) if name.startswith("../") else {}
        if self._plugin is None or ".." in path.split("/"):
            return {}
        return self._files_at(posixpath.normpath(f"{_HOME}/{path}"), self._plugin / path)

    def _files_at(self, name: str, source: Path) -> dict[str, Path]:
        files = {name: source}
        if not os.path.exists(source):  # noqa: PTH110
            return {}
        # A plugin's script may import, or read, whatever lies beside it.
        if self._plugin and source.is_file() and not self._holds_the_skill(source.parent):
            name, source = posixpath.dirname(name), source.parent
        if source.is_dir() and not self._holds_the_skill(source):
            files = {f"{name}/{inner}": file for inner, file in files_under(source).items()}
        return {name: file for name, file in files.items() if self._may_be_staged(name, file)}

    def _holds_the_skill(self, folder: Path) -> bool:
        return self._folder.is_relative_to(folder)

    def _may_be_staged(self, name: str, file: Path) -> bool:
        in_home = posixpath.normpath(f"skills/own/{name}")
        if _AGENT_SETUP.fullmatch(in_home) or is_private(file.name) or not file.is_file():
            return False
        for part in in_home.lower().split("/")[:-1]:
            if any(fnmatch(part, form) for form in (*NEVER_STAGED, *ANSWER_FOLDERS)):
                return False
        # Another skill brings its own files.
        folders = (folder for folder in file.parents if not self._holds_the_skill(folder))
        if file.name == "SKILL.md" or any((folder / "SKILL.md").exists() for folder in folders):
            return False
        inside = file.resolve().is_relative_to(self._top.resolve())
        return inside and not file.is_relative_to(self._folder)
