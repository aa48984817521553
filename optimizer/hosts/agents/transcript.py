"""What an agent did in one run, gathered from its events as they come."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, Literal, NamedTuple

from optimizer.core.observation import ErrorKind, RunLimit, Usage, call_line

Event = dict[str, Any]
FailureKind = ErrorKind | Literal["login", "usage_limit", "unreachable", "setup"]

_WORDINGS: tuple[tuple[FailureKind, str], ...] = (
    (
        "usage_limit",
        r"usage limit|credit balance|out of credits|insufficient.(quota|balance|credits)"
        r"|quota exceeded\. check your plan|daily quota|spend(ing)? (cap|limit)"
        r"|limit: 0(?![\d.]\d)",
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
    ("rate_limit", r"rate.?limit|too many requests|resource.exhausted|exhausted your capacity"),
)
# Google's "reset after 4h28m20s", "Please retry in 50.2s" and "Suggested retry after 60s".
_PAUSE = re.compile(r"(?:reset|retry) (?:after|in) ((?:\d+(?:\.\d+)?(?:ms|[hms]))+)\b")
_SECONDS = {"h": 3600, "m": 60, "s": 1, "ms": 0.001}
_LONGEST_WAIT_SECONDS = 300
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
    """When a usage limit or a rate limit ends."""


def api_failure(
    message: str, status: int | None = None, resets_at: datetime | None = None
) -> Failure:
    """Tell lasting failures from passing ones. Agents give no codes in common, so words count."""
    worded = next((kind for kind, words in _WORDINGS if re.search(words, message, re.I)), None)
    if worded == "usage_limit":
        return Failure(worded, message, resets_at)
    if status and status >= 500:
        return Failure("api", message)
    if pause := _PAUSE.search(message):
        parts = re.findall(r"([\d.]+)(ms|[hms])", pause[1])
        seconds = sum(float(number) * _SECONDS[unit] for number, unit in parts)
        kind: FailureKind = "usage_limit" if seconds > _LONGEST_WAIT_SECONDS else "rate_limit"
        return Failure(kind, message, datetime.now(UTC) + timedelta(seconds=seconds))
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
        self.calls: list[str] = []
        self.refused: set[RunLimit] = set()
        """What our own permissions kept the agent from."""
        self.texts: list[str] = []
        self.closing = ""
        """What the model said after its last tool call."""
        self.listed: frozenset[str] | None = None
        """The skills that the agent says it has, where it says."""
        self.usage = Usage()
        """So far, if the agent reports it turn by turn."""
        self.model: str | None = None
        self.throttled = False
        self.failure: Failure | None = None
        self.complete = False
        """The agent ended its work in good order."""
        self.out_of_turns = False
        self.cut_short: Literal["settled", "money"] | None = None
        """Why we ended the program between two turns."""
        self.is_settled: Callable[[Transcript], bool] = lambda transcript: False
        self.is_too_dear: Callable[[Transcript], bool] = lambda transcript: False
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

    def steps_so_far(self) -> list[Step]:
        return self.steps

    def check_money(self) -> None:
        """Call it once a turn that asks for tools is in `usage`."""
        if not self.stop and self.is_too_dear(self):
            self.cut_short, self.stop = "money", True

    def end_turn(self) -> None:
        """Call it once a turn's loads are known, and the model is about to be asked again."""
        if not self.stop and self.is_settled(self):
            self.cut_short, self.stop = "settled", True
        self.check_money()

    def say(self, text: str) -> None:
        if text.strip():
            self.texts.append(text)
            self.closing = text

    def call(self, tool: str, arguments: object = None) -> None:
        self.tools.append(tool)
        self.calls.append(call_line(tool, arguments))
        self.closing = ""

    def limits(self) -> tuple[RunLimit, ...]:
        met = sorted(self.refused)
        return ("turns", *met) if self.out_of_turns else tuple(met)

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
