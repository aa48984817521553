"""Skills, the editable texts in them, and edits to those texts."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self, cast

from optimizer.model.base import Frozen, fingerprint

SlotKind = Literal["description", "route", "index", "agent", "new_file"]

Candidate = Mapping[str, str]
"""Slot id to new text. The original is the candidate with no edits."""


class Skill(Frozen):
    """A skill, or a subagent definition: something an agent picks by name and description."""

    name: str
    """Unique within a collection and its catalog. Hosts report loads by this name."""
    description: str
    path: Path
    """The SKILL.md or agent file, absolute."""
    kind: Literal["skill", "agent"] = "skill"
    body: str = ""
    when_to_use: str = ""
    folder: str = ""
    """Its folder's name, where that differs from `name`: Claude Code lists skills by folder."""
    plugin: str | None = None
    hidden_on: frozenset[str] = frozenset()
    """Agents that never list it: `claude-code`, `codex`, `gemini`, `opencode`."""
    manual_only: bool = False
    """Its author has switched automatic loading off."""


class Slot(Frozen):
    """One editable text."""

    id: str
    """Stable across runs and checkouts."""
    kind: SlotKind
    skill: str
    """The skill that the text should lead an agent to."""
    text: str
    file: Path
    start: int = 0
    end: int = 0
    """`start:end` is the span in the file's text, in characters."""
    line: int = 1
    around: tuple[str, str] | None = None
    """The rest of a map's line, before and after the goal. None for a table's cell."""


class Route(Frozen):
    """One line of a map: a goal, and the skills that it leads to."""

    goal: str
    targets: tuple[str, ...]
    line: int
    slot: str | None = None
    """None where the line has no goal text that can be edited safely."""


class SkillMap(Frozen):
    """The map in a router's body, or the skill index in an AGENTS.md or CLAUDE.md."""

    file: Path
    router: str | None
    """The router skill's name; None for an index."""
    routes: tuple[Route, ...]
    dangling: tuple[Route, ...] = ()
    """Lines whose targets are no skill of the collection."""
    left_out: tuple[str, ...] = ()


class Instructions(Frozen):
    """A file that agents read on every turn."""

    name: str
    """The name to stage it under: `AGENTS.md` or `CLAUDE.md`."""
    text: str
    path: Path


class Skipped(Frozen):
    """A skill that was left out of the work, and why."""

    name: str
    reason: str


class Collection(Frozen):
    """A snapshot of skills in their company. One skill is a collection of one."""

    root: Path
    skills: tuple[Skill, ...]
    """The author's own: those worked on and their siblings."""
    catalog: tuple[Skill, ...] = ()
    focus: str | None = None
    """The skill that PATH named, if it named one rather than a folder of skills."""
    slots: tuple[Slot, ...] = ()
    maps: tuple[SkillMap, ...] = ()
    instructions: tuple[Instructions, ...] = ()
    sources: Mapping[Path, str] = {}
    """The exact text, as read, of each file that holds a slot."""
    skipped: tuple[Skipped, ...] = ()
    warnings: tuple[str, ...] = ()

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        # The inherited copy would carry the cached properties over to different contents.
        fields = {name: getattr(self, name) for name in type(self).model_fields}
        return cast(Self, self.model_construct(**{**fields, **(update or {})}))

    @cached_property
    def by_name(self) -> Mapping[str, Skill]:
        """Own and catalog skills."""
        return {skill.name: skill for skill in (*self.catalog, *self.skills)}

    @cached_property
    def slot_by_id(self) -> Mapping[str, Slot]:
        return {slot.id: slot for slot in self.slots}

    @cached_property
    def routers(self) -> frozenset[str]:
        return frozenset(found.router for found in self.maps if found.router)

    @cached_property
    def digest(self) -> str:
        """A hash of all that a trigger run can show a host. Only routers' bodies are shown."""

        def shown(skill: Skill) -> list[object]:
            return [
                *(skill.name, skill.kind, skill.folder, skill.plugin),
                *(skill.description, skill.when_to_use, skill.manual_only, sorted(skill.hidden_on)),
                skill.body if skill.name in self.routers else None,
            ]

        return fingerprint(
            [shown(skill) for skill in self.skills],
            [shown(skill) for skill in self.catalog],
            [(file.name, file.text) for file in self.instructions],
        )


class Edit(Frozen):
    """One slot's change, with all that is needed to make it again."""

    skill: str
    kind: SlotKind
    file: str
    """Relative to the diff's root, with forward slashes."""
    before: str
    after: str
    slot: str = ""
    start: int = 0
    end: int = 0
    replacement: str = ""
    """What takes the place of `start:end` in the file: `after`, quoted as the file needs."""
    replaced: str = ""
    """What stood at `start:end`, by which an edit that is already applied is recognised."""
    measured: bool = True
    """False for a skill that was shortened with no queries to check it."""


class Listed(Frozen):
    """One skill as a host's listing shows it."""

    name: str
    shown: str
    state: Literal["whole", "cut", "hidden"]
    """`hidden`: the name is listed, with no description."""
