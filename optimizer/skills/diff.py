"""Turn a candidate into edits of real files, and those into a diff for `git apply`."""

import difflib
import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from optimizer.core.collection import Candidate, Collection, Edit
from optimizer.core.errors import InputError
from optimizer.skills.definition import read_source
from optimizer.skills.edit import text_problem
from optimizer.skills.layout import repository_root
from optimizer.skills.lines import splice
from optimizer.skills.origins import Origins
from optimizer.skills.scalars import write_description

_GIT_LINE = re.compile(r"[^\n]*\n|[^\n]+")  # For git, only a line feed ends a line.
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def diff_root(collection: Collection, candidate: Candidate | None = None) -> Path:
    """The folder that a diff's paths start from.

    Given the candidate, only the files that it edits need lie below that folder. That matters
    where some skills are links to another place.
    """
    files = [collection.slot_by_id[slot].file for slot in candidate or ()] or [
        slot.file
        for slot in collection.slots
        if collection.focus in (None, slot.skill) or slot.kind not in ("description", "agent")
    ]
    root = collection.root.resolve()
    common = Path(os.path.commonpath([file.resolve().parent for file in files] or [root]))
    choices = (repository_root(root), repository_root(common), Path.cwd().resolve(), root)
    return next((folder for folder in choices if folder and common.is_relative_to(folder)), common)


def make_edits(collection: Collection, candidate: Candidate, root: Path) -> tuple[Edit, ...]:
    edits, origins = [], Origins(root)
    for slot_id, text in candidate.items():
        slot = collection.slot_by_id[slot_id]
        if text == slot.text:
            continue
        if problem := text_problem(slot, text):
            raise InputError(f"{slot.file}:{slot.line}: the new text {problem}. Reword it.")
        source = collection.sources.get(slot.file, "")
        in_yaml = slot.kind in ("description", "agent")
        edit = Edit(
            skill=slot.skill,
            kind=slot.kind,
            file=Path(os.path.relpath(slot.file.resolve(), root.resolve())).as_posix(),
            before=slot.text,
            after=text,
            slot=slot.id,
            start=slot.start,
            end=slot.end,
            replacement=write_description(source, slot.file, text) if in_yaml else text,
            replaced=source[slot.start : slot.end],
        )
        edits.append(origins.redirected(edit, source))
    return tuple(sorted(edits, key=lambda edit: (edit.file, edit.start)))


def base_hashes(collection: Collection, edits: Iterable[Edit], root: Path) -> dict[str, str | None]:
    """The hash of each edited file as it was read; None for a new file."""
    return {
        file: None if source is None else text_hash(source)
        for file, source, _ in _changes(collection, edits, root)
    }


def render_diff(collection: Collection, edits: Sequence[Edit], root: Path, evidence: str) -> str:
    """Write it as UTF-8 with no newline translation: it holds the files' own line ends."""
    # Evidence quotes users and models. Behind `# `, none of it can start a patch.
    header = [*evidence.splitlines(), *cautions(edits)]
    lines = [f"# {_CONTROL.sub(' ', line)}".rstrip() + "\n" for line in header]
    for file, source, edited in _changes(collection, edits, root):
        lines += _patch(file, source, edited)
    return "".join(lines)


def text_hash(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "surrogateescape")).hexdigest()


def by_file(edits: Iterable[Edit]) -> dict[str, list[Edit]]:
    grouped = defaultdict[str, list[Edit]](list)
    for edit in sorted(edits, key=lambda edit: (edit.file, edit.start)):
        for file in (edit.file, *edit.copies):
            grouped[file].append(edit)
    return grouped


def cautions(edits: Iterable[Edit]) -> list[str]:
    return list(dict.fromkeys(edit.caution for edit in edits if edit.caution))


def edited_text(source: str, edits: Iterable[Edit]) -> str:
    return splice(source, ((edit.start, edit.end, edit.replacement) for edit in edits))


def _changes(
    collection: Collection, edits: Iterable[Edit], root: Path
) -> Iterator[tuple[str, str | None, str]]:
    for file, its_edits in by_file(edits).items():
        read = collection.slot_by_id[its_edits[0].slot].file
        if read.resolve() == (root / file).resolve():
            source = collection.sources.get(read)
        else:
            source = read_source(root / file)
        yield file, source, edited_text(source or "", its_edits)


def _patch(file: str, source: str | None, edited: str) -> Iterator[str]:
    old, new = _quoted(f"a/{file}"), _quoted(f"b/{file}")
    end = "\t\n" if " " in file else "\n"
    yield f"diff --git {old} {new}\n"
    yield "new file mode 100644\n--- /dev/null\n" if source is None else f"--- {old}{end}"
    yield f"+++ {new}{end}"
    _, _, *hunks = difflib.unified_diff(_GIT_LINE.findall(source or ""), _GIT_LINE.findall(edited))
    for line in hunks:
        yield line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"


def _quoted(path: str) -> str:
    """A path as git writes it: in quotes, with octal escapes, if it holds unusual bytes."""
    escaped = "".join(
        chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\{byte:03o}"
        for byte in os.fsencode(path)
    )
    return path if escaped == path else f'"{escaped}"'
