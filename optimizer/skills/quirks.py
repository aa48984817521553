"""Frontmatter that we can read, but that some agent skips or reads differently."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from optimizer.skills.finding import Finding, Severity
from optimizer.skills.frontmatter import Field, Frontmatter
from optimizer.skills.lines import NEWLINE

_QUOTE_IT = "Put the value in double quotes, or in a `>-` block."
_INDENT_AND_QUOTE = "Indent with spaces, and quote values that hold a colon or start with a symbol."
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
    if "\n" not in text[: front.body_start]:
        message = "Lines end in a bare carriage return, so no agent reads the frontmatter."
        remedy = "Save the file with LF or CRLF line ends."
        finding = Finding(file, 1, "error", "line-ends", message, remedy)
        yield Quirk(finding, ("codex", "gemini", "opencode"))
    for key, field in front.fields.items():
        if field.fault:
            yield _invalid_yaml(key, field, text, file)
    yield from map(Quirk, _misread_description(text, front, file))


def _misread_description(text: str, front: Frontmatter, file: Path) -> Iterator[Finding]:
    field = front.fields["description"]
    if not field.style and (comment := _COMMENT.match(text, field.end)):
        message = f"Agents cut the description at ` #` and never see `{comment[1][:40]}`."
        severity: Severity = "warning" if comment[1].startswith("# ") else "error"
        yield Finding(file, field.line, severity, "cut-at-hash", message, _QUOTE_IT)
    elif field.fault and " #" in field.value:
        message = "Codex cuts the description at ` #`."
        yield Finding(file, field.line, "warning", "cut-at-hash", message, _QUOTE_IT)
    if "---" in field.value:
        message = "Claude Code takes the `---` in the description for the frontmatter's end."
        yield Finding(file, field.line, "error", "triple-dash", message, "Use a single dash.")
    faulty = [key for key, other in front.fields.items() if other.fault]
    if faulty and not field.fault and NEWLINE.search(text, field.start, field.end):
        message = (
            f"Claude Code's repair of `{faulty[0]}` can break a description that spans lines; "
            "it then shows the body's first line instead."
        )
        remedy = f"Make `{faulty[0]}` valid YAML."
        yield Finding(file, field.line, "warning", "invalid-yaml", message, remedy)


def _invalid_yaml(key: str, field: Field, text: str, file: Path) -> Quirk:
    """Each agent repairs other faults. Only what was seen on the real programs is stated."""
    typed = text[field.start : field.end]
    nested = not text[text.rfind("\n", 0, field.start) + 1 : field.start].strip()
    one_line, quoted = not nested and not NEWLINE.search(typed), typed.startswith(('"', "'"))
    if one_line and not quoted and ": " in typed:
        message = f"`{key}` has an unquoted colon. Agents accept it, but strict YAML does not."
        return Quirk(Finding(file, field.line, "warning", "unquoted-colon", message, _QUOTE_IT))

    effect = "Claude Code shows the body's first line in place of the description"
    skipped_by: tuple[str, ...] = ()
    if one_line and typed.startswith(("@", "`", "[", "{")):
        effect, skipped_by = "opencode skips the file", ("opencode",)
    elif one_line and typed.startswith("*"):
        effect, skipped_by = "Codex and opencode skip the file", ("codex", "opencode")
    elif quoted or (key == "description" and ":" not in NEWLINE.split(typed)[0]):
        effect += ", and Codex and opencode skip the file"
        skipped_by = ("codex", "opencode")
    elif key == "description":
        effect, skipped_by = f"{effect}, and Codex skips the file", ("codex",)
    else:
        effect = "an agent may skip the file, or show the body's first line as its description"
    message = f"`{key}` is not valid YAML ({field.fault}): {effect}."
    remedy = _INDENT_AND_QUOTE if nested else _QUOTE_IT
    finding = Finding(file, field.fault_line, "error", "invalid-yaml", message, remedy)
    return Quirk(finding, skipped_by)
