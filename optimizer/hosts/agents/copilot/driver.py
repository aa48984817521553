"""GitHub Copilot CLI."""

import json
from pathlib import Path

from optimizer.core.errors import InputError
from optimizer.hosts.agents.base import CONFIG, PLUGINS, Agent, AgentJob
from optimizer.hosts.agents.copilot.events import CopilotTranscript
from optimizer.hosts.agents.settings import Settings, only, read_settings
from optimizer.hosts.agents.transcript import Transcript
from optimizer.hosts.folders import Content
from optimizer.hosts.key_variables import KeyVariables

_SPANS = f"{CONFIG}/spans.jsonl"
_CARRIED = ("model", "effortLevel", "contextTier")
# Which account is signed in, and its token where there is no keychain to hold it.
_LOGIN_KEYS = ("loggedInUsers", "lastLoggedInUser", "copilotTokens", "authTokens")
_TOKENS = ("COPILOT_GITHUB_TOKEN", "GH_TOKEN", "GITHUB_TOKEN")
_PROVIDER_KEYS = (
    *("COPILOT_PROVIDER_BEARER_TOKEN", "COPILOT_PROVIDER_API_KEY_COMMAND"),
    "COPILOT_PROVIDER_API_KEY",
)
_BUILT_IN_SKILLS = ("customize-cloud-agent", "discover-resources", "github-pr-media")


class CopilotCli(Agent):
    program_name = "copilot"
    title = "GitHub Copilot CLI"
    package = "@github/copilot"
    tested_versions = ("1.0.102",)
    keys = KeyVariables("COPILOT_GITHUB_TOKEN", "GH_TOKEN|GITHUB_TOKEN|COPILOT_PROVIDER_BASE_URL")
    login_help = "Run `copilot login`, or set COPILOT_GITHUB_TOKEN or your model provider's key."
    steering = (
        r"COPILOT_(PROVIDER_(BASE_URL|TYPE|WIRE_.*|MODEL_ID)|AUTO_TIER|DYNAMIC_RETRIEVAL_SKILLS)"
        r"|(COPILOT_)?GH_HOST|SKILL_CHAR_BUDGET"
    )
    request_bytes = (47_500, 13_000, 8_500)
    entry_bytes = 95

    async def prepare(self, scratch: Path) -> None:
        home = Path(self.env.get("COPILOT_HOME") or Path.home() / ".copilot")
        state = read_settings(home / "config.json", comments=True)
        settings = {**state, **read_settings(home / "settings.json", comments=True)}
        self.settings, self.login = only(settings, _CARRIED), only(state, _LOGIN_KEYS)
        self.withhold_keys("anthropic", "openai")
        if self.spec.listing_budget:
            self.env["SKILL_CHAR_BUDGET"] = str(self.spec.listing_budget)
        named = self.env.get("COPILOT_MODEL") or self.env.get("COPILOT_PROVIDER_MODEL_ID")
        self.model = self.model or named or str(settings.get("model", ""))
        self.route = self._route()

    def _route(self) -> str:
        if self.env.get("COPILOT_PROVIDER_BASE_URL"):
            if not self.model:
                raise InputError(
                    f"{self.title} needs a model for your own provider: write copilot:MODEL."
                )
            keys = (name for name in _PROVIDER_KEYS if self.env.get(name))
            return next(keys, "the provider at COPILOT_PROVIDER_BASE_URL")
        token = next((name for name in _TOKENS if self.env.get(name)), None)
        return f"the Copilot plan of {token}" if token else "your GitHub Copilot login"

    def listing_budget(self, *, project: bool, plugins: bool) -> int | None:
        fixed = self.env.get("SKILL_CHAR_BUDGET", "")
        return int(fixed) if fixed.isdecimal() else None

    def files(self, job: AgentJob) -> dict[str, Content]:
        self.refuse_shell(job)
        settings: Settings = {
            **self.settings,
            "disableAllHooks": True,
            "memory": False,
            "ide": {"autoConnect": False},
            "customAgents": {"defaultLocalOnly": True},
        }
        if self.spec.lean:
            settings["disabledSkills"] = [n for n in _BUILT_IN_SKILLS if n not in job.skills]
        return {
            f"{CONFIG}/settings.json": json.dumps(settings),
            f"{CONFIG}/config.json": json.dumps(self.login),
        }

    def arguments(self, job: AgentJob, root: Path) -> list[str]:
        arguments = [
            *("--output-format", "json", "--no-ask-user", "--no-auto-update"),
            *("--disable-builtin-mcps", "--no-remote-export"),
            *("--deny-tool=shell", "--deny-tool=url"),
            "--allow-tool=write" if job.purpose == "work" else "--deny-tool=write",
            *(["--model", self.model] if self.model else []),
        ]
        if job.plugins:
            for plugin in sorted((root / PLUGINS).iterdir()):
                arguments += ["--plugin-dir", str(plugin)]
        if job.purpose == "text":
            arguments.append("--available-tools=none")
        elif job.purpose == "trigger" and self.spec.lean:
            tools = "skill,view,glob,grep" + (",task" if job.subagents else "")
            arguments.append(f"--available-tools={tools}")
        return arguments

    def variables(self, root: Path) -> dict[str, str]:
        return {
            "COPILOT_HOME": str(root / CONFIG),  # this also hides ~/.agents/skills
            "COPILOT_OTEL_EXPORTER_TYPE": "file",
            "COPILOT_OTEL_FILE_EXPORTER_PATH": str(root / _SPANS),
            "OTEL_BSP_SCHEDULE_DELAY": "1",
        }

    def transcript(self, job: AgentJob, root: Path) -> Transcript:
        return CopilotTranscript(job.max_turns, root / _SPANS)
