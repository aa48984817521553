"""Ask git about the author's files, without running anything that a repository configures."""

import os
import subprocess
from collections.abc import Iterable, Mapping
from pathlib import Path

_SETTINGS = ("core.sparseCheckout=false", "core.splitIndex=false", "core.fsmonitor=false")


def run_git(
    folder: Path, *arguments: str, stdin: str = "", variables: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[bytes]:
    settings = (*_SETTINGS, f"core.hooksPath={os.devnull}")
    return subprocess.run(
        ["git", *(part for setting in settings for part in ("-c", setting)), *arguments],
        cwd=folder,
        env={**os.environ, **(variables or {})},
        input=os.fsencode(stdin),
        capture_output=True,
    )


def tracked_files(repository: Path) -> set[Path]:
    return _listed(repository, "ls-files", "-z")


def ignored_files(repository: Path, files: Iterable[Path]) -> set[Path]:
    """Those of the files that git ignores. The paths must hold no links."""
    inside = (file.relative_to(repository) for file in files if file.is_relative_to(repository))
    names = "".join(f"./{file.as_posix()}\0" for file in inside)
    return _listed(repository, "check-ignore", "-z", "--stdin", stdin=names)


def _listed(repository: Path, *arguments: str, stdin: str = "") -> set[Path]:
    """Nothing, where git is not installed or cannot read the repository."""
    try:
        done = run_git(repository, *arguments, stdin=stdin)
    except OSError:
        return set()
    return {repository / name for name in os.fsdecode(done.stdout).split("\0") if name}
