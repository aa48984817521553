"""Where the state and the runs' folders are kept by default."""

import os
from pathlib import Path

STATE_FOLDER = Path(".optimize-description")


def nearest_state_folder() -> Path:
    """The first from here up to its repository's root; else one there.

    Outside a repository, a new one goes here. The path is relative.
    """
    place = Path()
    for folder in (Path.cwd(), *Path.cwd().parents):
        if _is_usable(folder / STATE_FOLDER) or (folder / ".git").exists():
            return place / STATE_FOLDER
        place = place / ".."
    return STATE_FOLDER


def default_state() -> Path:
    return nearest_state_folder() / "state.db"


def _is_usable(folder: Path) -> bool:
    """Not that of another user, as in a shared /tmp."""
    return folder.is_dir() and os.access(folder, os.W_OK)
