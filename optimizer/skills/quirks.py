"""Frontmatter that we can read, but that some agent skips or reads differently."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from optimizer.core.collection import Trait
from optimizer.skills.finding import Finding, Severity
from optimizer.skills.frontmatter import Field, Frontmatter
from optimizer.skills.layout import is_skill_file
from optimizer.skills.lines import NEWLINE, line_at

_QUOTE_IT = "Put the value in double quotes, or in a `>-` block."
_INDENT_AND_QUOTE = "Indent with spaces, and quote values that hold a colon or start with a symbol."
_COMMENT = re.compile(r"[ \t]+(#[^\r\n]*)")
_LONGEST_NAME = 64
_FIRST_COLUMN = re.compile(r"[\r\n]\S")
# Only a key, a comment, a list's item or a closing bracket may start there.
_STRAY_FIRST_COLUMN = re.compile(r"[^\s#\]}-]")
_SPELLINGS = {
    "whentouse": "when_to_use",
    "disablemodelinvocation": "disable-model-invocation",
}
_TRIGGER_KEYS = re.compile(r"usewhen|whennottouse|triggers?(when|phrases|words|keywords)?")


class Quirk(NamedTuple):
    trait: Trait | None
    finding: Finding | None


def header_quirks(text: str, front: Frontmatter, file: Path) -> Iterator[Quirk]:
    if text.startswith("\ufeff"):
        message = "The file starts with a byte-order mark (BOM), so Codex skips it."
        remedy = "Save it as UTF-8 without a BOM."
        yield Quirk("bom", Finding(file, 1, "error", "bom", message, remedy))
    if front.late:
        message = "Blank space comes before the frontmatter, so agents do not read it."
        finding = Finding(file, 1, "error", "late-frontmatter", message, "Start the file with ---.")
        yield Quirk("late-frontmatter", finding)
    if "\n" not in text[: front.body_start]:
        message = "Lines end in a bare carriage return, so no agent reads the frontmatter."
        remedy = "Save the file with LF or CRLF line ends."
        yield Quirk("line-ends", Finding(file, 1, "error", "line-ends", message, remedy))
    faulty = {key: field for key, field in front.fields.items() if field.fault}
    for key, field in faulty.items():
        yield _invalid_yaml(key, field, text, file)
    if not faulty and (stray := unindented_field(text, front)):
        message = (
            f"`{stray}` goes on in the first column of a later line. Claude Code then fails to "
            "read the frontmatter, and never shows the description."
        )
        remedy = "Indent every later line of the value, its closing quote included."
        line = front.fields[stray].line
        yield Quirk("unindented", Finding(file, line, "error", "invalid-yaml", message, remedy))
    yield from _misread_description(text, front, file)
    yield from _triple_dash(text, front, file)
    if _has_paths(text, front):
        yield Quirk("paths", None)
    if is_skill_file(file):
        yield from _skill_quirks(front, file)


def _skill_quirks(front: Frontmatter, file: Path) -> Iterator[Quirk]:
    name = front.fields["name"].value.strip() if "name" in front.fields else ""
    if not name:
        message = "The frontmatter has no name, so Gemini CLI and opencode skip the file."
        remedy = f"Add `name: {file.parent.name}`."
        yield Quirk("no-name", Finding(file, 1, "error", "no-name", message, remedy))
    # `check` reports these two as breaches of the specification.
    if len(name) > _LONGEST_NAME:
        yield Quirk("long-name", None)
    if (metadata := front.fields.get("metadata")) and metadata.value and not metadata.fault:
        yield Quirk("odd-metadata", None)
    for key, field in front.fields.items():
        if remedy := _remedy_if_unread(key, front):
            message = (
                f"No agent reads the key `{key}`, so it has no effect on when the skill loads."
            )
            yield Quirk(None, Finding(file, field.line, "warning", "unread-key", message, remedy))


def _remedy_if_unread(key: str, front: Frontmatter) -> str:
    """For a key that is meant to steer loading. Authors' other keys are their own affair."""
    letters = re.sub(r"[-_ ]", "", key.lower())
    if (right := _SPELLINGS.get(letters)) and right not in front.fields:
        return f"Write it as `{right}`."
    if _TRIGGER_KEYS.fullmatch(letters):
        return "Move its text into `description`."
    return ""


