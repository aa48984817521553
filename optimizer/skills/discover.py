"""Read what PATH names, with its siblings and the user's catalog, into a Collection."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from optimizer.core.collection import Collection, Skill, Skipped
from optimizer.core.errors import InputError
from optimizer.core.paths import shown
from optimizer.skills import layout
from optimizer.skills.definition import Definition, read_definition
from optimizer.skills.duplicates import choose
from optimizer.skills.finding import Finding, UnreadableError
from optimizer.skills.homes import Homes
from optimizer.skills.installed import installed_files
from optimizer.skills.maps.dangling import Project
from optimizer.skills.maps.routers import find_selectors, project_folders
from optimizer.skills.maps.routes import RouteTargets
from optimizer.skills.plugins import Plugins
from optimizer.skills.unreadable import as_found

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
    """Every readable own file, even one whose name another has taken, unless git ignores it."""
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
    if focus and path.is_dir() and (below := _below_a_skill(focus)):
        return Scope(path, tuple(below), None)
    if focus is None:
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
    homes, seen = Homes(), set[Path]()
    own, definitions, left_out = _read_own(scope, homes, seen)
    skills = tuple(definition.skill for definition in own)
    catalog, unreadable = _read_catalog(catalogs, skills, homes, seen)
    layout.check_count(len(skills) + len(catalog), scope.root)
    skipped = _skipped(left_out, unreadable)

    project = Project(min(project_folders(scope.root), key=lambda folder: len(folder.parts)))
    elsewhere = {skill.name for skill in catalog} | {each.name for each in skipped}
    names = RouteTargets(skills, elsewhere, project)
    selectors = find_selectors(scope.root, own, names, routers, workspace)
    collection = Collection(
        root=scope.root,
        skills=skills,
        catalog=catalog,
        unreadable=_as_found(left_out, homes, definitions, (*skills, *catalog)),
        focus=next((skill.name for skill in skills if skill.path == scope.focus), None),
        slots=(*(each.slot for each in own), *selectors.slots),
        maps=tuple(found.map for found in selectors.maps),
        instructions=tuple(selectors.instructions),
        sources={each.skill.path: each.text for each in own} | selectors.sources,
        skipped=skipped,
        warnings=(*_warnings(own, scope.focus), *selectors.warnings),
    )
    return Survey(collection, definitions, left_out)


def _read_own(
    scope: Scope, homes: Homes, seen: set[Path]
) -> tuple[list[Definition], list[Definition], list[Finding]]:
    """The collection's skills, then `Survey.definitions` and `Survey.left_out`."""
    # Of several paths to one file, the first is read: the one that is no link.
    files = sorted(scope.files, key=lambda file: (file != scope.focus, _is_linked(file)))
    definitions, broken = _read_all(files, homes, seen)
    own, duplicates, ignored = choose(definitions, scope.root, scope.focus)
    definitions = [each for each in definitions if each.skill.path not in ignored]
    folders = {each.skill.path.parent for each in definitions}
    return own, definitions, [*(_as_fragment(each, folders) for each in broken), *duplicates]


def _read_catalog(
    catalogs: Sequence[Path], own: Sequence[Skill], homes: Homes, seen: set[Path]
) -> tuple[tuple[Skill, ...], list[Finding]]:
    """Each name once: an own skill hides a catalog's, and an earlier catalog a later one's."""
    files = [file for folder in catalogs for file in _catalog_files(folder)]
    others, unreadable = _read_all(files, homes, seen)
    by_name = {other.skill.name: other.skill for other in reversed(others)}
    names = sorted(by_name.keys() - {skill.name for skill in own})
    return tuple(by_name[name] for name in names), unreadable


def _skipped(own: list[Finding], from_catalog: list[Finding]) -> tuple[Skipped, ...]:
    def skipped(finding: Finding, unreadable: bool) -> Skipped:
        return Skipped(name=_name_of(finding.file), reason=str(finding), unreadable=unreadable)

    return (
        *(skipped(finding, finding.severity == "error") for finding in own),
        *(skipped(finding, False) for finding in from_catalog),
    )


