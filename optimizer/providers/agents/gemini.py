"""Gemini CLI."""

import json
from pathlib import Path

import tomli_w
from dotenv import dotenv_values

from optimizer.errors import HostError
from optimizer.model.observation import Usage
from optimizer.providers.agents.base import CONFIG, PROJECT, Agent, Job
from optimizer.providers.agents.settings import Settings, merged, only, read_settings, section
from optimizer.providers.agents.transcript import (
    Event,
    Failure,
    FailureKind,
    Step,
    Transcript,
    UnknownEventError,
    api_failure,
)
from optimizer.providers.folders import Content, Link

HOME = f"{CONFIG}/.gemini"

_LOGIN_FILES = ("oauth_creds.json", "google_accounts.json", "gemini-credentials.json")
_ROUTES = {
    "gemini-api-key": "your Gemini API key",
    "oauth-personal": "your Google login",
    "vertex-ai": "your Google Vertex AI account",
}
_BUILT_IN_SKILLS = ("skill-creator", "antigravity-support")
_WRITING_TOOLS = ("write_file", "replace")
# Leaving plan mode without a terminal would approve every tool.
_NEVER = ("run_shell_command", "web_fetch", "save_memory", "exit_plan_mode")
_NOT_WHEN_LEAN = ("google_web_search", "enter_plan_mode", "update_topic")
# It exits with the HTTP status, of which only the low byte survives on POSIX.
_STATUSES = {status % 256: status for status in (401, 402, 403, 404, 429, 500, 502, 503, 504)}
_AUTH_EXIT, _CONFIG_EXIT = 41, 52


class GeminiCli(Agent):
    program_name = "gemini"
    title = "Gemini CLI"
    package = "@google/gemini-cli"
    tested_version = "0.72.0"
    login_help = "Run `gemini` once to sign in, or set GEMINI_API_KEY."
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

    def files(self, job: Job) -> dict[str, Content]:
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

    def _rules(self, job: Job) -> list[Settings]:
        allowed, denied = ["activate_skill"], list(_NEVER)
        (allowed if job.purpose == "work" else denied).extend(_WRITING_TOOLS)
        if self.spec.lean:
            denied += [*_NOT_WHEN_LEAN, *([] if job.subagents else ["invoke_agent"])]
        if job.purpose == "text":
            allowed, denied = [], ["*"]
        return [
            {"toolName": tool, "decision": decision, "priority": 900}
            for decision, tools in (("allow", allowed), ("deny", denied))
            for tool in tools
        ]

    def arguments(self, job: Job, root: Path) -> list[str]:
        model = ["--model", self.model] if self.model else []
        return ["--output-format", "stream-json", "--skip-trust", *model]

    def variables(self, root: Path) -> dict[str, str]:
        return {
            "GEMINI_CLI_HOME": str(root / CONFIG),
            "GEMINI_CLI_NO_RELAUNCH": "true",
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
            "NO_BROWSER": "true",
        }

    def transcript(self, job: Job, root: Path) -> Transcript:
        return GeminiTranscript(job.max_turns)


class GeminiTranscript(Transcript):
    def __init__(self, max_turns: int) -> None:
        super().__init__(max_turns)
        self._calls: dict[str, Event] = {}
        self._pieces: list[str] = []
        self._complaint = ""
        self._failed = False

    def read(self, event: Event) -> None:
        match event["type"]:
            case "init":
                self.model = event.get("model")
            case "message":
                self._pieces += [event["content"]] if event["role"] == "assistant" else []
            case "tool_use":
                self._flush()
                self._calls[event["tool_id"]] = event
                self.call(event["tool_name"])
            case "tool_result":
                if event["status"] == "success":
                    self._read_call(self._calls[event["tool_id"]])
            case "error":
                self._complaint = event["message"]
            case "result":
                self._read_result(event)
            case _:
                raise UnknownEventError

    def _read_call(self, call: Event) -> None:
        parameters = call["parameters"]
        match call["tool_name"]:
            case "activate_skill":
                self.steps.append(Step("skill", parameters["name"]))
            case "invoke_agent":
                self.steps.append(Step("agent", parameters["agent_name"]))
            case "read_file":  # the event leaves the file's text out
                self.steps.append(Step("file", parameters["file_path"]))

    def _read_result(self, event: Event) -> None:
        stats, error = event.get("stats") or {}, event.get("error") or {}
        self.usage = Usage(
            input_tokens=stats.get("input_tokens"),
            output_tokens=stats.get("output_tokens"),
            cache_read_tokens=stats.get("cached"),
        )
        if models := stats.get("models"):  # a small model may have chosen the one that answered
            self.model = max(models, key=lambda name: models[name].get("input_tokens", 0))
        self.complete = event["status"] == "success"
        self.out_of_turns = error.get("type") == "FatalTurnLimitedError"
        self._failed = not (self.complete or self.out_of_turns)
        self._complaint = error.get("message") or self._complaint

    def _flush(self) -> None:
        self.say("".join(self._pieces))
        self._pieces.clear()

    def finish(self, returncode: int | None, stderr: str) -> None:
        self._flush()
        if self.failure:
            return
        if returncode in (_AUTH_EXIT, _CONFIG_EXIT):
            kind: FailureKind = "login" if returncode == _AUTH_EXIT else "setup"
            self.failure = Failure(kind, self._complaint or stderr)
        elif self._failed and "empty response" in self._complaint:
            self.complete = True
        elif self._failed:
            self.failure = api_failure(self._complaint, _STATUSES.get((returncode or 0) % 256))
            self.throttled = self.failure.kind == "rate_limit"
