"""What is particular to an agent's view of skills: where it looks, what it lists, how it is staged.

Each agent's folder has a `layout.py` with one `LAYOUT`. `check` imports them all, so they import
nothing that starts a program.
"""

import html
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Literal, NamedTuple, cast

from optimizer.core.backends import AGENTS
from optimizer.core.collection import Collection, Home, Listed, Skill, Trait
from optimizer.skills.definition import as_applied
from optimizer.skills.finding import Severity

if TYPE_CHECKING:
    from optimizer.hosts.agents.staging import AgentFiles

ANY_DEPTH = 100
STUB_KEY = "dummy-key-for-a-local-stub"

_INVALID_YAML = "its frontmatter is not valid YAML", "Put each odd value in double quotes."
_TRAITS: Mapping[Trait, tuple[str, str]] = {
    "linked-file": ("its SKILL.md is a symbolic link", "Link the skill's whole folder instead."),
    "file-name": ("its file is not spelt SKILL.md", "Rename the file."),
    "explicit-only": (
        "its agents/openai.yaml forbids implicit invocation",
        "Remove `allow_implicit_invocation: false`.",
    ),
    "bom": ("its file starts with a byte-order mark", "Save it as UTF-8 without a BOM."),
    "late-frontmatter": ("blank space comes before its frontmatter", "Start the file with ---."),
    "line-ends": ("its lines end in a bare carriage return", "Save it with LF or CRLF line ends."),
    "no-name": ("its frontmatter has no name", "Add `name:`."),
    "long-name": ("its name is over 64 characters", "Shorten the name."),
    "odd-metadata": ("its `metadata` is not a mapping", "Put `key: value` lines below it."),
    "paths": ("it has `paths`, and no matching file is open at the start", "Remove `paths`."),
    "triple-dash": ("its frontmatter holds `---`", "Use a single dash."),
    "unindented": ("a value goes on in the first column", "Indent the value's later lines."),
}
_TAGGED_ENTRY = re.compile(r"<name>(.*?)</name>\s*<description>(.*?)</description>", re.DOTALL)


class Obstacle(NamedTuple):
    """Why an agent does not show a skill's description to its model."""

    file: Path
    cause: str
    """Words that follow "because"."""
    remedy: str
    rule: str = ""
    """For `check`. Empty if the author means it, or if the file's own findings tell of it."""
    severity: Severity = "warning"
    shown: str | None = None
    """What stands beside the name instead. None if even the name is missing."""


class Budget(NamedTuple):
    label: str
    size: int
    note: str


class StubSetup(NamedTuple):
    """What turns an agent that has an empty home to a model server on this machine."""

    variables: Mapping[str, str]
    files: Mapping[str, str]
    """By path in the home."""
    model: str = ""
    """For an agent that must be given one."""


class AgentLayout(ABC):
    """The defaults suit an agent with no plugins, no subagents and no budget for its listing."""

    title: ClassVar[str]
    folders: ClassVar[Mapping[str, int]]
    """A project's folders of skills, each with how many folders deep the agent looks. A skill
    that has yet to be installed goes into the first."""
    instruction_files: ClassVar[tuple[str, ...]]
    setup: ClassVar[tuple[str, ...]]
    """Paths in a project that would give the agent hooks, servers, settings or other skills."""
    signs: ClassVar[tuple[str, ...]]
    """Paths by which a project or a plugin shows that it is meant for this agent."""
    skips: ClassVar[frozenset[Trait]]
    """It does not list a file that has one of these."""
    session_variables: ClassVar[tuple[str, ...]]
    """Patterns for those that it sets for its own commands, or that bring the user's set-up back
    in. No run of any agent gets them."""

    @abstractmethod
    def stub_setup(self, url: str) -> StubSetup:
        """Of the user's own set-up it takes what shapes the listing, and no login or endpoint."""

    def read_listing(self, request: str) -> list[tuple[str, str]]:
        """The names and descriptions in the text of a request to the model."""
        listing = request.partition("</available_skills>")[0].rpartition("<available_skills>")[2]
        return [
            (html.unescape(name), html.unescape(text).strip())
            for name, text in _TAGGED_ENTRY.findall(listing)
        ]

    def obstacle(self, skill: Skill) -> Obstacle | None:
        if skill.kind == "agent":
            return Obstacle(skill.path, "it is a subagent of another agent's", "Use that agent.")
        if is_installed(skill) and self.place_of(skill) is None:
            return self._misplaced(skill)
        if not skill.description:
            return Obstacle(skill.path, "it has no description", "Add `description:`.")
        return trait_obstacle(skill, self.skips)

    def listing(self, skills: Sequence[Skill], budget: int | None, built_ins: bool) -> list[Listed]:
        """`skills` are all of `as_shown`, with those that have an obstacle."""
        listed = [skill for skill in skills if self.obstacle(skill) is None]
        listed.sort(key=lambda skill: skill.name.lower())
        return [Listed(name=s.name, shown=s.description, state="whole") for s in listed]

    def stage(self, skills: Sequence[Skill], files: "AgentFiles") -> None:
        """Also those that it is not expected to list: the agent itself has the last word."""
        for skill in skills:
            if skill.kind == "skill" and not self.skips_original(skill):
                # With no plugin to tell two skills of one name apart, the name has to.
                name = re.sub(r'[:\\/<>*?"|]', "-", skill.name)
                files.add_skill(skill, self.staged_folder(skill, files), name=name)
                files.know(skill, name)

    def announces(self, skill: Skill) -> bool:
        """Whether a skill that it lists is among those that its events say it has."""
        return True

    def skips_original(self, skill: Skill) -> bool:
        """Whether it skips the author's file for something that a staged copy would not have."""
        return bool(skill.traits & self.skips & {"file-name", "linked-file"})

    def place_of(self, skill: Skill) -> str | None:
        """Of the skill's places in its project, one that this agent reads."""
        for place in skill.places:
            for folder, depth in self.folders.items():
                parts = place.removeprefix(f"{folder}/").split("/")[:-1]
                if place.startswith(f"{folder}/") and self.looks_in(parts, depth):
                    return place
        return None

    def looks_in(self, parts: Sequence[str], depth: int) -> bool:
        """Whether it looks in the folder with this path below one of its folders of skills."""
        return len(parts) <= depth and not any(part.startswith(".") for part in parts)

    def staged_folder(self, skill: Skill, files: "AgentFiles") -> str:
        """Where the author has it, or else where it would be installed."""
        if is_installed(skill):
            place = self.place_of(skill) or skill.places[0]
            return f"{files.project}/{place.rpartition('/')[0]}"
        return files.installed(skill, f"{files.project}/{next(iter(self.folders))}")

    def _misplaced(self, skill: Skill) -> Obstacle:
        name = skill.path.parent.name
        for folder in self.folders:
            if any(place.startswith(f"{folder}/") for place in skill.places):
                cause = f"it does not look for a skill at that place below {folder}"
                return Obstacle(skill.path, cause, f"Move it to {folder}/{name}.", "too-deep")
        theirs = "/".join(skill.places[0].split("/")[:2])
        remedy = f"Link or copy each skill's folder into {next(iter(self.folders))}."
        return Obstacle(skill.path, f"it does not read {theirs}", remedy, "unread-folder")


