"""Where Claude Code looks for skills, commands and subagents, and what it lists of them."""

import html
import json
import os
import posixpath
import re
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from optimizer.core.collection import Home, Listed, Skill, SlashCommand, Trait
from optimizer.hosts.agents.claude import frontmatter, plugins
from optimizer.hosts.agents.layout import (
    STUB_KEY,
    Budget,
    BudgetedLayout,
    Obstacle,
    StubSetup,
    homes_of,
    manual_obstacle,
    trait_obstacle,
    users_variables,
)
from optimizer.skills.inert import inert_header
from optimizer.skills.plugins import read_settings

if TYPE_CHECKING:
    from optimizer.hosts.agents.staging import AgentFiles

_BUILT_IN_CHARS = 6_315
_ENTRY_CHARS = 1_536
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
_MAY_BE_MISREAD: frozenset[Trait] = frozenset(
    {
        *("late-frontmatter", "line-ends", "triple-dash", "unindented", "yaml-broken"),
        *("yaml-colon-lines", "yaml-loose", "yaml-star", "yaml-symbol"),
    }
)
_PATHS: frozenset[Trait] = frozenset({"paths"})
_HIDING_OVERRIDES = ("off", "user-invocable-only")
_LISTING_SETTINGS = ("model", "skillListingBudgetFraction", "skillListingMaxDescChars")
_LISTING_VARIABLES = (
    *("ANTHROPIC_MODEL", "SLASH_COMMAND_TOOL_CHAR_BUDGET", "CLAUDE_CODE_DISABLE_1M_CONTEXT"),
)
_LISTING = re.compile(r"available for use with the Skill tool:\n\n((?:- .*\n?)*)")
_ENTRY = re.compile(r"^- (.+?)(?: \([^()]+\))?(?:: (.*))?$", re.MULTILINE)


class _Entry(NamedTuple):
    """A line of the listing, before the budget is spent."""

    order: tuple[object, ...]
    name: str
    text: str
    alias: str = ""
    skill: Skill | None = None
    """None for a command."""


