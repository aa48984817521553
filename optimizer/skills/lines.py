"""Positions in a file's text, which is never newline-translated."""

import re
from collections.abc import Iterable

NEWLINE = re.compile(r"\r\n|\r|\n")


def line_at(text: str, offset: int) -> int:
    return len(NEWLINE.findall(text, 0, offset)) + 1


def newline_of(text: str) -> str:
    found = NEWLINE.search(text)
    return found[0] if found else "\n"


def splice(text: str, changes: Iterable[tuple[int, int, str]]) -> str:
    """Replace each `start:end` with its text. The spans must not overlap."""
    parts, position = [], 0
    for start, end, replacement in sorted(changes):
        parts += [text[position:start], replacement]
        position = end
    return "".join([*parts, text[position:]])