def _has_paths(text: str, front: Frontmatter) -> bool:
    field = front.fields.get("paths")
    if field and field.shape == "list":
        return not text[field.end :].lstrip().startswith("]")
    return bool(field and field.value not in ("", "**"))


def unindented_field(text: str, front: Frontmatter) -> str | None:
    """PyYAML lets a quoted or bracketed value go on in the first column, which YAML forbids."""
    starts = {field.line: key for key, field in front.fields.items()}
    key = None
    for number, line in enumerate(NEWLINE.split(text[: front.body_start]), 1):
        if number in starts:
            key = starts[number]
            field = front.fields[key]
            if field.style in ("'", '"') and _FIRST_COLUMN.search(text, field.start, field.end):
                return key
        elif key and _STRAY_FIRST_COLUMN.match(line):
            return key
    return None


def _misread_description(text: str, front: Frontmatter, file: Path) -> Iterator[Quirk]:
    field = front.fields["description"]

    def quirk(severity: Severity, rule: str, message: str, remedy: str) -> Quirk:
        return Quirk(None, Finding(file, field.line, severity, rule, message, remedy))

    if not field.style and (comment := _COMMENT.match(text, field.end)):
        message = f"Agents cut the description at ` #` and never see `{comment[1][:40]}`."
        severity: Severity = "warning" if comment[1].startswith("# ") else "error"
        yield quirk(severity, "cut-at-hash", message, _QUOTE_IT)
    elif field.fault and " #" in field.value:
        yield quirk("warning", "cut-at-hash", "Codex cuts the description at ` #`.", _QUOTE_IT)
    faulty = [key for key, other in front.fields.items() if other.fault]
    if faulty and not field.fault and NEWLINE.search(text, field.start, field.end):
        is_block = field.style in (">", "|")
        message = (
            f"Claude Code's repair of `{faulty[0]}` {'breaks' if is_block else 'can break'} a "
            "description that spans lines; it then never shows the description."
        )
        remedy = f"Make `{faulty[0]}` valid YAML."
        yield quirk("error" if is_block else "warning", "invalid-yaml", message, remedy)


def _triple_dash(text: str, front: Frontmatter, file: Path) -> Iterator[Quirk]:
    at = text.find("---", text.index("---") + 3, text.rindex("---", 0, front.body_start))
    if at >= 0:
        severity: Severity = "error" if at < front.fields["description"].end else "warning"
        message = "Claude Code takes the `---` on this line for the frontmatter's end."
        line = line_at(text, at)
        finding = Finding(file, line, severity, "triple-dash", message, "Use a single dash.")
        yield Quirk("triple-dash", finding)


def _invalid_yaml(key: str, field: Field, text: str, file: Path) -> Quirk:
    """Each agent repairs other faults. Only what was seen on the real programs is stated."""
    typed = text[field.start : field.end]
    nested = not text[text.rfind("\n", 0, field.start) + 1 : field.start].strip()
    one_line, quoted = not nested and not NEWLINE.search(typed), typed.startswith(('"', "'"))
    if one_line and not quoted and ": " in typed:
        message = f"`{key}` has an unquoted colon. Agents accept it, but strict YAML does not."
        finding = Finding(file, field.line, "warning", "unquoted-colon", message, _QUOTE_IT)
        return Quirk("yaml-loose", finding)

    effect = "Claude Code never shows the description"
    trait: Trait = "yaml-loose"
    if one_line and typed.startswith(("@", "`", "[", "{")):
        trait, effect = "yaml-symbol", "opencode skips the file"
    elif one_line and typed.startswith("*"):
        trait, effect = "yaml-star", "Codex and opencode skip the file"
    elif quoted or (key == "description" and ":" not in NEWLINE.split(typed)[0]):
        trait, effect = "yaml-broken", f"{effect}, and Codex and opencode skip the file"
    elif key == "description":
        trait, effect = "yaml-colon-lines", f"{effect}, and Codex skips the file"
    else:
        effect = "an agent may skip the file, or show the body's first line as its description"
    message = f"`{key}` is not valid YAML ({field.fault}): {effect}."
    remedy = _INDENT_AND_QUOTE if nested else _QUOTE_IT
    return Quirk(trait, Finding(file, field.fault_line, "error", "invalid-yaml", message, remedy))
