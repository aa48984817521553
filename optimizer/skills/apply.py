"""Write a proposal's edits to the author's files: all of them, or none."""

import shutil
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import NamedTemporaryFile

from optimizer.errors import InputError
from optimizer.files import read_bytes
from optimizer.model.collection import Edit
from optimizer.skills.diff import by_file, edited_text, text_hash
from optimizer.skills.lines import splice


def apply_edits(root: Path, edits: Iterable[Edit], base_files: Mapping[str, str | None]) -> None:
    """Files that already hold their edits are passed over, unless that leaves nothing to do."""
    grouped = by_file(edits)
    pending: list[tuple[Path, str | None, str]] = []
    for name, its_edits in grouped.items():
        file = _inside(root, name)
        if name not in base_files:
            raise InputError(f"{file}: the run did not record this file's hash. Run it again.")
        text = read_bytes(file).decode("utf-8", "surrogateescape") if file.exists() else None
        if (None if text is None else text_hash(text)) == base_files[name]:
            pending.append((file, text, edited_text(text or "", its_edits)))
        elif text is None or not _is_applied(text, its_edits, base_files[name]):
            what = "is gone" if text is None else "has changed"
            raise InputError(
                f"{file} {what} since the run, so nothing was applied. "
                "Run optimize-description again on today's files."
            )
    if grouped and not pending:
        raise InputError(
            f"{root / next(iter(grouped))}: this proposal is already applied. Nothing was changed."
        )
    _write_all(pending)


def _inside(root: Path, name: str) -> Path:
    root = root.resolve()
    file = (root / name).resolve()
    if not file.is_relative_to(root) or ".git" in file.relative_to(root).parts:
        raise InputError(
            f"{name}: lies outside the files of {root}, so nothing was applied. "
            "Run optimize-description again on the folder where the skill really lies."
        )
    return file


def _is_applied(text: str, edits: Sequence[Edit], base: str | None) -> bool:
    """Whether undoing the edits gives back the file that the run read."""
    undo, shift = [], 0
    for edit in edits:
        start = edit.start + shift
        if not text.startswith(edit.replacement, start):
            return False
        undo.append((start, start + len(edit.replacement), edit.replaced))
        shift += len(edit.replacement) - (edit.end - edit.start)
    return text_hash(splice(text, undo)) == (base or text_hash(""))


def _write_all(pending: Iterable[tuple[Path, str | None, str]]) -> None:
    with ExitStack() as undo:
        for file, before, after in pending:
            try:
                if before is None:
                    _create(file, after, undo)
                else:
                    _replace(file, after)
                    undo.callback(_replace, file, before)
            except OSError as error:
                raise InputError(
                    f"{file}: cannot be written ({error.strerror}), so nothing was applied. "
                    "Make its folder writable, and apply again."
                ) from None
        undo.pop_all()


def _create(file: Path, text: str, undo: ExitStack) -> None:
    for folder in reversed(file.parents):
        if not folder.exists():
            folder.mkdir()
            undo.callback(folder.rmdir)
    with file.open("xb") as stream:
        undo.callback(file.unlink)
        stream.write(text.encode("utf-8"))


def _replace(file: Path, text: str) -> None:
    """Swap in a finished copy, so that a crash never leaves half a file."""
    with NamedTemporaryFile(dir=file.parent, prefix=f".{file.name}.", delete=False) as stream:
        copy = Path(stream.name)
    try:
        copy.write_bytes(text.encode("utf-8"))
        shutil.copymode(file, copy)
        copy.replace(file)
    finally:
        copy.unlink(missing_ok=True)
