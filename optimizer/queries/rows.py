"""Read the labelled rows of one file. No row is dropped in silence."""

from collections import Counter
from collections.abc import Iterator
from difflib import get_close_matches
from itertools import islice
from pathlib import Path

from optimizer.core.errors import InputError
from optimizer.core.limits import MAX_QUERIES
from optimizer.core.paths import shown
from optimizer.queries.formats import spellings
from optimizer.queries.formats.documents import load_document
from optimizer.queries.formats.fields import read_entries
from optimizer.queries.formats.place import CutText, Place, quoted
from optimizer.queries.formats.row import Row, Unlabelled, completed, name_of
from optimizer.queries.formats.shapes import Entry, find_entries
from optimizer.queries.formats.sheets import Headless
from optimizer.queries.names import Names

USE_LABELS = "Give it should_trigger (true or false, yes or no) or expected_skills."
USE_ROWS = (
    "Each row needs the fields query and should_trigger (or expected_skills); a table needs a "
    "header row that names them."
)

Read = list[tuple[Entry, Row | Unlabelled]]


class NoLabelsError(InputError):
    """The file is sound, but nothing in it says what should load."""


def read_rows(file: Path, names: Names) -> tuple[list[Row], list[str]]:
    """The file's labelled rows, and a warning for each sort of row that was left out.

    There are no rows if each has a label, yet none can be run.
    """
    warnings: list[str] = []
    document = load_document(file, warnings)
    entries = list(islice(find_entries(document, file, names), MAX_QUERIES + 1))
    if len(entries) > MAX_QUERIES:
        raise too_many(file)
    read = _with_unmarked_as_yes(read_entries(entries, names), warnings)

    left_out = _left_out(read)
    if not any(isinstance(row, Row) or row.labelled for _, row in read):
        raise NoLabelsError(_why_no_labels(file, left_out))
    warnings += [
        f"{shown(file)}: left out {count(len(places), 'row')} ({lines(places)}): "
        f"{'each' if len(places) > 1 else 'it'} {reason}."
        for reason, places in left_out.items()
    ]
    warnings += _lost_in_loading(file, document, entries)
    warnings += _unread_names(file, read, names)
    warnings += _all_or_any(file, read)
    return [row for _, row in read if isinstance(row, Row)], warnings


def _with_unmarked_as_yes(read: Read, warnings: list[str]) -> Read:
    """Some formats mark only the rows that should not trigger."""
    rows = [(entry, row) for entry, row in read if isinstance(row, Row)]
    by_format = {e.group for e, _ in rows if not spellings.YES_UNLESS_MARKED.isdisjoint(e.fields)}
    flags = spellings.SHOULD | spellings.SHOULD_NOT | spellings.IS_NEGATIVE
    only_no = {entry.group for entry, _ in rows if not flags.isdisjoint(entry.fields)}
    only_no -= {entry.group for entry, row in rows if row.label is not False}

    marked, guessed = list(read), []
    for at, (entry, row) in enumerate(read):
        if isinstance(row, Unlabelled) and row.unmarked and entry.group in by_format | only_no:
            marked[at] = entry, completed(Row("", entry.place, True, entry.heading.skill), entry)
            if entry.group not in by_format:
                guessed.append(entry.place)
    if guessed:
        warnings.append(
            f"{shown(guessed[0].file)}: only the rows that should not trigger are marked, so "
            f"{count(len(guessed), 'other row')} ({lines(guessed)}) were read as should trigger."
        )
    return marked


def _left_out(read: Read) -> dict[str, list[Place]]:
    """Places by reason. A row that is like the labelled ones, but for its label, is an error."""
    usual_fields: dict[int, set[str]] = {}
    for entry, row in read:
        if isinstance(row, Row):
            usual_fields.setdefault(entry.group, set()).update(entry.fields)
    left_out: dict[str, list[Place]] = {}
    for entry, row in read:
        if isinstance(row, Row):
            continue
        usual = usual_fields.get(entry.group)
        if usual and not row.excused and not (row.unmarked and _is_of_another_shape(entry, usual)):
            raise InputError(f"{entry.place}: {name_of(entry)} {row.reason}. {USE_LABELS}")
        left_out.setdefault(row.reason, []).append(entry.place)
    return left_out


def _is_of_another_shape(entry: Entry, usual_fields: set[str]) -> bool:
    texts = [entry.fields[field] for field in spellings.TEXT if field in entry.fields]
    if not any(isinstance(text, str) and not text.startswith("file://") for text in texts):
        return True
    strange = entry.fields.keys() - usual_fields - spellings.KNOWN_FIELDS
    labels = usual_fields & spellings.LABEL_FIELDS
    slips = (get_close_matches(field[:40], labels, 1, 0.8) for field in strange)
    return bool(strange) and not any(slips)


def _lost_in_loading(file: Path, document: object, entries: list[Entry]) -> Iterator[str]:
    if isinstance(document, dict):
        for name, sheet in document.items():
            if isinstance(sheet, Headless):
                yield (
                    f"{shown(file)}: left out the sheet {quoted(name)}, which has no header of "
                    "queries."
                )
    for entry in entries:
        if any(isinstance(entry.fields.get(field), CutText) for field in spellings.TEXT):
            yield (
                f"{entry.place}: YAML takes what follows {name_of(entry)} for a comment. "
                "Put it in quotes."
            )


def _all_or_any(file: Path, read: Read) -> list[str]:
    places = [
        entry.place
        for entry, row in read
        if isinstance(row, Row)
        and len(row.expected or ()) > 1
        and not row.any_of
        and spellings.ALL_OF.union(spellings.GRADERS).isdisjoint(entry.fields)
    ]
    if not places:
        return []
    return [
        f"{shown(file)}: a list of several skills ({count(len(places), 'row')}, {lines(places)}) "
        "was read to mean that all must load. Name the field expected_any if any one is enough, "
        "or expected_skills if all are meant."
    ]


def _unread_names(file: Path, read: Read, names: Names) -> list[str]:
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
        return f"{places[0]}: no row says what should load; this one {reason}. {USE_LABELS}"
    return f"{shown(file)}: found no queries. {USE_ROWS}"
