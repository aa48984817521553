"""Where GitHub Copilot CLI looks for skills and subagents, and what it lists of them."""

import html
import json
import re
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from optimizer.core.collection import Header, Home, Listed, Skill
from optimizer.hosts.agents.claude import frontmatter
from optimizer.hosts.agents.layout import (
    ANY_DEPTH,
    STUB_KEY,
    Budget,
    BudgetedLayout,
    Obstacle,
    StubSetup,
    homes_of,
    is_installed,
    manual_obstacle,
    users_variables,
)
from optimizer.hosts.agents.plugin_roots import outside_roots, skill_roots
from optimizer.skills.inert import inert_header

if TYPE_CHECKING:
    from optimizer.hosts.agents.staging import AgentFiles

_LONGEST_DESCRIPTION = 1_024
_ENTRY = (
    "<skill>\n  <name>{}</name>\n  <description>{}</description>\n"
    "  <location>{}</location>\n</skill>\n"
)
_MANIFEST_FOLDERS = (".claude-plugin",)
_VALID_NAME = re.compile(r"[\w.:-]+", re.ASCII)
_NAMES_ONLY = re.compile(r"^Additional skills available \(invoke by name\): (.*)$", re.MULTILINE)


class CopilotLayout(BudgetedLayout):
    title = "GitHub Copilot CLI"
    folders = dict.fromkeys((".github/skills", ".agents/skills", ".claude/skills"), ANY_DEPTH)
    instruction_files = ("AGENTS.md", "CLAUDE.md", "GEMINI.md", ".github/copilot-instructions.md")
    setup = (
        *(".github/skills", ".github/agents", ".github/hooks", ".github/extensions"),
        *(".github/copilot", ".github/mcp.json", ".github/lsp.json", ".agents", ".mcp.json"),
    )
    signs = (".github/skills", ".github/agents", ".github/copilot-instructions.md")
    skips = frozenset(
        {
            *("file-name", "late-frontmatter", "line-ends", "long-name", "yaml-broken"),
            *("yaml-colon-lines", "yaml-loose", "yaml-star", "yaml-symbol"),
        }
    )
    session_variables = ("COPILOT_(ALLOW_ALL|ASSISTED_APPROVAL|(CUSTOM_INSTRUCTIONS|SKILLS)_DIRS)",)
    budgets = (Budget("copilot", 15_000, "later skills show by name only"),)
    unit = "characters"
    entry_chars = _LONGEST_DESCRIPTION
    cuts_tails = False
    more_room = "set SKILL_CHAR_BUDGET for GitHub Copilot CLI"

    def obstacle(self, skill: Skill) -> Obstacle | None:
        if skill.kind == "agent" or skill.manual_only:
            return manual_obstacle(skill)
        if len(skill.description) > _LONGEST_DESCRIPTION:
            return Obstacle(skill.path, "its description is over 1,024 characters", "Shorten it.")
        if not _VALID_NAME.fullmatch(_name(skill)):
            remedy = "Use only a to z, digits and dashes."
            return Obstacle(skill.path, "it does not accept the characters of its name", remedy)
        return super().obstacle(skill) or _unregistered(skill) or self._inside_another(skill)

    def listing(self, skills: Sequence[Skill], budget: int | None, built_ins: bool) -> list[Listed]:
        """From the first entry that does not fit, all show by name only. Its own come last."""
        offered = [skill for skill in skills if self.obstacle(skill) is None]
        room, listed = budget or self.budgets[0].size, []
        for skill in sorted(offered, key=_order):
            if skill.kind == "skill":
                room -= self.entry_cost(skill)
            if skill.kind == "agent" or room >= 0:
                listed.append(Listed(name=skill.name, shown=skill.description, state="whole"))
            else:
                listed.append(Listed(name=skill.name, shown="", state="hidden"))
        return listed

    def entry_cost(self, skill: Skill) -> int:
        source = "plugin" if skill.plugin else "project"
        return _size(_ENTRY.format(_name(skill), _escaped(skill.description), source))

    def room(
        self, own: Sequence[Skill], others: Sequence[Skill], budget: int, built_ins: bool
    ) -> int:
        listed = [s for s in (*own, *others) if s.kind == "skill" and self.obstacle(s) is None]
        names = {skill.name for skill in own}
        texts = "".join(skill.description for skill in listed if skill.name in names)
        cost = _size(_escaped(texts))
        room = budget - sum(map(self.entry_cost, listed)) + cost
        return room * len(texts) // cost if texts else room

    def stage(self, skills: Sequence[Skill], files: "AgentFiles") -> None:
        for home in homes_of(skills):
            _stage_commands(home, files)
        for skill in skills:
            if skill.kind == "agent" and not skill.manual_only:
                files.add_subagent(skill, files.installed(skill, f"{files.project}/.claude/agents"))
                files.know(skill, skill.bare_name)
            elif skill.kind == "skill" and not self.skips_original(skill):
                folder = self.staged_folder(skill, files)
                files.add_skill(_described(skill), folder, name=_name(skill))
                files.know(skill, _name(skill))

    def skips_original(self, skill: Skill) -> bool:
        """A plugin's skills are staged side by side, wherever they lie in it."""
        is_lost = skill.plugin and (_unregistered(skill) or self._inside_another(skill))
        return bool(is_lost) or super().skips_original(skill)

    def staged_folder(self, skill: Skill, files: "AgentFiles") -> str:
        if not (skill.home and skill.plugin):
            return super().staged_folder(skill, files)
        return files.installed(skill, f"{_plugin_folder(skill.home, files)}/skills")

    def _inside_another(self, skill: Skill) -> Obstacle | None:
        folders = skill.path.parents[1 : self._depth(skill)]
        if not any((folder / "SKILL.md").is_file() for folder in folders):
            return None
        cause = "it does not look for skills inside another skill's folder"
        return Obstacle(skill.path, cause, "Move it beside that skill.", "too-deep")

    def _depth(self, skill: Skill) -> int:
        """How many folders it looks into on the way to the skill's file."""
        if skill.home and skill.plugin:
            place, (_, roots) = skill.places[0], skill_roots(skill.home, _MANIFEST_FOLDERS)
            paths = (PurePosixPath(place), *PurePosixPath(place).parents)
            return next((n for n, path in enumerate(paths) if str(path) in roots), 0)
        found = self.place_of(skill) if is_installed(skill) else None
        return found.count("/") - 2 if found else 0

    def stub_setup(self, url: str) -> StubSetup:
        variables = {
            "COPILOT_PROVIDER_BASE_URL": url,
            "COPILOT_PROVIDER_TYPE": "anthropic",
            "COPILOT_PROVIDER_API_KEY": STUB_KEY,
            "COPILOT_OFFLINE": "true",
            # It unpacks itself into the cache, which takes a while.
            **users_variables("SKILL_CHAR_BUDGET", "XDG_CACHE_HOME"),
        }
        return StubSetup(variables, {}, "claude-sonnet-4.5")

    def read_listing(self, request: str) -> list[tuple[str, str]]:
        start = request.find("<available_skills>\n")  # its prose names the tag too
        listing = "".join(request[start:].partition("</available_skills>")[:2])
        names = [name for line in _NAMES_ONLY.findall(listing) for name in line.split(", ")]
        return [*super().read_listing(listing), *((name, "") for name in names)]


