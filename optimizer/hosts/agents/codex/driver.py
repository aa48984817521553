"""Codex."""

import asyncio
import json
import os
import re
import sys
from contextlib import suppress
from pathlib import Path

import tomli_w

from optimizer.core.errors import HostError, InputError
from optimizer.hosts.agents.base import CONFIG, PROJECT, Agent, AgentJob
from optimizer.hosts.agents.codex.events import CodexTranscript
from optimizer.hosts.agents.settings import (
    Settings,
    also_used,
    merged,
    only,
    read_settings,
    section,
)
from optimizer.hosts.agents.transcript import Transcript
from optimizer.hosts.folders import Content, Link
from optimizer.hosts.key_variables import KeyVariables

_CARRIED = (
    *("model", "model_provider", "model_providers", "model_context_window", "model_catalog_json"),
    *("model_reasoning_effort", "model_verbosity", "service_tier", "web_search", "windows"),
    *("openai_base_url", "chatgpt_base_url", "forced_login_method", "forced_chatgpt_workspace_id"),
    *("analytics", "feedback"),
)
_OMIT_DESCRIPTIONS = "omit_skill_descriptions"
_FEATURES_OFF = (
    *("apps", "hooks", "plugins", "shell_snapshot", "skill_mcp_dependency_install"),
    *("browser_use", "computer_use", "image_generation", "unbounded_connection_retries"),
)
_NO_TOOLS = dict.fromkeys(("shell_tool", "view_image"), False)
_USUAL_WINDOW = 272_000
_LISTING_SHARE = 0.02
_FREE_TABLE_BYTES = 139
_LARGEST_LISTING = 10_000
_SKILL_DEPTH = 6
_ELEVATED_SANDBOX = (
    "Codex's elevated Windows sandbox cannot be used: setting it up for an isolated run would "
    "change a password that all of Codex on this machine shares, and break your own sessions. "
    'Set sandbox = "unelevated" under [windows] in its config.toml, or run in WSL.'
)


