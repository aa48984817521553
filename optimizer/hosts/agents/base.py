"""What the agent programs have in common."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Literal

from optimizer.core.backends import AGENTS
from optimizer.core.base import fingerprint
from optimizer.core.errors import InputError
from optimizer.core.observation import Usage
from optimizer.core.redact import MASK, mask_variables, redact
from optimizer.core.spec import RunSpec
from optimizer.hosts.agents.estimates import PromptSize
from optimizer.hosts.agents.settings import Settings, also_used, passed_on, secrets_in
from optimizer.hosts.agents.transcript import Transcript
from optimizer.hosts.factory import agent_class
from optimizer.hosts.folders import Content
from optimizer.hosts.key_variables import KeyVariables
from optimizer.hosts.prices import cost_of
from optimizer.hosts.process import Finished, find_program, run_process

# The parts of a run's private folder.
PROJECT, CONFIG, PLUGINS, TEMP = "project", "config", "plugins", "tmp"

_QUESTION_SECONDS = 60
# On Windows the command line of a `.cmd` shim passes through cmd.exe.
_UNSAFE_MODEL = re.compile(r'^-|[\s"&|<>^%]')
_API_KEYS = {
    "anthropic": ("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY"),
    "openai": ("OPENAI_API_KEY",),
}
# No credentials, but a cloud's errors and model ids would name the user's account.
_CLOUD_PROJECTS = ("ANTHROPIC_VERTEX_PROJECT_ID", "GOOGLE_CLOUD_PROJECT")
_AWS_ACCOUNT = re.compile(r"(arn:aws[\w-]*:[\w-]*:[\w-]*:)\d{12}")


@dataclass(frozen=True)
class AgentJob:
    """What a run is for, which decides what the agent may do."""

    purpose: Literal["trigger", "work", "text"]
    max_turns: int
    workspace: Path | None = None
    """Where the agent works, if not in the private folder's own project."""
    allow_shell: bool = False
    skills: frozenset[str] = frozenset()
    """The names under which skills are staged."""
    subagents: bool = False
    plugins: bool = False
    ends_at_load: bool = False
    """Only one skill is listed, so the run is over once it loads."""


