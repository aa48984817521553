"""The folder where proposals appear, whole or not at all."""

import errno
import shutil
from collections.abc import Sequence
from pathlib import Path

from optimizer.core.collection import Collection, Edit
from optimizer.core.errors import InputError
from optimizer.core.job import ProposalStatus
from optimizer.core.result import Result
from optimizer.report.evidence import diff_header
from optimizer.report.folder import rewrite_pages
from optimizer.run.apply import read_result
from optimizer.skills.diff import base_hashes, render_diff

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
        rewrite_pages(moved, folder)
        destination.parent.mkdir(parents=True, exist_ok=True)
        if destination.exists():  # withdrawn once, and now true again
            destination.rename(destination.with_name(f"{destination.name}-until-{folder.name}"))
        _move(folder, destination)
    except OSError as error:
        raise InputError(
            f"outbox: cannot write {destination.parent} ({error.strerror}). The proposal is "
            "delivered, at no further cost, once that is put right."
        ) from None


def refresh(folder: Path, collection: Collection, edits: Sequence[Edit], root: Path) -> None:
    """Make a proposal's diff and its record fit today's files. Its evidence stays."""
    if not (folder / DIFF).exists():  # a hook has sent it on, or the author has declined it
        return
    old = read_result(folder)
    measured = {edit.slot: edit.measured for edit in old.edits}
    edits = [edit.model_copy(update={"measured": measured.get(edit.slot, True)}) for edit in edits]
    bases = old.base_files | base_hashes(collection, edits, root)
    result = old.model_copy(update={"edits": tuple(edits), "base_files": bases, "root": str(root)})
    diff = render_diff(collection, edits, root, diff_header(result, confirmed=True))
    for name, text in (("result.json", result.to_json()), (DIFF, diff)):
        partial = folder / f".{name}.partial"
        partial.write_bytes(text.encode("utf-8", "surrogateescape"))
        partial.replace(folder / name)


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
