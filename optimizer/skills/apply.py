"""Write a proposal's edits to the author's files: all of them, or none."""

import os
import shutil
import stat
from collections.abc import Container, Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import NamedTemporaryFile

from optimizer.core.collection import Edit
from optimizer.core.errors import InputError
from optimizer.core.files import read_bytes
from optimizer.skills.diff import by_file, edited_text, text_hash
from optimizer.skills.lines import splice


def apply_edits(
    root: Path,
    edits: Iterable[Edit],
    base_files: Mapping[str, str | None],
    skills: Container[str] | None = None,
) -> None:
    """Make the edits of `skills`, or all. Any of the edits may have been made before."""
    pending: list[tuple[Path, str | None, str]] = []
    held: list[Path] = []
    for name, its_edits in by_file(edits).items():
        chosen = _edits_of(skills, its_edits)
        if not chosen:
            continue
        file = _inside(root, name)
        text = read_bytes(file).decode("utf-8", "surrogateescape") if file.exists() else None
        if name not in base_files:
            raise InputError(f"{file}: the run did not record this file's hash. Run it again.")
        source, made = _undone(text, its_edits, base_files[name])
        if source is None:
            raise _changed(file, is_gone=text is None)
        wanted = [edit for edit in its_edits if edit in made or edit in chosen]
        if wanted == made:
            held.append(file)
        elif text is not None and _is_read_only(file):
            raise InputError(
                f"{file}: is read-only, so nothing was applied. Make it writable, and apply again."
            )
        else:
            pending.append((file, text, edited_text(source, wanted)))
    if held and not pending:
        raise InputError(f"{held[0]}: this proposal is already applied. Nothing was changed.")
    _write_all(pending)


def _edits_of(skills: Container[str] | None, edits: Iterable[Edit]) -> list[Edit]:
    return [edit for edit in edits if skills is None or edit.skill in skills]


def _changed(file: Path, *, is_gone: bool) -> InputError:
    return InputError(
        f"{file} {'is gone' if is_gone else 'has changed'} since the run, so nothing was applied. "
        "Run optimize-description again on today's files."
    )


def _inside(root: Path, name: str) -> Path:
    root = root.resolve()
    file = (root / name).resolve()
    if not file.is_relative_to(root) or ".git" in file.relative_to(root).parts:
        raise InputError(
            f"{name}: lies outside the files of {root}, so nothing was applied. "
            "Run optimize-description again on the folder where the skill really lies."
        )
    return file


def _is_read_only(file: Path) -> bool:
    """By its mode too, since root may write to any file."""
    writable = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH
    return not (file.stat().st_mode & writable and os.access(file, os.W_OK))


def _undone(
    text: str | None, edits: Sequence[Edit], base: str | None
) -> tuple[str | None, list[Edit]]:
    """The file as the run read it, and the edits that it holds. None if it differs otherwise."""
    if (None if text is None else text_hash(text)) == base:
        return text or "", []
    if text is None:
        return None, []
    made, undo, shift = [], [], 0
    for edit in edits:
        start = edit.start + shift
        # A goal often only grows or shrinks at its end, so that both texts match: take the longer.
        was_cut = len(edit.replaced) > len(edit.replacement)
        if text.startswith(edit.replacement, start) and not (
            was_cut and text.startswith(edit.replaced, start)
        ):
            made.append(edit)
            undo.append((start, start + len(edit.replacement), edit.replaced))
            shift += len(edit.replacement) - (edit.end - edit.start)
    source = splice(text, undo)
    return source if made and text_hash(source) == (base or text_hash("")) else None, made


def _write_all(pending: Iterable[tuple[Path, str | None, str]]) -> None:
    with ExitStack() as undo:
        for file, before, after in pending:
            try:
                if before is None:
                    _create(file, after, undo)
                else:
                    _rewrite(file, before, after)
                    undo.callback(_rewrite, file, after, before)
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


def _rewrite(file: Path, before: str, after: str) -> None:
    """Swap in a finished copy, so that a crash never leaves half a file.

    A swap would part a hard link, or give the file to another owner. Then it is written in place.
    """
    with NamedTemporaryFile(dir=file.parent, prefix=f".{file.name}.", delete=False) as stream:
        copy = Path(stream.name)
    try:
        copy.write_bytes(after.encode("utf-8"))
        old, new = file.stat(), copy.stat()
        if old.st_nlink == 1 and (old.st_uid, old.st_gid) == (new.st_uid, new.st_gid):
            shutil.copymode(file, copy)
            copy.replace(file)
            return
    finally:
        copy.unlink(missing_ok=True)
    try:
        _overwrite(file, after)
    except BaseException:
        _overwrite(file, before)
        raise


def _overwrite(file: Path, text: str) -> None:
    with file.open("r+b") as stream:
        stream.write(text.encode("utf-8"))
        stream.truncate()