class Agent(ABC):
    """One installed agent, with the user's login and provider settings and no more of theirs."""

    program_name: ClassVar[str]
    title: ClassVar[str]
    package: ClassVar[str]
    tested_versions: ClassVar[tuple[str, ...]]
    login_help: ClassVar[str]
    keys: ClassVar[KeyVariables]
    real_loads_help: ClassVar[str] = ""
    """For an agent that can be `observe_only`: why, and what to do."""
    descriptions_help: ClassVar[str] = ""
    """Likewise for `hides_descriptions`."""
    shell: ClassVar[Literal["never", "on_request", "always"]] = "never"
    """When a task gets one. It needs a sandbox."""
    steering: ClassVar[str]
    """A pattern for the variables that choose the endpoint, the model or the listing."""
    caches: ClassVar[tuple[str, ...]] = ()
    """Paths in the private folder that may outlive a run."""
    concurrency: ClassVar[int] = 4
    request_bytes: ClassVar[tuple[int, int, int]]
    """The first request with no skill of ours: as usual, with `--lean`, and as a text model."""
    entry_bytes: ClassVar[int] = 170
    """What the listing spends on a skill besides its name and description."""
    runs_slash_commands: ClassVar[bool] = False
    """With no terminal too, a prompt that opens with `/name` loads that skill."""
    caches_by_prompt: ClassVar[bool] = False
    """Its model caches the listing only together with the prompt and the working folder."""

    def __init__(self, model: str, spec: RunSpec) -> None:
        program = find_program(self.program_name)
        if program is None:
            raise InputError(
                f"{self.title} was not found: there is no `{self.program_name}` on PATH. "
                f"Install it with `npm install -g {self.package}`."
            )
        if _UNSAFE_MODEL.search(model):
            raise InputError(f"{model!r} is not a model's name. Check what follows the colon.")
        self.program = program
        self.version: str | None = None
        self.spec = spec
        self.model = model
        """As named, or else as configured; empty where the agent chooses."""
        self.env = passed_on()
        self.settings: Settings = {}
        """The part of the user's settings that is carried over."""
        self.login: Settings = {}
        """Stored credentials, read only to keep them out of traces."""
        self.route = ""
        self.warnings: list[str] = []
        self.observe_only = False
        """Calls to skills are seen but denied."""
        self.hides_descriptions = False

    @abstractmethod
    async def prepare(self, scratch: Path) -> None:
        """Read the user's set-up and decide who pays. Calls no model."""

    @abstractmethod
    def files(self, job: AgentJob) -> dict[str, Content]:
        """The agent's settings, by path in the private folder."""

    @abstractmethod
    def arguments(self, job: AgentJob, root: Path) -> list[str]: ...

    @abstractmethod
    def variables(self, root: Path) -> dict[str, str]:
        """What turns the agent to the private folder."""

    @abstractmethod
    def transcript(self, job: AgentJob, root: Path) -> Transcript: ...

    @property
    def expected_model(self) -> str:
        """The model that will answer, with any alias resolved; empty if that is not known."""
        return self.model

    def prompt_size(self, job: AgentJob) -> PromptSize:
        """What the agent itself puts in the first request."""
        return PromptSize(self._for_job(job, self.request_bytes))

    def _for_job(self, job: AgentJob, sizes: tuple[int, int, int]) -> int:
        usual, lean, bare = sizes
        if job.purpose == "text":
            return bare
        return lean if self.spec.lean else usual

    def listing_budget(self, *, project: bool, plugins: bool) -> int | None:
        """What the listing may cost with this model, given which kinds of skill are staged."""
        return None

    def before_launch(self, root: Path, cwd: Path) -> None:  # noqa: B027
        """Add to the private folder what depends on the staged project."""

    def stdin(self, job: AgentJob, prompt: str) -> str:
        return prompt

    def price(self, model: str, usage: Usage) -> float | None:
        return cost_of(model, usage, self.spec.prices) if model else None

    def environment(self, root: Path, cwd: Path) -> dict[str, str]:
        temporary = dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(root / TEMP))
        return {**self.env, **temporary, "PWD": str(cwd), **self.variables(root)}

    async def ask(self, arguments: Sequence[str], root: Path, stdin: str = "") -> Finished:
        """Put a question to the program itself."""
        return await run_process(
            [self.program, *arguments],
            stdin=stdin,
            cwd=root / PROJECT,
            env=self.environment(root, root / PROJECT),
            timeout=_QUESTION_SECONDS,
        )

    async def ask_version(self, root: Path) -> Finished:
        """It is not yet known which keys the program is to have, so it gets none."""
        keys = {name for names in _API_KEYS.values() for name in names}
        keyless = copy(self)
        keyless.env = {name: value for name, value in self.env.items() if name not in keys}
        return await keyless.ask(["--version"], root)

    def withhold_keys(self, *apis: str) -> dict[str, str]:
        """Take out the keys with which we call these APIs ourselves, unless settings name them."""
        names = [name for api in apis if also_used(self.spec, api) for name in _API_KEYS[api]]
        loose = [name for name in names if self.env.get(name) and name not in str(self.settings)]
        return {name: self.env.pop(name) for name in loose}

    def without_secrets(self, text: str) -> str:
        """Masks real credentials only, so that a reply is graded as it was written."""
        return mask_variables(text, _as_variables(self._secrets()))

    def redacted(self, text: str) -> str:
        projects = (self.env.get(name, "") for name in _CLOUD_PROJECTS)
        text = redact(text, _as_variables([*self._secrets(), *projects]))
        return _AWS_ACCOUNT.sub(rf"\1{MASK}", text)

    def _secrets(self) -> Iterator[str]:
        return secrets_in({"env": self.env, "settings": self.settings, "login": self.login})

    def setup_digest(self) -> str:
        """Covers what can change the model's answers. A new key does not change it."""
        steering = {name: self.env[name] for name in self.env if re.fullmatch(self.steering, name)}
        setup = json.dumps([steering, self.settings], sort_keys=True, default=str)
        return fingerprint(self.model, self.redacted(setup))

    def refuse_shell(self, job: AgentJob) -> None:
        if job.allow_shell:
            others = " or ".join(name for name in AGENTS if agent_class(name).shell != "never")
            raise InputError(
                f"{self.title} cannot keep shell commands inside the workspace. "
                f"Run without shell access, or on {others}, which have sandboxes."
            )


def _as_variables(secrets: Iterable[str]) -> dict[str, str]:
    return {f"KEY{index}": secret for index, secret in enumerate(secrets)}
