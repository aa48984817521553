"""opencode."""

import json
import os
import re
from pathlib import Path

from optimizer.errors import InputError
from optimizer.files import read_text
from optimizer.model.observation import Usage
from optimizer.providers.agents.base import CONFIG, Agent, Job
from optimizer.providers.agents.settings import (
    Settings,
    also_used,
    merged,
    only,
    parse_settings,
    read_settings,
    section,
)
from optimizer.providers.agents.transcript import (
    Event,
    Failure,
    Step,
    Tail,
    Transcript,
    UnknownEventError,
    api_failure,
)
from optimizer.providers.folders import Content, Link
from optimizer.providers.prices import total_usage

HOME = f"{CONFIG}/opencode"
SKILLS = ".agents/skills"

_DATA, _CACHE = "data/opencode", "cache"
_CARRIED = ("model", "small_model", "provider", "enabled_providers", "disabled_providers")
_KEYS = {"anthropic": "ANTHROPIC_API_KEY", "openai": "OPENAI_API_KEY"}
_BUILT_IN_SKILL = "customize-opencode"
# opencode withdraws a tool that is always denied. An exception that nothing meets keeps it listed.
# That will not do for its shell, which runs a bare redirection without looking at any rule.
_OFFERED_BUT_DENIED = {"*": "deny", "\N{ZERO WIDTH SPACE}": "allow"}
# It would download its plugin kit into every new config folder, unless that seems to be there.
_PLUGIN_KIT_PRESENT = {
    f"{HOME}/node_modules/.keep": "",
    f"{HOME}/package-lock.json": '{"packages":{"":{"dependencies":{"@opencode-ai/plugin":"*"}}}}',
}
_STREAM_ERROR = re.compile(r'message="stream error".* error\.error="?(.*?)"?$')
_MOST_STREAM_ERRORS = 2


