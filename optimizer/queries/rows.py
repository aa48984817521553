"""Read the labelled rows of one file. No row is dropped in silence."""

from collections import Counter
from itertools import islice
from pathlib import Path

from optimizer.errors import InputError
from optimizer.limits import MAX_QUERIES
from optimizer.queries import spellings
from optimizer.queries.documents import load_document
from optimizer.queries.fields import Row, Unlabelled, name_of, read_entries
from optimizer.queries.names import Names
from optimizer.queries.place import CutText, Place, quoted, shown
from optimizer.queries.shapes import Entry, find_entries
from optimizer.queries.sheets import Headless

_USE_LABELS = "Give it should_trigger (true or false, yes or no) or expected_skills."


class NoLabelsError(InputError):
    """The file is sound, but nothing in it says what should load."""


def read_rows(file: Path, names: Names) -> tuple[list[Row], list[str]]:
    """The file's labelled rows, and a warning for each sort of row that was left out."""
    document = load_document(file)
    entries = list(islice(find_entries(document, file, names), MAX_QUERIES + 1))
    if len(entries) > MAX_QUERIES:
        raise too_many(file)
    read = read_entries(entries, names)

    labelled = {entry.group for entry, row in read if isinstance(row, Row)}
    left_out: dict[str, list[Place]] = {}
    for entry, row in read:
        if isinstance(row, Unlabelled):
            if entry.group in labelled and not row.excused:
                raise InputError(f"{entry.place}: {name_of(entry)} {row.reason}. {_USE_LABELS}")
            left_out.setdefault(row.reason, []).append(entry.place)
    if not labelled:
        raise NoLabelsError(_why_no_labels(file, left_out))
    warnings = [
        f"{shown(file)}: left out {count(len(places), 'row')} ({lines(places)}): "
        f"{'each' if len(places) > 1 else 'it'} {reason}."
        for reason, places in left_out.items()
    ]
    warnings += [
        f"{shown(file)}: left out the sheet {quoted(name)}, which has no header of queries."
        for name, sheet in (document.items() if isinstance(document, dict) else ())
        if isinstance(sheet, Headless)
    ]
    warnings += [
        f"{entry.place}: YAML takes what follows {name_of(entry)} for a comment. Put it in quotes."
        for entry in entries
        if any(isinstance(entry.fields.get(field), CutText) for field in spellings.TEXT)
    ]
    warnings += _unread_names(file, read, names)
    return [row for _, row in read if isinstance(row, Row)], warnings


def _unread_names(
    file: Path, read: list[tuple[Entry, Row | Unlabelled]], names: Names
) -> list[str]:
    """A field that we do not know may say which of several skills each yes is for."""
    values: dict[str, set[str]] = {}
    for entry, row in read:
        if isinstance(row, Row) and row.label and not (row.skill or row.expected):
            for field, value in entry.fields.items():
                if isinstance(value, str) and field not in spellings.TEXT:
                    values.setdefault(field, set()).add(value)
    return [
        f"{shown(file)}: the field {quoted(field)} names several skills, and was ignored. If it "
        "says which skill a row is for, name it skill."
        for field, named in values.items()
        if sum(map(names.knows, named)) > 1
    ]


def too_many(where: Path) -> InputError:
    return InputError(
        f"{shown(where)}: more than the limit of {MAX_QUERIES:,} queries. Use fewer in one run."
    )


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def lines(places: list[Place]) -> str:
    numbers = list(Counter(str(place.line) for place in places))
    more = ", ..." * (len(numbers) > 8)
    return f"line{'s' * (len(numbers) > 1)} {', '.join(numbers[:8])}{more}"


def _why_no_labels(file: Path, left_out: dict[str, list[Place]]) -> str:
    for reason, places in left_out.items():
        return f"{places[0]}: no row says what should load; this one {reason}. {_USE_LABELS}"
    return (
        f"{shown(file)}: found no queries. Each row needs the fields query and should_trigger "
        "(or expected_skills); a table needs a header row that names them."
    )
