"""What the four agent programs have in common."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Literal

from optimizer.config import RunSpec
from optimizer.errors import InputError
from optimizer.model.base import fingerprint
from optimizer.model.observation import Usage
from optimizer.providers.agents.settings import Settings, also_used, passed_on, secrets_in
from optimizer.providers.agents.transcript import Transcript
from optimizer.providers.folders import Content
from optimizer.providers.prices import cost_of
from optimizer.providers.process import Finished, find_program, run_process
from optimizer.redact import MASK, mask_variables, redact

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
class Job:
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


class Agent(ABC):
    """One installed agent, with the user's login and provider settings and no more of theirs."""

    program_name: ClassVar[str]
    title: ClassVar[str]
    package: ClassVar[str]
    tested_version: ClassVar[str]
    login_help: ClassVar[str]
    steering: ClassVar[str]
    """A pattern for the variables that choose the endpoint, the model or the listing."""
    caches: ClassVar[tuple[str, ...]] = ()
    """Paths in the private folder that may outlive a run."""
    concurrency: ClassVar[int] = 4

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
    def files(self, job: Job) -> dict[str, Content]:
        """The agent's settings, by path in the private folder."""

    @abstractmethod
    def arguments(self, job: Job, root: Path) -> list[str]: ...

    @abstractmethod
    def variables(self, root: Path) -> dict[str, str]:
        """What turns the agent to the private folder."""

    @abstractmethod
    def transcript(self, job: Job, root: Path) -> Transcript: ...

    def listing_budget(self, *, project: bool, plugins: bool) -> int | None:
        """What the listing may cost with this model, given which kinds of skill are staged."""
        return None

    def stdin(self, job: Job, prompt: str) -> str:
        return prompt

    def price(self, model: str, usage: Usage) -> float | None:
        return cost_of(model, usage, self.spec.prices) if model else None

    def environment(self, root: Path, cwd: Path) -> dict[str, str]:
        temporary = dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(root / TEMP))
        return {**self.env, **temporary, "PWD": str(cwd), **self.variables(root)}

    async def ask(self, arguments: Sequence[str], root: Path) -> Finished:
        """Put a question to the program itself."""
        return await run_process(
            [self.program, *arguments],
            stdin="",
            cwd=root / PROJECT,
            env=self.environment(root, root / PROJECT),
            timeout=_QUESTION_SECONDS,
        )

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

    def refuse_shell(self, job: Job) -> None:
        if job.allow_shell:
            raise InputError(
                f"{self.title} cannot keep shell commands inside the workspace. "
                "Run without shell access, or on claude-code or codex, which have sandboxes."
            )


def _as_variables(secrets: Iterable[str]) -> dict[str, str]:
    return {f"KEY{index}": secret for index, secret in enumerate(secrets)}
