"""Read what PATH names, with its siblings and the user's catalog, into a Collection."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from optimizer.errors import InputError
from optimizer.model.collection import Collection, Skill, Skipped
from optimizer.skills import layout
from optimizer.skills.definition import Definition, read_definition
from optimizer.skills.finding import Finding, UnreadableError
from optimizer.skills.installed import installed_files
from optimizer.skills.maps import Names
from optimizer.skills.plugins import Plugins
from optimizer.skills.selectors import find_selectors

INSTALLED = Path("installed")


class Scope(NamedTuple):
    """The files that a PATH stands for."""

    root: Path
    files: tuple[Path, ...]
    focus: Path | None


class Survey(NamedTuple):
    """A collection, with what was learnt about the author's files while reading it."""

    collection: Collection
    definitions: list[Definition]
    """Every own file that could be read, even one whose name another has taken."""
    left_out: list[Finding]
    """Why each of the author's files that is not in the collection is missing from it."""


def read_collection(
    path: Path,
    *,
    catalogs: Sequence[Path] = (),
    routers: Sequence[Path] | None = None,
    workspace: Path | None = None,
) -> Collection:
    scope = find_scope(path)
    collection, _, left_out = survey(scope, catalogs=catalogs, routers=routers, workspace=workspace)
    for finding in left_out:
        if finding.file == scope.focus:
            raise InputError(str(finding))
    if not collection.skills:
        raise InputError(f"{path}: none of its skills can be read. {left_out[0]}")
    return collection


def find_scope(path: Path) -> Scope:
    given, path = path, _absolute(path)
    if not os.path.lexists(path):
        raise InputError(
            f"{given}: no such file or folder. Name a skill's folder, its SKILL.md, "
            "or a folder of skills."
        )
    focus = layout.skill_file_in(path) if path.is_dir() else path
    if focus is None or (path.is_dir() and (path / "skills").is_dir() and _has_several(path)):
        if not (files := layout.find_files(path)):
            raise InputError(
                f"{given}: no SKILL.md in this folder or below it. "
                "Name a skill's folder, or a folder of skills."
            )
        return Scope(path, tuple(files), None)
    if focus.suffix.lower() != ".md" or not (
        layout.is_skill_file(focus) or "agents" in (folder.name for folder in focus.parents[:3])
    ):
        raise InputError(
            f"{given}: not a SKILL.md, nor a subagent's file in an `agents` folder. "
            "Name one of those, or a folder of skills."
        )
    root, siblings = _company_of(focus)
    return Scope(root, tuple(dict.fromkeys([focus, *siblings])), focus)


def survey(
    scope: Scope,
    *,
    catalogs: Sequence[Path] = (),
    routers: Sequence[Path] | None = None,
    workspace: Path | None = None,
) -> Survey:
    plugins, seen = Plugins(), set[Path]()
    ranked = sorted(scope.files, key=lambda file: _precedence(file, scope))
    definitions, left_out = _read_all(ranked, plugins, seen)
    first: dict[str, Definition] = {}
    for definition in definitions:
        skill = definition.skill
        holder = first[skill.name].skill if skill.name in first else skill
        if skill.plugin not in (None, holder.plugin) and skill.description != holder.description:
            # Two plugins may use one name: agents tell their skills apart by this prefix.
            skill = skill.model_copy(update={"name": f"{skill.plugin}:{skill.name}"})
        if skill.name in first:
            left_out.append(_name_taken(definition, first[skill.name].skill))
        else:
            first[skill.name] = definition._replace(skill=skill)
    own = [first[name] for name in sorted(first)]
    skills = tuple(definition.skill for definition in own)

    catalog_files = [file for folder in catalogs for file in _catalog_files(folder)]
    others, unreadable = _read_all(catalog_files, plugins, seen)
    catalog = {other.skill.name: other.skill for other in reversed(others)}
    catalog = {name: catalog[name] for name in sorted(catalog) if name not in first}
    layout.check_count(len(skills) + len(catalog), scope.root)
    skipped = [Skipped(name=_name_of(f.file), reason=str(f)) for f in [*left_out, *unreadable]]

    names = Names(skills, {*catalog, *(each.name for each in skipped)})
    selectors = find_selectors(scope.root, own, names, routers, workspace)
    concerned = [each for each in own if scope.focus in (None, each.skill.path)]
    sources = {each.skill.path: each.text for each in own}
    collection = Collection(
        root=scope.root,
        skills=skills,
        catalog=tuple(catalog.values()),
        focus=next((skill.name for skill in skills if skill.path == scope.focus), None),
        slots=(*(each.slot for each in own), *(s for m in selectors.maps for s in m.slots)),
        maps=tuple(found.map for found in selectors.maps),
        instructions=tuple(selectors.instructions),
        sources=sources | {file.path: file.text for file in selectors.instructions},
        skipped=tuple(skipped),
        warnings=(*(str(f) for each in concerned for f in each.findings), *selectors.warnings),
    )
    return Survey(collection, definitions, left_out)


