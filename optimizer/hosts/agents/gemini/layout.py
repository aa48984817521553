"""Where Gemini CLI looks for skills, and which it lists."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING

from optimizer.core.collection import Skill
from optimizer.hosts.agents.layout import STUB_KEY, AgentLayout, StubSetup

if TYPE_CHECKING:
    from optimizer.hosts.agents.staging import AgentFiles


class GeminiLayout(AgentLayout):
    title = "Gemini CLI"
    folders = {".gemini/skills": 1, ".agents/skills": 1}
    instruction_files = ("GEMINI.md",)
    setup = (".gemini", ".agents")
    signs = (".gemini", "GEMINI.md")
    skips = frozenset({"file-name", "late-frontmatter", "line-ends", "no-name"})
    session_variables = ("GEMINI_(CLI|CLI_IDE_.*|SANDBOX|SYSTEM_MD|WRITE_SYSTEM_MD)",)

    def stage(self, skills: Sequence[Skill], files: "AgentFiles") -> None:
        super().stage(skills, files)
        if not files.real_bodies:
            # Git ignores the staged skills. The model may still read one, as it could the author's.
            settings = {"context": {"fileFiltering": {"respectGitIgnore": False}}}
            files.files[f"{files.project}/.gemini/settings.json"] = json.dumps(settings)

    def stub_setup(self, url: str) -> StubSetup:
        settings = {"privacy": {"usageStatisticsEnabled": False}}
        return StubSetup(
            {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": STUB_KEY},
            {".gemini/settings.json": json.dumps(settings)},
            "gemini-2.5-pro",  # with none, its first request only chooses a model
        )


LAYOUT = GeminiLayout()
