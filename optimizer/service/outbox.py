"""The folder where proposals appear, whole or not at all."""

import errno
import shutil
from pathlib import Path

from optimizer.errors import InputError
from optimizer.model.job import ProposalStatus
from optimizer.model.result import Result

DIFF = "proposed.diff"


def publish(result: Result, destination: Path) -> None:
    """Move a run's folder to `destination`, unless an earlier try has put the same there."""
    assert result.folder is not None
    folder = Path(result.folder)
    try:
        if (destination / DIFF).exists():
            shutil.rmtree(folder)
            return
        moved = result.model_copy(update={"folder": str(destination)})
        (folder / "result.json").write_text(moved.to_json(), encoding="utf-8")
        destination.parent.mkdir(parents=True, exist_ok=True)
        if destination.exists():  # withdrawn once, and now true again
            destination.rename(destination.with_name(f"{destination.name}-until-{folder.name}"))
        _move(folder, destination)
    except OSError as error:
        raise InputError(
            f"outbox: cannot write {destination.parent} ({error.strerror}). The proposal is "
            "delivered, at no further cost, once that is put right."
        ) from None


def retire(folder: Path, status: ProposalStatus) -> None:
    """Rename the diff, so that nothing that looks for `proposed.diff` finds it. The rest stays."""
    for diff in (folder / DIFF, folder / "withdrawn.diff"):
        if diff.exists():
            diff.replace(folder / f"{status}.diff")


def _move(folder: Path, destination: Path) -> None:
    try:
        folder.rename(destination)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        # Only a rename within one file system is atomic, so copy under a hidden name first.
        hidden = destination.with_name(f".{destination.name}.partial")
        shutil.rmtree(hidden, ignore_errors=True)
        shutil.copytree(folder, hidden)
        hidden.rename(destination)
        shutil.rmtree(folder)