def _absolute(path: Path) -> Path:
    """Links are kept: a linked skill's siblings are those of the folder that it is linked into."""
    return path.resolve() if ".." in path.parts else path.absolute()


def _has_several(folder: Path) -> bool:
    """A plugin may keep its entry skill at its top, and the others in `skills`."""
    return bool(layout.find_files(folder / "skills"))


def _company_of(focus: Path) -> tuple[Path, list[Path]]:
    plugins = Plugins()
    if plugin := plugins.owner_of(focus):
        files = layout.find_files(plugin.folder)
        return plugin.folder, [file for file in files if plugins.owner_of(file) == plugin]
    folder = focus.parent
    if not layout.is_skill_file(focus):
        skills = layout.find_files(folder.parent / "skills")
        return folder.parent, [*layout.agent_files_in(folder), *skills]
    if layout.repository_root(folder) == folder and folder.parent.name != "skills":
        return folder, layout.find_files(folder)  # Beside a repository lie unrelated projects.
    return folder.parent, layout.skills_beside(folder)


def _precedence(file: Path, scope: Scope) -> tuple[bool, bool, bool, bool]:
    """Of files with one name, keep the author's source rather than a copy installed from it."""
    hidden = any(part.startswith(".") for part in file.parts[len(scope.root.parts) :])
    linked = file.is_symlink() or file.parent.is_symlink()
    return file != scope.focus, linked, hidden, not layout.is_skill_file(file)


def _read_all(
    files: Iterable[Path], plugins: Plugins, seen: set[Path]
) -> tuple[list[Definition], list[Finding]]:
    definitions, unreadable = [], []
    for file in files:
        real = Path(os.path.realpath(file))
        if real in seen:
            continue
        seen.add(real)
        plugin = plugins.owner_of(file)
        try:
            definitions.append(read_definition(file, plugin.name if plugin else None))
        except UnreadableError as error:
            unreadable.append(error.finding)
        except InputError as error:
            cause, _, remedy = str(error).removeprefix(f"{file}: ").rpartition(". ")
            unreadable.append(Finding(file, 1, "error", "unreadable", f"{cause}.", remedy))
    return definitions, unreadable


def _catalog_files(folder: Path) -> list[Path]:
    if folder == INSTALLED:
        return installed_files()
    if layout.is_skill_file(folder) and folder.is_file():
        return [_absolute(folder)]
    if not folder.is_dir():
        raise InputError(
            f"{folder}: the catalog is not a folder. Name a folder of skills, or `installed`."
        )
    return layout.find_files(_absolute(folder))


def _name_taken(definition: Definition, holder: Skill) -> Finding:
    field = definition.front.fields.get("name")
    return Finding(
        definition.skill.path,
        field.line if field else 1,
        "warning",
        "duplicate-name",
        f"The name `{holder.name}` is also that of {holder.path}, which is read in its place.",
        "Rename one of them, or name this one as PATH.",
    )


def _name_of(file: Path) -> str:
    return file.parent.name if layout.is_skill_file(file) else file.stem
