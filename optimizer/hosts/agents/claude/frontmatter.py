"""How Claude Code reads the frontmatter of a skill or a command."""

import json
import re
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from optimizer.core.errors import InputError
from optimizer.skills.frontmatter import read_frontmatter
from optimizer.skills.quirks import unindented_field

_FRONTMATTER = re.compile(r"\ufeff?---\s*\n(.*?)---\s*\n?", re.DOTALL)
_ONE_LINE_FIELD = re.compile(r"^([A-Za-z_-]+):[ \t]+(.+?)(?=\r?$)", re.MULTILINE)
_NEEDS_QUOTES = re.compile(r"[{}\[\]*&#!|>%@`]|: ")
_FIRST_LINE_CHARS = 100


class ClaudeFrontmatter(NamedTuple):
    header: str
    fields: Mapping[str, str]
    """Empty if it cannot parse them."""
    first_line: str
    """Of the body. It stands in for a description that is missing."""


@lru_cache(maxsize=4096)
def read(text: str) -> ClaudeFrontmatter:
    found = _FRONTMATTER.match(text)
    if not found:
        return ClaudeFrontmatter("", {}, _first_line(text))
    fields = _parse(found[1])
    if fields is None:
        fields = _parse(_ONE_LINE_FIELD.sub(_repaired, found[1]))
    return ClaudeFrontmatter(found[0], fields or {}, _first_line(text[found.end() :]))


def _parse(block: str) -> dict[str, str] | None:
    text = f"---\n{block}\n---\n"
    try:
        front = read_frontmatter(text, Path())
    except InputError:
        return None
    if any(field.fault for field in front.fields.values()) or unindented_field(text, front):
        return None
    return {key: field.value.strip() for key, field in front.fields.items()}


def _repaired(line: re.Match[str]) -> str:
    """Its second try quotes every value that holds a symbol, even the `>` that opens a block."""
    key, value = line.groups()
    is_quoted = value[0] in "'\"" and value.endswith(value[0])
    if is_quoted or not _NEEDS_QUOTES.search(value):
        return line[0]
    return f"{key}: {json.dumps(value, ensure_ascii=False)}"


def _first_line(body: str) -> str:
    line = body.strip().partition("\n")[0].strip()
    line = re.sub(r"^#+\s+", "", line).replace("\r", " ")
    return line if len(line) <= _FIRST_LINE_CHARS else line[: _FIRST_LINE_CHARS - 3] + "..."
