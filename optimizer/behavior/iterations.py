"""Earlier iterations: their results, and the author's notes on them."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from pydantic import ValidationError

from optimizer.behavior.compare import compare_runs
from optimizer.behavior.records import BehaviorResult, Case, CaseRun, Feedback
from optimizer.behavior.summary import split_arms
from optimizer.core import files
from optimizer.core.errors import InputError
from optimizer.core.evidence import Difference
from optimizer.core.labels import label_of

_ITERATION = re.compile(r"iteration-([0-9]+)")
_ARM = re.compile(r"[-/](with|without|old)_(change|skill|version)\b.*")


class LastIteration(NamedTuple):
    number: int | None
    runs: tuple[CaseRun, ...]
    """Of its change, with only the grades of what is still asked and checked in the same way."""

    def compare(self, runs: Sequence[CaseRun]) -> Difference | None:
        """Runs of two models are never compared."""
        now = split_arms(runs)[1]
        models = {(run.host, run.model) for run in now}
        alike = [run for run in self.runs if run.model is None or (run.host, run.model) in models]
        return compare_runs(alike, now)


class History(NamedTuple):
    last: LastIteration | None
    """The latest iteration on the same subject that finished, and failed no gate."""
    feedback: tuple[Feedback, ...]
    """The notes on the latest that finished, and on any after it."""


def read_history(out: Path, subject: str, cases: Sequence[Case]) -> History:
    feedback: list[Feedback] = []
    wants_notes = True
    for number, folder in sorted(_iterations(out), reverse=True):
        result = _read_result(folder / "result.json")
        if result and result.subject != subject:
            continue
        if wants_notes:
            notes = list(_read_feedback(folder / "feedback.json", number, cases))
            feedback[:0] = notes
            if notes and result is None:  # another tool made it
                break
        if result and result.status == "finished":
            if result.gate_passed is not False:
                return History(_comparable(result, cases), tuple(feedback))
            wants_notes = False
    return History(None, tuple(feedback))


def _comparable(last: BehaviorResult, cases: Sequence[Case]) -> LastIteration:
    now = {(case.id, case.prompt, check) for case in cases for check in case.assertions}
    same = {
        (case.id, assertion.text)
        for case in last.cases
        for assertion in case.assertions
        if (case.id, case.prompt, assertion) in now
    }
    runs = (
        run.model_copy(
            update={
                "host": label_of(run.host),  # earlier releases kept a command's whole line
                "grades": [g for g in run.grades if (run.case, g.text) in same],
            }
        )
        for run in split_arms(last.case_runs)[1]
    )
    return LastIteration(last.iteration, tuple(runs))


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


def _notes_in(data: object) -> list[tuple[object, object]]:
    """Ours by case, or skill-creator's `reviews`."""
    if not isinstance(data, dict):
        return [("", data)]
    reviews = data.get("reviews")
    if isinstance(reviews, list) and all(isinstance(review, dict) for review in reviews):
        return [(review.get("run_id", ""), review.get("feedback")) for review in reviews]
    return list(data.items())


def _read_feedback(path: Path, iteration: int, cases: Sequence[Case]) -> Iterator[Feedback]:
    if not path.is_file() or not (text := files.read_text(path)).strip():
        return
    notes = _notes_in(files.load_json(text, path))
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
