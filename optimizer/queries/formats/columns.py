"""Decide what a field means from all of its values, where its name alone does not say."""

import re
from collections import defaultdict
from dataclasses import replace

from optimizer.queries.formats import spellings
from optimizer.queries.formats.shapes import Entry
from optimizer.queries.formats.values import label_in, skills_in
from optimizer.queries.names import Names

_EXPECTS = re.compile(r"(expect|gold|correct|route)(?!.*(not|never|forbid|exclu|avoid))")
_SLUG = re.compile(r"[\w:./-]+")


def with_columns_settled(entries: list[Entry], names: Names) -> list[Entry]:
    """Give each field whose values belie its name the name that fits them."""
    columns = defaultdict[str, list[object]](list)
    for entry in entries:
        for field, value in entry.fields.items():
            columns[field].append(value)
    routes = any(_lists_skills(value, names) for value in _expectations(columns))
    renamed = {
        field: spellings.OUTPUT_CHECK
        for field, values in columns.items()
        if _checks_output(field, values, names, routes=routes)
    }
    for field in spellings.EXPECTED.intersection(columns):
        if {spellings.word(str(value)) for value in columns[field]} == {"true", "false"}:
            renamed[field] = spellings.SHOULD_TRIGGER
    unknown = [field for field in columns if _holds_the_expected(field, columns[field], names)]
    if len(unknown) == 1 and not routes:
        renamed[unknown[0]] = spellings.EXPECTED_SKILL
    return [
        replace(entry, fields={renamed.get(f, f): value for f, value in entry.fields.items()})
        for entry in entries
    ]


def fields_that_name_skills(entries: list[Entry], names: Names) -> set[str]:
    """`expect: ledger` and `expect: trigger` are both in use, so the whole column decides."""
    either = spellings.SHOULD | spellings.SHOULD_NOT | spellings.MAYBE_LABEL
    naming = set(spellings.EXPECTED | spellings.ANY_OF | spellings.FORBIDDEN)
    for entry in entries:
        routed = not spellings.EXPECTED.isdisjoint(entry.fields)
        for field in either.intersection(entry.fields) - naming:
            value = entry.fields[field]
            if label_in(value) is None and (
                _lists_skills(value, names)
                or (field in spellings.SHOULD_NOT and routed and skills_in(value))
                or (field not in spellings.MAYBE_LABEL and isinstance(value, list))
            ):
                naming.add(field)
    return naming


def _expectations(columns: dict[str, list[object]]) -> list[object]:
    fields = spellings.EXPECTED | spellings.ANY_OF | spellings.SHOULD | spellings.MAYBE_LABEL
    return [value for field in fields.intersection(columns) for value in columns[field]]


def _checks_output(field: str, values: list[object], names: Names, *, routes: bool) -> bool:
    """In a test of output, `forbidden` and `must_match` list phrases or patterns."""
    if field not in spellings.OF_SKILLS_OR_OUTPUT:
        return False
    if any(label_in(value) is not None or _lists_skills(value, names) for value in values):
        return False
    could_be_names = all(_SLUG.fullmatch(part) for value in values for part in skills_in(value))
    return not (routes and could_be_names and field in spellings.FORBIDDEN)


def _holds_the_expected(field: str, values: list[object], names: Names) -> bool:
    """Authors call their skills missions, playbooks or modules, as in `expected_mission`."""
    if field in spellings.KNOWN_FIELDS or not _EXPECTS.match(field) or spellings.misspelled(field):
        return False
    named = {part for value in values for part in skills_in(value)}
    known = sum(map(names.knows, named))
    return known > 1 and known * 2 > len(named)


def _lists_skills(value: object, names: Names) -> bool:
    """Prose may also have a skill's name between two commas."""
    parts = skills_in(value)
    is_prose = any(len(part.split()) > 1 and not names.knows(part) for part in parts)
    return not is_prose and any(map(names.knows, parts))
