"""What tokens cost."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from optimizer.core.observation import Usage
from optimizer.core.spec import Price

# A configured price names no cache rates, so Anthropic's usual ratios stand in for them.
_CACHE_WRITE_RATIO = 1.25
_CLAUDE_CACHE_READ_RATIO = 0.1
_CHEAPEST = {
    r"claude-[^@]*$": "claude-haiku-5-5",
    r"opus|sonnet|fable": "haiku",  # Claude Code's aliases
    r"gpt-(?!oss)": "gpt-6-luna",
    r"gemini-": "gemini-3.1-flash-lite",
}
_TYPICAL_RUN = Usage(input_tokens=10_000, output_tokens=200)


class Cheaper(NamedTuple):
    model: str
    share: float | None
    """Its price as a share of the other's, where both are known."""


def cost_of(model: str, usage: Usage, prices: Mapping[str, Price]) -> float | None:
    """US dollars, or None if the price or the token counts are unknown. `prices` come first."""
    if usage.input_tokens is None or usage.output_tokens is None:
        return None
    read, written = usage.cache_read_tokens or 0, usage.cache_write_tokens or 0
    total = max(usage.input_tokens, read + written)
    if price := prices.get(model):
        # Other vendors' discounts vary, and a cap is safer with too high a figure.
        read_ratio = _CLAUDE_CACHE_READ_RATIO if "claude" in model.lower() else 1.0
        billed = total - read - written + read * read_ratio + written * _CACHE_WRITE_RATIO
        return (billed * price.input + usage.output_tokens * price.output) / 1e6

    import genai_prices

    tokens = genai_prices.Usage(
        input_tokens=total,
        output_tokens=usage.output_tokens,
        cache_read_tokens=read,
        cache_write_tokens=written,
    )
    seller = "aws" if "anthropic." in model else None  # Bedrock's names are not found unaided
    try:
        return float(genai_prices.calc_price(tokens, model, provider_id=seller).total_price)
    except LookupError:
        return None


def cheaper_model(model: str, prices: Mapping[str, Price]) -> Cheaper | None:
    """The same vendor's cheapest current model, if it would save much."""
    seller, slash, name = model.rpartition("/")
    cheapest = next((to for family, to in _CHEAPEST.items() if re.match(family, name)), None)
    if cheapest is None:
        return None
    own, other = cost_of(name, _TYPICAL_RUN, prices), cost_of(cheapest, _TYPICAL_RUN, prices)
    if own is None or other is None:
        is_large = re.search("opus|sonnet|fable", name)
        return Cheaper(seller + slash + cheapest, None) if is_large else None
    return Cheaper(seller + slash + cheapest, other / own) if other < own / 2 else None


def total_usage(parts: Iterable[Usage]) -> Usage:
    """The sum over several calls. A figure that none of them reports stays unknown."""
    totals: dict[str, float] = {}
    for part in parts:
        for name, value in part.model_dump(exclude_none=True).items():
            totals[name] = totals.get(name, 0) + value
    return Usage.model_validate(totals)
