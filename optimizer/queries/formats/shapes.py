"""Find the rows in a document, whatever its shape.

A document is one case, a list of rows, or a mapping of such lists. The keys above a list can
give its rows a label, a split or a skill.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeGuard

from optimizer.queries.formats import spellings
from optimizer.queries.formats.messages import with_messages_read
from optimizer.queries.formats.place import Place, Text
from optimizer.queries.formats.sheets import SheetRows
from optimizer.queries.names import Names

_WRAPPED = spellings.EXPECTED | spellings.SHOULD | spellings.ANY_OF | spellings.FORBIDDEN


@dataclass(frozen=True)
class Heading:
    """What the keys above a list say of its rows."""

    name: str = ""
    label: str = ""
    split: str = ""
    skill: str = ""
    fields: tuple[tuple[str, object], ...] = ()
    """The labels that a section gives to each of its rows."""


@dataclass(frozen=True)
class Entry:
    """A row as written. Its fields are keyed by their spelling as a word."""

    fields: Mapping[str, object]
    heading: Heading
    place: Place
    group: int
    """Equal for the rows of one list."""


def find_entries(document: object, file: Path, names: Names) -> Iterator[Entry]:
    """A file's name labels its rows only where it is a plain list, with no labels of its own."""
    plain = isinstance(document, list) and not any(
        spellings.LABEL_FIELDS.difference(spellings.KIND).intersection(_fields(item))
        for item in document
        if isinstance(item, dict)
    )
    heading = Heading(label=spellings.file_word(file.stem) if plain else "")
    return _walk(document, heading, file, names)


def _walk(node: object, heading: Heading, file: Path, names: Names) -> Iterator[Entry]:
    if isinstance(node, list):
        yield from _walk_list(node, heading, file, names)
    if not isinstance(node, dict):
        return
    if _maps_queries_to_labels(node):
        rows: list[object] = [{"query": text, "expected": label} for text, label in node.items()]
        yield from (replace(row, group=id(node)) for row in _walk_list(rows, heading, file, names))
        return
    fields = _fields(node)
    if _has_text(fields) and not _holds_lists(node):
        yield Entry(fields, heading, Place(file, _line(node, fields)), 0)
        return
    for name, value, below in _headings(node, heading, names):
        if not isinstance(value, list) or _may_be_rows(name, value, below, node):
            yield from _walk(value, below, file, names)
        else:
            for item in value:
                yield from _walk(item, below, file, names)


def _maps_queries_to_labels(node: dict[object, object]) -> bool:
    """As in `{"book this sale": true}`, or with a skill's name for the label."""
    is_sentence = (len(str(text).split()) > 2 for text in node)
    is_word = (not isinstance(v, dict | list) and " " not in str(v) for v in node.values())
    return len(node) > 1 and all(is_sentence) and all(is_word)


def _walk_list(items: list[object], heading: Heading, file: Path, names: Names) -> Iterator[Entry]:
    sheet = items.sheet if isinstance(items, SheetRows) else ""
    line = 1
    title = _title_of_sections(items, names)
    for number, item in enumerate(items, 1):
        if not item or (isinstance(item, str) and not item.strip()):
            continue
        if _is_section(item):
            yield from _walk(item, _below_section(item, heading, title), file, names)
            continue
        fields = _fields_of_an_item(item)
        line = _line(item, fields) or line
        row = f"row {line if isinstance(items, SheetRows) else number}"
        place = Place(file, line, f"sheet {sheet}, {row}" if sheet else row)
        yield Entry(dict(heading.fields) | fields, heading, place, id(items))


def _fields_of_an_item(item: object) -> dict[str, object]:
    match item:
        case dict():
            return _fields(item)
        case [str() as query, bool() as label]:
            return {"query": query, spellings.SHOULD_TRIGGER: label}
    return {"query": item}


def _title_of_sections(items: list[object], names: Names) -> str:
    """The field, such as `name`, by which these sections say what skill each is for."""
    sections = [_fields(item) for item in items if _is_section(item)]
    for title in spellings.TITLES:
        if any(names.knows(str(fields[title])) for fields in sections if title in fields):
            return title
    return ""


def _below_section(section: dict[object, object], above: Heading, title: str) -> Heading:
    fields = _fields(section)
    labels = tuple(
        (name, value)
        for name, value in fields.items()
        if name in spellings.EXPECTED | spellings.ANY_OF
        or (name in spellings.LABEL_FIELDS and not isinstance(value, dict | list))
    )
    skill = str(fields.get(title) or above.skill) if title else above.skill
    return replace(above, name="", skill=skill, fields=above.fields + labels)


