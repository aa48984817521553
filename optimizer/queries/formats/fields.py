"""Read what a row's fields say should load: its label, and the skills that it names."""

from collections.abc import Sequence
from dataclasses import replace

from optimizer.core.errors import InputError
from optimizer.queries.formats import spellings
from optimizer.queries.formats.columns import fields_that_name_skills, with_columns_settled
from optimizer.queries.formats.graders import graded_skills
from optimizer.queries.formats.place import quoted
from optimizer.queries.formats.row import Row, Unlabelled, completed, name_of
from optimizer.queries.formats.shapes import Entry
from optimizer.queries.formats.unlabelled import has_blank_label, why_unlabelled
from optimizer.queries.formats.values import (
    OR,
    is_blank,
    kinds_of,
    label_in,
    parts_of,
    skills_in,
    words_in,
)
from optimizer.queries.names import Names


def read_entries(entries: list[Entry], names: Names) -> list[tuple[Entry, Row | Unlabelled]]:
    entries = with_columns_settled(entries, names)
    naming = fields_that_name_skills(entries, names)
    read = [(entry, _read(entry, naming, names)) for entry in entries]
    rows = [(entry, row) for entry, row in read if isinstance(row, Row)]
    if len(rows) > 1 and all(row.label for _, row in rows):
        # With no negative beside it, `type: trigger` may only say what sort of test a row is.
        read = [(entry, _read(_without_topic(entry), naming, names)) for entry in entries]
    _refuse_rivals_as_subjects(rows)
    return read if any(isinstance(row, Row) for _, row in read) else _filed_by_skill(read)


def _without_topic(entry: Entry) -> Entry:
    topics = {*spellings.BARE_VERBS, *spellings.HINTS}
    fields = {
        field: value
        for field, value in entry.fields.items()
        if field not in spellings.KIND or spellings.word(str(value)) not in topics
    }
    return replace(entry, fields=fields)


def _refuse_rivals_as_subjects(rows: list[tuple[Entry, Row]]) -> None:
    """In a file for one skill, a negative's `skill` may be the one that should load instead."""
    subjects = {spellings.word(row.skill) for _, row in rows if row.label}
    named = [
        row
        for entry, row in rows
        if row.label is False
        and entry.fields.get("skill")
        and spellings.WRITTEN_BY_US.isdisjoint(entry.fields)
    ]
    others = {spellings.word(row.skill) for row in named}
    if len(subjects) == 1 and others and subjects.isdisjoint(others):
        raise InputError(
            f"{named[0].place}: {quoted(named[0].text)} is labelled no, and its skill "
            f"{quoted(named[0].skill)} has no yes. Name that field expected_skill if the skill "
            "should load instead, or forbidden_skills if it must not."
        )


def _read(entry: Entry, naming: set[str], names: Names) -> Row | Unlabelled:
    for field in entry.fields:
        if meant := spellings.misspelled(field):
            raise InputError(
                f"{entry.place}: {name_of(entry)} has the unknown field {quoted(field)}. "
                f"Did you mean {meant}?"
            )
    if _has_nested_label(entry, naming):
        return Unlabelled("has a label of a shape that is not known", excused=True)
    row = Row("", entry.place, _stated_label(entry, naming), _subject(entry, names))
    row = _with_assertions(_with_named_skills(row, entry, naming, names), entry, names)
    if row.label is None and not row.expected and not row.forbidden:
        implied = _implied(row, entry, naming)
        if isinstance(implied, Unlabelled):
            return implied
        row = implied
    elif row.label is not False and _may_load_nothing(entry, naming):
        return Unlabelled("would pass with a skill or with none", excused=True, labelled=True)
    return completed(row, entry)


def _has_nested_label(entry: Entry, naming: set[str]) -> bool:
    for field, value in entry.fields.items():
        if field in naming or field in spellings.SHOULD or field in spellings.SHOULD_NOT:
            items = value if isinstance(value, list) else [value]
            if any(isinstance(item, dict) for item in items):
                return True
    return False


def _subject(entry: Entry, names: Names) -> str:
    for field in spellings.SUBJECT:
        if entry.fields.get(field):
            return str(entry.fields[field])
    if isinstance(sections := entry.fields.get(spellings.SECTIONS), tuple):
        return next(filter(names.knows, reversed(sections)), "")
    return entry.heading.skill


def _implied(row: Row, entry: Entry, naming: set[str]) -> Row | Unlabelled:
    """For a row that states no label and names no skill."""
    if not any(map(entry.fields.get, spellings.TEXT)):
        return Unlabelled("has neither a query nor a label", excused=True)
    if row.expected is not None:
        return Unlabelled("has an empty label") if has_blank_label(entry, naming) else row
    hints = [*kinds_of(entry), *words_in(entry, spellings.MAYBE_LABEL), entry.heading.label]
    label = next((spellings.HINTS[hint] for hint in hints if hint in spellings.HINTS), None)
    return why_unlabelled(entry) if label is None else replace(row, label=label)


