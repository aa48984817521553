"""Gemini CLI."""

import json
from pathlib import Path

import tomli_w
from dotenv import dotenv_values

from optimizer.core.errors import HostError
from optimizer.hosts.agents.base import CONFIG, PROJECT, Agent, AgentJob
from optimizer.hosts.agents.gemini.events import WRITING_TOOLS, GeminiTranscript
from optimizer.hosts.agents.settings import Settings, merged, only, read_settings, section
from optimizer.hosts.agents.transcript import (
    Transcript,
)
from optimizer.hosts.folders import Content, Link
from optimizer.hosts.key_variables import KeyVariables

HOME = f"{CONFIG}/.gemini"

_LOGIN_FILES = ("oauth_creds.json", "google_accounts.json", "gemini-credentials.json")
_ROUTES = {
    "gemini-api-key": "your Gemini API key",
    "oauth-personal": "your Google login",
    "vertex-ai": "your Google Vertex AI account",
}
_BUILT_IN_SKILLS = ("skill-creator", "antigravity-support")
# Leaving plan mode without a terminal would approve every tool.
_NEVER = ("run_shell_command", "web_fetch", "save_memory", "exit_plan_mode")
_NOT_WHEN_LEAN = ("google_web_search", "enter_plan_mode", "update_topic", "invoke_agent")


class GeminiCli(Agent):
    program_name = "gemini"
    title = "Gemini CLI"
    package = "@google/gemini-cli"
    tested_versions = ("0.72.0",)
    keys = KeyVariables("GEMINI_API_KEY", r"GOOGLE_(API_KEY|APPLICATION_CREDENTIALS|GENAI_USE_\w+)")
    login_help = (
        "Set GEMINI_API_KEY or use Vertex AI, and choose that under /auth in `gemini`. Google "
        "accepts a sign-in only with a Gemini Code Assist licence, not from a personal account."
    )
    request_bytes = (35_500, 30_000, 23_000)
    steering = r"GOOGLE_.*(BASE_URL|USE_VERTEXAI|USE_GCA)|CODE_ASSIST_ENDPOINT"

    async def prepare(self, scratch: Path) -> None:
        home = Path(self.env.get("GEMINI_CLI_HOME") or Path.home()).absolute()
        settings = read_settings(home / ".gemini" / "settings.json", comments=True)
        for file in (home / ".gemini" / ".env", home / ".env"):
            if file.is_file():
                values = dotenv_values(file, encoding="utf-8", interpolate=False).items()
                wanted = {k: v for k, v in values if v and k.startswith(("GEMINI_", "GOOGLE_"))}
                self.env = {**wanted, **self.env}
                break
        self._logins = [home / ".gemini" / name for name in _LOGIN_FILES]
        self._logins = [file for file in self._logins if file.is_file()]
        auth = section(settings, "security", "auth")
        method = auth.get("selectedType") or self._method_from_variables()
        if not method:
            raise HostError(f"Gemini CLI is not logged in. {self.login_help}")
        self.route = _ROUTES.get(method, f"your Gemini CLI login ({method})")
        if method == "gemini-api-key" and self.env.get("GEMINI_API_KEY"):
            self.route = "GEMINI_API_KEY"
        self.settings = {
            **only(settings, ("modelConfigs", "privacy")),
            "security": {"auth": {**auth, "selectedType": method}},
        }
        self.withhold_keys("anthropic", "openai")
        named = self.env.get("GEMINI_MODEL") or section(settings, "model").get("name", "")
        self.model = self.model or str(named)

    def _method_from_variables(self) -> str | None:
        if self.env.get("GOOGLE_GENAI_USE_GCA") == "true":
            return "oauth-personal"
        if self.env.get("GOOGLE_GENAI_USE_VERTEXAI") == "true":
            return "vertex-ai"
        return "gemini-api-key" if self.env.get("GEMINI_API_KEY") else None

    def files(self, job: AgentJob) -> dict[str, Content]:
        self.refuse_shell(job)
        settings: Settings = {
            "general": {"maxAttempts": 1, "enableAutoUpdate": False},
            "model": {"maxSessionTurns": job.max_turns},
            "hooksConfig": {"enabled": False},
            "skills": {"enabled": job.purpose != "text"},
        }
        if self.spec.lean:
            settings["skills"]["disabled"] = [n for n in _BUILT_IN_SKILLS if n not in job.skills]
        return {
            f"{HOME}/settings.json": json.dumps(merged(self.settings, settings)),
            f"{HOME}/policies/run.toml": tomli_w.dumps({"rule": self._rules(job)}),
            # The first `.env` that it finds on the way up is the only one that it reads.
            f"{PROJECT}/.gemini/.env": "",
            **{f"{HOME}/{file.name}": Link(file) for file in self._logins},
        }

    def _rules(self, job: AgentJob) -> list[Settings]:
        allowed, denied = ["activate_skill"], list(_NEVER)
        (allowed if job.purpose == "work" else denied).extend(WRITING_TOOLS)
        if self.spec.lean:
            denied += _NOT_WHEN_LEAN
        if job.purpose == "text":
            allowed, denied = [], ["*"]
        return [
            {"toolName": tool, "decision": decision, "priority": 900}
            for decision, tools in (("allow", allowed), ("deny", denied))
            for tool in tools
        ]

    def arguments(self, job: AgentJob, root: Path) -> list[str]:
        model = ["--model", self.model] if self.model else []
        return ["--output-format", "stream-json", "--skip-trust", *model]

    def variables(self, root: Path) -> dict[str, str]:
        return {
            "GEMINI_CLI_HOME": str(root / CONFIG),
            "GEMINI_CLI_NO_RELAUNCH": "true",
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
            "NO_BROWSER": "true",
        }

    def transcript(self, job: AgentJob, root: Path) -> Transcript:
        return GeminiTranscript(job.max_turns, root / HOME / "tmp")