class ClaudeLayout(BudgetedLayout):
    title = "Claude Code"
    folders = {".claude/skills": 1}
    instruction_files = ("CLAUDE.md", ".claude/CLAUDE.md")
    setup = (
        *(".claude/settings.json", ".claude/settings.local.json", ".claude/skills"),
        *(".claude/agents", ".claude/commands", ".claude/hooks", ".claude/plugins"),
        *(".claude/workflows", ".mcp.json"),
    )
    signs = (".claude", ".claude-plugin", "CLAUDE.md")
    skips = frozenset({"file-name"})
    session_variables = (
        "CLAUDECODE|CLAUDE_(PID|PROJECT_DIR|ENV_FILE|JOB_DIR|(PLUGIN|BG|BRIDGE|AGENT_SDK)_.*)",
        "CLAUDE_CODE_(ENTRYPOINT|SSE_PORT|SIMPLE|SAFE_MODE|MAX_TURNS|TMPDIR|TASK_LIST_ID|EXECPATH)",
        "CLAUDE_CODE_(SESSION_ID|CHILD_SESSION|(MESSAGING|PLUGIN|SYNC|BRIDGE|RETRY_WATCHDOG).*)",
        "CLAUDE_CODE_(DISABLE_CLAUDE_MDS|.*_FILE_DESCRIPTOR)",
    )
    budgets = (
        Budget("claude-code", 30_000, "models with a window of 1M tokens"),
        Budget("claude-code-200k", 8_000, "models with a window of 200k tokens"),
    )
    unit = "characters"
    entry_chars = _ENTRY_CHARS
    cuts_tails = False
    more_room = "raise `skillListingBudgetFraction` in Claude Code's settings.json"

    def looks_in(self, parts: Sequence[str], depth: int) -> bool:
        return len(parts) == depth

    def obstacle(self, skill: Skill) -> Obstacle | None:
        home = skill.home
        found = manual_obstacle(skill)
        if home and home.plugin:
            found = found or plugins.plugin_obstacle(skill, home)
        if found or skill.kind == "agent":
            return found
        if found := super().obstacle(skill):
            if not (skill.description or skill.plugin or found.rule):
                return found._replace(shown=frontmatter.read(skill.body).first_line)
            return found
        if home and home.plugin:
            return _shadowed(skill, home) or _misread(skill)
        return self._overridden(skill) or trait_obstacle(skill, _PATHS) or _misread(skill)

    def listing(self, skills: Sequence[Skill], budget: int | None, built_ins: bool) -> list[Listed]:
        """Descriptions are kept whole, in order, wherever they still fit."""
        entries = self._entries(skills)
        room, listed = _room(entries, budget or self.budgets[0].size, built_ins), []
        for entry in entries:
            shown = _capped(entry.text)
            if _cost(shown) > room:
                shown = ""
            room -= _cost(shown)
            if entry.skill:
                listed.append(_listed(entry.skill, shown, entry.text))
        subagents = [s for s in skills if s.kind == "agent" and self.obstacle(s) is None]
        return listed + [Listed(name=s.name, shown=s.description, state="whole") for s in subagents]

    def entry_cost(self, skill: Skill) -> int:
        entry = self._entry(skill, _lines_joined(skill.full_text))
        return _label_cost(entry, set()) + _cost(_capped(entry.text))

    def room(
        self, own: Sequence[Skill], others: Sequence[Skill], budget: int, built_ins: bool
    ) -> int:
        entries, names = self._entries([*own, *others]), {skill.name for skill in own}
        room, texts = _room(entries, budget, built_ins), ""
        for entry in entries:
            if (skill := entry.skill) and skill.name in names and entry.text:
                room -= len(": ") + _width(skill.full_text.removeprefix(skill.description))
                texts += skill.description
            else:
                room -= _cost(_capped(entry.text))
        return room * len(texts) // _width(texts) if _width(texts) else room

    def stage(self, skills: Sequence[Skill], files: "AgentFiles") -> None:
        overrides: dict[str, str] = {}
        for home in homes_of(skills):
            overrides |= {name: setting for name, (setting, _) in home.overrides.items()}
            _stage_commands(home, files)
        if overrides:
            settings = json.dumps({"skillOverrides": overrides})
            files.files[f"{files.project}/.claude/settings.json"] = settings
        for skill in skills:
            if not (self.skips_original(skill) or _is_left_out(skill)):
                self._stage(skill, files)

    def announces(self, skill: Skill) -> bool:
        """Its first event names only the skills that a user can invoke."""
        fields = frontmatter.read(skill.header.text).fields if skill.header else {}
        return fields.get("user-invocable", "true") == "true"

    def stub_setup(self, url: str) -> StubSetup:
        home = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")
        settings = read_settings(home / "settings.json")
        kept = {key: settings[key] for key in _LISTING_SETTINGS if key in settings}
        given = settings.get("env")
        given = given if isinstance(given, dict) else {}
        kept["env"] = {name: given[name] for name in _LISTING_VARIABLES if name in given}
        variables = {
            **users_variables(*_LISTING_VARIABLES),
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": STUB_KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }
        return StubSetup(variables, {".claude/settings.json": json.dumps(kept)})

    def read_listing(self, request: str) -> list[tuple[str, str]]:
        lines = "".join(_LISTING.findall(request)[:1])
        return [(name, html.unescape(text)) for name, text in _ENTRY.findall(lines)]

    def _stage(self, skill: Skill, files: "AgentFiles") -> None:
        home, name = skill.home, self._name(skill)
        if home and home.plugin:
            path = f"{_plugin_folder(home, files)}/{skill.places[0]}"
            folder = posixpath.dirname(path)
        else:
            path = files.installed(skill, f"{files.project}/.claude/agents")
            folder = self.staged_folder(skill, files)
        if skill.kind == "agent":
            files.add_subagent(skill, path)
            files.know(skill, skill.qualified(name), skill.bare_name)
            return
        used = files.add_skill(skill, folder, lead=_first_line_if_shown(skill))
        if home and home.plugin and _shadowed(skill, home):
            return  # a call by its name runs the command
        if used != folder or not skill.plugin:
            name = posixpath.basename(used)
        files.know(skill, skill.qualified(name), skill.qualified(skill.bare_name))
        for short in (name, skill.bare_name):
            files.short_names.setdefault(short, skill.name)

    def _name(self, skill: Skill) -> str:
        """The name that it lists, without the plugin's."""
        if skill.home and skill.home.plugin:
            return plugins.name_in_plugin(skill, skill.home)
        return skill.folder or skill.bare_name

    def _overridden(self, skill: Skill) -> Obstacle | None:
        name = self._name(skill)
        if not skill.home or name not in skill.home.overrides:
            return None
        setting, place = skill.home.overrides[name]
        if setting not in (*_HIDING_OVERRIDES, "name-only"):
            return None
        return Obstacle(
            skill.home.folder / place,
            f'`skillOverrides` in {place} sets it to "{setting}"',
            f"Remove `{name}` from `skillOverrides`.",
            "overridden",
            shown="" if setting == "name-only" else None,
        )

    def _entry(self, skill: Skill, text: str) -> _Entry:
        name, home = self._name(skill), skill.home
        order: tuple[object, ...] = (0, *_by_dictionary(name))
        if home and home.plugin:
            order = (3, home.plugin, plugins.rank_of(skill, home) or 0, *_by_dictionary(name))
        own_name = skill.bare_name.removeprefix(f"{skill.plugin}:")
        alias = skill.qualified(own_name) if own_name != name else ""
        return _Entry(order, skill.qualified(name), text, alias, skill)

    def _entries(self, skills: Sequence[Skill]) -> list[_Entry]:
        """The project's skills and its commands, then the plugins' commands and their skills."""
        entries = []
        for skill in skills:
            obstacle = self.obstacle(skill)
            text = obstacle.shown if obstacle else _lines_joined(skill.full_text)
            if skill.kind == "skill" and text is not None:
                entries.append(self._entry(skill, text))
        taken = {entry.name for entry in entries}
        for home in homes_of(skills):
            entries += [entry for entry in _command_entries(home) if entry.name not in taken]
        return sorted(entries, key=lambda entry: entry.order)


def _is_left_out(skill: Skill) -> bool:
    """What a marketplace leaves out of a plugin, a staged manifest cannot."""
    if skill.kind == "agent" and skill.manual_only:
        return True
    home = skill.home
    return bool(home and plugins.shares_root(home) and plugins.plugin_obstacle(skill, home))


def _first_line_if_shown(skill: Skill) -> str:
    """A stub keeps the line that stands in for a description which it cannot read."""
    if skill.description and not (skill.header and _misread(skill)):
        return ""
    return frontmatter.read(skill.body).first_line


def _misread(skill: Skill) -> Obstacle | None:
    found = trait_obstacle(skill, _MAY_BE_MISREAD)
    if not (found and skill.header):
        return None
    reading = frontmatter.read(skill.header.text + skill.body)
    description = reading.fields.get("description", "")
    if description and description.split() == skill.description.split():
        return None
    if description:
        return found._replace(shown=description) if "triple-dash" in skill.traits else None
    # A plugin's skill must have a description.
    return found._replace(shown=None if skill.plugin else reading.first_line)


def _shadowed(skill: Skill, home: Home) -> Obstacle | None:
    if not home.commands:
        return None
    name = plugins.name_in_plugin(skill, home)
    for command in home.commands:
        if command.name == name and _command_text(command, home) is not None:
            return Obstacle(
                home.folder / command.place,
                f"the command {command.place} has the same name, and is listed in its place",
                "Delete the command, since the skill is one already, or rename it.",
                "shadowed-by-command",
                "error",
            )
    return None


def _command_text(command: SlashCommand, home: Home) -> str | None:
    """What it lists for a command; None if it does not list it."""
    reading = frontmatter.read(command.text)
    setting = home.overrides.get(command.name, ("on", ""))[0]
    is_manual = reading.fields.get("disable-model-invocation", "").lower() in ("true", "yes", "on")
    text = command.description or reading.fields.get("description")
    if is_manual or setting in _HIDING_OVERRIDES or (home.plugin and not text):
        return None
    if setting == "name-only":
        return ""
    parts = (text or reading.first_line, reading.fields.get("when_to_use"))
    return _lines_joined(" - ".join(filter(None, parts)))


def _command_entries(home: Home) -> Iterator[_Entry]:
    if plugins.manifest_fault(home):
        return
    prefix = f"{home.plugin}:" if home.plugin else ""
    for command in home.commands:
        if (text := _command_text(command, home)) is not None:
            order = (2 if home.plugin else 1, prefix, *_by_dictionary(command.name))
            name = frontmatter.read(command.text).fields.get("name", command.name)
            alias = prefix + name if home.plugin and name != command.name else ""
            yield _Entry(order, prefix + command.name, text, alias)


def _plugin_folder(home: Home, files: "AgentFiles") -> str:
    return files.plugin_folder(home, files.plugins, plugins.MANIFEST, plugins.staged_manifest(home))


def _stage_commands(home: Home, files: "AgentFiles") -> None:
    """Each goes where its name comes from, wherever the manifest keeps it. Bodies are stubs."""
    for command in home.commands:
        parent = _plugin_folder(home, files) if home.plugin else f"{files.project}/.claude"
        reading = frontmatter.read(command.text)
        header = inert_header(reading.header, home.folder / command.place)
        if command.description:
            header = f"---\ndescription: {json.dumps(command.description)}\n---\n"
        lead = "" if reading.fields.get("description") else reading.first_line
        files.add_command(f"{parent}/commands", command.name.split(":"), f"{header}\n{lead}")


def _listed(skill: Skill, shown: str, text: str) -> Listed:
    if not shown or not _lines_joined(skill.full_text).startswith(text):
        return Listed(name=skill.name, shown=shown, state="hidden")
    is_whole = shown == _lines_joined(skill.full_text)
    return Listed(name=skill.name, shown=shown, state="whole" if is_whole else "cut")


def _by_dictionary(name: str) -> tuple[str, str]:
    """Punctuation first, and case only for ties."""
    return name.lower().replace("_", " "), name.swapcase()


def _room(entries: Sequence[_Entry], budget: int, built_ins: bool) -> int:
    """What is left for descriptions: names are never dropped."""
    names = {entry.name for entry in entries}
    labels = sum(_label_cost(entry, names) for entry in entries) - 1
    return budget - labels - (_BUILT_IN_CHARS if built_ins else 0)


def _label_cost(entry: _Entry, names: set[str]) -> int:
    has_alias = entry.alias and entry.alias not in names
    return _width(f"- {entry.name} ({entry.alias})\n" if has_alias else f"- {entry.name}\n")


def _lines_joined(text: str) -> str:
    return " ".join(text.strip().splitlines())


def _capped(text: str) -> str:
    return text if len(text) <= _ENTRY_CHARS else text[: _ENTRY_CHARS - 1] + "…"


def _cost(text: str) -> int:
    return len(": ") + _width(text) if text else 0


def _width(text: str) -> int:
    """Terminal columns after escaping, which is what Claude Code counts."""
    text = text.replace("<", "&lt;").replace(">", "&gt;")
    others = _NOT_ASCII.findall(text)
    narrow = len(text) - len(others)
    return narrow + sum(
        2 if unicodedata.east_asian_width(character) in "WF" else 1
        for character in others
        if unicodedata.category(character) not in ("Mn", "Me", "Cf")
    )


LAYOUT = ClaudeLayout()
