"""What the words of a prompt tell. The lists are English; other languages are judged by length."""

import re
from functools import lru_cache

from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from optimizer.core.text import UNSPACED

_WORD = re.compile(rf"[{UNSPACED}]+|[^\W\d_{UNSPACED}]+")
_IS_UNSPACED = re.compile(f"[{UNSPACED}]")
_FILLERS = """
    ahead did does doing don good great help just let like ll look looks make need ok okay redacted
    skill skills sure thank thanks try use used user users using ve want wants yes
"""
_EMPTY = ENGLISH_STOP_WORDS.union(_FILLERS.split()) - {"bill", "system", "interest", "fire"}
_ENDING = re.compile(r"(?<=\w{3})(?:iations?|ations?|ing|ies|ed|es|(?<!s)s|e|y)$")

_CARRIES_ON = re.compile(
    r"\W*(?:(?:ok|okay|now|then|so|please|thanks|great|good)\W+)*"
    r"(?:yes|yeah|yep|no|nope|and|but|also|instead|same|still|continue|proceed|go ahead|go on"
    r"|carry on|keep going|what about|how about|why not)\b(?!-)",
    re.I,
)
_POINTS_BACK = re.compile(
    r"\b(?:(?:do|now) the same|the same (?:for|with|thing|way)|the above|as above|as before"
    r"|you (?:just|said|wrote|made|did|suggested|mentioned|proposed|found|missed|forgot)"
    r"|the (?:first|second|third|last|other|next|previous) (?:ones?|option|answer|approach)"
    r"|option \d|your (?:answer|suggestion|plan)|(?:again|too|as well|instead)\W*$)"
    r"|继续|刚才|上面|同样|続けて|さっき",
    re.I,
)
_PRONOUN = re.compile(
    r"\b(?:it|its|that|them|they|those"
    r"|(?:this|these)(?=\W*$|[,.?!]|\s+(?:ones?|is|are|to|for|in|into|with|on|up|out)\b))\b",
    re.I,
)
_FEWEST_TERMS = 2


def terms(text: str) -> list[str]:
    """The stems of the words that carry meaning; in scripts without spaces, pairs of letters."""
    return [term for word in _WORD.findall(text.casefold()) for term in _terms_of(word)]


@lru_cache(maxsize=100_000)
def _terms_of(word: str) -> tuple[str, ...]:
    if len(word) < 2 or word in _EMPTY:
        return ()
    if _IS_UNSPACED.match(word):
        return tuple(word[start : start + 2] for start in range(len(word) - 1))
    return (_ENDING.sub("", word),)


def stands_alone(text: str) -> bool:
    """Whether a prompt from the middle of a conversation makes sense without the turns before."""
    opening = text[:500]
    if _CARRIES_ON.match(opening) or _POINTS_BACK.search(opening):
        return False
    # A pronoun needs something before it in the prompt to stand for.
    return len(terms(_PRONOUN.split(opening, maxsplit=1)[0])) >= _FEWEST_TERMS


def changes_subject(text: str, before: str, name: str) -> bool:
    """Whether a prompt that names a skill brings a new request, with no word of the one before."""
    own = set(terms(text)) - set(terms(name))
    is_request = len(own) > _FEWEST_TERMS and stands_alone(text) and not _PRONOUN.search(text)
    return is_request and set(terms(before)).isdisjoint([*own, *terms(name)])
