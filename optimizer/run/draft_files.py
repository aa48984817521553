"""Choose the skills that `draft-queries` writes for, and a new file for each."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from optimizer.core.collection import Collection, Skill, Skipped
from optimizer.core.errors import InputError
from optimizer.core.paths import shown
from optimizer.core.spec import RunSpec
from optimizer.queries import find
from optimizer.queries.names import bare_name
from optimizer.queries.read import asked_for, gather, spoken_of
from optimizer.queries.sources import Source, Sources

Addition = Literal["test", "more"]


class NewFile(NamedTuple):
    skill: str
    path: Path
    """The new file or, for an addition, the set that it joins."""
    taken: tuple[str, ...] = ()
    """The queries that there are already."""
    addition: Addition | None = None

    def name(self) -> Path:
        """Several skills may add to one set, so ask just before writing."""
        return find.next_addition(self.path, self.addition) if self.addition else self.path


class NewFiles(NamedTuple):
    files: list[NewFile]
    skipped: list[Skipped]
    for_one_skill: bool


def choose_files(collection: Collection, spec: RunSpec, addition: Addition | None) -> NewFiles:
    """A new set for each skill that has none or, with `addition`, more for each that has one."""
    reader = Sources(collection)
    asked = asked_for(collection, spec.skills, reader.names)
    if spec.out and addition:
        raise InputError(f"--{addition} writes beside the set that it joins. Leave out --out.")
    if (spec.queries or spec.out) and not addition:
        files, skipped = _named(collection, asked, spec), list[Skipped]()
    else:
        files, skipped = _beside_skills(collection, reader, asked, spec, addition)
    return NewFiles(files, skipped, len(asked or collection.skills) == 1)


def _named(collection: Collection, asked: Sequence[str], spec: RunSpec) -> list[NewFile]:
    names = list(asked) or [skill.name for skill in collection.skills]
    if len(spec.queries) > 1:
        raise InputError("--queries names the one file that the drafts go to. Give it once.")
    if spec.queries or spec.out is None:
        return [_new_file(names, spec.queries[0])]
    files = []
    for name in names:
        if asked or not _needs_none(collection, name):
            stem = bare_name(collection.by_name[name]) if len(names) > 1 else "queries"
            files.append(_new_file([name], spec.out / f"{stem}.json"))
    return files


def _new_file(skills: list[str], file: Path) -> NewFile:
    if os.path.lexists(file):
        raise InputError(
            f"{file}: it exists, and is never overwritten. Name a new file, or add to this one "
            "with --more or --test."
        )
    if file.suffix.lower() != ".json":
        raise InputError(f"{file}: drafts are written as JSON. End the name with .json.")
    if len(skills) > 1:
        raise InputError(
            f"{file}: one file takes one skill's drafts. Choose it with --skill, or leave out "
            "--queries to write a file beside each skill."
        )
    return NewFile(skills[0], file.absolute())


def _beside_skills(
    collection: Collection,
    reader: Sources,
    asked: list[str],
    spec: RunSpec,
    addition: Addition | None,
) -> tuple[list[NewFile], list[Skipped]]:
    sources, others = gather(collection, reader, spec.queries, asked)
    taken = tuple(row.query.text for source in (*sources, *others) for row in source.rows)
    sets = _sets_by_skill(sources)
    files, skipped = [], []
    for skill in [collection.by_name[name] for name in asked] or collection.skills:
        own = sets.get(skill.name)
        if not asked and _needs_none(collection, skill.name):
            why = "it is manual-only." if skill.manual_only else "a router needs none of its own."
            skipped.append(Skipped(name=skill.name, reason=why))
        elif obstacle := _obstacle(skill, own, addition):
            skipped.append(Skipped(name=skill.name, reason=obstacle))
        elif own:
            files.append(NewFile(skill.name, own.path, taken, addition))
        else:
            files.append(NewFile(skill.name, find.usual_file(skill)))
    if not files:
        more = f" {len(skipped) - 1} more skills were passed over too." if skipped[1:] else ""
        raise InputError(f"Nothing was drafted for {skipped[0].name}: {skipped[0].reason}{more}")
    return files, skipped


def _sets_by_skill(sources: Sequence[Source]) -> dict[str | None, Source]:
    """The file beside a skill, or else the first that speaks of it."""
    sets: dict[str | None, Source] = {}
    for source in sources:
        sets |= dict.fromkeys(spoken_of([source]) - sets.keys(), source)
    return sets | {source.home: source for source in sources if source.rows or source.error}


def _obstacle(skill: Skill, own: Source | None, addition: Addition | None) -> str | None:
    if own and own.error:
        return f"its query file needs correcting or deleting first. {own.error}"
    if addition:
        lack = f"it has no queries to add to. Leave out --{addition} to draft its first."
        return None if own else lack
    if own:
        return (
            f"it already has queries, in {shown(own.path)}, which is never overwritten. "
            "--more adds to them, and --test adds fresh test queries."
        )
    if os.path.lexists(file := find.usual_file(skill)):
        return f"{shown(file)} exists, and is never overwritten. Name a new file with --queries."
    return None


def _needs_none(collection: Collection, name: str) -> bool:
    return collection.by_name[name].manual_only or name in collection.routers
