"""A collection as files in a run's private folder, laid out as its author has them."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field

from optimizer.core.collection import Collection, Home, Skill
from optimizer.hosts.agents.base import CONFIG, PLUGINS, PROJECT
from optimizer.hosts.agents.layout import agent_setup, as_shown, layout_of
from optimizer.hosts.folders import Content, Files
from optimizer.hosts.staging import (
    FreeNames,
    add_other_files,
    marked_body,
    marker_of,
    quoted,
    safe_name,
    tidy_header,
)
from optimizer.skills.frontmatter import read_frontmatter
from optimizer.skills.inert import inert_header
from optimizer.skills.lines import splice

COMMAND_STUB = "This command has no further instructions.\n"


@dataclass
class AgentFiles:
    """What one agent is given, and the way back from the agent's names to ours."""

    routers: frozenset[str]
    real_bodies: bool
    files: dict[str, Content] = field(default_factory=dict)
    """By path in the private folder."""
    paths: dict[str, str] = field(default_factory=dict)
    """Skill name to its staged file."""
    names: dict[str, str] = field(default_factory=dict)
    """Skill name to the name that the agent would list."""
    skills: dict[str, str] = field(default_factory=dict)
    """Each full name that the agent knows a skill by, to the skill's name."""
    short_names: dict[str, str] = field(default_factory=dict)
    """Likewise without the plugin, for an agent that accepts it where nothing else has the name."""
    subagents: dict[str, str] = field(default_factory=dict)
    markers: dict[str, str] = field(default_factory=dict)
    plugin_folders: dict[tuple[str, str], str] = field(default_factory=dict)
    _free: FreeNames = field(default_factory=FreeNames)
    _free_plugins: FreeNames = field(default_factory=FreeNames)

    project = PROJECT
    config = CONFIG
    plugins = PLUGINS

    def add_skill(self, skill: Skill, folder: str, *, name: str = "", lead: str = "") -> str:
        """`name` replaces the frontmatter's; `lead` opens the body. Returns the folder used."""
        folder = self._free.take(folder)
        if self.real_bodies:
            add_other_files(self.files, skill, folder)
        self._add(skill, f"{folder}/SKILL.md", name, lead)
        return folder

    def add_subagent(self, skill: Skill, path: str) -> None:
        self._add(skill, self._free.take(path.removesuffix(".md")) + ".md", "", "")

    def add_command(self, parent: str, parts: Sequence[str], opening: str) -> None:
        """A command has a stub for a body. Of two with one name, the first is kept."""
        path = "/".join([parent, *map(safe_name, parts)])
        self.files.setdefault(f"{path}.md", f"{opening}\n\n{COMMAND_STUB}")

    def installed(self, skill: Skill, parent: str) -> str:
        """Where an installer would put a skill that goes below `parent`."""
        return f"{parent}/{safe_name(skill.folder or skill.bare_name)}"

    def plugin_folder(self, home: Home, parent: str, place: str, manifest: object) -> str:
        """The plugin's folder below `parent`. Its manifest is written at `place`."""
        key = str(home.plugin), str(home.folder)
        if key not in self.plugin_folders:
            folder = self._free_plugins.take(f"{parent}/{safe_name(key[0])}")
            self.plugin_folders[key] = folder
            self.files[f"{folder}/{place}"] = json.dumps(manifest)
        return self.plugin_folders[key]

    def know(self, skill: Skill, listed: str, *others: str) -> None:
        self.names[skill.name] = listed
        known = self.subagents if skill.kind == "agent" else self.skills
        known[listed] = skill.name
        for name in others:
            known.setdefault(name, skill.name)

    def _add(self, skill: Skill, path: str, name: str, lead: str) -> None:
        body = marked_body(skill, self.real_bodies or skill.name in self.routers)
        self.files[path] = _header(skill, name) + (f"{lead}\n\n" if lead else "") + body
        self.paths[skill.name] = path
        self.markers[marker_of(skill)] = skill.name


def stage(agent: str, collection: Collection, *, real_bodies: bool, workspace: Files) -> AgentFiles:
    """`workspace` is copied into the private folder's project."""
    layout, staged = layout_of(agent), AgentFiles(collection.routers, real_bodies)
    files = staged.files
    files.update({f"{PROJECT}/{name}": file for name, file in workspace.items()})
    layout.stage(as_shown(collection), staged)
    for file in collection.instructions:
        files[f"{PROJECT}/{file.name}"] = file.text
    read = [f"{PROJECT}/{name}" for name in layout.instruction_files]
    if collection.instructions and not any(name in files for name in read):
        files[read[0]] = collection.instructions[0].text
    if not real_bodies:
        # Or the git status and the tree that a model is given would point it to the skills.
        files[f"{PROJECT}/.git/info/exclude"] = "".join(f"/{path}\n" for path in agent_setup())
    return staged


def _header(skill: Skill, name: str) -> str:
    if skill.header is None:
        keys = {"when_to_use": skill.when_to_use, "disable-model-invocation": skill.manual_only}
        return tidy_header(skill, name=name or skill.bare_name, **keys)
    text = skill.header.text
    if name not in ("", skill.bare_name) and "no-name" not in skill.traits:
        span = read_frontmatter(text, skill.path).fields["name"]
        text = splice(text, [(span.start, span.end, quoted(name))])
    text = inert_header(text, skill.path)
    return text if text.endswith(("\n", "\r")) else f"{text}\n"
