"""Read what a row's fields say: its text, its label, the skills that it names and its split."""

import re
from dataclasses import dataclass, replace

from optimizer.errors import InputError
from optimizer.limits import MAX_QUERY_CHARS
from optimizer.queries import spellings
from optimizer.queries.graders import graded_skills
from optimizer.queries.names import Names
from optimizer.queries.place import Place, quoted
from optimizer.queries.shapes import Entry

PLACEHOLDER = "REPLACE ME:"
"""Starts each query of the template that `draft-queries` writes when it has no model."""


@dataclass(frozen=True)
class Row:
    """A labelled row, with skills and split as the author spelled them."""

    text: str
    place: Place
    label: bool | None = None
    skill: str = ""
    """The skill that `label` speaks of, if the file says."""
    expected: tuple[str, ...] | None = None
    """None if the row has no such field; empty if the field says that no skill should load."""
    forbidden: tuple[str, ...] = ()
    split: str = ""


@dataclass(frozen=True)
class Unlabelled:
    reason: str
    excused: bool = False
    """The row is of a sort that needs no label, so it may stand among rows that have one."""


def read_entries(entries: list[Entry], names: Names) -> list[tuple[Entry, Row | Unlabelled]]:
    naming = _fields_that_name_skills(entries, names)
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
    named = [row for entry, row in rows if row.label is False and entry.fields.get("skill")]
    others = {spellings.word(row.skill) for row in named}
    if len(subjects) == 1 and others and subjects.isdisjoint(others):
        raise InputError(
            f"{named[0].place}: {quoted(named[0].text)} is labelled no, and its skill "
            f"{quoted(named[0].skill)} has no yes. Name that field expected_skill if the skill "
            "should load instead, or forbidden_skills if it must not."
        )


def _fields_that_name_skills(entries: list[Entry], names: Names) -> set[str]:
    """`expect: ledger` and `expect: trigger` are both in use, so the whole column decides."""
    either = spellings.SHOULD | spellings.SHOULD_NOT | spellings.MAYBE_LABEL
    naming = set(spellings.EXPECTED | spellings.FORBIDDEN)
    for entry in entries:
        routed = not spellings.EXPECTED.isdisjoint(entry.fields)
        for field in either.intersection(entry.fields) - naming:
            value = entry.fields[field]
            if _label(value) is None and (
                any(map(names.knows, _skills(value)))
                or (field in spellings.SHOULD_NOT and routed and _skills(value))
                or (field not in spellings.MAYBE_LABEL and isinstance(value, list))
            ):
                naming.add(field)
    return naming


def _read(entry: Entry, naming: set[str], names: Names) -> Row | Unlabelled:
    fields = entry.fields
    for field in fields:
        if meant := spellings.misspelled(field):
            raise InputError(
                f"{entry.place}: {name_of(entry)} has the unknown field {quoted(field)}. "
                f"Did you mean {meant}?"
            )
    expected, forbidden = _named_skills(entry, naming)
    skill = next((str(fields[n]) for n in spellings.SUBJECT if fields.get(n)), entry.heading.skill)
    label = _stated_label(entry, naming)

    graded = list(graded_skills(entry, names))
    choice = label is not False and _offers_a_choice(entry, naming)
    if choice or any(wanted and len(skills) > 1 for skills, wanted in graded):
        return Unlabelled("would pass with any one of several skills", excused=True)
    claims = {(name, wanted) for skills, wanted in graded for name in skills or [""]}
    if len(claims) == 1:
        [(name, wanted)] = claims
        skill, label = name or skill, wanted if label is None else label
    elif claims:
        expected = (*(expected or ()), *sorted(name for name, yes in claims if yes and name))
        forbidden = (*forbidden, *sorted(name for name, yes in claims if name and not yes))

    if label is None and not (expected or forbidden or any(map(fields.get, spellings.TEXT))):
        return Unlabelled("has neither a query nor a label", excused=True)
    if label is None and expected is None and not forbidden:
        hints = [*_kinds(entry), *_words(entry, spellings.MAYBE_LABEL), entry.heading.label]
        label = next((spellings.HINTS[hint] for hint in hints if hint in spellings.HINTS), None)
        if label is None:
            return _why_unlabelled(entry)
    elif label is None and not expected and not forbidden and _blank_label(entry, naming):
        return Unlabelled("has an empty label")
    return Row(_text(entry), entry.place, label, skill, expected, forbidden, _split(entry))


def _named_skills(entry: Entry, naming: set[str]) -> tuple[tuple[str, ...] | None, tuple[str, ...]]:
    expected: tuple[str, ...] | None = None
    forbidden: tuple[str, ...] = ()
    for field, value in entry.fields.items():
        if field not in naming:
            continue
        items = value if isinstance(value, list) else [value]
        if not all(item is None or item is False or isinstance(item, str) for item in items):
            raise InputError(
                f"{entry.place}: {name_of(entry)} has {quoted(value)} where skills' names belong. "
                "Write a name or a list of names."
            )
        if field in spellings.FORBIDDEN or field in spellings.SHOULD_NOT:
            forbidden += _skills(value)
        else:
            expected = (*(expected or ()), *_skills(value))
    if expected is None and not forbidden and not spellings.FORBIDDEN.isdisjoint(entry.fields):
        expected = ()
    return expected, forbidden


def _offers_a_choice(entry: Entry, naming: set[str]) -> bool:
    """`[ledger, none]`, `ledger or tax` and `either` cannot mean that all of them should load."""
    for field in naming.intersection(entry.fields) - spellings.FORBIDDEN - spellings.SHOULD_NOT:
        value = entry.fields[field]
        skills = _skills(value)
        if skills and isinstance(value, list) and "none" in map(spellings.key, value):
            return True
        if any(" or " in name or spellings.word(name) in spellings.UNDECIDED for name in skills):
            return True
    return False


