"""Write a run's folder."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from optimizer.core.errors import InputError
from optimizer.core.result import Result, Trace
from optimizer.report.html import report_html
from optimizer.report.summary import summary_markdown
from optimizer.report.text import readable_json

DRAFTED = "queries.drafted.json"
_RESULT, _PENDING = "result.json", ".result.json.pending"
_PAGES = ("summary.md", "report.html")
_OPENING_BYTES = 1_000
# Each is written only when this key of the result is not empty.
_EXTRAS = {
    "proposed.diff": "edits",
    "unconfirmed.diff": "unconfirmed_edits",
    DRAFTED: "drafted",
}
_RECOGNISED_WORDS = 3


def write_folder(
    result: Result, folder: Path, traces: Mapping[str, Trace], diffs: Mapping[str, str]
) -> None:
    """Keys are paths relative to `folder`. `result.json` comes last: it marks a whole folder."""
    refuse_foreign_files(folder, traces)
    with writing_in(folder):
        (folder / "traces").mkdir(parents=True, exist_ok=True)
        # If we are cut short, this tells the next run whose the other files are.
        write_text(folder / _PENDING, result.to_json())
        _remove_earlier_run(folder, traces)
        for name, diff in diffs.items():
            (folder / name).write_bytes(diff.encode("utf-8", "surrogateescape"))
        for name, trace in traces.items():
            write_text(folder / name, readable_json(trace.model_dump()))
        _write_pages(result, folder, traces)
        (folder / _PENDING).replace(folder / _RESULT)


def rewrite_pages(result: Result, folder: Path) -> None:
    """For a folder that is about to move: its pages name it in a command."""
    traces = {f"traces/{file.name}": _read_trace(file) for file in folder.glob("traces/*.json")}
    _write_pages(result, folder, {name: trace for name, trace in traces.items() if trace})


def _write_pages(result: Result, folder: Path, traces: Mapping[str, Trace]) -> None:
    write_text(folder / "summary.md", summary_markdown(result))
    write_text(folder / "report.html", report_html(result, traces))


def refuse_foreign_files(folder: Path, traces: Iterable[str] = ()) -> None:
    """Raise InputError if a run would replace or delete a file that no earlier run wrote."""
    if os.path.lexists(folder / _PENDING):
        return
    earlier = _earlier_result(folder / _RESULT)
    present = [name for name in (_RESULT, *_PAGES, *_EXTRAS) if os.path.lexists(folder / name)]
    foreign = [name for name in present if not _belongs_to(earlier, folder / name)]
    foreign += [n for n in traces if os.path.lexists(folder / n) and not _read_trace(folder / n)]
    if os.path.lexists(folder / "traces") and not (folder / "traces").is_dir():
        foreign.append("traces")
    if foreign:
        raise InputError(
            f"{folder} holds {', '.join(foreign)}, which no earlier run wrote and this one would "
            "replace or delete. Name another folder with --out."
        )


def refuse_other_content(file: Path, root_tag: str, flag: str) -> None:
    """A report that `flag` sends to a file replaces only a report of its own kind."""
    try:
        if not (file.is_file() and file.stat().st_size):
            return
        with file.open("rb") as stream:
            opening = stream.read(_OPENING_BYTES).lower()
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}. Name another file with {flag}.") from None
    if f"<{root_tag}".encode() not in opening:
        raise InputError(
            f"{file} is no earlier report, and would be replaced. Name another file with {flag}."
        )


@contextmanager
def writing_in(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot write {error.filename or folder}: {error.strerror}. Name another folder "
            "with --out; the runs are stored, and will not be paid for again."
        ) from None


def _earlier_result(file: Path) -> dict[str, Any] | None:
    try:
        fields: dict[str, Any] = json.loads(file.read_bytes())
    except (OSError, ValueError, RecursionError):
        return None
    is_ours = isinstance(fields, dict) and fields.keys() >= {"format_version", "headline", "edits"}
    return fields if is_ours else None


def _belongs_to(earlier: dict[str, Any] | None, file: Path) -> bool:
    if earlier is None or file.is_symlink() or not file.is_file():
        return False
    if file.name == DRAFTED:
        return _has_labels(file, earlier.get("drafted"))
    if file.name in _EXTRAS:
        return bool(earlier.get(_EXTRAS[file.name]))
    if file.name in _PAGES:
        opening = re.findall(r"[A-Za-z]+", str(earlier["headline"]))[:_RECOGNISED_WORDS]
        with writing_in(file.parent):
            page = file.read_text(encoding="utf-8", errors="replace")
        return all(word in page for word in opening)
    return True


def _has_labels(file: Path, drafted: Any) -> bool:
    """Drafts that the author has corrected are the author's."""
    try:
        written, now = (
            {(row["query"], row["should_trigger"]) for row in rows}
            for rows in (drafted, json.loads(file.read_bytes()))
        )
    except (OSError, ValueError, RecursionError, TypeError, KeyError):
        return False
    return written == now


def _remove_earlier_run(folder: Path, traces: Mapping[str, Trace]) -> None:
    for name in (_RESULT, *_EXTRAS):
        (folder / name).unlink(missing_ok=True)
    for file in (folder / "traces").glob("*.json"):
        if f"traces/{file.name}" not in traces and _read_trace(file):
            file.unlink()


def _read_trace(file: Path) -> Trace | None:
    try:
        return Trace.model_validate(json.loads(file.read_bytes()))
    except (OSError, ValueError, RecursionError):
        return None


def write_text(file: Path, text: str) -> None:
    file.write_text(text, encoding="utf-8", errors="backslashreplace", newline="\n")
