"""Where each agent looks for skills, plugins, subagents and instructions."""

import json
import re
from dataclasses import dataclass, field

import tomli_w

from optimizer.hosts.listing import bare_name, is_offered, qualified
from optimizer.hosts.staging import Layout, definition, marked_body, marker_of, staged_skills
from optimizer.model.collection import Collection, Skill
from optimizer.providers.agents import gemini, opencode
from optimizer.providers.agents.base import CONFIG, PLUGINS, PROJECT
from optimizer.providers.folders import Files

_INSTRUCTION_NAMES = {
    "claude-code": ("CLAUDE.md", ".claude/CLAUDE.md"),
    "codex": ("AGENTS.md",),
    "gemini": ("GEMINI.md",),
    "opencode": ("AGENTS.md", "CLAUDE.md"),
}


@dataclass
class AgentLayout(Layout):
    """A collection as one agent gets it, and the way back from the agent's names to ours."""

    names: dict[str, str] = field(default_factory=dict)
    """Skill name to the name that the agent lists."""
    skills: dict[str, str] = field(default_factory=dict)
    """Each full name that the agent knows a skill by, to the skill's name."""
    short_names: dict[str, str] = field(default_factory=dict)
    """Likewise without the plugin, which Claude Code accepts where nothing else has that name."""
    subagents: dict[str, str] = field(default_factory=dict)
    markers: dict[str, str] = field(default_factory=dict)
    plugins: dict[str, str] = field(default_factory=dict)
    """Plugin name to its folder."""

    def know(self, skill: Skill, listed: str, *others: str) -> None:
        self.names[skill.name] = listed
        known = self.subagents if skill.kind == "agent" else self.skills
        known[listed] = skill.name
        for name in others:
            known.setdefault(name, skill.name)

    def plugin_folder(self, plugin: str, parent: str, manifest: str) -> str:
        if plugin not in self.plugins:
            self.plugins[plugin] = folder = self.free_name(parent, plugin)
            self.files[f"{folder}/{manifest}"] = json.dumps({"name": plugin, "version": "1.0.0"})
        return self.plugins[plugin]

    def add_subagent(self, skill: Skill, parent: str, text: str, suffix: str = ".md") -> None:
        self.add(skill, self.free_name(parent, bare_name(skill)) + suffix, text)


def agent_layout(
    kind: str, collection: Collection, *, real_bodies: bool, workspace: Files
) -> AgentLayout:
    """Paths are relative to a run's private folder. `workspace` is copied into its project."""
    layout = AgentLayout(files={f"{PROJECT}/{name}": file for name, file in workspace.items()})
    for skill, body, extras in staged_skills(collection, real_bodies):
        _PLACERS[kind](layout, skill, body, extras)
        layout.markers[marker_of(skill)] = skill.name
    for file in collection.instructions:
        layout.files[f"{PROJECT}/{file.name}"] = file.text
    read = [f"{PROJECT}/{name}" for name in _INSTRUCTION_NAMES[kind]]
    if collection.instructions and not any(name in layout.files for name in read):
        layout.files[read[0]] = collection.instructions[0].text
    return layout


def _for_claude(layout: AgentLayout, skill: Skill, body: bool, extras: bool) -> None:
    home, name = f"{PROJECT}/.claude", bare_name(skill)
    if skill.plugin:
        home = layout.plugin_folder(skill.plugin, PLUGINS, ".claude-plugin/plugin.json")
    offered = is_offered(skill, "claude-code")
    if skill.kind == "agent":
        if offered:
            layout.add_subagent(skill, f"{home}/agents", definition(skill, body=body))
            layout.know(skill, qualified(skill, name), name)
        return
    keys = {"when_to_use": skill.when_to_use, "disable-model-invocation": not offered}
    path = layout.add_skill(skill, f"{home}/skills", body=body, extras=extras, **keys)
    folder = path.rpartition("/")[2]
    layout.know(skill, qualified(skill, folder), qualified(skill, name))
    for short in (folder, name):
        layout.short_names.setdefault(short, skill.name)


def _for_codex(layout: AgentLayout, skill: Skill, body: bool, extras: bool) -> None:
    offered, parent = is_offered(skill, "codex"), f"{PROJECT}/.agents/skills"
    if skill.kind == "agent":
        if offered:
            role = {
                "name": _plain_name(skill),
                "description": skill.description,
                "developer_instructions": marked_body(skill, body),
            }
            layout.add_subagent(skill, f"{CONFIG}/agents", tomli_w.dumps(role), ".toml")
            layout.know(skill, role["name"])
        return
    if skill.plugin:  # among the user's skills, which come after the project's as plugins do
        plugin = layout.plugin_folder(skill.plugin, f"{CONFIG}/skills", ".codex-plugin/plugin.json")
        parent = f"{plugin}/skills"
    folder = layout.add_skill(skill, parent, body=body, extras=extras)
    if not offered:
        layout.files[f"{folder}/agents/openai.yaml"] = (
            "policy:\n  allow_implicit_invocation: false\n"
        )
    layout.know(skill, qualified(skill, bare_name(skill)))


def _for_gemini(layout: AgentLayout, skill: Skill, body: bool, extras: bool) -> None:
    if is_offered(skill, "gemini"):
        _without_plugins(layout, skill, body, extras, ".gemini/skills", gemini.HOME)


def _for_opencode(layout: AgentLayout, skill: Skill, body: bool, extras: bool) -> None:
    if is_offered(skill, "opencode"):
        _without_plugins(layout, skill, body, extras, opencode.SKILLS, opencode.HOME, "subagent")


def _without_plugins(
    layout: AgentLayout,
    skill: Skill,
    body: bool,
    extras: bool,
    skills: str,
    home: str,
    mode: str = "",
) -> None:
    name = _plain_name(skill)
    if skill.kind == "agent":
        text = definition(skill, body=body, name=name, mode=mode)
        layout.add_subagent(skill, f"{home}/agents", text)
    else:
        layout.add_skill(skill, f"{PROJECT}/{skills}", body=body, extras=extras, name=name)
    layout.know(skill, name)


def _plain_name(skill: Skill) -> str:
    """Its name without the characters that Gemini CLI would replace, such as a plugin's colon."""
    return re.sub(r'[:\\/<>*?"|]', "-", skill.name)


_PLACERS = {
    "claude-code": _for_claude,
    "codex": _for_codex,
    "gemini": _for_gemini,
    "opencode": _for_opencode,
}
