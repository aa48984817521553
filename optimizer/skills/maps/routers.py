"""Find a collection's routers, and the instruction files that index its skills."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from optimizer.core.collection import Instructions, SkillMap, Slot
from optimizer.core.errors import InputError
from optimizer.skills.definition import Definition, read_source
from optimizer.skills.layout import repository_root, skill_file_in
from optimizer.skills.maps.routes import FoundMap, RouteTargets, read_map, read_named_map

_INSTRUCTION_FILES = ("AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md")
_SKILL_FOLDERS = ("skills", "agents", ".claude", ".agents", ".codex", ".gemini", ".opencode")


class Selectors(NamedTuple):
    maps: list[FoundMap]
    instructions: list[Instructions]
    warnings: list[str]

    @property
    def slots(self) -> list[Slot]:
        return [slot for found in self.maps for slot in found.slots]

    @property
    def sources(self) -> dict[Path, str]:
        return {file.path: file.text for file in self.instructions}


def is_instructions_file(file: Path) -> bool:
    return file.name in _INSTRUCTION_FILES


def find_selectors(
    root: Path,
    own: Sequence[Definition],
    names: RouteTargets,
    routers: Sequence[Path] | None,
    workspace: Path | None,
) -> Selectors:
    found = Selectors([], [], [])
    if workspace is not None and not workspace.is_dir():
        raise InputError(f"{workspace}: the workspace is not a folder. Name a project's folder.")
    from_workspace = list(_instructions_in(workspace, found.warnings)) if workspace else []
    if routers is None:
        _add_detected(found, root, own, names, from_workspace)
    else:
        for path in dict.fromkeys(_named_file(path, root) for path in routers):
            _add_named(found, path, own, names)
        for file in from_workspace:
            _add(found, file, None)
    return found._replace(maps=_with_shared_coverage(found.maps))


def _add_detected(
    found: Selectors,
    root: Path,
    own: Sequence[Definition],
    names: RouteTargets,
    from_workspace: Sequence[Instructions],
) -> None:
    for skill, text, *_ in own:
        if skill.kind == "skill" and (router := read_map(text, skill.path, skill, names)):
            found.maps.append(router)
    for file in from_workspace:
        _add(found, file, read_map(file.text, file.path, None, names))
    for folder in project_folders(root):
        for file in _instructions_in(folder, found.warnings):
            index = read_map(file.text, file.path, None, names)
            if index or _imports_index(file, found):
                _add(found, file, index)


def _with_shared_coverage(maps: list[FoundMap]) -> list[FoundMap]:
    """Routers may divide a collection between them, and an index may lead through a router."""
    reach = {
        found.map.router: {target for route in found.map.routes for target in route.targets}
        for found in maps
        if found.map.router
    }
    routed = set(reach).union(*reach.values())

    def narrowed(found: SkillMap) -> SkillMap:
        behind = (reach.get(target, ()) for route in found.routes for target in route.targets)
        covered = routed if found.router else set(reach).union(*behind)
        left_out = tuple(name for name in found.left_out if name not in covered)
        return found.model_copy(update={"left_out": left_out})

    return [found._replace(map=narrowed(found.map)) for found in maps]


def _add(found: Selectors, file: Instructions, index: FoundMap | None) -> None:
    """An agent reads one file of each name, and CLAUDE.md is often a link to AGENTS.md."""
    if any(other.name == file.name for other in found.instructions):
        return
    twin = next((other for other in found.instructions if other.path.samefile(file.path)), None)
    found.instructions.append(file.model_copy(update={"path": twin.path}) if twin else file)
    if index and not twin:
        found.maps.append(index)


def _add_named(
    found: Selectors, path: Path, own: Sequence[Definition], names: RouteTargets
) -> None:
    router = next((each for each in own if each.skill.path.samefile(path)), None)
    text = router.text if router else read_source(path)
    skill = router.skill if router else None
    named = read_named_map(text, skill.path if skill else path, skill, names)
    if named is None:
        raise InputError(
            f"{path}: named as a router, but no line of a list, table or tree in it leads to a "
            "skill of this collection. Write lines such as: - `skill-name`: when to use it"
        )
    if router:
        found.maps.append(named)
    else:
        name = "CLAUDE.md" if path.name.upper().startswith("CLAUDE") else "AGENTS.md"
        _add(found, Instructions(name=name, text=text, path=path), named)


def _named_file(path: Path, root: Path) -> Path:
    for place in (path, root / path):
        file = skill_file_in(place) if place.is_dir() else place
        if file and file.is_file():
            return Path(os.path.normpath(file.absolute()))
    raise InputError(
        f"{path}: named as a router, but there is no such file. "
        "Name a router's SKILL.md, or an AGENTS.md or CLAUDE.md."
    )


def project_folders(root: Path) -> list[Path]:
    project = root
    while project.name in _SKILL_FOLDERS:
        project = project.parent
    return list(dict.fromkeys([root, project, repository_root(root) or root]))


def _instructions_in(folder: Path, warnings: list[str]) -> Iterator[Instructions]:
    for name in _INSTRUCTION_FILES:
        file = Path(os.path.normpath(folder.absolute() / name))
        if file.is_file():
            try:
                yield Instructions(name=file.name, text=read_source(file), path=file)
            except InputError as error:
                warnings.append(str(error))


def _imports_index(file: Instructions, found: Selectors) -> bool:
    beside = (other for other in found.instructions if other.path.parent == file.path.parent)
    return any(f"@{other.name}" in file.text.split() for other in beside)
