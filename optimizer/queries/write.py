"""Write drafted queries, or a template, to a file that does not exist yet."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from optimizer.errors import InputError
from optimizer.queries.fields import PLACEHOLDER
from optimizer.queries.place import shown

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


def write_drafts(file: Path, drafts: Sequence[Draft], **fields: str | None) -> None:
    """One row a line, for easy review. Every row also gets those of `fields` that are set."""
    shared = {name: value for name, value in fields.items() if value}
    rows = [json.dumps(draft._asdict() | shared, ensure_ascii=False) for draft in drafts]
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("x", encoding="utf-8", newline="\n") as opened:
            opened.write("[\n  " + ",\n  ".join(rows) + "\n]\n")
    except OSError as error:
        raise InputError(
            f"{shown(file)}: cannot be written ({error.strerror}). Name a new file with --queries."
        ) from None
