"""Write a proposal's edits to the author's files: all of them, or none."""

import shutil
from collections.abc import Container, Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import NamedTemporaryFile

from optimizer.errors import InputError
from optimizer.files import read_bytes
from optimizer.model.collection import Edit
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
        chosen = [edit for edit in its_edits if skills is None or edit.skill in skills]
        if not chosen:
            continue
        file = _inside(root, name)
        if name not in base_files:
            raise InputError(f"{file}: the run did not record this file's hash. Run it again.")
        text = read_bytes(file).decode("utf-8", "surrogateescape") if file.exists() else None
        source, made = _undone(text, its_edits, base_files[name])
        if source is None:
            what = "is gone" if text is None else "has changed"
            raise InputError(
                f"{file} {what} since the run, so nothing was applied. "
                "Run optimize-description again on today's files."
            )
        wanted = [edit for edit in its_edits if edit in made or edit in chosen]
        if wanted == made:
            held.append(file)
        else:
            pending.append((file, text, edited_text(source, wanted)))
    if held and not pending:
        raise InputError(f"{held[0]}: this proposal is already applied. Nothing was changed.")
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
