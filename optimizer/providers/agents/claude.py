"""Claude Code."""

import json
import re
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from optimizer.config import Price
from optimizer.errors import HostError
from optimizer.model.observation import Usage
from optimizer.providers.agents.base import CONFIG, PLUGINS, Agent, Job
from optimizer.providers.agents.claude_events import ClaudeTranscript
from optimizer.providers.agents.settings import (
    Settings,
    only,
    passed_on,
    read_settings,
    section,
)
from optimizer.providers.agents.transcript import Transcript
from optimizer.providers.folders import Content
from optimizer.providers.prices import cost_of

_SETTINGS_FILE = "claude-settings.json"
_CARRIED = (
    *("apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh"),
    *("model", "modelOverrides", "effortLevel", "alwaysThinkingEnabled"),
    *("skillListingBudgetFraction", "skillListingMaxDescChars"),
)
_CLOUDS = {
    "CLAUDE_CODE_USE_BEDROCK": "your Amazon Bedrock account",
    "CLAUDE_CODE_USE_MANTLE": "your Amazon Bedrock account",
    "CLAUDE_CODE_USE_ANTHROPIC_AWS": "your AWS account",
    "CLAUDE_CODE_USE_VERTEX": "your Google Vertex AI account",
    "CLAUDE_CODE_USE_FOUNDRY": "your Microsoft Foundry account",
}
_KEYS = ("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY")
_LOGIN = "your Claude login"
_TOKEN = "your Claude subscription (CLAUDE_CODE_OAUTH_TOKEN)"
_LOGIN_SKILL_CHARS = 464  # a stored login brings one more built-in skill
# Tools that reach past the run, and that Claude Code would use without asking.
_FAR_REACHING = (
    *("Artifact", "CronCreate", "CronDelete", "EnterWorktree", "ListAgents", "Monitor"),
    *("PushNotification", "RemoteTrigger", "ScheduleWakeup", "SendMessage", "WebFetch", "Workflow"),
)
_INSTRUCTION_FILES = ("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", ".claude/CLAUDE.md")
# The dearest rates that each family has had lately, for models that the price table lacks.
_FAMILY_PRICES = {"fable": (10, 50), "opus": (5, 25), "sonnet": (3, 15), "haiku": (1, 5)}
_OLDER_MODEL = re.compile(r"claude-3|(sonnet|haiku)-4|opus-4(?!-[7-9]\b)")
_TRIGGER_RUN_DOLLARS_A_TURN = 0.5


