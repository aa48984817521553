"""Of the files that give a skill one name, choose the one that the author maintains."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from optimizer.core.collection import Skill
from optimizer.skills.definition import Definition
from optimizer.skills.finding import Finding
from optimizer.skills.generated import generated_notice
from optimizer.skills.git import ignored_files
from optimizer.skills.layout import repository_root

_BUILD_FOLDERS = {"dist", "build", "out", "generated", "vendor", "archive", "backup"}
_SOURCE_FOLDERS = {"src", "source"}


class Chosen(NamedTuple):
    kept: list[Definition]
    """By name."""
    findings: list[Finding]
    ignored: set[Path]
    """The files that gave way and that git ignores."""


def choose(definitions: Sequence[Definition], root: Path, focus: Path | None) -> Chosen:
    holders = Counter(each.skill.name for each in definitions)
    rivals = [each for each in definitions if holders[each.skill.name] > 1]
    ignored = _ignored(root, {each.skill.path for each in rivals})
    signs = {each.skill.path: _signs_of_a_copy(each, root, ignored) for each in rivals}

    def rank(definition: Definition) -> tuple[object, ...]:
        file, kind = definition.skill.path, definition.skill.kind
        return file != focus, signs.get(file, ()), kind != "skill", _rank_of_place(file, root)

    first: dict[str, Definition] = {}
    findings = []
    for definition in sorted(definitions, key=rank):
        skill = definition.skill
        if skill.name in first and skill.path not in ignored:
            skill = _told_apart(skill, first[skill.name].skill)
        if skill.name not in first:
            first[skill.name] = definition._replace(skill=skill)
        elif not _is_mirror(skill, first[skill.name].skill, signs.get(skill.path, ())):
            findings.append(_name_taken(definition, first[skill.name].skill, root))
    kept = [first[name] for name in sorted(first)]
    return Chosen(kept, findings, ignored - {each.skill.path for each in kept})


def _signs_of_a_copy(definition: Definition, root: Path, ignored: set[Path]) -> tuple[bool, ...]:
    """The surest first."""
    folders = _folders_above(definition.skill.path, root)
    return (
        definition.skill.path in ignored,
        generated_notice(definition.text) is not None,
        any(folder.startswith(".") for folder in folders),
        not _BUILD_FOLDERS.isdisjoint(folders),
    )


def _rank_of_place(file: Path, root: Path) -> int:
    """`src` comes before `skills`, and that before the likes of `examples` and `preview`."""
    folders = _folders_above(file, root)
    if not _SOURCE_FOLDERS.isdisjoint(folders):
        return 0
    return 1 if "skills" in folders or not folders else 2


def _folders_above(file: Path, root: Path) -> tuple[str, ...]:
    return file.parts[len(root.parts) : -2]


def _told_apart(skill: Skill, holder: Skill) -> Skill:
    """Two plugins may use one name: agents tell their skills apart by a prefix."""
    if skill.plugin in (None, holder.plugin) or skill.description == holder.description:
        return skill
    return skill.model_copy(update={"name": f"{skill.plugin}:{skill.name}"})


def _is_mirror(skill: Skill, holder: Skill, signs: tuple[bool, ...]) -> bool:
    is_copy = any(signs) or bool(skill.plugin or holder.plugin)
    return is_copy and skill.description == holder.description


def _ignored(root: Path, files: set[Path]) -> set[Path]:
    if not files or not (repository := repository_root(root.resolve())):
        return set()
    real = {file.resolve(): file for file in files}
    return {real[file] for file in ignored_files(repository, real) if file in real}


def _name_taken(definition: Definition, holder: Skill, root: Path) -> Finding:
    field = definition.front.fields.get("name")
    other = holder.path.relative_to(root) if holder.path.is_relative_to(root) else holder.path
    return Finding(
        definition.skill.path,
        field.line if field else 1,
        "warning",
        "duplicate-name",
        f"The name `{holder.name}` is also that of {other}, which is read in its place.",
        "Rename one of them, bring this copy up to date, or name it as PATH.",
    )
