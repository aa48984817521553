"""What an agent did in one run, gathered from its events as they come."""

import json
import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, NamedTuple

from optimizer.model.observation import ErrorKind, Usage

Event = dict[str, Any]
FailureKind = ErrorKind | Literal["login", "usage_limit", "unreachable", "setup"]

_WORDINGS: tuple[tuple[FailureKind, str], ...] = (
    (
        "usage_limit",
        r"usage limit|credit balance|out of credits|insufficient.(quota|balance|credits)"
        r"|quota exceeded\. check your plan|daily quota|exhausted your capacity"
        r"|spend(ing)? (cap|limit)",
    ),
    (
        "login",
        r"api.key (not valid|is missing|expired)|(invalid|incorrect) (x-)?api.key|not logged in"
        r"|missing environment variable|(log|sign) in again|could not load .{0,30}credentials",
    ),
    (
        "unreachable",
        r"connection (refused|failed)|econnrefused|enotfound|fetch failed"
        r"|(cannot|unable to) connect|error sending request",
    ),
    ("setup", r"model.{0,60}(not found|does not exist|not supported)|model_not_found"),
    ("rate_limit", r"rate.?limit|too many requests|resource.exhausted"),
)
_STATUSES: dict[int | None, FailureKind] = {
    401: "login",
    402: "usage_limit",
    403: "login",
    404: "setup",
    429: "rate_limit",
}


class Step(NamedTuple):
    """Something that may be a load."""

    kind: Literal["skill", "built_in", "agent", "output", "file"]
    """A call to a skill or subagent by name, text that a tool gave, or a path that was read."""
    value: str
    denied: bool = False
    """The call was in order, and only permission was lacking."""


@dataclass(frozen=True)
class Failure:
    kind: FailureKind
    message: str
    resets_at: datetime | None = None


def api_failure(
    message: str, status: int | None = None, resets_at: datetime | None = None
) -> Failure:
    """Tell lasting failures from passing ones. Agents give no codes in common, so words count."""
    worded = next((kind for kind, words in _WORDINGS if re.search(words, message, re.I)), None)
    if worded == "usage_limit":
        return Failure(worded, message, resets_at)
    if status and status >= 500:
        return Failure("api", message)
    return Failure(_STATUSES.get(status) or worded or "api", message)


class UnknownEventError(ValueError):
    """The program printed something that we cannot read, so a load may have gone unseen."""


class Transcript(ABC):
    polls = False
    """Whether `poll` has anything to look at."""

    def __init__(self, max_turns: int) -> None:
        self.max_turns = max_turns
        self.steps: list[Step] = []
        self.tools: list[str] = []
        self.texts: list[str] = []
        self.closing = ""
        """What the model said after its last tool call."""
        self.listed: frozenset[str] | None = None
        """The skills that the agent says it has, where it says."""
        self.usage = Usage()
        self.model: str | None = None
        self.throttled = False
        self.failure: Failure | None = None
        self.complete = False
        """The agent ended its work in good order."""
        self.out_of_turns = False
        self.stop = False
        """Nothing more is wanted of the program."""
        self.lines: list[str] = []

    def feed(self, line: str) -> bool:
        """Take one line of output. Returns whether to end the program."""
        self.lines.append(line)
        if line.startswith("{"):  # wrappers and update notices print plain text
            try:
                self.read(json.loads(line))
            except (ValueError, LookupError, TypeError, AttributeError):
                self.give_up(Failure("format", f"an event of unknown shape: {line[:300]}"))
        return self.stop

    @abstractmethod
    def read(self, event: Event) -> None:
        """Raises on an event that is not understood."""

    def poll(self) -> None:  # noqa: B027
        """Look at what the program tells only its own files."""

    def finish(self, returncode: int | None, stderr: str) -> None:  # noqa: B027
        """The program has ended; `returncode` is None if we ended it."""

    def say(self, text: str) -> None:
        if text.strip():
            self.texts.append(text)
            self.closing = text

    def call(self, tool: str) -> None:
        self.tools.append(tool)
        self.closing = ""

    def give_up(self, failure: Failure) -> None:
        self.failure, self.stop = self.failure or failure, True


class Tail:
    """Reads the lines that are added to a file."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._position = 0

    def new_lines(self) -> list[str]:
        try:
            with self._path.open("rb") as file:
                file.seek(self._position)
                whole, end, _ = file.read().rpartition(b"\n")
        except OSError:
            return []
        self._position += len(whole) + len(end)
        return whole.decode(errors="replace").split("\n") if whole else []
