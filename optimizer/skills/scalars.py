"""Write a description as YAML, in the author's own style wherever every agent reads that alike."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from optimizer.core.errors import InputError
from optimizer.skills.frontmatter import Field, read_frontmatter
from optimizer.skills.lines import NEWLINE, newline_of, splice

# Starts with a letter and has several words, so no YAML version takes it for another type.
_PLAIN = re.compile(r"(?!.*(?:\s#|:\s|:$))[^\W\d_].* .*")
_BETWEEN_WORDS = re.compile(r"(?<=\S) (?=\S)")
_MIN_WIDTH = 80


def write_description(source: str, file: Path, text: str) -> str:
    """What must take the place of the description's span for it to read as `text`."""
    before = read_frontmatter(source, file).fields
    field = before["description"]
    wanted = {key: (other.value, other.fault) for key, other in before.items()}
    wanted["description"] = (text, "")
    for scalar in _spellings(
        source, field, text, repaired=any(fault for _, fault in wanted.values())
    ):
        try:
            after = read_frontmatter(splice(source, [(field.start, field.end, scalar)]), file)
        except InputError:
            continue
        if {key: (other.value, other.fault) for key, other in after.fields.items()} == wanted:
            return scalar
    raise InputError(
        f"{file}:{field.line}: A new description cannot be written without changing other fields. "
        "Put the description on one line, in double quotes."
    )


def _spellings(source: str, field: Field, text: str, *, repaired: bool) -> Iterator[str]:
    """Ways to write the text, the closest to the original first."""
    first, *rest = NEWLINE.split(source[field.start : field.end])
    column = len(NEWLINE.split(source[: field.start])[-1])
    indent = next((line[: -len(line.lstrip())] for line in rest if line.strip()), "") or "  "
    width = max(_MIN_WIDTH, column + len(first), *map(len, rest))
    line_break = newline_of(source) + indent
    quoted = json.dumps(text, ensure_ascii=False)
    comment = re.search(r"\s+#.*", first) if field.style in (">", "|") else None
    header_comment = comment[0] if comment else ""

    if repaired:
        # Where agents must repair another field, only one line with no escapes survives on all.
        yield (f"'{text}'" if "\\" in quoted and "'" not in text else quoted) + header_comment
    elif field.style in (">", "|"):
        # Any other header leaves line breaks in the value, which only some agents remove.
        lines = _wrap(text, width - len(indent), width - len(indent))
        yield line_break.join([">-" + header_comment, *lines])
    else:
        scalar = quoted
        if field.style == "'":
            scalar = "'" + text.replace("'", "''") + "'"
        elif not field.style and _PLAIN.fullmatch(text):
            scalar = text
        if rest:
            yield line_break.join(_wrap(scalar, width - column, width - len(indent)))
        yield scalar
    yield quoted + header_comment


def _wrap(text: str, first_width: int, width: int) -> list[str]:
    """Break only at single spaces, which YAML's folding gives back."""
    first, *words = _BETWEEN_WORDS.split(text)
    lines = [first]
    for word in words:
        if len(lines[-1]) + 1 + len(word) <= (first_width if len(lines) == 1 else width):
            lines[-1] += " " + word
        else:
            lines.append(word)
    return lines
