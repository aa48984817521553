"""Frontmatter that we can read, but that some agent skips or reads differently."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from optimizer.skills.finding import Finding
from optimizer.skills.frontmatter import Field, Frontmatter
from optimizer.skills.lines import NEWLINE

_QUOTE_IT = "Put the value in double quotes, or in a `>-` block."
_COMMENT = re.compile(r"[ \t]+(#[^\r\n]*)")


class Quirk(NamedTuple):
    finding: Finding
    skipped_by: tuple[str, ...] = ()


def file_quirks(text: str, front: Frontmatter, file: Path) -> Iterator[Quirk]:
    if text.startswith("\ufeff"):
        message = "The file starts with a byte-order mark (BOM), so Codex skips it."
        remedy = "Save it as UTF-8 without a BOM."
        yield Quirk(Finding(file, 1, "error", "bom", message, remedy), ("codex",))
    if front.late:
        message = (
            "Blank space comes before the frontmatter: Claude Code takes `---` for the "
            "description, and Codex, Gemini CLI and opencode skip the file."
        )
        finding = Finding(file, 1, "error", "late-frontmatter", message, "Start the file with ---.")
        yield Quirk(finding, ("codex", "gemini", "opencode"))
    for key, field in front.fields.items():
        if field.fault:
            yield _invalid_yaml(key, field, text[field.start : field.end], file)

    description = front.fields["description"]
    comment = _COMMENT.match(text, description.end)
    if comment and not description.style:
        message = f"Agents cut the description at ` #` and never see `{comment[1][:40]}`."
        yield Quirk(Finding(file, description.line, "warning", "cut-at-hash", message, _QUOTE_IT))
    if "---" in description.value:
        message = "Claude Code takes the `---` in the description for the frontmatter's end."
        remedy = "Use a single dash."
        yield Quirk(Finding(file, description.line, "error", "triple-dash", message, remedy))


def _invalid_yaml(key: str, field: Field, typed: str, file: Path) -> Quirk:
    one_plain_line = not NEWLINE.search(typed) and not typed.startswith(('"', "'"))
    if one_plain_line and re.search(r":(\s|$)", typed):
        message = f"`{key}` has an unquoted colon. Agents accept it, but strict YAML does not."
        return Quirk(Finding(file, field.line, "warning", "unquoted-colon", message, _QUOTE_IT))
    message = (
        f"`{key}` is not valid YAML ({field.fault}): Claude Code shows the body's first line in "
        "place of the description, and Codex and opencode skip the file."
    )
    finding = Finding(file, field.line, "error", "invalid-yaml", message, _QUOTE_IT)
    return Quirk(finding, ("codex", "opencode"))
