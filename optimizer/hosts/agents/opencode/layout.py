"""Where opencode looks for skills, and which it lists."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING

from optimizer.core.collection import Skill
from optimizer.hosts.agents.layout import ANY_DEPTH, STUB_KEY, AgentLayout, StubSetup, is_installed

if TYPE_CHECKING:
    from optimizer.hosts.agents.staging import AgentFiles

_FOLDERS = (".agents/skills", ".opencode/skills", ".opencode/skill", ".claude/skills")


class OpencodeLayout(AgentLayout):
    title = "opencode"
    folders = dict.fromkeys(_FOLDERS, ANY_DEPTH)
    instruction_files = ("AGENTS.md", "CLAUDE.md")
    setup = (".opencode", ".agents", "opencode.json", "opencode.jsonc")
    signs = (".opencode", "opencode.json", "opencode.jsonc")
    skips = frozenset(
        {
            *("file-name", "late-frontmatter", "line-ends", "no-name"),
            *("yaml-broken", "yaml-star", "yaml-symbol"),
        }
    )
    session_variables = (
        "OPENCODE|OPENCODE_(PID|CLIENT|DB|PERMISSION|AUTO_SHARE|DISABLE_PROJECT_CONFIG)",
    )

    def looks_in(self, parts: Sequence[str], depth: int) -> bool:
        return True

    def staged_folder(self, skill: Skill, files: "AgentFiles") -> str:
        if is_installed(skill) and self.place_of(skill) is None:
            return super().staged_folder(skill, files)
        # The switch that hides the user's skills hides the project's too, so the driver names one
        # folder to it. And it would download its plugin kit into a staged `.opencode`.
        return files.installed(skill, f"{files.project}/{_FOLDERS[0]}")

    def stub_setup(self, url: str) -> StubSetup:
        provider = {"anthropic": {"options": {"baseURL": f"{url}/v1", "apiKey": STUB_KEY}}}
        return StubSetup(
            {"OPENCODE_DISABLE_MODELS_FETCH": "1", "npm_config_offline": "true"},
            {".config/opencode/opencode.json": json.dumps({"provider": provider})},
            "anthropic/claude-sonnet-4-5",
        )


LAYOUT = OpencodeLayout()