def _headings(
    node: dict[object, object], above: Heading, names: Names
) -> Iterator[tuple[str, object, Heading]]:
    """Each list or mapping in `node`, with what its key adds to the heading."""
    above = _with_plain_keys(node, above)
    nests = {str(name): value for name, value in node.items() if isinstance(value, dict | list)}
    has_negatives = any(spellings.LABELS.get(spellings.list_word(n)) is False for n in nests)
    by_skill = _keyed_by_skill(nests, above, names)
    for name, value in nests.items():
        below = replace(above, name=name)
        label = spellings.list_word(name)
        if name in by_skill:
            below = replace(below, skill=name)
        elif _is_split(name) and len(nests) > 1:
            below = replace(below, split=_split_word(name))
        elif label in spellings.HINTS and above.label:
            pass  # `direct`, below `should_not_trigger`, only sorts the negatives
        elif label and (has_negatives or label not in spellings.BARE_VERBS):
            below = replace(below, label=label)
        yield spellings.key(name), value, below


def _with_plain_keys(node: dict[object, object], above: Heading) -> Heading:
    plain = {spellings.key(name): value for name, value in node.items() if isinstance(value, str)}
    marks = tuple((name, plain[name]) for name in spellings.LABELLED_BY if name in plain)
    return replace(
        above,
        skill=next((plain[name] for name in spellings.SUBJECT if plain.get(name)), above.skill),
        split=plain.get("split", "") if _is_split(plain.get("split", "")) else above.split,
        fields=above.fields + marks,
    )


def _keyed_by_skill(nests: Mapping[str, object], above: Heading, names: Names) -> set[str]:
    if spellings.key(above.name) == "skills":
        return set(nests)
    free = {name for name in nests if not _is_structure(name)}
    if above.skill or above.label:
        return set()
    labelled = [name for name in free if _has_labelled_list(nests[name])]
    if len(labelled) < 2 and not any(map(names.knows, free)):
        return set()
    return free | {name for name in nests if spellings.key(name) == "none" and not labelled}


def _may_be_rows(name: str, items: list[object], heading: Heading, parent: object) -> bool:
    if name in spellings.NOT_LISTS:
        return isinstance(items, SheetRows)
    if heading.label or name in spellings.LISTS or _is_split(name):
        return True
    rows = (isinstance(item, dict) and _has_text(_fields(item)) for item in items)
    if any(rows) or any(map(_is_section, items)):
        return True
    sentences = any(isinstance(item, str) and (" " in item or not item.isascii()) for item in items)
    return sentences and (heading.skill == heading.name or _has_labelled_list(parent))


def _is_structure(name: str) -> bool:
    spelled = spellings.key(name)
    known = (spellings.LISTS, spellings.NOT_LISTS, spellings.WRAPPERS, {"skills"})
    return any(spelled in words for words in known) or bool(
        spellings.list_word(name) or _is_split(name)
    )


def _split_word(name: str) -> str:
    return spellings.key(name).removesuffix("queries").removesuffix("set")


def _is_split(name: str) -> bool:
    return _split_word(name) in spellings.SPLITS or _split_word(name) in spellings.HELD_OUT


def _has_labelled_list(node: object) -> bool:
    return isinstance(node, dict) and any(
        isinstance(value, list | dict) and spellings.list_word(name) for name, value in node.items()
    )


def _holds_lists(node: dict[object, object]) -> bool:
    return any(
        isinstance(value, list) and spellings.key(name) in spellings.LISTS
        for name, value in node.items()
    )


def _is_section(item: object) -> TypeGuard[dict[object, object]]:
    """An item of a list that holds lists of its own, as one for each skill does."""
    if not isinstance(item, dict) or _has_text(_fields(item)):
        return False
    return _holds_lists(item) or _has_labelled_list(item)


def _fields(row: dict[object, object]) -> dict[str, object]:
    fields: dict[str, object] = {}
    for name, value in row.items():
        spelled = spellings.key(name)
        if isinstance(value, dict) and spelled in spellings.WRAPPERS:
            for inner, item in value.items():
                wrapped = spelled + spellings.key(inner)  # `expected: {skill: x}`
                known = wrapped in _WRAPPED
                fields.setdefault(wrapped if known else spellings.key(inner), item)
        else:
            fields[spelled] = value
    return with_messages_read(fields)


def _has_text(fields: Mapping[str, object]) -> bool:
    return any(isinstance(fields.get(name), str) for name in spellings.TEXT)


def _line(row: object, fields: Mapping[str, object]) -> int:
    """The line of the row's text, or else of anything in it."""
    parts = [*map(fields.get, spellings.TEXT), *fields.values()]
    parts += row if isinstance(row, dict | list) else []
    return next((part.line for part in parts if isinstance(part, Text)), 0)