def _stated_label(entry: Entry, naming: set[str]) -> bool | None:
    """From the row's label, the list that it stands in, or else its kind."""
    said: set[bool] = set()
    hedged: set[bool] = set()
    for field, value in entry.fields.items():
        if field in naming or _is_blank(value):
            continue
        label = _label(value)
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
    said = said or hedged
    if entry.heading.label in spellings.LABELS:
        said.add(spellings.LABELS[entry.heading.label])
    if len(said) > 1:
        raise InputError(
            f"{entry.place}: {name_of(entry)} is labelled both yes and no, by its fields or by "
            "the list that it is in. Keep one label."
        )
    kinds = (spellings.LABELS[kind] for kind in _kinds(entry) if kind in spellings.LABELS)
    return said.pop() if said else next(kinds, None)


def _why_unlabelled(entry: Entry) -> Unlabelled:
    fields = entry.fields
    for field, value in fields.items():
        if field in spellings.MAYBE_LABEL and isinstance(value, str) and 0 < len(value) < 40:
            undecided = spellings.word(value) in spellings.UNDECIDED
            if undecided or not any(kind in spellings.UNDECIDED for kind in _kinds(entry)):
                return Unlabelled(
                    f"has the label {quoted(value)}, which is not yes, no or a known skill",
                    excused=undecided,
                )
    if _blank_label(entry, set()):
        return Unlabelled("has an empty label")
    for field in spellings.KIND:
        if isinstance(kind := fields.get(field), str) and kind:
            slip = spellings.word(kind).startswith("should") and spellings.is_near_label(kind)
            return Unlabelled(f"has the type {quoted(kind)} and no label", excused=not slip)
    under = f" (under {quoted(entry.heading.name)})" if entry.heading.name else ""
    excused = not spellings.OUTPUT_CHECKS.isdisjoint(fields)
    return Unlabelled(f"has no trigger label{under}", excused)


def _filed_by_skill(
    read: list[tuple[Entry, Row | Unlabelled]],
) -> list[tuple[Entry, Row | Unlabelled]]:
    """Queries filed under several skills, with no other label, each expect their skill."""
    filed = [
        (entry, _skills(entry.fields.get("skill", entry.heading.skill)))
        for entry, _ in read
        if ("skill" in entry.fields or entry.heading.skill)
        and entry.fields.keys() <= {*spellings.TEXT, *spellings.REMARKS, "skill", "split"}
    ]
    if len(filed) < len(read) or len({skills for _, skills in filed}) < 2:
        return read
    rows = [(entry, Row(_text(entry), entry.place, expected=skills)) for entry, skills in filed]
    return [(entry, replace(row, split=_split(entry))) for entry, row in rows]


def _text(entry: Entry) -> str:
    texts = [entry.fields.get(field) for field in spellings.TEXT]
    text = next((text.strip() for text in texts if isinstance(text, str) and text.strip()), "")
    query, prompt = texts[:2]
    if not text:
        problem = "has no query. Put its text, in quotes, in a field named query"
    elif query and prompt and query != prompt:
        problem = "has both a query and a prompt, and they differ. Keep one"
    elif len(text) > MAX_QUERY_CHARS:
        problem = f"is past the limit of {MAX_QUERY_CHARS:,} characters a query. Shorten it"
    elif text.startswith(PLACEHOLDER):
        problem = "is a placeholder from the template. Write a real query, or delete the row"
    elif re.search(r"[\0\ud800-\udfff]", text):
        problem = "holds a null or half a character, which cannot be sent to an agent. Remove it"
    else:
        return text
    raise InputError(f"{entry.place}: {name_of(entry)} {problem}.")


def _split(entry: Entry) -> str:
    for field in spellings.SPLIT:
        if not _is_blank(value := entry.fields.get(field)):
            spelled = spellings.word(str(value))
            if spelled in spellings.SPLITS or spelled in spellings.HELD_OUT:
                return spelled
            if field == "split":
                raise InputError(
                    f"{entry.place}: {name_of(entry)} has the unknown split {quoted(value)}. "
                    "Write train, validation or test, or leave it out."
                )
    return spellings.word(entry.heading.split)


def name_of(entry: Entry) -> str:
    texts = (entry.fields.get(field) for field in spellings.TEXT)
    return next((quoted(text) for text in texts if isinstance(text, str) and text), "this row")


def _label(value: object) -> bool | None:
    scalar = isinstance(value, str | int | float)
    return spellings.LABELS.get(spellings.word(str(value))) if scalar else None


def _skills(value: object) -> tuple[str, ...]:
    """A list of names, or a cell that holds one: `a, b`, `a; b` or `["a", "b"]`."""
    items = value if isinstance(value, list) else [value]
    parts = [
        part.strip(" \t[]\"'")
        for item in items
        if isinstance(item, str)
        for part in re.split(r"[,;|\n]", item)
    ]
    return tuple(part for part in parts if spellings.key(part) not in spellings.NO_SKILL)


def _words(entry: Entry, fields: frozenset[str] | tuple[str, ...]) -> list[str]:
    values = (value for field, value in entry.fields.items() if field in fields)
    return [spellings.word(value) for value in values if isinstance(value, str)]


def _kinds(entry: Entry) -> list[str]:
    return _words(entry, spellings.KIND)


def _is_blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def _blank_label(entry: Entry, naming: set[str]) -> bool:
    fields = (spellings.SHOULD | {"label", "expected", "expect"}).intersection(entry.fields)
    return any(_is_blank(entry.fields[field]) for field in fields - naming)
