"""opencode."""

import json
import os
import re
import shutil
from pathlib import Path

from optimizer.core.errors import InputError
from optimizer.core.files import read_text
from optimizer.core.observation import Usage
from optimizer.hosts.agents.base import CONFIG, Agent, AgentJob
from optimizer.hosts.agents.opencode.events import OpencodeTranscript
from optimizer.hosts.agents.opencode.logins import stored_logins
from optimizer.hosts.agents.settings import (
    Settings,
    also_used,
    merged,
    only,
    parse_settings,
    read_settings,
    section,
)
from optimizer.hosts.agents.transcript import Transcript
from optimizer.hosts.folders import Content, Link
from optimizer.hosts.key_variables import CLOUDS, KeyVariables

HOME = f"{CONFIG}/opencode"
SKILLS = ".agents/skills"

_DATA, _CACHE = "data/opencode", "cache"
_CARRIED = (
    "model",
    "small_model",
    "provider",
    "providers",
    "enabled_providers",
    "disabled_providers",
)
_KEYS = {"anthropic": "ANTHROPIC_API_KEY", "openai": "OPENAI_API_KEY"}
_BUILT_IN_SKILLS = ("customize-opencode", "opencode", "report")
# opencode withdraws a tool that is always denied. An exception that nothing meets keeps it listed.
# That will not do for its shell, which runs a bare redirection without looking at any rule.
_OFFERED_BUT_DENIED = {"*": "deny", "\N{ZERO WIDTH SPACE}": "allow"}
# It would download its plugin kit into every new config folder, unless that seems to be there.
_PLUGIN_KIT_PRESENT = {
    f"{HOME}/node_modules/.keep": "",
    f"{HOME}/package-lock.json": '{"packages":{"":{"dependencies":{"@opencode-ai/plugin":"*"}}}}',
}