def _warnings(own: list[Definition], focus: Path | None) -> list[str]:
    concerned = (each for each in own if focus in (None, each.skill.path))
    return [str(finding) for each in concerned for finding in each.findings]


def _absolute(path: Path) -> Path:
    """Links are kept: a linked skill's siblings are those of the folder that it is linked into."""
    return path.resolve() if ".." in path.parts else path.absolute()


def _below_a_skill(focus: Path) -> list[Path]:
    """The files of a folder that has a SKILL.md of its own, if it also holds other skills."""
    folder = focus.parent
    if _is_member(folder) and not (folder / "skills").is_dir():
        return []
    files = layout.find_files(folder)
    if any(file.is_relative_to(folder / "skills") for file in files):
        return files
    name = _declared_name(focus)
    others = (file for file in files if file != focus and layout.is_skill_file(file))
    return files if any(_declared_name(file) != name for file in others) else []


def _is_member(folder: Path) -> bool:
    return folder.parent.name == "skills" and layout.repository_root(folder) != folder


def _declared_name(file: Path) -> str:
    definitions, _ = _read_all([file], Homes(), set())
    return definitions[0].skill.name if definitions else file.parent.name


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
    return folder.parent, [*layout.skills_beside(folder), *layout.find_files(folder)]


def _is_linked(file: Path) -> bool:
    return file.is_symlink() or file.parent.is_symlink()


def _as_fragment(finding: Finding, skill_folders: set[Path]) -> Finding:
    if finding.rule != "no-frontmatter" or not layout.is_skill_file(finding.file):
        return finding
    if not (whole := _whole_of(finding.file.parent, skill_folders)):
        return finding
    return finding._replace(
        severity="warning",
        message=f"The file has no frontmatter, and is taken for a part of the skill `{whole}`.",
        remedy="If it is a skill of its own, give it frontmatter; if not, another file name.",
    )


def _whole_of(folder: Path, skill_folders: set[Path]) -> str | None:
    """A skill may keep its steps in folders of its own, and a build its parts under its name."""
    if folder.parent.name == "skills":
        return None
    around = (each for each in folder.parents if each in skill_folders and _is_member(each))
    namesakes = (each for each in skill_folders if each.name == folder.name)
    return next((each.name for each in (*around, *namesakes)), None)


def _as_found(
    left_out: list[Finding], homes: Homes, read: list[Definition], skills: Sequence[Skill]
) -> tuple[Skill, ...]:
    taken = {each.skill.path.parent.name for each in read} | {skill.name for skill in skills}
    broken = (finding.file for finding in left_out if finding.rule != "duplicate-name")
    files = (file for file in broken if file.parent.name not in taken)
    return tuple(filter(None, (as_found(file, homes.of(file)) for file in files)))


def _read_all(
    files: Iterable[Path], homes: Homes, seen: set[Path]
) -> tuple[list[Definition], list[Finding]]:
    definitions, unreadable = [], []
    for file in files:
        real = Path(os.path.realpath(file))
        if real in seen:
            continue
        seen.add(real)
        if not os.path.isfile(file):  # noqa: PTH113
            unreadable.append(_not_a_file(file))
            continue
        try:
            definitions.append(read_definition(file, homes.of(file)))
        except UnreadableError as error:
            unreadable.append(error.finding)
        except InputError as error:
            cause, _, remedy = str(error).removeprefix(f"{shown(file)}: ").rpartition(". ")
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


def _not_a_file(file: Path) -> Finding:
    if file.is_symlink():
        message = f"The file is a link to {file.readlink()}, where there is no file."
        return Finding(file, 1, "error", "unreadable", message, "Correct the link, or delete it.")
    return Finding(file, 1, "error", "unreadable", "This is not a file.", "Rename or delete it.")


def _name_of(file: Path) -> str:
    return file.parent.name if layout.is_skill_file(file) else file.stem
