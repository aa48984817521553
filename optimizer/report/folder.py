"""Write a run's folder."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from optimizer.errors import InputError
from optimizer.model.result import Result, Trace
from optimizer.report.html import report_html
from optimizer.report.summary import summary_markdown
from optimizer.report.text import readable_json

_DIFFS = ("proposed.diff", "unconfirmed.diff")


def write_folder(
    result: Result, folder: Path, traces: Mapping[str, Trace], diffs: Mapping[str, str]
) -> None:
    """Keys are paths relative to `folder`. `result.json` comes last: it marks a whole folder."""
    with writing_in(folder):
        (folder / "traces").mkdir(parents=True, exist_ok=True)
        _remove_earlier_run(folder, traces)
        for name, diff in diffs.items():
            (folder / name).write_bytes(diff.encode("utf-8", "surrogateescape"))
        for name, trace in traces.items():
            write_text(folder / name, readable_json(trace.model_dump()))
        write_text(folder / "summary.md", summary_markdown(result))
        write_text(folder / "report.html", report_html(result, traces))
        write_text(folder / "result.json", result.to_json())


@contextmanager
def writing_in(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot write {error.filename or folder}: {error.strerror}. Name another folder "
            "with --out; the runs are stored, and will not be paid for again."
        ) from None


def _remove_earlier_run(folder: Path, traces: Mapping[str, Trace]) -> None:
    for name in ("result.json", *_DIFFS):
        (folder / name).unlink(missing_ok=True)
    for file in (folder / "traces").glob("*.json"):
        if f"traces/{file.name}" not in traces and _is_trace(file):
            file.unlink()


def _is_trace(file: Path) -> bool:
    try:
        Trace.model_validate(json.loads(file.read_bytes()))
    except (OSError, ValueError, RecursionError):
        return False
    return True


def write_text(file: Path, text: str) -> None:
    file.write_text(text, encoding="utf-8", errors="backslashreplace", newline="\n")