class Opencode(Agent):
    program_name = "opencode"
    title = "opencode"
    package = "opencode-ai"
    tested_versions = ("1.19.5", "2.2.5")
    keys = KeyVariables("the provider's key", rf"\w+_API_KEY|{CLOUDS}")
    login_help = "Run `opencode auth login`, or set your provider's key."
    steering = r"(ANTHROPIC|OPENAI)_BASE_URL|OPENCODE_MODELS_.*"
    caches = (_CACHE,)
    request_bytes = (24_500, 14_500, 9_000)
    concurrency = 2  # each takes over 600 MB

    async def prepare(self, scratch: Path) -> None:
        self.settings = only(self._user_config(), _CARRIED)
        self._auth = self._user_folder("XDG_DATA_HOME", ".local/share") / "auth.json"
        self.login = read_settings(self._auth)
        if self._is_version_2:
            self.login |= stored_logins(self._auth.with_name("opencode.db"))
        self.model = self.model or self.settings.get("model") or self._recent_model()
        provider, slash, _ = str(self.model).partition("/")
        if not slash:
            raise InputError(
                "opencode needs a provider and a model: write opencode:PROVIDER/MODEL, with one of "
                "those that `opencode models` prints."
            )
        self._choose_route(provider)
        # It keeps ripgrep there, which its skill tool needs.
        programs = self._user_folder("XDG_CACHE_HOME", ".cache") / "bin"
        self.env["PATH"] = os.pathsep.join([self.env.get("PATH", os.defpath), str(programs)])

    @property
    def _is_version_2(self) -> bool:
        return not (self.version or "1.").startswith(("0.", "1."))

    def _user_folder(self, variable: str, usual: str) -> Path:
        return Path(self.env.get(variable) or Path.home() / usual).absolute() / "opencode"

    def _user_config(self) -> Settings:
        home = self._user_folder("XDG_CONFIG_HOME", ".config")
        files = [home / name for name in ("config.json", "opencode.json", "opencode.jsonc")]
        if named := self.env.pop("OPENCODE_CONFIG", ""):
            files.append(Path(named).absolute())
        if folder := self.env.pop("OPENCODE_CONFIG_DIR", ""):
            files += [Path(folder).absolute() / f"opencode.{end}" for end in ("json", "jsonc")]
        config: Settings = {}
        for file in filter(Path.is_file, files):
            # A key may be in a file that is named relative to this one.
            here = f"{{file:{file.parent.as_posix()}/"
            text = here.join(re.split(r"\{file:(?![/~]|\w:)", read_text(file)))
            config = merged(config, parse_settings(text, file, comments=True))
        inline = self.env.pop("OPENCODE_CONFIG_CONTENT", "")
        return merged(config, parse_settings(inline, "OPENCODE_CONFIG_CONTENT", comments=True))

    def _recent_model(self) -> str:
        state = read_settings(self._user_folder("XDG_STATE_HOME", ".local/state") / "model.json")
        recent = (state.get("recent") or [{}])[0]
        return "/".join(only(recent, ("providerID", "modelID")).values())

    def _choose_route(self, provider: str) -> None:
        place = ("provider", provider, "options")
        if provider in section(self.settings, "providers"):
            place = ("providers", provider, "settings")
        configured = section(self.settings, *place).get("apiKey")
        self._stored_key: Settings = {}
        if self._is_version_2 and provider in self.login and not configured:
            group, _, options = place
            self._stored_key = {group: {provider: {options: {"apiKey": self._key_of(provider)}}}}
        key = _KEYS.get(provider, "")
        if configured or provider in self.login:
            source = "key in your opencode config" if configured else "login stored by opencode"
            self.route = f"the {provider} {source}"
        else:
            self.route = key if self.env.get(key) else f"your {provider} account, through opencode"
            if self.route == key and also_used(self.spec, provider):
                self.warnings.append(
                    f"opencode has no other login, so {key} pays for its runs too."
                )
        for name in _KEYS.values():
            if name != self.route and name not in str(self.settings) and provider in _KEYS:
                self.env.pop(name, None)

    def _key_of(self, provider: str) -> str:
        if key := section(self.login, provider).get("key"):
            return str(key)
        raise InputError(
            f"opencode 2 keeps your {provider} sign-in in its database, and renewing a copy of it "
            "would sign you out. Give opencode an API key for that provider, or use opencode 1."
        )

    def price(self, model: str, usage: Usage) -> float | None:
        if model not in self.spec.prices:
            model = model.partition("/")[2].partition("#")[0]  # PROVIDER/MODEL#VARIANT
        return super().price(model, usage)

    def files(self, job: AgentJob) -> dict[str, Content]:
        self.refuse_shell(job)
        config = {
            **merged(self.settings, self._stored_key),
            **dict.fromkeys(("autoupdate", "snapshot", "lsp", "formatter"), False),
            "share": "disabled",
            "skills": {"paths": [SKILLS]},
            "permission": self._permissions(job),
            "agent": {name: {"steps": job.max_turns} for name in ("general", "explore")},
        }
        files: dict[str, Content] = {
            f"{HOME}/opencode.json": json.dumps(config),
            f"{HOME}/AGENTS.md": "",  # or it would read the user's CLAUDE.md in its place
            **_PLUGIN_KIT_PRESENT,
        }
        if self.login and not self._is_version_2:
            files[f"{_DATA}/auth.json"] = Link(self._auth)
        return files

    def _permissions(self, job: AgentJob) -> Settings:
        permissions: Settings = {"*": "deny"}
        if job.purpose == "text":
            return permissions
        permissions |= dict.fromkeys(("read", "glob", "grep", "skill"), "allow")
        if not self.spec.lean:
            permissions |= {"todowrite": "allow", "task": "allow", "edit": _OFFERED_BUT_DENIED}
        else:
            denied = {name: "deny" for name in _BUILT_IN_SKILLS if name not in job.skills}
            permissions["skill"] = {"*": "allow", **denied}
        if job.purpose == "work":
            permissions["edit"] = {"*": "allow", "../*": "deny"}
        return permissions

    def arguments(self, job: AgentJob, root: Path) -> list[str]:
        # Version 2 would otherwise use the user's own background service.
        alone = "--standalone" if self._is_version_2 else "--pure"
        # Without a title it would pay for a request to make one.
        return ["run", "--format", "json", alone, "--title", "run", "--model", self.model]

    def before_launch(self, root: Path, cwd: Path) -> None:
        if self._is_version_2 and (cwd / "AGENTS.md").is_file():
            shutil.copyfile(cwd / "AGENTS.md", root / HOME / "AGENTS.md")

    def variables(self, root: Path) -> dict[str, str]:
        # Version 2 would take skills and plugins from every parent folder, past any git root. So
        # it is told to read no project, and is given the skills' folder and AGENTS.md by us.
        no_project = {"OPENCODE_DISABLE_PROJECT_CONFIG": "1"} if self._is_version_2 else {}
        return {
            **no_project,
            "XDG_CONFIG_HOME": str(root / CONFIG),
            "XDG_DATA_HOME": str((root / _DATA).parent),
            "XDG_STATE_HOME": str(root / "state"),
            "XDG_CACHE_HOME": str(root / _CACHE),
            "OPENCODE_TEST_HOME": str(root / CONFIG),  # the only way to hide ~/.opencode
            "OPENCODE_DISABLE_EXTERNAL_SKILLS": "1",
            "OPENCODE_DISABLE_AUTOUPDATE": "1",
        }

    def transcript(self, job: AgentJob, root: Path) -> Transcript:
        return OpencodeTranscript(job.max_turns, root / _DATA / "log" / "opencode.log")
