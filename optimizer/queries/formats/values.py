"""Read one value of a row as a label, a word or a list of skills."""

import re

from optimizer.queries.formats import spellings
from optimizer.queries.formats.shapes import Entry

OR = re.compile(r" or (?![^()]{0,200}\))", re.IGNORECASE)


def label_in(value: object) -> bool | None:
    scalar = isinstance(value, str | int | float)
    return spellings.LABELS.get(spellings.word(str(value))) if scalar else None


def skills_in(value: object) -> tuple[str, ...]:
    return tuple(part for part in parts_of(value) if spellings.key(part) not in spellings.NO_SKILL)


def parts_of(value: object) -> list[str]:
    """A list of names, or a cell that holds one: `a, b`, `a; b`, `a or b` or `["a", "b"]`."""
    items = value if isinstance(value, list) else [value]
    return [
        part.strip(" \t[]\"'")
        for item in items
        if isinstance(item, str)
        for part in re.split(r"[,;|\n]", OR.sub(",", item))
    ]


def words_in(entry: Entry, fields: frozenset[str] | tuple[str, ...]) -> list[str]:
    values = (value for field, value in entry.fields.items() if field in fields)
    return [spellings.word(value) for value in values if isinstance(value, str)]


def kinds_of(entry: Entry) -> list[str]:
    return words_in(entry, spellings.KIND)


def is_blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())
