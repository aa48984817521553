"""A scratch copy of a repository's files as they were at a git ref."""

import os
import re
import shlex
import shutil
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from optimizer.core.errors import InputError
from optimizer.skills.git import ignored_files, run_git
from optimizer.skills.layout import repository_root

_SYMLINK_MODE, _SUBMODULE_MODE = "120000", "160000"
_ANCESTOR = re.compile(r"([~^])(\d*)")

Wanted = Callable[[Path], bool]
"""Whether to copy a file, given its path in the repository."""


class Checkout:
    """The user's own files and index stay as they are, and nothing is fetched."""

    def __init__(self, path: Path, ref: str, destination: Path) -> None:
        repository = repository_root(path.resolve())
        if repository is None:
            raise InputError(f"{path}: not in a git repository, so it has no version at {ref!r}.")
        self.ref, self.repository = ref, repository
        self.commit = _resolve(repository, ref)
        # A skill at a repository's top is listed by the name of that folder.
        self.root = destination.absolute() / repository.name

    def write(self, wanted: Wanted) -> None:
        """The files that bear on which skills there are and how they are listed, and `wanted`."""
        # This marks the copy's top, so that no AGENTS.md above it is taken for its own.
        (self.root / ".git").mkdir(parents=True, exist_ok=True)
        self._write_tree(self.repository, self.commit, wanted)

    def copy_ignored(self, files: Iterable[Path]) -> None:
        """A file that git ignores is no part of a change, so it stands on both sides."""
        for file in ignored_files(self.repository, [file.resolve() for file in files]):
            copy = self.root / file.relative_to(self.repository)
            if not os.path.lexists(copy) and copy.resolve().is_relative_to(self.root.resolve()):
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, copy)

    def find(self, path: Path) -> Path | None:
        """The copy of a file or folder, if it existed then."""
        relative = self._relative(path)
        return self.root / relative if relative and (self.root / relative).exists() else None

    def had(self, path: Path) -> bool:
        """Unlike `find`, it needs no copy."""
        relative = self._relative(path)
        name = relative and f"{self.commit}:{relative.as_posix()}"
        return bool(name and not run_git(self.repository, "cat-file", "-e", name).returncode)

    def today(self, copy: Path) -> Path:
        return self.repository / copy.relative_to(self.root)

    def _relative(self, path: Path) -> Path | None:
        """Links inside the repository are kept: a linked skill's company is that of the link."""
        for whole in (Path(os.path.normpath(path.absolute())), path.resolve()):
            if whole.is_relative_to(self.repository):
                return whole.relative_to(self.repository)
        return None

    def _write_tree(self, repository: Path, commit: str, wanted: Wanted) -> None:
        destination = self.root / repository.relative_to(self.repository)
        destination.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory() as scratch:
            # With a work tree of its own, git reads the commit's .gitattributes and not today's.
            index = {"GIT_INDEX_FILE": f"{scratch}/index", "GIT_WORK_TREE": str(destination)}

            def write(files: Iterable[str]) -> None:
                names = "".join(f"{file}\0" for file in files)
                self._git(repository, index, "checkout-index", "-f", "-z", "--stdin", stdin=names)

            self._git(repository, index, "read-tree", commit)
            rows = self._git(repository, index, "ls-files", "--stage", "-z").split("\0")
            entries = {row.partition("\t")[2]: row.split()[:2] for row in rows if row}
            links = [file for file, (mode, _) in entries.items() if mode == _SYMLINK_MODE]
            write(links)
            targets = {repository / link: self._follow(destination / link) for link in links}
            files = (
                f
                for f, (mode, _) in entries.items()
                if mode not in (_SYMLINK_MODE, _SUBMODULE_MODE)
            )
            is_needed = _with_targets(wanted, targets)
            write(
                file for file in files if _bears_on_listings(file) or is_needed(repository / file)
            )
        for file, (mode, name) in entries.items():
            if mode == _SUBMODULE_MODE and (repository / file / ".git").exists():
                self._write_tree(repository / file, _resolve(repository / file, name), wanted)

    def _follow(self, copy: Path) -> Path | None:
        """Where a link leads. One that leaves the repository is made to do so from its copy too."""
        if not copy.is_symlink():  # as on Windows
            return None
        target = Path(os.path.normpath(self.today(copy).parent / copy.readlink()))
        if not target.is_relative_to(self.repository):
            copy.unlink()
            copy.symlink_to(target)
        return target

    def _git(
        self, repository: Path, index: dict[str, str], *arguments: str, stdin: str = ""
    ) -> str:
        done = run_git(repository, *arguments, stdin=stdin, variables=index)
        if done.returncode:
            raise InputError(
                f"{repository}: git cannot read {self.ref!r} ({os.fsdecode(done.stderr).strip()}). "
                "Name a branch, tag or commit that this clone has whole."
            )
        return os.fsdecode(done.stdout)


