"""Where Codex looks for skills, and what it lists of them."""

import json
import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from optimizer.core.collection import Home, Listed, Skill
from optimizer.core.errors import InputError
from optimizer.core.text import one_line
from optimizer.hosts.agents.codex.budget import BYTES_PER_TOKEN, ENTRY_CHARS, share, size, tokens
from optimizer.hosts.agents.layout import (
    STUB_KEY,
    Budget,
    BudgetedLayout,
    Obstacle,
    StubSetup,
    homes_of,
    is_installed,
)
from optimizer.hosts.agents.plugin_roots import outside_roots
from optimizer.skills.frontmatter import read_frontmatter
from optimizer.skills.plugins import MANIFEST_FOLDERS

if TYPE_CHECKING:
    from optimizer.hosts.agents.staging import AgentFiles

_DEPTH = 6
# Bytes of the line without its description, and characters of the description.
_BUILT_INS = [(bare, "x" * n) for bare, n in ((41, 570), (47, 624), (51, 106), (55, 225))]
_ENTRY = re.compile(r"^- (\S.*?):?(?:: (.*?))? ?\(file: [^\n]*\)$", re.MULTILINE)
# It makes a skill of a plugin's command, unless that is long or needs Claude Code's templating.
_TEMPLATING = re.compile(r"\$ARGUMENTS|\$\d|\{\{|! ?`|(?<!\S)@\S")
_LONGEST_COMMAND = 4_000


class _Line(NamedTuple):
    is_plugin: bool
    name: str
    folder: str
    description: str
    skill: Skill | None = None
    """None for a plugin's command."""

    @property
    def parts(self) -> tuple[int, str]:
        """Its bytes without its description, and that description."""
        text = one_line(self.description)
        if len(text) > ENTRY_CHARS:
            text = text[: ENTRY_CHARS - 3] + "..."
        return size(f"- {self.name}: (file: r0/{self.folder}/SKILL.md)\n"), text


