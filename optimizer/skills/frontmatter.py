"""The YAML frontmatter of a skill or subagent: its top-level fields and where each one stands."""

import re
from collections.abc import Iterator, Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal, NamedTuple

import yaml

from optimizer.core.files import check_yaml_size
from optimizer.core.limits import MAX_NESTING
from optimizer.skills.finding import UnreadableError
from optimizer.skills.lines import NEWLINE, line_at

# Only events are read: nothing recurses, and no alias is expanded.
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_OPENING = re.compile(r"\ufeff?(\s*)---[ \t]*(?:\r\n|\r|\n)")
_AFTER_A_COMMENT = re.compile(r"(?s)\ufeff?\s*+<!--(?>.*?-->)\s*+---\s++(?:name|description):")
_CLOSING = re.compile(r"(?<=[\r\n])---[ \t]*(?:\r\n|\r|\n|\Z)")
_KEY = re.compile(r"(?<![^\r\n])([A-Za-z_][\w.-]*)[ \t]*:(?!\S)")
_TRAILING_COMMENTS = re.compile(r"[\r\n]#")
_BLOCK_HEADER = re.compile(r"\A[>|][-+\d]*[ \t]*(?=[\r\n])")
_NULLS = ("", "~", "null", "Null", "NULL")


class Field(NamedTuple):
    """A top-level value. `start:end` is its span in the file's text, quotes included."""

    value: str
    """Empty for a null, and for all but a scalar."""
    shape: Literal["scalar", "list", "mapping", "alias"]
    style: str
    """A quote, a block's indicator, or empty for a plain scalar."""
    line: int
    start: int
    end: int
    anchored: bool = False
    fault: str = ""
    """Why strict YAML refuses it. `value` is then the text as typed."""
    fault_line: int = 0


class Frontmatter(NamedTuple):
    fields: Mapping[str, Field]
    body_start: int
    late: bool
    """Blank space comes before the opening `---`."""


def read_frontmatter(text: str, file: Path) -> Frontmatter:
    opening = _OPENING.match(text)
    if not opening:
        raise _no_frontmatter(text, file)
    closing = _CLOSING.search(text, opening.end())
    if not closing:
        message, remedy = "The frontmatter is never closed.", "End it with a line `---`."
        raise UnreadableError(file, 1, "no-frontmatter", message, remedy)

    start, end = opening.end(), closing.start()
    line = line_at(text, start)
    try:
        entries = list(_parse(text[start:end], start, line, file))
    except yaml.YAMLError as error:
        if "nesting depth" in _cause(error):  # libyaml's own limit, met while it looks ahead
            raise _too_deep(file, line) from None
        entries = list(_parse_each(text[start:end], start, line, file))
        if not any(field.fault for _, field in entries):
            raise UnreadableError(
                file,
                line + _lines_before(error),
                "invalid-yaml",
                f"The frontmatter is not valid YAML ({_cause(error)}).",
                "Write each field as `key: value`, starting in the first column.",
            ) from None

    fields: dict[str, Field] = {}
    for key, field in entries:
        if key in fields:
            raise _given_twice(key, field, fields, file)
        fields[key] = field
    return Frontmatter(fields, closing.end(), late=bool(opening[1]))


def _no_frontmatter(text: str, file: Path) -> UnreadableError:
    if _AFTER_A_COMMENT.match(text):
        message = "A comment comes before the frontmatter, so agents do not read it."
        remedy = "Move the comment below the closing `---`."
        return UnreadableError(file, 1, "late-frontmatter", message, remedy)
    remedy = "Start it with a line `---`, then `name:` and `description:`, then another `---`."
    return UnreadableError(file, 1, "no-frontmatter", "The file has no frontmatter.", remedy)


def _given_twice(key: str, field: Field, fields: dict[str, Field], file: Path) -> UnreadableError:
    """Examples in a description that is not indented read as keys: `Context:`, `user:`."""
    description = fields.get("description")
    if description and description.fault and key not in ("name", "description"):
        message = "The description goes on in the first column, where YAML reads its lines as keys."
        remedy = "Put it in a `>-` block, and indent every line."
        return UnreadableError(file, description.line, "invalid-yaml", message, remedy)
    message = f"`{key}` is given twice, first on line {fields[key].line}."
    return UnreadableError(file, field.line, "duplicate-key", message, "Keep one of them.")


def _parse(block: str, offset: int, line: int, file: Path) -> Iterator[tuple[str, Field]]:
    nodes = _top_level_nodes(block, line, file)
    for key, node in zip(nodes[::2], nodes[1::2], strict=True):
        start, end = node.start_mark.index, node.end_mark.index
        value, style = getattr(node, "value", ""), getattr(node, "style", None) or ""
        if style in (">", "|"):
            end = start + len(block[start:end].rstrip())
        field = Field(
            value="" if not style and value in _NULLS else value,
            shape=_shape(node),
            style=style,
            line=line + key.start_mark.line,
            start=offset + start,
            end=offset + end,
            anchored=node.anchor is not None,
        )
        yield getattr(key, "value", ""), field


def _top_level_nodes(block: str, line: int, file: Path) -> list[Any]:
    """The first event of each key and each value, in turn."""
    nodes, depth, aliased = [], 0, False
    for event in yaml.parse(block, Loader=_LOADER):
        if isinstance(event, yaml.NodeEvent):
            if depth == 0 and not isinstance(event, yaml.MappingStartEvent):
                raise yaml.YAMLError("it holds no `key: value` fields")
            if depth == 1:
                nodes.append(event)
            aliased |= isinstance(event, yaml.AliasEvent)
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_NESTING:
            raise _too_deep(file, line)
    if aliased:
        check_yaml_size(block, file)
    return nodes


def _shape(node: object) -> Literal["scalar", "list", "mapping", "alias"]:
    if isinstance(node, yaml.ScalarEvent):
        return "scalar"
    if isinstance(node, yaml.AliasEvent):
        return "alias"
    return "list" if isinstance(node, yaml.SequenceStartEvent) else "mapping"


def _parse_each(block: str, offset: int, line: int, file: Path) -> Iterator[tuple[str, Field]]:
    """Read the fields one by one, taking any that YAML refuses as typed, as agents do."""
    starts = [key.start() for key in _KEY.finditer(block)]
    line += line_at(block, starts[0]) - 1 if starts else 0
    for start, end in pairwise([*starts, len(block)]):
        entry = block[start:end]
        try:
            yield from list(_parse(entry, offset + start, line, file))
        except yaml.YAMLError as error:
            key, _, rest = entry.partition(":")
            typed = _TRAILING_COMMENTS.split(rest, maxsplit=1)[0].strip()
            at = offset + end - len(rest.lstrip())
            value = " ".join(_BLOCK_HEADER.sub("", typed).split())
            field = Field(value, "scalar", "", line, at, at + len(typed), fault=_cause(error))
            last = len(NEWLINE.findall(entry.rstrip()))
            yield key.strip(), field._replace(fault_line=line + min(_lines_before(error), last))
        line += len(NEWLINE.findall(entry))


def _too_deep(file: Path, line: int) -> UnreadableError:
    message = f"The frontmatter is nested deeper than the limit of {MAX_NESTING} levels."
    return UnreadableError(file, line, "over-limit", message, "Flatten it.")


def _lines_before(error: yaml.YAMLError) -> int:
    mark = getattr(error, "problem_mark", None)
    return int(mark.line) if mark else 0


def _cause(error: yaml.YAMLError) -> str:
    return str(getattr(error, "problem", None) or getattr(error, "reason", None) or error)
