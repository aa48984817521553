"""Earlier iterations: their results, and the author's notes on them."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from pydantic import ValidationError

from optimizer import files
from optimizer.errors import InputError
from optimizer.model.behavior import BehaviorResult, Case, Feedback

_ITERATION = re.compile(r"iteration-([0-9]+)")
_ARM = re.compile(r"[-/](with|without|old)_(change|skill|version)\b.*")


class History(NamedTuple):
    last: BehaviorResult | None
    """The latest iteration on the same subject that finished."""
    feedback: tuple[Feedback, ...]
    """The notes on that iteration, and on any after it."""


def read_history(out: Path, subject: str, cases: Sequence[Case]) -> History:
    feedback: list[Feedback] = []
    for number, folder in sorted(_iterations(out), reverse=True):
        result = _read_result(folder / "result.json")
        if result and result.subject != subject:
            continue
        notes = list(_read_feedback(folder / "feedback.json", number, cases))
        feedback[:0] = notes
        # An iteration with notes and no result was made by another tool.
        if result.status == "finished" if result else notes:
            return History(result, tuple(feedback))
    return History(None, tuple(feedback))


def new_iteration(out: Path) -> tuple[int, Path]:
    """Make the next iteration's folder. Two commands at once get one each."""
    out.mkdir(parents=True, exist_ok=True)
    number = max((number for number, _ in _iterations(out)), default=0)
    while True:
        number += 1
        folder = out / f"iteration-{number}"
        try:
            folder.mkdir()
        except FileExistsError:
            continue
        return number, folder


def is_iteration(path: Path) -> bool:
    return _ITERATION.fullmatch(path.name) is not None


def _iterations(out: Path) -> list[tuple[int, Path]]:
    folders = filter(is_iteration, out.glob("iteration-*"))
    return [(int(folder.name.removeprefix("iteration-")), folder) for folder in folders]


def _read_result(path: Path) -> BehaviorResult | None:
    try:
        return BehaviorResult.model_validate_json(path.read_bytes())
    except (OSError, ValidationError):  # cut short by a kill, or another tool's
        return None


def _read_feedback(path: Path, iteration: int, cases: Sequence[Case]) -> Iterator[Feedback]:
    if not path.is_file() or not (text := files.read_text(path)).strip():
        return
    data = files.load_json(text, path)
    reviews = data.get("reviews") if isinstance(data, dict) else None
    notes: list[tuple[object, object]]
    if isinstance(reviews, list) and all(isinstance(review, dict) for review in reviews):
        notes = [(review.get("run_id", ""), review.get("feedback")) for review in reviews]
    elif isinstance(data, dict):
        notes = list(data.items())
    else:
        notes = [("", data)]

    names = {
        f"{prefix}{name}".casefold(): case.id
        for prefix in ("eval-", "")
        for case in cases
        for name in (case.name, f"{case.id}-{case.name}", case.id)
    }
    for key, note in notes:
        if not isinstance(note, str | None):
            raise InputError(f'{path}: each note must be text. Write it as {{"CASE ID": "note"}}.')
        if note and note.strip():
            name = str(key).strip().casefold()
            case = names.get(name) or names.get(_ARM.sub("", name))
            label = "" if name in names or not key else f"{key}: "
            yield Feedback(iteration=iteration, case=case, text=label + note.strip())