class CodexLayout(BudgetedLayout):
    title = "Codex"
    folders = {".agents/skills": _DEPTH, ".codex/skills": _DEPTH}
    instruction_files = ("AGENTS.md",)
    setup = (".agents", ".codex")
    signs = (".codex", ".codex-plugin")
    skips = frozenset(
        {
            *("file-name", "linked-file", "explicit-only", "bom", "late-frontmatter", "line-ends"),
            *("long-name", "odd-metadata", "yaml-broken", "yaml-colon-lines", "yaml-star"),
        }
    )
    session_variables = (
        "CODEX_(SANDBOX.*|THREAD_ID|SESSION_ID|CI|SQLITE_HOME|EXEC_SERVER_URL|INTERNAL_.*)",
    )
    budgets = (
        Budget("codex", 5_440, "with descriptions switched on; by default it lists names only"),
    )
    unit = "tokens"
    entry_chars = ENTRY_CHARS
    cuts_tails = True
    more_room = "raise `skills.max_context_tokens` in Codex's config.toml"

    def obstacle(self, skill: Skill) -> Obstacle | None:
        return super().obstacle(skill) or _outside_roots(skill)

    def listing(self, skills: Sequence[Skill], budget: int | None, built_ins: bool) -> list[Listed]:
        """Every description loses its tail; if even the names do not fit, the last are dropped."""
        lines, first = self._lines(skills), _BUILT_INS if built_ins else []
        kept = share([*first, *(line.parts for line in lines)], budget or self.budgets[0].size)
        return [
            _listed(line.skill, text)
            for line, text in zip(lines, kept[len(first) :], strict=True)
            if line.skill and text is not None
        ]

    def entry_cost(self, skill: Skill) -> int:
        return tokens(*self._line(skill).parts)

    def room(
        self, own: Sequence[Skill], others: Sequence[Skill], budget: int, built_ins: bool
    ) -> int:
        names, texts = {skill.name for skill in own}, ""
        room = budget * BYTES_PER_TOKEN
        if built_ins:
            room -= sum(tokens(*parts) for parts in _BUILT_INS) * BYTES_PER_TOKEN
        for line in self._lines([*own, *others]):
            if line.skill and line.skill.name in names:
                # It has a space after its description, and is rounded up to a whole token.
                room -= line.parts[0] + BYTES_PER_TOKEN
                texts += line.description
            else:
                room -= tokens(*line.parts) * BYTES_PER_TOKEN
        return room * len(texts) // size(texts) if texts else room

    def stage(self, skills: Sequence[Skill], files: "AgentFiles") -> None:
        for home in homes_of(skills):
            for name, description in _command_skills(home):
                header = f"---\nname: {name}\ndescription: {json.dumps(description)}\n---\n"
                files.add_command(_plugin_folder(home, files), [name, "SKILL"], header)
        for skill in skills:
            if skill.kind == "agent" or self.skips_original(skill) or _outside_roots(skill):
                continue
            folder = self.staged_folder(skill, files)
            if skill.home and skill.plugin:
                folder = posixpath.dirname(f"{_plugin_folder(skill.home, files)}/{skill.places[0]}")
            folder = files.add_skill(skill, folder)
            if "explicit-only" in skill.traits:
                policy = "policy:\n  allow_implicit_invocation: false\n"
                files.files[f"{folder}/agents/openai.yaml"] = policy
            files.know(skill, skill.qualified(skill.bare_name))

    def stub_setup(self, url: str) -> StubSetup:
        import tomli_w

        config = {
            **_listing_settings(),
            "model_provider": "stub",
            "model_providers": {
                "stub": {"name": "stub", "base_url": f"{url}/v1", "env_key": "STUB_KEY"}
            },
            **{key: {"enabled": False} for key in ("analytics", "feedback")},
        }
        return StubSetup({"STUB_KEY": STUB_KEY}, {".codex/config.toml": tomli_w.dumps(config)})

    def read_listing(self, request: str) -> list[tuple[str, str]]:
        listing = request.partition("<skills_instructions>")[2]
        return _ENTRY.findall(listing.partition("</skills_instructions>")[0])

    def _line(self, skill: Skill) -> _Line:
        folder = skill.folder or skill.bare_name
        if skill.plugin and skill.places:
            folder = posixpath.dirname(f"{skill.plugin}/{skill.places[0]}")
        elif is_installed(skill) and (place := self.place_of(skill)):
            folder = "/".join(place.split("/")[2:-1])
        name = skill.qualified(skill.bare_name)
        return _Line(bool(skill.plugin), name, folder, skill.description, skill)

    def _lines(self, skills: Sequence[Skill]) -> list[_Line]:
        lines = [self._line(skill) for skill in skills if self.obstacle(skill) is None]
        for home in homes_of(skills):
            lines += [
                _Line(True, f"{home.plugin}:{name}", f"{home.plugin}/{name}", description)
                for name, description in _command_skills(home)
            ]
        return sorted(lines, key=lambda line: (line.is_plugin, line.name))


def _listing_settings() -> dict[str, object]:
    from optimizer.hosts.agents.settings import merged, only, read_settings, section

    home = Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")
    config = read_settings(home / "config.toml")
    config = merged(config, section(config, "profiles", str(config.get("profile"))))
    return {
        **only(config, ("model", "model_context_window")),
        "skills": only(section(config, "skills"), ["max_context_tokens"]),
        "features": only(section(config, "features"), ["omit_skill_descriptions"]),
    }


def _outside_roots(skill: Skill) -> Obstacle | None:
    return outside_roots(skill, MANIFEST_FOLDERS)


def _command_skills(home: Home) -> Iterator[tuple[str, str]]:
    """The name and description of each skill that it makes of a plugin's commands."""
    if not home.plugin:
        return
    for command in home.commands:
        try:
            front = read_frontmatter(command.text, home.folder / command.place)
        except InputError:
            continue
        description, body = front.fields.get("description"), command.text[front.body_start :]
        is_plain = size(command.text) <= _LONGEST_COMMAND and not _TEMPLATING.search(body)
        if description and description.value and is_plain:
            words = re.findall(r"[a-z0-9]+", command.name.lower())
            yield "-".join(["source", "command", *words]), description.value


def _plugin_folder(home: Home, files: "AgentFiles") -> str:
    """Among the user's skills, which come after the project's as plugins do."""
    manifest = {"name": home.plugin, "version": "1.0.0"}
    return files.plugin_folder(
        home, f"{files.config}/skills", ".codex-plugin/plugin.json", manifest
    )


def _listed(skill: Skill, shown: str) -> Listed:
    if shown == one_line(skill.description):
        return Listed(name=skill.name, shown=shown, state="whole")
    return Listed(name=skill.name, shown=shown, state="cut" if shown else "hidden")


LAYOUT = CodexLayout()
