"""Read one SKILL.md or subagent file."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from optimizer.errors import InputError
from optimizer.files import load_yaml, read_bytes, read_text
from optimizer.model.collection import Skill, Slot
from optimizer.skills.finding import Finding, UnreadableError
from optimizer.skills.frontmatter import Field, Frontmatter, read_frontmatter
from optimizer.skills.layout import SKILL_FILE, is_skill_file
from optimizer.skills.quirks import Quirk, file_quirks


class Definition(NamedTuple):
    """A skill with the file that it was read from."""

    skill: Skill
    text: str
    front: Frontmatter
    findings: tuple[Finding, ...]

    @property
    def slot(self) -> Slot:
        skill, field = self.skill, self.front.fields["description"]
        return Slot(
            id=f"{skill.name}:description",
            kind="agent" if skill.kind == "agent" else "description",
            skill=skill.name,
            text=skill.description,
            file=skill.path,
            start=field.start,
            end=field.end,
            line=field.line,
        )


def read_source(file: Path) -> str:
    """A file's exact text, with its BOM and line ends, so that it encodes to the same bytes."""
    data = read_bytes(file)
    try:
        return data.decode("utf-8")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        message = "The file's encoding is not UTF-8, which agents expect."
        raise UnreadableError(file, line, "not-utf-8", message, "Save it as UTF-8.") from None


def read_definition(file: Path, plugin: str | None = None) -> Definition:
    text = read_source(file)
    front = read_frontmatter(text, file)
    description = _description(front, file)
    is_skill = is_skill_file(file)
    folder = file.parent.name if is_skill else file.stem
    name = _text(front, "name", file)
    # A name is also a folder's name once the skill is staged.
    if not name.strip(".") or not name.isprintable() or "/" in name or "\\" in name:
        name = folder

    quirks = list(file_quirks(text, front, file))
    if is_skill:
        quirks += _naming_quirks(front, file)
    hidden_on = {agent for quirk in quirks for agent in quirk.skipped_by}
    manual_only = _text(front, "disable-model-invocation", file).lower() in ("true", "yes", "on")
    if manual_only or _is_filled(front.fields.get("paths"), text):
        hidden_on.add("claude-code")
    if not is_skill:
        hidden_on |= {"codex", "gemini", "opencode"}
    elif _manual_on_codex(file.parent):
        hidden_on.add("codex")

    skill = Skill(
        name=name,
        description=description,
        path=file,
        kind="skill" if is_skill else "agent",
        body=text[front.body_start :],
        when_to_use=_text(front, "when_to_use", file),
        folder=folder if is_skill and folder != name else "",
        plugin=plugin,
        hidden_on=frozenset(hidden_on),
        manual_only=manual_only,
    )
    return Definition(skill, text, front, tuple(quirk.finding for quirk in quirks))


def _text(front: Frontmatter, key: str, file: Path) -> str:
    field = front.fields.get(key)
    if field and (field.shape == "alias" or (field.anchored and key == "description")):
        message = f"`{key}` shares its text with another field through a YAML anchor or alias."
        raise UnreadableError(file, field.line, "alias", message, "Write the text out in full.")
    return field.value.strip() if field else ""


def _description(front: Frontmatter, file: Path) -> str:
    if text := _text(front, "description", file):
        return text
    message = "The frontmatter has no description."
    remedy = "Add `description:`, saying what the skill does and when to use it."
    key = next((key for key in front.fields if key.lower() == "description"), None)
    field = front.fields[key] if key else None
    if key and key != "description":
        message, remedy = f"Agents do not read the key `{key}`.", "Write it as `description`."
    elif field and field.shape != "scalar":
        message = f"YAML reads the description as a {field.shape}, not as text."
        remedy = "Put it in double quotes, or in a `>-` block."
    elif field:
        message = "The description is empty."
        remedy = "Say what the skill does and when to use it."
    raise UnreadableError(file, field.line if field else 1, "no-description", message, remedy)


def _naming_quirks(front: Frontmatter, file: Path) -> Iterator[Quirk]:
    if not _text(front, "name", file):
        message = "The frontmatter has no name, so Gemini CLI and opencode skip the file."
        finding = Finding(file, 1, "error", "no-name", message, f"Add `name: {file.parent.name}`.")
        yield Quirk(finding, ("gemini", "opencode"))
    if file.name != SKILL_FILE:
        message = f"Agents look for {SKILL_FILE}, and letter case matters on Linux."
        yield Quirk(Finding(file, 1, "error", "file-name", message, f"Rename it to {SKILL_FILE}."))
    if file.is_symlink():
        message = "The file is a symbolic link, which Codex does not follow."
        remedy = "Link the skill's whole folder instead."
        yield Quirk(Finding(file, 1, "warning", "linked-file", message, remedy), ("codex",))


def _is_filled(field: Field | None, text: str) -> bool:
    if field and field.shape == "list":
        return not text[field.end :].lstrip().startswith("]")
    return bool(field and field.value)


def _manual_on_codex(folder: Path) -> bool:
    file = folder / "agents" / "openai.yaml"
    if not file.is_file():
        return False
    try:
        settings = load_yaml(read_text(file), file)
    except InputError:
        return False  # Codex lists a skill whose settings it cannot read.
    policy = settings.get("policy") if isinstance(settings, dict) else None
    return isinstance(policy, dict) and policy.get("allow_implicit_invocation") is False
