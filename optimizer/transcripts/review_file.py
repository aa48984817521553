"""The file of queries that the author reviews. Rows are added to it, and their edits are kept."""

import json
import os
import re
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from optimizer.core.errors import InputError
from optimizer.core.files import load_json, read_text
from optimizer.core.limits import MAX_FILE_BYTES, MAX_QUERIES
from optimizer.transcripts.similarity import group_alike
from optimizer.transcripts.survey import ReviewRow

_Saved = dict[str, Any]
_WORTH = ("asked_by_hand", "loaded", "near")


def review_file(skills: Path, project: Path, state_folder: Path) -> Path:
    """One for each PATH, as `--queries` refuses a row for a skill that is not there."""
    whole = skills.resolve()
    if whole.is_file():
        whole = whole.parent
    parts = whole.relative_to(project).parts if whole.is_relative_to(project) else whole.parts[-3:]
    name = re.sub(r"\W+", "-", " ".join(parts)).strip("-")[-60:] or "all"
    return state_folder / "transcripts" / f"{name}.json"


def add_rows(file: Path, rows: Sequence[ReviewRow]) -> int:
    """Returns the number that were added or that gained a label."""
    saved = _read(file) if file.exists() else []
    by_skill: defaultdict[str, list[_Saved]] = defaultdict(list)
    for row in saved:
        by_skill[str(row.get("skill"))].append(row)
    labelled = sum(_label_if_waiting(by_skill[row.skill], row) for row in rows)

    new = _unlike(rows, by_skill)
    room = MAX_FILE_BYTES * 0.9 - len(_text(saved).encode())  # the rest is for the author's edits
    added = 0
    for found in sorted(new, key=lambda row: _WORTH.index(row.evidence)):
        size = len(_text([found._asdict()]).encode())
        if size <= room and len(saved) < MAX_QUERIES:
            saved.append(found._asdict())
            room -= size
            added += 1
    if added or labelled:
        _write(file, _text(saved))
    return added + labelled


def _read(file: Path) -> list[_Saved]:
    text = read_text(file)
    rows = load_json(text, file) if text.strip() else []
    if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
        raise InputError(f"{file} is no longer a list of rows. Mend it, or move it away.")
    return rows


def _label_if_waiting(saved: list[_Saved], row: ReviewRow) -> bool:
    """A near row that the author has not labelled takes the label that has since been seen."""
    for old in saved:
        waiting = old.get("evidence") == "near" and old.get("should_trigger") is None
        if waiting and row.evidence != "near" and old.get("query") == row.query:
            old.update(row._asdict())
            return True
    return False


def _unlike(rows: Sequence[ReviewRow], saved: defaultdict[str, list[_Saved]]) -> list[ReviewRow]:
    """The rows whose group is not in the file yet, perhaps under another of its prompts."""
    kinds = defaultdict(list)
    for row in rows:
        kinds[row.skill, row.evidence].append(row)
    new = []
    for (skill, evidence), found in kinds.items():
        known = {str(row.get("query")) for row in saved[skill]}
        same_kind = [str(r.get("query")) for r in saved[skill] if r.get("evidence") == evidence]
        if same_kind:
            for group in group_alike([*same_kind, *(row.query for row in found)]):
                if group[0] in same_kind:
                    known.update(group)
        new += [row for row in found if row.query not in known]
    return new


def _text(rows: Sequence[_Saved]) -> str:
    return "[\n  " + ",\n  ".join(json.dumps(row, ensure_ascii=False) for row in rows) + "\n]\n"


def _write(file: Path, text: str) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    (file.parent / ".gitignore").write_text("*\n", encoding="utf-8")
    handle, temporary = tempfile.mkstemp(dir=file.parent)  # readable by its owner alone
    with os.fdopen(handle, "w", encoding="utf-8", newline="\n") as opened:
        opened.write(text)
    Path(temporary).replace(file)
