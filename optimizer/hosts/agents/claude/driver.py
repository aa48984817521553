"""Claude Code."""

import json
import re
import sys
import tempfile
from contextlib import suppress
from copy import copy
from pathlib import Path

from optimizer.core.base import fingerprint
from optimizer.core.errors import HostError
from optimizer.core.observation import Usage
from optimizer.core.spec import Price
from optimizer.hosts.agents.base import CONFIG, PLUGINS, Agent, AgentJob
from optimizer.hosts.agents.claude.events import ClaudeTranscript
from optimizer.hosts.agents.estimates import PromptSize
from optimizer.hosts.agents.settings import (
    Settings,
    only,
    passed_on,
    read_settings,
    section,
)
from optimizer.hosts.agents.transcript import Transcript
from optimizer.hosts.folders import Content
from optimizer.hosts.key_variables import API_KEYS, KeyVariables
from optimizer.hosts.prices import cost_of

_SETTINGS_FILE = "claude-settings.json"
_HEADLESS = (
    *("-p", "--output-format", "stream-json", "--verbose"),
    *("--no-session-persistence", "--strict-mcp-config"),
)
_CARRIED = (
    *("apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh"),
    *("model", "modelOverrides", "modelSettings", "maxEffortLevel", "alwaysThinkingEnabled"),
    *("skillListingBudgetFraction", "skillListingMaxDescChars"),
)
# By `apiProvider` in `claude auth status`, in lower case.
_CLOUDS = {
    "bedrock": "your Amazon Bedrock account",
    "mantle": "your Amazon Bedrock account",
    "anthropicaws": "your AWS account",
    "anthropicgooglecloud": "your Google Cloud account",
    "vertex": "your Google Vertex AI account",
    "foundry": "your Microsoft Foundry account",
}
_KEYS = ("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY")
_LOGIN = "your Claude login"
_TOKEN = "your Claude subscription (CLAUDE_CODE_OAUTH_TOKEN)"
_LEAN_TOOLS = "Skill,Read,Glob,Grep"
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
# A session that gets this line and no prompt calls no model.
_SETTINGS_QUESTION = json.dumps(
    {"type": "control_request", "request_id": "1", "request": {"subtype": "get_settings"}}
)
# Bytes of the tools and system prompt: as usual, with `--lean`, and as a text model.
_SHARED_BYTES, _OLDER_SHARED_BYTES = (37_500, 13_700, 5_200), (64_000, 25_100, 15_200)


