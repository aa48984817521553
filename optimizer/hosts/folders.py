"""Private temporary folders, lent to one run at a time and reused."""

import asyncio
import os
import shutil
import tempfile
import time
from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import asynccontextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from weakref import WeakValueDictionary

from filelock import FileLock

from optimizer.core.errors import HostError

STAGE_PREFIX = "od-stage-"
_LOCK = "lock"
_MAX_IDLE = 32
_GRACE_SECONDS = 60  # a new pool's folder exists for a moment before its lock does


@dataclass(frozen=True)
class Link:
    """A symbolic link, so that a login which an agent renews stays the user's one login."""

    target: Path


Content = str | Path | Link
"""A file's text, a file to copy, or a file to link to."""
Files = Mapping[str, Content]
"""By relative path, with forward slashes."""


def git_root(folder: str = "") -> dict[str, Content]:
    """An empty repository. Agents stop there when they search upwards for skills and settings."""
    files = {
        "HEAD": "ref: refs/heads/main\n",
        "config": "[core]\n\trepositoryformatversion = 0\n",
        "objects/info/packs": "",
        "refs/heads/.keep": "",
    }
    return {f"{folder}.git/{name}": text for name, text in files.items()}


def write_file(path: Path, content: Content) -> None:
    if isinstance(content, str):
        path.write_bytes(content.encode(errors="replace"))
    elif isinstance(content, Path):
        shutil.copy(content, path)
    else:
        try:
            path.symlink_to(content.target)
        except OSError:  # Windows needs a privilege for this
            path.hardlink_to(content.target)


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        with suppress(FileNotFoundError, NotADirectoryError):
            path.unlink()


class FolderPool:
    """Lends folders that hold exactly the files asked for, whatever the last run did to them.

    Only what differs is written, so a lease is cheap, and paths repeat, which prompt caches need.
    The paths in `keep` are a program's own caches, and are left as they are.
    """

    def __init__(self, keep: Collection[str] = ()) -> None:
        self._keep = frozenset(keep)
        self._home: tuple[Path, FileLock] | None = None
        self._idle: list[_Folder] = []
        self._made = 0
        self._named: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    @asynccontextmanager
    async def lease(self, files: Files, name: str | None = None) -> AsyncIterator[Path]:
        """Leases with the same `name` get the same path, and so come one after another."""
        async with self._named.setdefault(name, asyncio.Lock()) if name else nullcontext():
            try:
                folder = self._idle.pop() if self._idle else self._new_folder()
                await asyncio.to_thread(folder.sync, files)
                path = folder.path.rename(folder.path.with_name(name)) if name else folder.path
            except OSError as error:
                raise HostError(
                    f"Cannot stage files in {tempfile.gettempdir()}: {error}"
                ) from error
            try:
                yield path
            finally:
                self._take_back(folder, path)

    def _take_back(self, folder: "_Folder", path: Path) -> None:
        if len(self._idle) < _MAX_IDLE:
            with suppress(OSError):  # on Windows, something may still have it open
                path.rename(folder.path)
                self._idle.append(folder)
                return
        remove(path)

    def close(self) -> None:
        if self._home:
            home, lock = self._home
            self._home, self._idle = None, []
            lock.release()
            remove(home)

    def _new_folder(self) -> "_Folder":
        if self._home is None:
            _remove_abandoned_pools()
            home = Path(tempfile.mkdtemp(prefix=STAGE_PREFIX)).resolve()
            lock = FileLock(home / _LOCK, thread_local=False)
            lock.acquire()
            self._home = home, lock
        self._made += 1
        return _Folder(self._home[0] / f"{self._made:03}", self._keep)


def _remove_abandoned_pools() -> None:
    """A killed process leaves its folder behind, but not its hold on the lock."""
    for home in Path(tempfile.gettempdir()).glob(f"{STAGE_PREFIX}*"):
        with suppress(OSError):  # it is in use, or another user's
            if not home.is_symlink() and time.time() - home.stat().st_mtime > _GRACE_SECONDS:
                with FileLock(home / _LOCK, timeout=0):
                    pass
                remove(home)


def _stamp(status: os.stat_result) -> tuple[int, ...]:
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_mode


class _Folder:
    def __init__(self, path: Path, keep: frozenset[str]) -> None:
        self.path = path
        self._keep = keep
        self._written: dict[str, tuple[Content, tuple[int, ...]]] = {}

    def sync(self, files: Files) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        intact: set[str] = set()
        self._prune(str(self.path), "", files, intact)
        self._written = {name: self._written[name] for name in intact}
        for name, content in files.items():
            if name not in intact:
                path = self.path / name
                path.parent.mkdir(parents=True, exist_ok=True)
                write_file(path, content)
                self._written[name] = content, _stamp(path.lstat())

    def _prune(self, folder: str, prefix: str, files: Files, intact: set[str]) -> bool:
        """Delete all that is not as wanted. Returns whether anything is left."""
        occupied = False
        with os.scandir(folder) as scan:
            entries = list(scan)
        for entry in entries:
            name = prefix + entry.name
            if name in self._keep:
                occupied = True
            elif entry.is_dir(follow_symlinks=False):
                if self._prune(entry.path, f"{name}/", files, intact):
                    occupied = True
                else:
                    Path(entry.path).rmdir()
            elif self._written.get(name) == (
                files.get(name),
                _stamp(entry.stat(follow_symlinks=False)),
            ):
                intact.add(name)
                occupied = True
            else:
                Path(entry.path).unlink()
        return occupied
