"""A run's private folder: what it starts with, and what the agent left in it."""

import base64
import hashlib
import json
import os
import shutil
import stat
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from optimizer.core.errors import InputError
from optimizer.core.limits import MAX_FILE_BYTES, MAX_OUTPUT_BYTES, MAX_OUTPUT_FILES
from optimizer.core.redact import mask_variables

InputFiles = Mapping[str, Path]
"""Path in the workspace to the file that is copied there."""

_MACHINERY = {".git", "node_modules", "__pycache__", ".venv", ".pytest_cache", ".DS_Store"}


@dataclass(frozen=True)
class Outputs:
    """What a run said, and how it changed its workspace."""

    reply: str = ""
    """An observation's copy masks whatever looks like a credential, which would sway grades."""
    written: Mapping[str, bytes] = field(default_factory=dict)
    executable: tuple[str, ...] = ()
    deleted: tuple[str, ...] = ()
    omitted: tuple[str, ...] = ()
    """Written but not kept: links, special files, and whatever is past the limits."""

    def dumps(self) -> str:
        written = {name: base64.b64encode(data).decode() for name, data in self.written.items()}
        return json.dumps({**vars(self), "written": written}, sort_keys=True)

    @classmethod
    def loads(cls, text: str) -> "Outputs":
        stored = json.loads(text)
        written = {name: base64.b64decode(data) for name, data in stored.pop("written").items()}
        return cls(
            stored.pop("reply"), written, **{key: tuple(names) for key, names in stored.items()}
        )

    def untouched(self, inputs: InputFiles) -> dict[str, Path]:
        """The input files that the run left as they were."""
        gone = {*self.written, *self.deleted, *self.omitted}
        return {name: source for name, source in inputs.items() if name not in gone}

    def write(self, folder: Path) -> None:
        for name, data in self.written.items():
            _place(folder, name).write_bytes(data)


def on_disk(name: str) -> str:
    """A name as the file system spells it, whatever the locale."""
    return os.fsdecode(name.encode(errors="replace"))


def as_text(data: bytes) -> str | None:
    """None for a binary file."""
    return None if b"\0" in data else data.decode("utf-8-sig", errors="replace")


def files_under(folder: Path, skip: Callable[[Path], bool] = lambda path: False) -> dict[str, Path]:
    """Every entry but real folders, by relative path. A link is listed, never followed."""
    found = {}
    for parent, folders, names in os.walk(folder):
        entries = [Path(parent, name) for name in (*folders, *names) if name not in _MACHINERY]
        kept = [path for path in entries if not skip(path)]
        inner = {path for path in kept if not path.is_symlink() and os.path.isdir(path)}  # noqa: PTH112
        folders[:] = [path.name for path in inner]
        for path in set(kept) - inner:
            found[os.fsencode(path.relative_to(folder).as_posix()).decode(errors="replace")] = path
    return dict(sorted(found.items()))


def digests(files: InputFiles) -> dict[str, str]:
    """Each of the author's files by its content."""
    try:
        return {name: _digest(path) for name, path in files.items()}
    except OSError as error:
        raise InputError(
            f"{error.filename}: cannot be read ({error.strerror}). Make it readable, or remove it."
        ) from None


def copy_files(files: InputFiles, folder: Path) -> None:
    """Writable copies, however read-only the originals."""
    for name, source in files.items():
        target = Path(shutil.copy(source, _place(folder, name)))
        target.chmod(target.stat().st_mode | stat.S_IWUSR)


@contextmanager
def new_workspace(inputs: InputFiles, outputs: Outputs | None = None) -> Iterator[Path]:
    """A temporary folder as a run finds it or, given its outputs, as the run left it."""
    outputs = outputs or Outputs()
    with tempfile.TemporaryDirectory(prefix="behavior-", ignore_cleanup_errors=True) as private:
        # One level down, so that the parent folder shows no other run.
        workspace = Path(private, "workspace").resolve()
        workspace.mkdir()
        copy_files(outputs.untouched(inputs), workspace)
        outputs.write(workspace)
        for name in outputs.executable:
            (workspace / on_disk(name)).chmod(0o755)
        yield workspace


def collect_outputs(reply: str, workspace: Path, before: Mapping[str, str]) -> Outputs:
    """What differs from `before`, the digests of the inputs."""
    after = {} if workspace.is_symlink() else files_under(workspace)
    written: dict[str, bytes] = {}
    executable, omitted = [], []
    room = MAX_OUTPUT_BYTES
    # Shallow files first: past the limits, a build folder is a smaller loss than a report.
    for name, path in sorted(after.items(), key=lambda item: item[0].count("/")):
        try:
            facts = path.lstat()
            regular = stat.S_ISREG(facts.st_mode)
            if regular and name in before and _digest(path) == before[name]:
                continue
            fits = facts.st_size <= min(room, MAX_FILE_BYTES) and len(written) < MAX_OUTPUT_FILES
            if regular and fits:
                written[name] = _without_secrets(path.read_bytes())
                room -= facts.st_size
                if facts.st_mode & stat.S_IXUSR:
                    executable.append(name)
                continue
        except OSError:
            pass
        omitted.append(name)
    deleted = tuple(name for name in before if name not in after)
    return Outputs(mask_variables(reply), written, tuple(executable), deleted, tuple(omitted))


def _without_secrets(data: bytes) -> bytes:
    return mask_variables(data.decode(errors="surrogateescape")).encode(errors="surrogateescape")


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _place(folder: Path, name: str) -> Path:
    path = folder / on_disk(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    return path
