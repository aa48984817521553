"""What one run of a host or a model gave."""

import json
from typing import Literal

from optimizer.core.base import Frozen

ErrorKind = Literal["timeout", "rate_limit", "api", "crash", "format", "no_decision"]
ModelTask = Literal["rewrite", "draft", "label", "audit", "grade"]
RunLimit = Literal["turns", "shell", "write"]
"""A limit of ours that a behavior run can meet: it ran out of turns, or was refused a tool."""

_CALL_CHARS = 400


class Usage(Frozen):
    """Unknown is None, never zero. `input_tokens` includes cached ones."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    cost: float | None = None
    """US dollars."""


class Estimate(Frozen):
    """What one call costs, in US dollars."""

    likely: float
    most: float
    repeat: float | None = None
    """The likely cost of a run straight after one of the same prompt, where that is less."""
    first_request: float | None = None
    """For a call whose requests are each allowed by themselves: the most that the first costs."""

    @property
    def to_start(self) -> float:
        """What must fit under a cap before the call starts."""
        return self.most if self.first_request is None else self.first_request


class RunError(Frozen):
    kind: ErrorKind
    message: str


class Observation(Frozen):
    """One run. With `error` set it was not answered, and counts neither for nor against."""

    loaded: tuple[str, ...] = ()
    """Skills loaded and subagents delegated to, in order, each once."""
    unsure: tuple[str, ...] = ()
    """On a proxy, the skills that only just loaded, or only just did not."""
    reply: str = ""
    tools: tuple[str, ...] = ()
    """Names of the tools called, in order."""
    calls: tuple[str, ...] = ()
    """In a behavior run, the same calls with the start of their arguments, for the grader."""
    limits: tuple[RunLimit, ...] = ()
    """The limits of ours that the run met. A trigger run can only run out of turns."""
    error: RunError | None = None
    usage: Usage = Usage()
    model: str | None = None
    """The model that really answered, where the host says."""
    seconds: float | None = None
    throttled: bool = False
    """The run met a rate limit, even if it then succeeded."""
    trace: str = ""
    """The raw exchange."""
    outputs: str | None = None
    """The store's key for the files that a behavior run wrote."""


def call_line(tool: str, arguments: object) -> str:
    """One entry of `Observation.calls`. Paths and commands are short, so they come first."""
    if isinstance(arguments, dict):
        arguments = dict(sorted(arguments.items(), key=lambda item: len(str(item[1]))))
    shown = "" if arguments is None else json.dumps(arguments, ensure_ascii=False)
    return f"{tool} {shown[:_CALL_CHARS]}".strip()


class Completion(Frozen):
    """A text model's answer to one prompt."""

    text: str = ""
    error: RunError | None = None
    usage: Usage = Usage()


class Provider(Frozen):
    """What is known about a host or a text model before anything is spent."""

    label: str
    """The SPEC as the user gave it, without secrets."""
    identity: str
    """Changes whenever stored answers go stale: program version, model, endpoint, options."""
    version: str | None = None
    model: str | None = None
    """The model that is expected to answer, where that is known."""
    route: str
    """Who pays, in words: "ANTHROPIC_API_KEY", "your Claude login", "nobody (runs locally)"."""
    paid: bool = True
    priced: bool = True
    """False if its estimates are None, so that no cap on money can be kept."""
    concurrency: int = 4
    proxy: bool = False
    """A deterministic stand-in for an agent: asked once, and never evidence."""
    retries: bool = False
    """It retries failed calls by itself, so a run that ended in an error is not asked again."""
    repeats_in_turn: bool = False
    """The runs of one prompt cost less one after another than side by side."""
    warnings: tuple[str, ...] = ()
