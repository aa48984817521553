"""The instructions under test: a skill, a subagent definition, or an AGENTS.md or CLAUDE.md."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from optimizer.behavior.cases import SHAPE
from optimizer.core.collection import Collection, Instructions, Skill
from optimizer.core.errors import InputError
from optimizer.core.spec import RunSpec
from optimizer.hosts.staging import supporting_files
from optimizer.skills import layout
from optimizer.skills.definition import read_definition, read_source
from optimizer.skills.discover import Scope, read_collection, survey
from optimizer.skills.history import export
from optimizer.skills.plugins import Plugins

_INSTRUCTION_NAMES = {"agents.md": "AGENTS.md", "claude.md": "CLAUDE.md"}
_SKILL_HOMES = (".claude", ".agents", "skills")
_DOCUMENT = re.compile(r"(?<![\w./-])[\w./-]+\.(?:md|mdx|rst|txt)\b")


@dataclass(frozen=True)
class BehaviorSubject:
    file: Skill | Instructions
    installed: Collection
    """What else is installed. It is the same in both arms."""

    @property
    def name(self) -> str:
        return self.file.name

    @property
    def folder(self) -> Path:
        return self.file.path.parent

    def find_cases(self) -> Path | None:
        places = [self.folder / "evals" / "evals.json"]
        if isinstance(self.file, Skill) and self.file.kind == "agent":
            places.insert(0, self.folder / "evals" / f"{self.file.path.stem}.json")
        return next((place for place in places if place.is_file()), None)

    def require_cases(self) -> Path:
        if found := self.find_cases():
            return found
        raise InputError(
            f"{self.folder / 'evals' / 'evals.json'}: there is no such file. Write the cases "
            f"there, as {SHAPE}, or name their file with --cases."
        )


def read_subject(spec: RunSpec) -> BehaviorSubject:
    path = Path(os.path.abspath(spec.path))  # noqa: PTH100 (links are kept)
    if path.is_dir() and not layout.find_files(path):
        found = (path / name for name in _INSTRUCTION_NAMES.values())
        path = next((file for file in found if file.is_file()), path)

    if name := _INSTRUCTION_NAMES.get(path.name.lower()):
        file = Instructions(name=name, text=read_source(path), path=path)
        skills = tuple(f for home in _SKILL_HOMES for f in layout.find_files(path.parent / home))
        scope = Scope(path.parent, skills, None)
        return BehaviorSubject(file, survey(scope, catalogs=spec.catalogs, routers=()).collection)

    if path.is_file() and path.suffix.lower() == ".md" and not _is_discoverable(path):
        agent = read_definition(path).skill
        scope = Scope(path.parent, (path,), path)
        return in_company(survey(scope, catalogs=spec.catalogs, routers=()).collection, agent.name)
    return _one_of_collection(path, spec)


def _one_of_collection(path: Path, spec: RunSpec) -> BehaviorSubject:
    path = path if spec.skills else layout.one_skill(path)
    collection = read_collection(
        path, catalogs=spec.catalogs, routers=spec.routers, workspace=spec.workspace
    )
    own = [skill.name for skill in collection.skills]
    chosen = spec.skills or ([collection.focus] if collection.focus else own)
    if len(chosen) != 1 or chosen[0] not in own:
        raise InputError(
            f"{spec.path}: behavior works on one skill at a time. Name one, such as "
            f"--skill {own[0]}, or give an AGENTS.md or CLAUDE.md as PATH."
        )
    return in_company(collection, chosen[0])


def in_company(collection: Collection, name: str) -> BehaviorSubject:
    others = tuple(skill for skill in collection.skills if skill.name != name)
    return BehaviorSubject(
        collection.by_name[name], collection.model_copy(update={"skills": others})
    )


def read_old_version(
    subject: BehaviorSubject, baseline: str, scratch: Path
) -> Skill | Instructions:
    """The subject as in a folder or at a git ref. It keeps today's name: only text differs."""
    today = subject.file
    given = Path(baseline).absolute()
    file = _find_in(given, today)
    if file is None:
        try:
            file = export(today.path, baseline, scratch)
            if isinstance(today, Skill) and today.kind == "skill" and file.is_file():
                _export_surroundings(today, baseline, scratch)
        except InputError as error:
            there = f"a folder with no {today.path.name}" if given.is_dir() else "no folder"
            raise InputError(
                f"--baseline {baseline} is {there}, and as a git ref: {error}"
            ) from None
    if file.is_dir():
        raise InputError(
            f"{today.path} did not exist at {baseline}. Name a later ref, or use --baseline none."
        )
    if any(file.samefile(other) for other in references(today).values()):
        raise InputError(
            f"{file} would be installed with today's version. Move it to a folder of its own, "
            f"such as {subject.folder / 'evals' / 'old'}."
        )
    if isinstance(today, Instructions):
        return Instructions(name=today.name, text=read_source(file), path=file)
    kept = {
        key: getattr(today, key) for key in ("name", "kind", "folder", "plugin", "home", "places")
    }
    return read_definition(file).skill.model_copy(update=kept)


def _export_surroundings(skill: Skill, ref: str, scratch: Path) -> None:
    """The files that the skill may share with others, as they were."""
    plugin = Plugins().owner_of(skill.path)
    with suppress(InputError):  # the skill is at the repository's root, and has none
        export(plugin.folder if plugin else skill.path.parent.parent, ref, scratch)


def references(file: Skill | Instructions) -> dict[str, Path]:
    """A skill's other files; for the rest, the documents below their folder that they lead to."""
    if isinstance(file, Skill) and file.kind == "skill":
        return dict(sorted((*supporting_files(file), *file.shared)))
    root = file.path.parent.resolve()
    found: dict[str, Path] = {}
    unread = [root / file.path.name]
    for source in (path for path in unread if path.suffix != ".txt"):
        for mention in _DOCUMENT.findall(source.read_text("utf-8", "replace")):
            for base in (source.parent, root):
                target = Path(os.path.realpath(base / mention))
                if os.path.isfile(target) and target.is_relative_to(root):  # noqa: PTH113
                    name = target.relative_to(root).as_posix()
                    known = name in found or target.samefile(file.path)
                    if not (known or name.startswith("evals/") or layout.is_skill_file(target)):
                        found[name] = target
                        unread.append(target)
                    break
    return found


def _is_discoverable(file: Path) -> bool:
    return layout.is_skill_file(file) or "agents" in (folder.name for folder in file.parents[:3])


def _find_in(place: Path, today: Skill | Instructions) -> Path | None:
    """`place` may be the old file, its folder, or a folder of old skills."""
    name = today.path.name
    for file in (place, place / name, place / today.path.parent.name / name):
        if os.path.isfile(file):  # noqa: PTH113 (a ref may be no valid path)
            return file
    if isinstance(today, Instructions):
        return None
    tail = today.path.parts[-2:]
    return next((file for file in layout.find_files(place) if file.parts[-2:] == tail), None)