class ClaudeCode(Agent):
    program_name = "claude"
    title = "Claude Code"
    package = "@anthropic-ai/claude-code"
    tested_versions = ("2.1.358",)
    keys = KeyVariables(
        "ANTHROPIC_API_KEY", rf"{API_KEYS['anthropic'].others}|CLAUDE_CODE_(OAUTH_TOKEN|USE_\w+)"
    )
    login_help = "Run `claude auth login`, or set ANTHROPIC_API_KEY or CLAUDE_CODE_OAUTH_TOKEN."
    real_loads_help = (
        "This job needs skills to really load (a router's second hop, or a behavior case). On a "
        "stored Claude Code login that would change the usage counts that steer your own skill "
        "listing. Run `claude setup-token` and set CLAUDE_CODE_OAUTH_TOKEN, which bills the same "
        "subscription, or set ANTHROPIC_API_KEY (a key that an anthropic: rewriter or host uses is "
        "kept from it)."
    )
    shell = "on_request"
    steering = (
        r"ANTHROPIC_.*(URL|MODEL|BETAS)|CLAUDE_CODE_(USE_.*|.*CONTEXT.*|EFFORT_LEVEL)"
        r"|MAX_THINKING_TOKENS|SLASH_COMMAND_TOOL_CHAR_BUDGET"
    )
    request_bytes = (11_000, 2_500, 2_000)  # after the part that all runs share
    entry_bytes = 5
    caches_by_prompt = True
    runs_slash_commands = True
    _resolved_model = ""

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

        await self._choose_route(home, scratch, loose)
        self._resolved_model = (await self._applied(self.model, scratch)).get("model") or ""
        if "effortLevel" in settings:
            await self._carry_effort(settings["effortLevel"], scratch)

    async def _choose_route(self, home: Path, scratch: Path, loose_keys: list[str]) -> None:
        status = await self._auth_status(scratch)
        if route := self._cloud(status) or self._credential():
            self.route = route
            if route in loose_keys and await self._has_stored_login(home, scratch):
                self.warnings.append(
                    f"Claude Code will bill {route}, not your Claude login. "
                    "Unset it to use the login."
                )
        elif await self._has_stored_login(home, scratch) is not False:
            self.route, self.observe_only = _LOGIN, True
        elif withheld := only(self.login, _KEYS):
            self.env.update(withheld)
            self.route = next(iter(withheld))
            self.warnings.append(
                f"Claude Code has no login, so {self.route} pays for its runs too."
            )
        else:
            raise HostError(f"Claude Code is not logged in. {self.login_help}")

    def _cloud(self, status: Settings) -> str | None:
        """Claude Code also knows what an organization has set. Old versions do not say."""
        if provider := status.get("apiProvider"):
            if provider == "firstParty":
                return None
            return _CLOUDS.get(provider.lower(), f"your {provider} account")
        chosen = {name.replace("_", "").lower() for name in self.env if self._is_on(name)}
        return next((_CLOUDS[name] for name in _CLOUDS if f"claudecodeuse{name}" in chosen), None)

    def _credential(self) -> str | None:
        """What pays, in Claude Code's order of precedence; None if only a stored login could."""
        routes = [name for name in _KEYS if self.env.get(name)]
        if self.settings.get("apiKeyHelper"):
            routes.append("the key from your apiKeyHelper")
        if self.env.get("CLAUDE_CODE_OAUTH_TOKEN"):
            routes.append(_TOKEN)
        return routes[0] if routes else None

    async def _has_stored_login(self, home: Path, scratch: Path) -> bool | None:
        """None if Claude Code does not say; the first run will then tell."""
        if (home / ".credentials.json").exists():
            return True
        # The question writes in the config folder, so it is put about the user's own only where
        # that may hold a login of another kind: the macOS Keychain's, or a Console key.
        state = Path(self.env.get("CLAUDE_CONFIG_DIR") or Path.home()) / ".claude.json"
        console_key = state.is_file() and b'"primaryApiKey"' in state.read_bytes()
        keyless = copy(self)
        keyless.observe_only = console_key or sys.platform == "darwin"
        hidden = (*_KEYS, "CLAUDE_CODE_OAUTH_TOKEN")
        keyless.env = {name: value for name, value in self.env.items() if name not in hidden}
        return (await keyless._auth_status(scratch)).get("loggedIn")

    async def _auth_status(self, scratch: Path) -> Settings:
        answer = await self.ask(["auth", "status"], scratch)
        with suppress(ValueError, TypeError):
            return dict(json.loads(answer.stdout))
        return {}

    async def _applied(self, model: str, scratch: Path, sources: str = "project") -> Settings:
        """The model and effort that a session would have; nothing if Claude Code does not say."""
        file = scratch / _SETTINGS_FILE
        file.write_text(json.dumps({**self.settings, "disableAllHooks": True}), "utf-8")
        arguments = [*_HEADLESS, "--input-format", "stream-json", "--settings", str(file)]
        arguments += ["--setting-sources", sources, *(["--model", model] if model else [])]
        answer = await self.ask(arguments, scratch, f"{_SETTINGS_QUESTION}\n")
        for line in answer.stdout.splitlines():
            with suppress(ValueError, LookupError, TypeError):
                return dict(json.loads(line)["response"]["response"]["applied"])
        return {}

    async def _carry_effort(self, level: object, scratch: Path) -> None:
        """Newer models ignore `effortLevel` in the user's file, but would obey it in ours."""
        fresh = copy(self)
        fresh.observe_only = False
        (scratch / CONFIG / "settings.json").write_text(json.dumps({"effortLevel": level}), "utf-8")
        applied = await fresh._applied(self.expected_model, scratch, sources="user")
        if applied.get("effort", level) == level:
            self.settings["effortLevel"] = level

    @property
    def expected_model(self) -> str:
        return self._resolved_model or self.model

    def setup_digest(self) -> str:
        return fingerprint(super().setup_digest(), self.redacted(self._resolved_model))

    def prompt_size(self, job: AgentJob) -> PromptSize:
        older = _OLDER_MODEL.search(self.expected_model)
        shared = self._for_job(job, _OLDER_SHARED_BYTES if older else _SHARED_BYTES)
        return super().prompt_size(job)._replace(shared=shared)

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
        named = self.env.get(f"ANTHROPIC_DEFAULT_{alias}_MODEL", "")
        model = " ".join([named, self.model, self._resolved_model])
        older = bool(_OLDER_MODEL.search(model))
        wide = ("[1m]" in model or not older) and not self._is_on("CLAUDE_CODE_DISABLE_1M_CONTEXT")
        fraction = self.settings.get("skillListingBudgetFraction")
        share = fraction if isinstance(fraction, int | float) else 0.01
        return round((1_000_000 if wide else 200_000) * share * (4 if older else 3))

    def price(self, model: str, usage: Usage) -> float | None:
        known = super().price(
            model if model in self.spec.prices else model.removesuffix("[1m]"), usage
        )
        name = "opus" if model in ("", "default", "best") else model.lower()
        family = next((family for family in _FAMILY_PRICES if family in name), None)
        if known is not None or family is None:
            return known
        rates = Price(input=_FAMILY_PRICES[family][0], output=_FAMILY_PRICES[family][1])
        return cost_of("claude", usage, {"claude": rates})

    def files(self, job: AgentJob) -> dict[str, Content]:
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

    def _permissions(self, job: AgentJob) -> Settings:
        # In `dontAsk` mode a tool under `ask` stays on offer, and every call to it is denied.
        permissions = {"ask": [*_FAR_REACHING, *(["Skill", "Agent"] if self.observe_only else [])]}
        if job.purpose == "work":
            permissions["allow"] = ["Edit(./**)"]
            permissions["deny"] = ["PowerShell", *([] if job.allow_shell else ["Bash"])]
        else:
            # From the settings file's folder. `--add-dir` would point the model to the plugins.
            permissions["allow"] = [f"Read(/{PLUGINS}/**)"]
        return permissions

    def arguments(self, job: AgentJob, root: Path) -> list[str]:
        arguments = [
            *(*_HEADLESS, "--setting-sources", "project"),
            *("--settings", str(root / _SETTINGS_FILE), "--permission-mode", "dontAsk"),
            *("--max-turns", str(job.max_turns)),
            *(["--model", self.model] if self.model else []),
        ]
        if job.plugins:
            for plugin in sorted((root / PLUGINS).iterdir()):
                arguments += ["--plugin-dir", str(plugin)]
            if job.purpose == "work":
                arguments += ["--add-dir", str(root / PLUGINS)]
        if job.purpose == "text":
            arguments += ["--disable-slash-commands", "--tools", ""]
            return arguments
        # We keep the run's cap from these. `--max-budget-usd` would tell the model of it.
        arguments.append("--include-partial-messages")
        if job.purpose == "trigger" and self.spec.lean:
            arguments += ["--tools", _LEAN_TOOLS + (",Agent" if job.subagents else "")]
        return arguments

    def variables(self, root: Path) -> dict[str, str]:
        return {
            # A stored login lives in the user's own config folder, or is found by its path.
            **({} if self.observe_only else {"CLAUDE_CONFIG_DIR": str(root / CONFIG)}),
            "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
            "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
            "CLAUDE_CODE_DISABLE_REFUSAL_FALLBACK": "1",
            "CLAUDE_CODE_MAX_RETRIES": "2",
            # A subscription would write the one-hour cache, which costs 60% more.
            "CLAUDE_CODE_PROMPT_CACHE_TTL": "5m",
            "DISABLE_AUTOUPDATER": "1",
            "ENABLE_CLAUDEAI_MCP_SERVERS": "false",
        }

    def stdin(self, job: AgentJob, prompt: str) -> str:
        # A slash command needs no permission: it would change the user's counts or settings.
        if prompt.lstrip().startswith("/") and (self.observe_only or job.purpose == "text"):
            return f"\N{ZERO WIDTH SPACE}{prompt}"
        return prompt

    def transcript(self, job: AgentJob, root: Path) -> Transcript:
        return ClaudeTranscript(job.max_turns, allows_overage=self.spec.max_cost is not None)


def _instructions_above(workspace: Path | None) -> list[str]:
    """Patterns for the files that Claude Code would read in parent folders, past any git root."""
    nearest = workspace.parent if workspace else Path(tempfile.gettempdir()).resolve()
    return [
        re.sub(r"[][(){}!+@*|\\]", "?", folder.as_posix().rstrip("/")) + f"/{name}"
        for folder in (nearest, *nearest.parents)
        for name in (*_INSTRUCTION_FILES, ".claude/rules/**")
    ]