def _unregistered(skill: Skill) -> Obstacle | None:
    """A plugin with no folder `skills` may be one skill."""
    if skill.home and skill.places == ("SKILL.md",) and not (skill.home.folder / "skills").exists():
        return None
    return outside_roots(skill, _MANIFEST_FOLDERS)


def _described(skill: Skill) -> Skill:
    if skill.description or not (skill.header and skill.header.text):
        return skill
    header = Header(text=_with_opening(skill.header.text, skill.body), description="")
    return skill.model_copy(update={"header": header})


def _plugin_folder(home: Home, files: "AgentFiles") -> str:
    return files.plugin_folder(home, files.plugins, "plugin.json", {"name": home.plugin})


def _stage_commands(home: Home, files: "AgentFiles") -> None:
    """It lists Claude Code's commands last, so they are rivals and take no skill's room."""
    for command in home.commands:
        parent = _plugin_folder(home, files) if home.plugin else f"{files.project}/.claude"
        reading = frontmatter.read(command.text)
        header = inert_header(reading.header, home.folder / command.place)
        if not reading.fields.get("description"):
            header = _with_opening(header, command.text.removeprefix(reading.header))
        files.add_command(f"{parent}/commands", command.name.split(":"), header)


def _with_opening(header: str, body: str) -> str:
    """With no description it lists the start of the body, which a stub would not give."""
    lines = [line.strip() for line in body.splitlines()]
    prose = [line for line in lines if line and not line.startswith("#")]
    description = json.dumps(" ".join(prose[:3])[:_LONGEST_DESCRIPTION])
    other_keys = header.partition("\n")[2] or "---\n"
    return f"---\ndescription: {description}\n{other_keys}"


def _name(skill: Skill) -> str:
    """It lists no plugin's name, so where two skills share a name, ours tells them apart."""
    return skill.name.replace(" ", "-")


def _order(skill: Skill) -> tuple[bool, bool, str]:
    return skill.kind == "agent", bool(skill.plugin), _name(skill)


def _escaped(text: str) -> str:
    return html.escape(text).replace("&#x27;", "&apos;")


def _size(text: str) -> int:
    """UTF-16 units, as JavaScript counts."""
    return len(text.encode("utf-16-le", "replace")) // 2


LAYOUT = CopilotLayout()