class BudgetedLayout(AgentLayout):
    """An agent whose listing has a limited size."""

    budgets: ClassVar[tuple[Budget, ...]]
    """The usual one first."""
    unit: ClassVar[Literal["characters", "tokens"]]
    entry_chars: ClassVar[int]
    cuts_tails: ClassVar[bool]
    """Over its budget it shortens every description, rather than drop whole ones."""
    more_room: ClassVar[str]
    """How a user raises the budget."""

    @abstractmethod
    def entry_cost(self, skill: Skill) -> int:
        """What a skill takes of the budget when shown whole."""

    @abstractmethod
    def room(
        self, own: Sequence[Skill], others: Sequence[Skill], budget: int, built_ins: bool
    ) -> int:
        """Characters of description that `own` can have together, with all shown whole."""


def users_variables(*names: str) -> dict[str, str]:
    return {name: os.environ[name] for name in names if name in os.environ}


@cache
def layout_of(agent: str) -> AgentLayout:
    folder = AGENTS[agent].driver.partition(".")[0]
    return cast(AgentLayout, import_module(f"{__package__}.{folder}.layout").LAYOUT)


@cache
def agent_setup() -> tuple[str, ...]:
    """Every agent's `setup`."""
    return tuple(dict.fromkeys(path for agent in AGENTS for path in layout_of(agent).setup))


@cache
def _skill_folders() -> tuple[str, ...]:
    return tuple(f"{folder}/" for agent in AGENTS for folder in layout_of(agent).folders)


def is_installed(skill: Skill) -> bool:
    """Whether it lies in a project, in a folder from which some agent reads skills."""
    return not skill.plugin and any(place.startswith(_skill_folders()) for place in skill.places)


def trait_obstacle(skill: Skill, traits: frozenset[Trait]) -> Obstacle | None:
    if found := skill.traits & traits:
        return Obstacle(skill.path, *_TRAITS.get(min(found), _INVALID_YAML))
    return None


def manual_obstacle(skill: Skill) -> Obstacle | None:
    if skill.manual_only:
        return Obstacle(skill.path, "it is manual-only", "Remove `disable-model-invocation`.")
    return None


def as_shown(collection: Collection) -> list[Skill]:
    """Own, catalog and unreadable skills, edits applied, each with the home that an agent meets."""
    plugins = {s.plugin: s.home for s in collection.by_name.values() if s.plugin and s.home}

    def settled(skill: Skill, own: bool) -> Skill:
        if skill.plugin and not skill.home:  # it has no file yet
            home = plugins.setdefault(
                skill.plugin, Home(folder=Path(skill.plugin), plugin=skill.plugin)
            )
            return skill.model_copy(update={"home": home, "places": (_new_place(skill, home),)})
        # The user asked for the catalog's company, whichever agent it was installed for.
        if skill.home and not skill.plugin and not (own and is_installed(skill)):
            return skill.model_copy(update={"home": None, "places": ()})
        return skill

    return [
        *(settled(as_applied(skill), True) for skill in collection.skills),
        *(settled(skill, False) for skill in collection.catalog),
        *(settled(skill, True) for skill in collection.unreadable),
    ]


def homes_of(skills: Sequence[Skill]) -> list[Home]:
    """Each once: the projects, and then the plugins by name."""
    homes = {(s.home.plugin or "", s.home.folder): s.home for s in skills if s.home}
    return [homes[key] for key in sorted(homes)]


def _new_place(skill: Skill, home: Home) -> str:
    if skill.path.is_relative_to(home.folder):
        return skill.path.relative_to(home.folder).as_posix()
    if skill.kind == "agent":
        return f"agents/{skill.bare_name}.md"
    return f"skills/{skill.folder or skill.bare_name}/SKILL.md"
