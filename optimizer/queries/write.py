"""Write drafted queries, or a template, to a file that does not exist yet."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from optimizer.core.errors import InputError
from optimizer.core.paths import shown
from optimizer.core.query import Query
from optimizer.queries.formats.row import PLACEHOLDER

_SHOULD = (
    "a casual request, typed in a hurry",
    "a formal request, with a file name or other detail",
    "a problem that needs the skill, without naming the task",
    "a request for new work",
    "a change to existing work",
    "something broken that needs debugging",
)
_SHOULD_NOT = (
    "a request that uses the same words for something else",
    "a request that belongs to a neighbouring skill",
    "a request on the same subject that needs no skill",
)


class Draft(NamedTuple):
    query: str
    should_trigger: bool


def template(count: int) -> list[Draft]:
    kinds = [(_SHOULD, True)] * (count - count // 2) + [(_SHOULD_NOT, False)] * (count // 2)
    return [
        Draft(f"{PLACEHOLDER} {hints[number % len(hints)]}", label)
        for number, (hints, label) in enumerate(kinds)
    ]


def drafted_text(queries: Iterable[Query]) -> str:
    """A run's drafted queries, for one skill or several, as a file that `--queries` reads."""
    return _one_row_a_line(map(_drafted_row, queries))


def _drafted_row(query: Query) -> dict[str, object]:
    row: dict[str, object] = {"query": query.text}
    if query.owner is not None:
        row |= {"skill": query.owner, "should_trigger": query.owner in query.expected}
    else:
        row["expected_skills"] = sorted(query.expected - query.expected_any)
        row["forbidden_skills"] = sorted(query.forbidden)
        if query.expected_any:
            row["expected_any"] = sorted(query.expected_any)
    notes = {"situation": query.situation, "split": query.split, "labelled_by": query.labelled_by}
    return row | {name: value for name, value in notes.items() if value}


def _one_row_a_line(rows: Iterable[Mapping[str, object]]) -> str:
    return "[\n  " + ",\n  ".join(json.dumps(row, ensure_ascii=False) for row in rows) + "\n]\n"


def write_drafts(file: Path, drafts: Sequence[Draft], **fields: str | None) -> None:
    """One row a line, for easy review. Every row also gets those of `fields` that are set."""
    shared = {name: value for name, value in fields.items() if value}
    text = _one_row_a_line(draft._asdict() | shared for draft in drafts)
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("x", encoding="utf-8", newline="\n") as opened:
            opened.write(text)
    except OSError as error:
        raise InputError(
            f"{shown(file)}: cannot be written ({error.strerror}). Name a new file with --queries."
        ) from None
