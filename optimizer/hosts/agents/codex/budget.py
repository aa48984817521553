"""How Codex shares the tokens of its listing among the skills."""

from bisect import bisect_right
from collections.abc import Sequence

ENTRY_CHARS = 1_024
BYTES_PER_TOKEN = 4


def size(text: str) -> int:
    return len(text.encode(errors="replace"))


def tokens(bare: int, text: str) -> int:
    return -(-(bare + size(f"{text} " if text else "")) // BYTES_PER_TOKEN)


def share(lines: Sequence[tuple[int, str]], budget: int) -> Sequence[str | None]:
    """The text that each line keeps, or None for a line that is dropped."""

    def total(length: int) -> int:
        return sum(tokens(bare, text[:length]) for bare, text in lines)

    if total(ENTRY_CHARS) <= budget:
        return [text for _, text in lines]
    if total(0) > budget:
        kept: list[str | None] = []
        for bare, _ in lines:
            fits = tokens(bare, "") <= budget
            budget -= tokens(bare, "") if fits else 0
            kept.append("" if fits else None)
        return kept
    # Codex deals out one character a line in turn. Skip the rounds in which every line gets one.
    common = bisect_right(range(ENTRY_CHARS), budget, key=total) - 1
    left = budget - total(common)
    shown = [text[:common] for _, text in lines]
    growing = list(range(len(lines)))
    while growing:
        grown = []
        for index in growing:
            bare, text = lines[index]
            longer = text[: len(shown[index]) + 1]
            step = tokens(bare, longer) - tokens(bare, shown[index])
            if longer != shown[index] and step <= left:
                shown[index], left = longer, left - step
                grown.append(index)
        growing = grown
    return shown
