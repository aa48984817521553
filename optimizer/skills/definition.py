"""Read one SKILL.md or subagent file."""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from optimizer.core.collection import Header, Home, Skill, Slot, Trait
from optimizer.core.errors import InputError
from optimizer.core.files import load_yaml, read_bytes, read_text
from optimizer.skills.finding import Finding, UnreadableError
from optimizer.skills.frontmatter import Frontmatter, read_frontmatter
from optimizer.skills.homes import places_in
from optimizer.skills.layout import SKILL_FILE, is_skill_file
from optimizer.skills.lines import splice
from optimizer.skills.quirks import Quirk, header_quirks
from optimizer.skills.scalars import write_description

_FILE_TRAITS: frozenset[Trait] = frozenset({"linked-file", "file-name", "explicit-only"})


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


def read_definition(file: Path, home: Home | None = None) -> Definition:
    text = read_source(file)
    front = read_frontmatter(text, file)
    description = _description(front, file)
    is_skill = is_skill_file(file)
    folder = file.parent.name if is_skill else file.stem
    name = _text(front, "name", file)
    if not _can_name_a_folder(name):
        name = folder

    quirks = list(header_quirks(text, front, file))
    if is_skill:
        quirks += _file_quirks(file)
    skill = Skill(
        name=name,
        description=description,
        path=file,
        kind="skill" if is_skill else "agent",
        body=text[front.body_start :],
        when_to_use=_text(front, "when_to_use", file),
        folder=folder if is_skill and folder != name else "",
        plugin=home.plugin if home else None,
        home=home,
        places=places_in(home, file) if home else (),
        header=Header(text=text[: front.body_start], description=description),
        traits=frozenset(quirk.trait for quirk in quirks if quirk.trait),
        manual_only=_text(front, "disable-model-invocation", file).lower() in ("true", "yes", "on"),
    )
    return Definition(skill, text, front, tuple(q.finding for q in quirks if q.finding))


def _can_name_a_folder(name: str) -> bool:
    """A name is also a folder's name once the skill is staged."""
    return bool(name.strip(".")) and name.isprintable() and "/" not in name and "\\" not in name


def as_applied(skill: Skill) -> Skill:
    """The skill as its file would be with the present description written into it."""
    if skill.header is None or skill.header.description == skill.description:
        return skill
    header, traits = _respliced(skill.header.text, skill.path, skill.description)
    return skill.model_copy(
        update={"header": header, "traits": traits | (skill.traits & _FILE_TRAITS)}
    )


@lru_cache(maxsize=4096)
def _respliced(text: str, file: Path, description: str) -> tuple[Header, frozenset[Trait]]:
    field = read_frontmatter(text, file).fields["description"]
    text = splice(text, [(field.start, field.end, write_description(text, file, description))])
    quirks = header_quirks(text, read_frontmatter(text, file), file)
    traits = frozenset(quirk.trait for quirk in quirks if quirk.trait)
    return Header(text=text, description=description), traits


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


def _file_quirks(file: Path) -> Iterator[Quirk]:
    if file.name != SKILL_FILE:
        message = f"Agents look for {SKILL_FILE}, and letter case matters on Linux."
        finding = Finding(file, 1, "error", "file-name", message, f"Rename it to {SKILL_FILE}.")
        yield Quirk(None if file.with_name(SKILL_FILE).exists() else "file-name", finding)
    if file.is_symlink():
        message = "The file is a symbolic link, which Codex does not follow."
        remedy = "Link the skill's whole folder instead."
        yield Quirk("linked-file", Finding(file, 1, "warning", "linked-file", message, remedy))
    if _forbids_implicit_use(file.parent):
        yield Quirk("explicit-only", None)


def _forbids_implicit_use(folder: Path) -> bool:
    file = folder / "agents" / "openai.yaml"
    if not file.is_file():
        return False
    try:
        settings = load_yaml(read_text(file), file)
    except InputError:
        return False  # Codex lists a skill whose settings it cannot read.
    policy = settings.get("policy") if isinstance(settings, dict) else None
    return isinstance(policy, dict) and policy.get("allow_implicit_invocation") is False