def _with_targets(wanted: Wanted, targets: Mapping[Path, Path | None]) -> Wanted:
    """A wanted link may lead on through any other. A linked SKILL.md may have any name."""
    follows_all = any(map(wanted, targets))
    reached = {to for link, to in targets.items() if follows_all or _bears_on_listings(link.name)}
    if not reached:
        return wanted
    return lambda file: wanted(file) or not reached.isdisjoint((file, *file.parents))


def _bears_on_listings(file: str) -> bool:
    return file.lower().endswith(".md") or "-plugin/" in file or ".claude/settings" in file


def _resolve(repository: Path, ref: str) -> str:
    """A CI's clone often has a branch only as `origin/NAME`."""
    for name in (ref, f"origin/{ref}"):
        try:
            done = run_git(
                repository, "rev-parse", "-q", "--verify", "--end-of-options", f"{name}^{{commit}}"
            )
        except FileNotFoundError:
            raise InputError(
                f"Reading {ref!r} needs git, which was not found. Install it."
            ) from None
        if not done.returncode:
            return done.stdout.decode().strip()
    said = os.fsdecode(done.stderr).strip()
    if done.returncode > 1 and said.startswith("fatal:"):
        raise InputError(f"{repository}: git cannot read {ref!r} ({said}).")
    raise InputError(f"{repository}: git cannot read {ref!r}. {_remedy(repository, ref)}")


def _remedy(repository: Path, ref: str) -> str:
    remotes = os.fsdecode(run_git(repository, "remote").stdout).split()
    if not remotes or ref.startswith("-"):
        return "Name a branch, tag or commit that this clone has."
    is_shallow = (
        run_git(repository, "rev-parse", "--is-shallow-repository").stdout.strip() == b"true"
    )
    fetch = shlex.join(["git", "fetch", *_fetch_arguments(ref, remotes, is_shallow=is_shallow)])
    if is_shallow:
        return f"This clone is shallow. Run `{fetch}`, or give actions/checkout `fetch-depth: 0`."
    return f"Name a branch, tag or commit that this clone has, or fetch it: `{fetch}`."


def _fetch_arguments(ref: str, remotes: list[str], *, is_shallow: bool) -> list[str]:
    name = _ANCESTOR.split(ref)[0].removeprefix("refs/remotes/")
    steps = sum(int(n or 1) if sign == "~" else 1 for sign, n in _ANCESTOR.findall(ref))
    depth = [f"--depth={steps + 1}"] if is_shallow else []
    remote, _, branch = name.partition("/")
    if remote not in remotes:
        remote, branch = "origin" if "origin" in remotes else remotes[0], name
    if name in ("HEAD", "@"):
        return [f"--deepen={steps}"] if is_shallow else []
    if re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", name):
        return [*depth, remote, name]
    if re.fullmatch(r"[0-9a-f]{7,39}", name):  # a server cannot be asked for a short hash
        unshallow = ["--unshallow"] if is_shallow else []
        return [*unshallow, remote, f"+refs/heads/*:refs/remotes/{remote}/*"]
    return [*depth, remote, f"+{branch}:refs/remotes/{remote}/{branch}"]