class Codex(Agent):
    program_name = "codex"
    title = "Codex"
    package = "@openai/codex"
    tested_versions = ("0.177.3",)
    keys = KeyVariables("OPENAI_API_KEY", "CODEX_(API_KEY|HOME)")
    login_help = "Run `codex login`, or set CODEX_API_KEY or the key of your model provider."
    descriptions_help = (
        "This version of Codex shows its model only the names of skills, so a description's "
        "wording cannot matter there. Add --show-descriptions to measure with them shown, as they "
        "are for users who switch off Codex's feature omit_skill_descriptions."
    )
    shell = "always"  # it reads skills with it
    steering = r"OPENAI_BASE_URL|CODEX_OSS_.*"
    caches = (f"{CONFIG}/skills/.system", f"{CONFIG}/models_cache.json")
    request_bytes = (47_500, 38_000, 34_000)
    entry_bytes = 45

    async def prepare(self, scratch: Path) -> None:
        home = Path(self.env.get("CODEX_HOME") or Path.home() / ".codex").absolute()
        config = read_settings(home / "config.toml")
        config = merged(config, section(config, "profiles", str(config.get("profile"))))
        if sys.platform == "win32" and _has_elevated_sandbox(config):
            raise InputError(_ELEVATED_SANDBOX)
        self.settings = only(config, _CARRIED)
        if "model_catalog_json" in config:
            self.settings["model_catalog_json"] = str(
                home / Path(config["model_catalog_json"]).expanduser()
            )
        if self.model:
            self.settings["model"] = self.model
        self.model = str(self.settings.get("model", ""))
        self._auth = home / "auth.json"
        self.login = read_settings(self._auth)
        self._choose_route(config)
        self.withhold_keys("anthropic")
        self._installed = _installed_skills()
        self._root = scratch  # every private folder has a path of this length

        features, models = await asyncio.gather(
            self.ask(["features", "list"], scratch),
            self.ask(["debug", "models", "--bundled"], scratch),
        )
        defaults = dict(re.findall(r"^(\w+) .* (true|false) *$", features.stdout, re.MULTILINE))
        self._features: Settings = {name: False for name in _FEATURES_OFF if name in defaults}
        if _OMIT_DESCRIPTIONS in defaults:
            usual = defaults[_OMIT_DESCRIPTIONS] == "true"
            omit = section(config, "features").get(_OMIT_DESCRIPTIONS, usual)
            self.hides_descriptions = bool(omit) and not self.spec.show_descriptions
            self._features[_OMIT_DESCRIPTIONS] = self.hides_descriptions
        self._read_catalog(models.stdout)
        if budget := self.spec.listing_budget or section(config, "skills").get(
            "max_context_tokens"
        ):
            self.settings["skills"] = {"max_context_tokens": budget}
            self._budget = min(budget, _LARGEST_LISTING)

    def _choose_route(self, config: Settings) -> None:
        name = str(config.get("model_provider", "openai"))
        provider = section(config, "model_providers", name)
        # Codex itself ignores this key unless a provider names it.
        spare = "" if "OPENAI_API_KEY" in str(provider) else self.env.pop("OPENAI_API_KEY", "")
        if key := provider.get("env_key"):
            if not self.env.get(key):
                raise HostError(f"Codex's model provider {name} needs {key}, which is not set.")
            self.route = str(key)
        elif name != "openai" and not provider.get("requires_openai_auth"):
            self.route = f"your Codex model provider {name}"
        elif self.env.get("CODEX_API_KEY"):
            self.route = "CODEX_API_KEY"
        elif self.login:
            self.route = "your ChatGPT login" if self.login.get("tokens") else "your Codex login"
        elif config.get("cli_auth_credentials_store") in ("keyring", "auto"):
            raise InputError(
                "Codex keeps your login in the system keyring, where an isolated run cannot find "
                'it. Set cli_auth_credentials_store = "file" in its config.toml and run '
                "`codex login`, or set CODEX_API_KEY."
            )
        elif spare:
            self.route, self.env["CODEX_API_KEY"] = "OPENAI_API_KEY", spare
            if url := self.env.get("OPENAI_BASE_URL"):  # the key belongs to that server
                self.settings.setdefault("openai_base_url", url)
        else:
            raise HostError(f"Codex is not logged in. {self.login_help}")
        if self.route == "OPENAI_API_KEY" and also_used(self.spec, "openai"):
            self.warnings.append(
                "Codex has no other login, so OPENAI_API_KEY pays for its runs too."
            )

    def _read_catalog(self, text: str) -> None:
        """The listing's budget is a share of the context window of the model in use."""
        window = self.settings.get("model_context_window")
        with suppress(ValueError, LookupError, TypeError):
            models = sorted(json.loads(text)["models"], key=lambda model: model["priority"])
            self.model = self.model or models[0]["slug"]
            windows = {model["slug"]: model["context_window"] for model in models}
            window = window or windows[self.model]
        self._budget = int((window or _USUAL_WINDOW) * _LISTING_SHARE)

    def listing_budget(self, *, project: bool, plugins: bool) -> int:
        """Tokens. The table of the folders that hold skills counts too, if their paths are long."""
        folders = {
            f"{PROJECT}/.agents/skills": project,
            f"{CONFIG}/skills": plugins,
            f"{CONFIG}/skills/.system": not self.spec.lean,
        }
        table = "".join(f"- `r0` = `{self._root / name}`\n" for name in folders if folders[name])
        return max(self._budget - max(len(os.fsencode(table)) - _FREE_TABLE_BYTES, 0) // 4, 1)

    def files(self, job: AgentJob) -> dict[str, Content]:
        bare = job.purpose == "text"
        config = merged(
            self.settings,
            {
                "approval_policy": "never",
                "allow_login_shell": False,
                "check_for_update_on_startup": False,
                "cli_auth_credentials_store": "file",
                "features": {**self._features, **(_NO_TOOLS if bare else {})},
                "shell_environment_policy": {"ignore_default_excludes": False},
                "sandbox_workspace_write": {"exclude_slash_tmp": True},
                "skills": {
                    "config": [{"path": path, "enabled": False} for path in self._installed]
                },
                "model_providers": {
                    name: {"request_max_retries": 0, "stream_max_retries": 2}
                    for name, provider in section(self.settings, "model_providers").items()
                    if "name" in provider  # one without a name amends a built-in provider
                },
            },
        )
        if bare or self.spec.lean:
            lean = {"skills": {"bundled": {"enabled": False}}, "web_search": "disabled"}
            config = merged(config, {**lean, "agents": {"enabled": False}})
        files: dict[str, Content] = {f"{CONFIG}/config.toml": tomli_w.dumps(config)}
        if self.login:
            files[f"{CONFIG}/auth.json"] = Link(self._auth)
        return files

    def arguments(self, job: AgentJob, root: Path) -> list[str]:
        return [
            *("exec", "--json", "--skip-git-repo-check", "--ignore-rules"),
            *("--sandbox", "workspace-write" if job.purpose == "work" else "read-only"),
            *(["--model", self.model] if "model" in self.settings else []),
        ]

    def variables(self, root: Path) -> dict[str, str]:
        return {"CODEX_HOME": str(root / CONFIG)}

    def transcript(self, job: AgentJob, root: Path) -> Transcript:
        return CodexTranscript(job.max_turns, root / CONFIG / "sessions")


def _has_elevated_sandbox(config: Settings) -> bool:
    return section(config, "windows").get("sandbox") == "elevated"


def _installed_skills() -> list[str]:
    """The skills that Codex finds through HOME, which stays as it is for cloud credentials."""
    top = Path.home() / ".agents" / "skills"
    found = []
    for parent, folders, names in os.walk(top, followlinks=True):
        if len(Path(parent).relative_to(top).parts) >= _SKILL_DEPTH:
            folders.clear()
        if "SKILL.md" in names:
            found.append(str(Path(parent, "SKILL.md").resolve()))
    return sorted(found)
