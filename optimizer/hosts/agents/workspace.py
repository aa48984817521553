"""The part of a user's project that a trigger run may see."""

import hashlib
import os
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from optimizer.core.base import fingerprint
from optimizer.core.errors import InputError
from optimizer.core.limits import MAX_WORKSPACE_BYTES, MAX_WORKSPACE_FILES
from optimizer.core.spec import RunSpec
from optimizer.hosts.agents.layout import agent_setup
from optimizer.hosts.agents.settings import passed_on
from optimizer.hosts.staging import NEVER_STAGED, holds_answers, is_private


def workspace_files(spec: RunSpec) -> dict[str, Path]:
    """Files by relative path, less agents' set-up, skills, labels, secrets and our own output."""
    if spec.workspace is None:
        return {}
    root = spec.workspace.resolve()
    if not root.is_dir():
        raise InputError(f"{spec.workspace}: not a folder. --workspace takes a project's folder.")
    names = _tracked(root) or list(_walked(root))
    skills = {str(path.parent) for path in map(PurePosixPath, names) if path.name == "SKILL.md"}
    ours = [path.resolve() for path in (*spec.queries, spec.out) if path]
    state = str(Path(spec.state).resolve())  # SQLite keeps more files beside it
    files, size = {}, 0
    for name in sorted(names):
        real = (root / name).resolve()
        if (
            _is_wanted(PurePosixPath(name), skills - {"."})
            and real.is_relative_to(root)
            and real.is_file()
            and not str(real).startswith(state)
            and not any(real.is_relative_to(path) for path in ours if path != root)
            and not holds_answers(real)
        ):
            files[name] = real
            size += real.stat().st_size
        if len(files) > MAX_WORKSPACE_FILES or size > MAX_WORKSPACE_BYTES:
            raise _too_large(root)
    return files


def workspace_digest(files: dict[str, Path]) -> str:
    digests = {}
    for name, path in files.items():
        try:
            with path.open("rb") as file:
                digests[name] = hashlib.file_digest(file, "sha256").hexdigest()
        except OSError as error:
            raise InputError(
                f"{path}: cannot be read ({error.strerror}). Move it out of the workspace."
            ) from error
    return fingerprint(digests)


def _is_wanted(path: PurePosixPath, skill_folders: set[str]) -> bool:
    padded = f"/{path}/"
    return not (
        path.name == "SKILL.md"
        or is_private(path.name)
        or any(f"/{part}/" in padded for part in (*agent_setup(), *NEVER_STAGED))
        or any(str(parent) in skill_folders for parent in path.parents)
    )


def _tracked(root: Path) -> list[str]:
    """The files that git does not ignore; none where there is no repository or no git."""
    listing = ["ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    with suppress(OSError, subprocess.CalledProcessError):
        output = subprocess.run(
            ["git", "-c", "core.fsmonitor=false", *listing],
            cwd=root,
            env=passed_on(),
            capture_output=True,
            check=True,
        ).stdout
        return [os.fsdecode(name) for name in output.split(b"\0") if name]
    return []


def _walked(root: Path) -> Iterator[str]:
    count = 0
    for parent, folders, names in os.walk(root):
        folders[:] = [name for name in folders if name not in NEVER_STAGED]
        count += len(names)
        if count > MAX_WORKSPACE_FILES:
            raise _too_large(root)
        yield from (Path(parent, name).relative_to(root).as_posix() for name in names)


def _too_large(root: Path) -> InputError:
    return InputError(
        f"{root}: a workspace may have {MAX_WORKSPACE_FILES:,} files and "
        f"{MAX_WORKSPACE_BYTES // 1_000_000} MB. Name a smaller folder, or git-ignore the rest."
    )
