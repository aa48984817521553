"""Frontmatter with nothing left in it that could execute, grant a tool or start another model."""

import re
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

from optimizer.core.errors import InputError
from optimizer.skills.frontmatter import read_frontmatter

_ACTING_KEYS = (
    *("hooks", "allowed-tools", "shell", "mcpServers", "permissionMode"),
    *("context", "agent", "model", "effort", "memory", "isolation", "background"),
    "<<",  # it could merge any of these in
)
_ACTING = "|".join(_ACTING_KEYS)
_LINES = re.compile(r"[^\r\n]*(?:\r\n|\r|\n|\Z)")
_STARTS_LINE = re.compile(rf"""(?<![^\r\n])(["']?)(?=(?:{_ACTING})\1[ \t]*:)""")
_ANY_KEY = re.compile(rf"""((?:[\r\n{{,])\s*["']?)(?=(?:{_ACTING})["']?[ \t]*:)""")
# An anchor may be used further on, and an agent may stumble over the others.
_BEARS_ON_THE_REST = re.compile(r"[\s\[]&\w|---|[\r\n][^\s#-]")
# YAML can also spell a key with an escape, a tag, an anchor, an alias or a question mark.
_MAY_ACT = rf"""(?=[?!&*]|"[^"\r\n]*\\|["']?(?:{_ACTING})["']?\s*[:#])"""
_AT_MARGIN = re.compile(rf"(?<=[\r\n]){_MAY_ACT}")
_IN_ANY_PLACE = re.compile(rf"[\r\n{{,]\s*{_MAY_ACT}")
_FIRST_FIELD = re.compile(r"[\r\n](?![ \t]*[#\r\n])(.)")


@lru_cache(maxsize=4096)
def inert_header(header: str, file: Path) -> str:
    """An agent's parser may find a key where ours does not, so whatever may be one is renamed."""
    header = _without_acting_fields(header, file)
    first = _FIRST_FIELD.search(header)
    keys_are_at_margin = first and (first[1].isalnum() or first[1] in "\"'")
    return (_AT_MARGIN if keys_are_at_margin else _IN_ANY_PLACE).sub(r"\g<0>x-", header)


def _without_acting_fields(header: str, file: Path) -> str:
    """They are left out, or only renamed where that could change how the rest is read."""
    try:
        fields = read_frontmatter(header, file).fields
    except InputError:
        return _ANY_KEY.sub(r"\1x-", header)
    if fields.keys().isdisjoint(_ACTING_KEYS):
        return header
    lines = _LINES.findall(header.rstrip())[:-1]
    starts = [field.line - 1 for field in fields.values()]
    spans = dict(zip(fields, pairwise([*starts, len(lines) - 1]), strict=True))
    is_sound = not any(field.fault for field in fields.values())
    for key in reversed(spans):
        if key in _ACTING_KEYS:
            start, end = spans[key]
            entry = "".join(lines[start:end])
            if not _STARTS_LINE.match(entry):  # the fields are indented, or in braces
                return _ANY_KEY.sub(r"\1x-", header)
            if is_sound and not _BEARS_ON_THE_REST.search(entry):
                del lines[start:end]
            else:
                lines[start] = _STARTS_LINE.sub(r"\1x-", lines[start])
    return "".join(lines) + header[len(header.rstrip()) :]
