"""What GitHub's runner tells a step, and what a step tells the runner."""

import json
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from optimizer.check.annotations import command_text
from optimizer.core.redact import mask_variables

MAX_BODY_BYTES = 65_000  # GitHub refuses a comment or a description of over 65,536 characters
_CUT = "\n\nThe rest was too long for this page.\n"
# Whoever can write to these files sets the variables of later steps, which have the token.
_FILES = ("GITHUB_ENV", "GITHUB_PATH", "GITHUB_OUTPUT", "GITHUB_STATE", "GITHUB_STEP_SUMMARY")


@dataclass
class CiRunner:
    home: Path
    """The Action's own folder, outside the checkout."""
    workspace: Path
    repository: str
    server_url: str
    api_url: str
    event_name: str
    commit: str
    job: str
    inputs: dict[str, str] = field(repr=False)
    token: str = field(repr=False)
    files: dict[str, str]
    commands: list[str] = field(default_factory=list)
    """Printed when the step ends. Until then the runner is told to obey none."""

    @classmethod
    def from_environment(cls) -> "CiRunner":
        """Takes out of the environment what no program that we start may have."""
        env = os.environ
        names = [name for name in env if name.startswith("INPUT_")]
        inputs = {name.removeprefix("INPUT_").lower(): env.pop(name).strip() for name in names}
        own_token = env.pop("WORKFLOW_TOKEN", "")
        return cls(
            home=Path(env["RUNNER_TEMP"]).resolve() / "optimize-description",
            workspace=Path(env["GITHUB_WORKSPACE"]).resolve(),
            repository=env["GITHUB_REPOSITORY"],
            server_url=env["GITHUB_SERVER_URL"],
            api_url=env["GITHUB_API_URL"],
            event_name=env["GITHUB_EVENT_NAME"],
            commit=env["GITHUB_SHA"],
            job=f"{env.get('GITHUB_WORKFLOW')}/{env.get('GITHUB_JOB')}",
            inputs={name: value for name, value in inputs.items() if value},
            token=inputs.get("token") or own_token,
            files={name: env.pop(name, os.devnull) for name in _FILES},
        )

    @property
    def state(self) -> Path:
        """The folder that is cached."""
        return self.home / "state"

    def event(self) -> Any:
        return json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())

    def set_output(self, name: str, value: object) -> None:
        """For values of our own, which have one line."""
        self._append("GITHUB_OUTPUT", f"{name}={value}\n")

    def summarise(self, markdown: str) -> None:
        self._append("GITHUB_STEP_SUMMARY", page([markdown]))

    def annotate(self, level: Literal["warning", "error"], text: str) -> None:
        self.commands.append(f"::{level}::{command_text(text)}")

    def _append(self, name: str, text: str) -> None:
        with Path(self.files[name]).open("a", encoding="utf-8", errors="replace") as file:
            file.write(text)


def page(paragraphs: Iterable[str]) -> str:
    """Markdown with no credential in it, and of a size that GitHub takes anywhere."""
    text = mask_variables("\n\n".join(part.strip("\n") for part in paragraphs if part)) + "\n"
    data = text.encode(errors="replace")
    if len(data) <= MAX_BODY_BYTES:
        return text
    # Between paragraphs, since half of a code span would no longer keep its text inert.
    return data[: MAX_BODY_BYTES - len(_CUT)].rpartition(b"\n\n")[0].decode() + _CUT
