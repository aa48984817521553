"""Plain text: its white space and its words."""

import re
import unicodedata

UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
"""For a character class: Thai, Lao, Japanese and Chinese, which put no space between words."""
_WORD = re.compile(rf"[{UNSPACED}]|[^\W_{UNSPACED}]+(?:\+\+|#)?")
_CHARACTER_PAIR = re.compile(rf"(?=([{UNSPACED}]{{2}}))")


def one_line(text: str) -> str:
    """With every run of white space, line breaks included, as one space."""
    return " ".join(text.split())


def words_of(text: str) -> tuple[str, ...]:
    """In order, without case or punctuation. In a script without spaces, each character."""
    return tuple(_WORD.findall(unicodedata.normalize("NFKC", text).casefold()))


def character_pairs(text: str) -> list[str]:
    """What stands in for words in a script without spaces."""
    return _CHARACTER_PAIR.findall(text)


def long_words(text: str, letters: int = 3) -> set[str]:
    """The words that may tell one text's topic from another's."""
    return {word for word in words_of(text) if len(word) >= letters}.union(character_pairs(text))
