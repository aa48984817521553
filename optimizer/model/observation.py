"""What one run of a host or a model gave."""

from typing import Literal

from optimizer.model.base import Frozen

ErrorKind = Literal["timeout", "rate_limit", "api", "crash", "format", "no_decision"]


class Usage(Frozen):
    """Unknown is None, never zero. `input_tokens` includes cached ones."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    cost: float | None = None
    """US dollars."""


class RunError(Frozen):
    kind: ErrorKind
    message: str


class Observation(Frozen):
    """One run. With `error` set it was not answered, and counts neither for nor against."""

    loaded: tuple[str, ...] = ()
    """Skills loaded and subagents delegated to, in order, each once."""
    reply: str = ""
    tools: tuple[str, ...] = ()
    """Names of the tools called, in order."""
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
    route: str
    """Who pays, in words: "ANTHROPIC_API_KEY", "your Claude login", "nobody (runs locally)"."""
    paid: bool = True
    run_cost: float | None = None
    """A generous estimate of one run in US dollars; None if no price is known."""
    concurrency: int = 4
    proxy: bool = False
    """A deterministic stand-in for an agent: asked once, and never evidence."""
    retries: bool = False
    """It retries failed calls by itself, so a run that ended in an error is not asked again."""
    warnings: tuple[str, ...] = ()
