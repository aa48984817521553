"""Skills, the editable texts in them, and edits to those texts."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self, cast

from optimizer.core.base import Frozen, fingerprint

SlotKind = Literal["description", "route", "index", "agent", "new_file"]

Candidate = Mapping[str, str]
"""Slot id to new text. The original is the candidate with no edits."""


Trait = Literal[
    # Of the file
    "linked-file",
    "file-name",
    "explicit-only",
    # Of its frontmatter
    "bom",
    "late-frontmatter",
    "line-ends",
    "no-name",
    "long-name",
    "odd-metadata",
    "paths",
    "triple-dash",
    "unindented",
    "yaml-broken",
    "yaml-colon-lines",
    "yaml-loose",
    "yaml-star",
    "yaml-symbol",
]
"""Something about a skill's file on which agents differ. Each agent's layout says what it does."""

# The keys of stored runs hold these words for these traits, so this table never changes.
_KEYED_TRAITS: Mapping[Trait, tuple[str, ...]] = {
    "linked-file": ("codex",),
    "explicit-only": ("codex",),
    "bom": ("codex",),
    "late-frontmatter": ("codex", "gemini", "opencode"),
    "line-ends": ("codex", "gemini", "opencode"),
    "no-name": ("gemini", "opencode"),
    "paths": ("claude-code",),
    "yaml-broken": ("codex", "opencode"),
    "yaml-colon-lines": ("codex",),
    "yaml-star": ("codex", "opencode"),
    "yaml-symbol": ("opencode",),
}


class SlashCommand(Frozen):
    """A command of a project or a plugin. Agents list it beside the skills."""

    name: str
    place: str
    """Its file, relative to its home. For one that a manifest spells out, the manifest."""
    text: str
    description: str = ""
    """The one that a manifest gives it, in place of its own."""


class SteeringHook(Frozen):
    """A hook whose output an agent adds to the conversation before the model chooses a skill."""

    event: str
    file: Path


class Home(Frozen):
    """The project or plugin that holds a skill, as far as it bears on a listing."""

    folder: Path
    plugin: str | None = None
    manifests: Mapping[str, str] = {}
    """The text of each plugin.json, by its place."""
    entry: Mapping[str, Any] = {}
    """The plugin's entry in a marketplace."""
    is_marketplace: bool = False
    """The plugin's folder is the marketplace's own."""
    commands: tuple[SlashCommand, ...] = ()
    overrides: Mapping[str, tuple[str, str]] = {}
    """`skillOverrides`: by name, the setting and the place of the file that has it."""
    hooks: tuple[SteeringHook, ...] = ()

    @cached_property
    def digest(self) -> str:
        return fingerprint(self.model_dump(exclude={"folder", "hooks"}))


class Header(Frozen):
    """A file's frontmatter exactly as typed, with its `---` lines."""

    text: str
    description: str
    """The one that `text` holds. A candidate's is spliced in when the skill is shown."""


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
    home: Home | None = None
    """None for a skill in a bare folder, which has yet to be installed."""
    places: tuple[str, ...] = ()
    """Where its file and its installed copies lie in the home, with forward slashes."""
    header: Header | None = None
    """None for a skill that has no file yet."""
    traits: frozenset[Trait] = frozenset()
    manual_only: bool = False
    """Its author has switched automatic loading off."""
    shared: tuple[tuple[str, Path], ...] = ()
    """For a behavior run, the files that it reads outside its folder, by their path from it."""

    @property
    def bare_name(self) -> str:
        """The name without its plugin."""
        return self.name.removeprefix(f"{self.plugin}:") if self.plugin else self.name

    @property
    def full_text(self) -> str:
        return f"{self.description} - {self.when_to_use}" if self.when_to_use else self.description

    def qualified(self, name: str) -> str:
        return f"{self.plugin}:{name}" if self.plugin else name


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
    doubtful: bool = False
    """For a dangling line: it may not be meant to name a skill of this collection."""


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
    unreadable: bool = False
    """Its SKILL.md or its query file is broken, so a gate cannot vouch for it."""


class Collection(Frozen):
    """A snapshot of skills in their company. One skill is a collection of one."""

    root: Path
    skills: tuple[Skill, ...]
    """The author's own: those worked on and their siblings."""
    catalog: tuple[Skill, ...] = ()
    unreadable: tuple[Skill, ...] = ()
    """Own files that we cannot work on. An agent may still list them, and no more is known."""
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
        """A hash of the texts that a trigger run shows a host. Only routers' bodies are shown."""

        def shown(skill: Skill) -> list[object]:
            return [
                *(skill.name, skill.kind, skill.folder, skill.plugin),
                *(skill.description, skill.when_to_use, skill.manual_only, _keyed_traits(skill)),
                skill.body if skill.name in self.routers else None,
            ]

        return fingerprint(
            [shown(skill) for skill in self.skills],
            [shown(skill) for skill in self.catalog],
            [(file.name, file.text) for file in self.instructions],
        )

    @cached_property
    def layout_digest(self) -> str:
        """Like `digest`, but it also covers how the files are written and where they lie."""
        return fingerprint(
            self.digest,
            [
                (s.header and s.header.text, sorted(s.traits), s.places, s.home and s.home.digest)
                for s in (*self.skills, *self.catalog)
            ],
            [skill.body for skill in (*self.skills, *self.catalog) if skill.traits],
            [(skill.header and skill.header.text, skill.body) for skill in self.unreadable],
        )

    def without_layout(self) -> Self:
        """The collection with nothing in it that `digest` does not cover."""

        def plain(skill: Skill) -> Skill:
            traits = skill.traits.intersection(_KEYED_TRAITS)
            update = {"home": None, "places": (), "header": None, "traits": traits}
            return skill.model_copy(update=update)

        skills, catalog = (tuple(map(plain, some)) for some in (self.skills, self.catalog))
        return self.model_copy(update={"skills": skills, "catalog": catalog, "unreadable": ()})


def _keyed_traits(skill: Skill) -> list[str]:
    words = {word for trait in skill.traits for word in _KEYED_TRAITS.get(trait, ())}
    if skill.manual_only:
        words.add("claude-code")
    if skill.kind == "agent":
        words |= {"codex", "gemini", "opencode"}
    return sorted(words)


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
    copies: tuple[str, ...] = ()
    """Tracked files that are identical to `file`, and get the same change."""
    caution: str = ""
    """What the author must do besides, as when the file is a template or a build product."""
    measured: bool = True
    """False for a skill that was shortened with no queries to check it."""
    dropped: tuple[str, ...] = ()
    """Where the text was cut to a budget, the parts of `before` whose words are gone."""


class Listed(Frozen):
    """One skill as a host's listing shows it."""

    name: str
    shown: str
    state: Literal["whole", "cut", "hidden"]
    """`hidden`: the name is listed, but none of the description."""
