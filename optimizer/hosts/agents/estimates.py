"""What an agent's run costs, from the size of its prompt."""

from collections.abc import Callable
from typing import NamedTuple

from optimizer.core.observation import Estimate, Usage

# Bytes in a token: today's tokenizers give 3 to 4 for English, and less for code or CJK.
_LIKELY_BYTES, _FEWEST_BYTES = 3.5, 2.5


class PromptSize(NamedTuple):
    """Bytes of a run's first request."""

    fresh: int
    shared: int = 0
    """Its start, which is the same for every query and comes from the model's cache."""


class Turns(NamedTuple):
    number: float
    reply: int
    """Tokens that the model writes in each."""
    results: int = 0
    """Tokens that its tools return in each."""


def estimate_run(
    price: Callable[[Usage], float | None],
    size: PromptSize,
    likely: Turns,
    most: Turns,
    *,
    repeats_are_cached: bool = False,
) -> Estimate | None:
    """At the most, nothing is in the cache when the run starts."""
    whole = size.fresh + size.shared
    first = price(_usage(whole / _LIKELY_BYTES, size.shared / _LIKELY_BYTES, likely))
    repeat = price(_usage(whole / _LIKELY_BYTES, whole / _LIKELY_BYTES, likely))
    dearest = price(_usage(whole / _FEWEST_BYTES, 0, most))
    if first is None or dearest is None:
        return None
    return Estimate(likely=first, most=dearest, repeat=repeat if repeats_are_cached else None)


def _usage(prompt: float, cached: float, turns: Turns) -> Usage:
    """Each later request reads the one before it from the cache, and adds a turn."""
    later, growth = turns.number - 1, turns.reply + turns.results
    written = prompt - cached + later * growth
    read = cached + later * (prompt + growth * max(later - 1, 0) / 2)
    return Usage(
        input_tokens=round(written) + round(read),
        cache_write_tokens=round(written),
        cache_read_tokens=round(read),
        output_tokens=round(turns.number * turns.reply),
    )