def _with_named_skills(row: Row, entry: Entry, naming: set[str], names: Names) -> Row:
    for field, value in entry.fields.items():
        if field not in naming:
            continue
        items = value if isinstance(value, list) else [value]
        if not all(item is None or item is False or isinstance(item, str) for item in items):
            raise InputError(
                f"{entry.place}: {name_of(entry)} has {quoted(value)} where skills' names belong. "
                "Write a name or a list of names."
            )
        skills = skills_in(value)
        if field in spellings.FORBIDDEN or field in spellings.SHOULD_NOT:
            row = replace(row, forbidden=row.forbidden + skills)
        else:
            choice = field in spellings.ANY_OF or OR.search(str(value))
            row = _expecting(row, skills, any_one=bool(choice))
    may_forbid = spellings.FORBIDDEN & naming & entry.fields.keys()
    if row.expected is None and not row.forbidden and may_forbid:
        return replace(row, expected=())
    return _with_alternatives(row, entry, names)


def _with_alternatives(row: Row, entry: Entry, names: Names) -> Row:
    offered = [entry.fields[field] for field in spellings.ALTERNATIVES.intersection(entry.fields)]
    others = sorted(name for value in offered for name in skills_in(value) if names.knows(name))
    if others and row.label is not False and row.expected and len(row.expected) == 1:
        return _expecting(row, (*row.expected, *others), any_one=True)
    return row


def _expecting(row: Row, skills: Sequence[str], *, any_one: bool) -> Row:
    expected = tuple(dict.fromkeys((*(row.expected or ()), *skills)))
    return replace(row, expected=expected, any_of=(*row.any_of, *skills) if any_one else row.any_of)


def _with_assertions(row: Row, entry: Entry, names: Names) -> Row:
    claims = {(tuple(skills), wanted) for skills, wanted in graded_skills(entry, names)}
    if len(claims) == 1:
        [(skills, wanted)] = claims
        if len(skills) < 2:
            label = wanted if row.label is None else row.label
            return replace(row, label=label, skill=skills[0] if skills else row.skill)
    for skills, wanted in sorted(claims):
        if wanted:
            row = _expecting(row, skills, any_one=len(skills) > 1)
        else:
            row = replace(row, forbidden=row.forbidden + skills)
    return row


def _may_load_nothing(entry: Entry, naming: set[str]) -> bool:
    """`[ledger, none]`, `ledger or none` and `either` leave no way to fail."""
    for field in naming.intersection(entry.fields) - spellings.FORBIDDEN - spellings.SHOULD_NOT:
        value = entry.fields[field]
        parts = map(spellings.key, parts_of(value))
        words = [spellings.word(name) for name in skills_in(value)]
        if (words and "none" in parts) or not spellings.UNDECIDED.isdisjoint(words):
            return True
    return False


def _stated_label(entry: Entry, naming: set[str]) -> bool | None:
    """From the row's label, the list that it stands in, or else its kind."""
    said = _labels_in_fields(entry, naming)
    if entry.heading.label in spellings.LABELS:
        said.add(spellings.LABELS[entry.heading.label])
    if len(said) > 1:
        raise InputError(
            f"{entry.place}: {name_of(entry)} is labelled both yes and no, by its fields or by "
            "the list that it is in. Keep one label."
        )
    kinds = (spellings.LABELS[kind] for kind in kinds_of(entry) if kind in spellings.LABELS)
    return said.pop() if said else next(kinds, None)


def _labels_in_fields(entry: Entry, naming: set[str]) -> set[bool]:
    said: set[bool] = set()
    hedged: set[bool] = set()
    for field, value in entry.fields.items():
        if field in naming or is_blank(value):
            continue
        label = label_in(value)
        if field in spellings.SHOULD or field in spellings.SHOULD_NOT:
            if label is None:
                raise InputError(
                    f"{entry.place}: {name_of(entry)} has the unknown label {quoted(value)}. "
                    "Write true or false, or yes or no."
                )
            said.add(label == (field in spellings.SHOULD))
        elif field in spellings.IS_NEGATIVE and label:
            said.add(False)
        elif field in spellings.MAYBE_LABEL and label is not None:
            hedged.add(label)
    return said or hedged


def _filed_by_skill(
    read: list[tuple[Entry, Row | Unlabelled]],
) -> list[tuple[Entry, Row | Unlabelled]]:
    """Queries filed under several skills, with no other label, each expect their skill."""
    filed = [
        (entry, skills_in(entry.fields.get("skill", entry.heading.skill)))
        for entry, _ in read
        if ("skill" in entry.fields or entry.heading.skill)
        and entry.fields.keys() <= {*spellings.TEXT, *spellings.REMARKS, "skill", "split"}
    ]
    if len(filed) < len(read) or len({skills for _, skills in filed}) < 2:
        return read
    return [
        (entry, completed(Row("", entry.place, expected=skills), entry)) for entry, skills in filed
    ]