class ClaudeCode(Agent):
    program_name = "claude"
    title = "Claude Code"
    package = "@anthropic-ai/claude-code"
    tested_version = "2.1.358"
    login_help = "Run `claude auth login`, or set ANTHROPIC_API_KEY or CLAUDE_CODE_OAUTH_TOKEN."
    steering = (
        r"ANTHROPIC_.*(URL|MODEL|BETAS)|CLAUDE_CODE_(USE_.*|.*CONTEXT.*|EFFORT_LEVEL)"
        r"|MAX_THINKING_TOKENS|SLASH_COMMAND_TOOL_CHAR_BUDGET"
    )

    async def prepare(self, scratch: Path) -> None:
        home = Path(self.env.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")
        settings = read_settings(home / "settings.json")
        self.settings = only(settings, _CARRIED)
        configured = {name: str(value) for name, value in section(settings, "env").items()}
        # A key in Claude Code's own settings is meant for it. One in the shell may not be.
        loose = [name for name in _KEYS if self.env.get(name) and name not in configured]
        self.login = self.withhold_keys("anthropic", "openai")
        self.env.update(passed_on(configured))
        self.model = self.model or self.env.get("ANTHROPIC_MODEL") or str(settings.get("model", ""))
        if self.spec.listing_budget:
            self.env["SLASH_COMMAND_TOOL_CHAR_BUDGET"] = str(self.spec.listing_budget)

        if route := self._route():
            self.route = route
            if route in loose and (home / ".credentials.json").exists():
                self.warnings.append(
                    f"Claude Code will bill {route}, not your Claude login. "
                    "Unset it to use the login."
                )
        elif await self._is_logged_in(home, scratch):
            self.route, self.observe_only = _LOGIN, True
        elif withheld := only(self.login, _KEYS):
            self.env.update(withheld)
            self.route, self.observe_only = next(iter(withheld)), False
            self.warnings.append(
                f"Claude Code has no login, so {self.route} pays for its runs too."
            )
        else:
            raise HostError(f"Claude Code is not logged in. {self.login_help}")

    def _route(self) -> str | None:
        """Who pays, in Claude Code's order of precedence; None if only a stored login could."""
        for name, route in _CLOUDS.items():
            if self._is_on(name):
                return route
        routes = [name for name in _KEYS if self.env.get(name)]
        if self.settings.get("apiKeyHelper"):
            routes.append("the key from your apiKeyHelper")
        if self.env.get("CLAUDE_CODE_OAUTH_TOKEN"):
            routes.append(_TOKEN)
        return routes[0] if routes else None

    async def _is_logged_in(self, home: Path, scratch: Path) -> bool:
        if (home / ".credentials.json").exists():
            return True
        # The question writes in the config folder, so it is put about the user's own only where
        # that may hold a login of another kind: the macOS Keychain's, or a Console key.
        state = Path(self.env.get("CLAUDE_CONFIG_DIR") or Path.home()) / ".claude.json"
        console_key = state.is_file() and b'"primaryApiKey"' in state.read_bytes()
        self.observe_only = console_key or sys.platform == "darwin"
        answer = await self.ask(["auth", "status"], scratch)
        with suppress(ValueError, AttributeError):
            return json.loads(answer.stdout).get("loggedIn") is not False
        return True  # the first run will tell

    def _is_on(self, name: str) -> bool:
        return self.env.get(name, "").lower() in ("1", "true", "yes", "on")

    def listing_budget(self, *, project: bool, plugins: bool) -> int:
        extra = self.route == _LOGIN and not self.spec.lean
        return max(self._whole_budget() - _LOGIN_SKILL_CHARS * extra, 1)

    def _whole_budget(self) -> int:
        """Characters: a share of the model's context window."""
        if (fixed := self.env.get("SLASH_COMMAND_TOOL_CHAR_BUDGET", "")).isdecimal():
            return int(fixed)
        alias = (self.model or "opus").removesuffix("[1m]").upper()
        model = self.env.get(f"ANTHROPIC_DEFAULT_{alias}_MODEL", "") + self.model
        older = bool(_OLDER_MODEL.search(model))
        wide = ("[1m]" in model or not older) and not self._is_on("CLAUDE_CODE_DISABLE_1M_CONTEXT")
        fraction = self.settings.get("skillListingBudgetFraction")
        share = fraction if isinstance(fraction, int | float) else 0.01
        return round((1_000_000 if wide else 200_000) * share * (4 if older else 3))

    def price(self, model: str, usage: Usage) -> float | None:
        known = super().price(model, usage)
        name = "opus" if model in ("", "default", "best") else model.lower()
        family = next((family for family in _FAMILY_PRICES if family in name), None)
        if known is not None or family is None:
            return known
        rates = Price(input=_FAMILY_PRICES[family][0], output=_FAMILY_PRICES[family][1])
        return cost_of("claude", usage, {"claude": rates})

    def files(self, job: Job) -> dict[str, Content]:
        settings: Settings = {
            **self.settings,
            "disableAllHooks": True,
            "disableSkillShellExecution": True,
            "claudeMdExcludes": _instructions_above(job.workspace),
            "permissions": self._permissions(job),
        }
        if self.spec.lean:
            settings |= {
                "disableBundledSkills": True,
                "skillOverrides": {"plugin-authoring": "off"},
            }
        if job.allow_shell:
            settings["sandbox"] = {
                "enabled": True,
                "failIfUnavailable": True,
                "autoAllowBashIfSandboxed": True,
                "allowUnsandboxedCommands": False,
            }
        return {_SETTINGS_FILE: json.dumps(settings)}

    def _permissions(self, job: Job) -> Settings:
        # In `dontAsk` mode a tool under `ask` stays on offer, and every call to it is denied.
        permissions = {"ask": [*_FAR_REACHING, *(["Skill", "Agent"] if self.observe_only else [])]}
        if job.purpose == "work":
            permissions["allow"] = ["Edit(./**)"]
            permissions["deny"] = ["PowerShell", *([] if job.allow_shell else ["Bash"])]
        return permissions

    def arguments(self, job: Job, root: Path) -> list[str]:
        arguments = [
            *("-p", "--output-format", "stream-json", "--verbose", "--no-session-persistence"),
            *("--setting-sources", "project", "--strict-mcp-config"),
            *("--settings", str(root / _SETTINGS_FILE), "--permission-mode", "dontAsk"),
            *("--max-turns", str(job.max_turns)),
            *(["--model", self.model] if self.model else []),
        ]
        if job.plugins:
            for plugin in sorted((root / PLUGINS).iterdir()):
                arguments += ["--plugin-dir", str(plugin)]
            arguments += ["--add-dir", str(root / PLUGINS)]
        if job.purpose == "text":
            arguments += ["--disable-slash-commands", "--tools", ""]
        elif job.purpose == "trigger":
            arguments += [
                "--max-budget-usd",
                f"{_TRIGGER_RUN_DOLLARS_A_TURN * (job.max_turns + 1)}",
            ]
            if self.spec.lean:
                arguments += ["--tools", "Skill,Read,Glob,Grep" + ",Agent" * job.subagents]
        return arguments

    def variables(self, root: Path) -> dict[str, str]:
        return {
            # A stored login lives in the user's own config folder, or is found by its path.
            **({} if self.observe_only else {"CLAUDE_CONFIG_DIR": str(root / CONFIG)}),
            "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
            "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
            "CLAUDE_CODE_MAX_RETRIES": "2",
            "DISABLE_AUTOUPDATER": "1",
            "ENABLE_CLAUDEAI_MCP_SERVERS": "false",
        }

    def stdin(self, job: Job, prompt: str) -> str:
        # A slash command needs no permission: it would change the user's counts or settings.
        if prompt.lstrip().startswith("/") and (self.observe_only or job.purpose == "text"):
            return f"\N{ZERO WIDTH SPACE}{prompt}"
        return prompt

    def transcript(self, job: Job, root: Path) -> Transcript:
        return ClaudeTranscript(job.max_turns)


def _instructions_above(workspace: Path | None) -> list[str]:
    """Patterns for the files that Claude Code would read in parent folders, past any git root."""
    nearest = workspace.parent if workspace else Path(tempfile.gettempdir()).resolve()
    return [
        re.sub(r"[][(){}!+@*|\\]", "?", folder.as_posix().rstrip("/")) + f"/{name}"
        for folder in (nearest, *nearest.parents)
        for name in (*_INSTRUCTION_FILES, ".claude/rules/**")
    ]
