"""The Agent Skills specification's rules.

Keys that the specification does not know are no fault: agents accept them.
"""

import re
from collections.abc import Iterator

from optimizer.core.collection import Skill
from optimizer.skills.definition import Definition
from optimizer.skills.edit import MAX_DESCRIPTION_CHARS
from optimizer.skills.finding import Finding, Severity
from optimizer.skills.layout import repository_root

_NAME = re.compile(r"[^\W_]+(?:-[^\W_]+)*")
_TEMPLATE_FOLDER = re.compile(r"(?i)[._]*(skill[-_])?templates?")
_PLACEHOLDER = re.compile(r"\{.+\}|<.+>")
_LONGEST = {"name": 64, "description": MAX_DESCRIPTION_CHARS, "compatibility": 500}


def is_template(skill: Skill) -> bool:
    """A file to copy when starting a skill. It is not meant to load as it stands."""
    in_folder = _TEMPLATE_FOLDER.fullmatch(skill.path.parent.name)
    return bool(_PLACEHOLDER.search(skill.name) or (in_folder and skill.folder))


def specification_findings(definition: Definition) -> Iterator[Finding]:
    skill, fields = definition.skill, definition.front.fields
    if skill.kind != "skill":
        return
    for key, limit in _LONGEST.items():
        if (field := fields.get(key)) and (length := len(field.value.strip())) > limit:
            message = f"`{key}` has {length:,} characters; the specification allows {limit:,}."
            yield Finding(skill.path, field.line, "error", f"{key}-length", message, "Shorten it.")
    if re.search("[<>]", skill.description):
        message = "The description has angle brackets, which Claude Code shows as &lt; and &gt;."
        line = fields["description"].line
        yield Finding(skill.path, line, "warning", "angle-brackets", message, "Write it in words.")
    field = fields.get("metadata")
    if field and not field.fault and (field.shape == "list" or field.value):
        message = "The specification wants `metadata` to map keys to values."
        remedy = "Put indented `key: value` lines below it."
        yield Finding(skill.path, field.line, "warning", "metadata", message, remedy)
    yield from _name_findings(definition)


def _name_findings(definition: Definition) -> Iterator[Finding]:
    field, file = definition.front.fields.get("name"), definition.skill.path
    if not field or not (name := field.value.strip()):
        return
    if not _NAME.fullmatch(name) or name != name.lower():
        message = f"The name `{name}` is not lower-case letters and digits with single hyphens."
        slug = "-".join(re.findall(r"[^\W_]+", name.lower())) or file.parent.name
        yield Finding(file, field.line, "error", "name-format", message, f"Write `name: {slug}`.")
    if name != file.parent.name:
        message = (
            f"The name `{name}` is not its folder's, `{file.parent.name}`, as the specification "
            "requires. Claude Code goes by the folder, and other agents by the name."
        )
        # A repository's own folder is named by whoever clones it.
        is_clone = repository_root(file.parent) == file.parent
        severity: Severity = "warning" if is_clone else "error"
        yield Finding(file, field.line, severity, "name-folder", message, "Rename one of them.")
