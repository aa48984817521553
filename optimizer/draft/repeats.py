"""Tell a draft that says nothing new from one that only shares a template with another.

Likeness of characters cannot: "help me with X" and "help me with Y" are alike, and test different
things. So a text repeats another only if no word of substance was swapped, and few were added.
"""

import re
from collections.abc import Iterable
from functools import lru_cache

from optimizer.core.text import words_of

_SHARED = 0.8
_FILLER = re.compile(
    r"a|an|the|this|that|these|those|my|our|me|us|i|we|you|it|is|are|s|and|so|just|now|again|ok"
    r"|okay|can|could|would|will|please|pls|kindly|thanks?|hi|hey|hello|quick(?:ly)?|for|of"
    r"|[请請吗嗎吧呢的了]"
)


def repeats(one: str, other: str) -> bool:
    shorter, longer = sorted((_substance(one), _substance(other)), key=len)
    if len(shorter) < _SHARED * len(longer):
        return False
    rest = iter(longer)
    return all(word in rest for word in shorter)


class SeenTexts:
    """Many texts to compare a draft with. Sets of words rule nearly all of them out quickly."""

    def __init__(self, texts: Iterable[str] = ()) -> None:
        self._words = {text: frozenset(_substance(text)) for text in texts}

    def add(self, text: str) -> None:
        self._words[text] = frozenset(_substance(text))

    def are_repeated_by(self, draft: str) -> bool:
        own = frozenset(_substance(draft))
        return any(
            repeats(draft, text)
            for text, words in self._words.items()
            if own <= words or words <= own
        )


@lru_cache(maxsize=16_384)
def _substance(text: str) -> tuple[str, ...]:
    """The order of words is dropped, as rewordings change it. That of numbers is kept."""
    words = [word for word in words_of(text) if not _FILLER.fullmatch(word)] or words_of(text)
    plain = sorted(word.removesuffix("s") for word in words if not word.isdigit())
    return (*plain, *(word for word in words if word.isdigit()))
