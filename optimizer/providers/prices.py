"""What tokens cost."""

from collections.abc import Iterable, Mapping

from optimizer.config import Price
from optimizer.model.observation import Usage

# A configured price names no cache rates, so Anthropic's usual ratios stand in for them.
_CACHE_WRITE_RATIO = 1.25
_CLAUDE_CACHE_READ_RATIO = 0.1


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


def total_usage(parts: Iterable[Usage]) -> Usage:
    """The sum over several calls. A figure that none of them reports stays unknown."""
    totals: dict[str, float] = {}
    for part in parts:
        for name, value in part.model_dump(exclude_none=True).items():
            totals[name] = totals.get(name, 0) + value
    return Usage.model_validate(totals)