class Opencode(Agent):
    program_name = "opencode"
    title = "opencode"
    package = "opencode-ai"
    tested_version = "1.19.5"
    login_help = "Run `opencode auth login`, or set your provider's key."
    steering = r"(ANTHROPIC|OPENAI)_BASE_URL|OPENCODE_MODELS_.*"
    caches = (_CACHE,)
    concurrency = 2  # each takes over 600 MB

    async def prepare(self, scratch: Path) -> None:
        self.settings = only(self._user_config(), _CARRIED)
        self._auth = self._user_folder("XDG_DATA_HOME", ".local/share") / "auth.json"
        self.login = read_settings(self._auth)
        self.model = self.model or self.settings.get("model") or self._recent_model()
        provider, slash, _ = self.model.partition("/")
        if not slash:
            raise InputError(
                "opencode needs a provider and a model: write opencode:PROVIDER/MODEL, with one of "
                "those that `opencode models` prints."
            )
        self._choose_route(provider)
        # It keeps ripgrep there, which its skill tool needs.
        programs = self._user_folder("XDG_CACHE_HOME", ".cache") / "bin"
        self.env["PATH"] = os.pathsep.join([self.env.get("PATH", os.defpath), str(programs)])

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
        configured = section(self.settings, "provider", provider, "options").get("apiKey")
        key = _KEYS.get(provider, "")
        if configured or provider in self.login:
            place = "key in your opencode config" if configured else "login stored by opencode"
            self.route = f"the {provider} {place}"
        else:
            self.route = key if self.env.get(key) else f"your {provider} account, through opencode"
            if self.route == key and also_used(self.spec, provider):
                self.warnings.append(
                    f"opencode has no other login, so {key} pays for its runs too."
                )
        for name in _KEYS.values():
            if name != self.route and name not in str(self.settings) and provider in _KEYS:
                self.env.pop(name, None)

    def price(self, model: str, usage: Usage) -> float | None:
        return super().price(model if model in self.spec.prices else model.partition("/")[2], usage)

    def files(self, job: Job) -> dict[str, Content]:
        self.refuse_shell(job)
        config = {
            **self.settings,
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
        if self.login:
            files[f"{_DATA}/auth.json"] = Link(self._auth)
        return files

    def _permissions(self, job: Job) -> Settings:
        permissions: Settings = {"*": "deny"}
        if job.purpose == "text":
            return permissions
        permissions |= dict.fromkeys(("read", "glob", "grep", "skill"), "allow")
        if not self.spec.lean:
            permissions |= {"todowrite": "allow", "edit": _OFFERED_BUT_DENIED}
        elif _BUILT_IN_SKILL not in job.skills:
            permissions["skill"] = {"*": "allow", _BUILT_IN_SKILL: "deny"}
        if job.subagents or not self.spec.lean:
            permissions["task"] = "allow"
        if job.purpose == "work":
            permissions["edit"] = {"*": "allow", "../*": "deny"}
        return permissions

    def arguments(self, job: Job, root: Path) -> list[str]:
        # Without a title it would pay for a request to make one.
        return ["run", "--format", "json", "--pure", "--title", "run", "--model", self.model]

    def variables(self, root: Path) -> dict[str, str]:
        return {
            "XDG_CONFIG_HOME": str(root / CONFIG),
            "XDG_DATA_HOME": str((root / _DATA).parent),
            "XDG_STATE_HOME": str(root / "state"),
            "XDG_CACHE_HOME": str(root / _CACHE),
            "OPENCODE_TEST_HOME": str(root / CONFIG),  # the only way to hide ~/.opencode
            "OPENCODE_DISABLE_EXTERNAL_SKILLS": "1",
            "OPENCODE_DISABLE_AUTOUPDATE": "1",
        }

    def transcript(self, job: Job, root: Path) -> Transcript:
        return OpencodeTranscript(job.max_turns, root / _DATA / "log" / "opencode.log")


class OpencodeTranscript(Transcript):
    polls = True

    def __init__(self, max_turns: int, log: Path) -> None:
        super().__init__(max_turns)
        self._log = Tail(log)
        self._started: list[tuple[str, Step]] = []
        self._turns = 0
        self._stream_errors = 0

    def read(self, event: Event) -> None:
        match event["type"]:
            case "text":
                self.say(event["part"]["text"])
            case "tool_use":
                self._read_call(event["part"])
            case "step_finish":
                self._read_turn(event["part"])
            case "error":
                data = event["error"].get("data") or {}
                message = data.get("message") or event["error"]["name"]
                self._fail(api_failure(message, data.get("statusCode")))
            case "step_start" | "reasoning":
                pass
            case _:
                raise UnknownEventError

    def _read_call(self, part: Event) -> None:
        state = part["state"]
        self.call(part["tool"])
        if state["status"] != "completed":
            if part["tool"] == "skill" and "ripgrep" in state.get("error", ""):
                self.give_up(Failure("setup", f"its skill tool fails: {state['error']}"))
        elif part["tool"] == "skill":
            self._started.append((part["id"], Step("skill", state["input"]["name"])))
        elif part["tool"] == "task":
            self._started.append((part["id"], Step("agent", state["input"]["subagent_type"])))
        else:
            self._started.append((part["id"], Step("output", state["output"])))

    def _read_turn(self, part: Event) -> None:
        tokens, cache = part["tokens"], part["tokens"]["cache"]
        usage = Usage(
            input_tokens=tokens["input"] + cache["read"] + cache["write"],
            output_tokens=tokens["output"] + tokens["reasoning"],
            cache_read_tokens=cache["read"],
            cache_write_tokens=cache["write"],
            cost=part.get("cost"),
        )
        self.usage = total_usage([self.usage, usage])
        self._turns += 1
        self._stream_errors = 0
        self.complete = part["reason"] != "tool-calls"
        if not self.complete and self._turns >= self.max_turns:
            self.out_of_turns = self.stop = True

    def poll(self) -> None:
        # It retries for over a minute, and tells only its log.
        for line in self._log.new_lines():
            if (found := _STREAM_ERROR.search(line)) and not self.out_of_turns:
                self.lines.append(line)
                failure = api_failure(found[1])
                self.throttled |= failure.kind == "rate_limit"
                self._stream_errors += 1
                if self._stream_errors >= _MOST_STREAM_ERRORS:
                    self._fail(failure)

    def _fail(self, failure: Failure) -> None:
        self.throttled |= failure.kind == "rate_limit"
        self.give_up(failure)

    def finish(self, returncode: int | None, stderr: str) -> None:
        # Calls are reported as they end, and their ids are in the order in which they began.
        self.steps = [step for _, step in sorted(self._started)]
        if returncode and not self.failure and re.search(r"Config|not found", stderr):
            self.failure = Failure("setup", stderr)
