"""What a shorter text must keep of the original: exceptions, conditions and pointers.

Words are compared, so a thing counts as lost only if it is gone with nothing new in its place.
"""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Literal, NamedTuple

from optimizer.core.text import UNSPACED, character_pairs, one_line
from optimizer.rewrite.local.words import stems
from optimizer.skills.sentences import exclusion_start, mask_asides, split_sentences

LimitKind = Literal["exception", "restriction", "condition", "pointer"]

_OPENERS: dict[LimitKind, re.Pattern[str]] = {
    "exception": re.compile(
        r"""
          \b(?:except|excluding|unless|other\ than|apart\ from|save\ for|but\ (?:not|never|no))\b
        | (?:(?<=\()|(?<=[,;:—–]\ )|^)(?:not(?!\ (?:just|only))|never|no|excludes?|excl)\b
        | ^skip\b | ^\w+s\ no\b | (?<=[;—–]\ )(?:do|does|it\ is)\ not\b(?!\ (?:just|only))
        | (?<![-\w])(?:never|cannot|can['’]t|won['’]t)\b(?!\ (?:say|mention|name))
        | \b(?:außer|ausgenommen|sauf|excepto|exceto|salvo|tranne|кроме)\b | 除了 | 除非 | 不包括
        """,
        re.VERBOSE | re.IGNORECASE,
    ),
    "restriction": re.compile(
        r"""
          (?<![-\w])(?<!not\ )only\ (?:use|when|if|for|after|before|once|on|with|in|to|where)\b
        | ^only\b | (?:\b[\w.+-]+\ (?:\([^()]*\)\ )?){1,3}(?<!not\ )only(?=[.;)]|$)
        | \b(?:scoped|(?<!not\ )limited|restricted)\ to\b
        | \b(?:provided\ that|as\ long\ as|nur|uniquement|seulement|solo|somente|только)\b
        | 仅 | 僅 | 只有
        """,
        re.VERBOSE | re.IGNORECASE,
    ),
    "condition": re.compile(
        r"""
          (?<!even\ )(?<!use\ )(?<!or\ )(?<!skill\ )(?<!this\ )(?<!check\ )\bif\b
        | (?:^|(?<=\()|(?<=[-;—–]\ ))(?:requires?|needs|assumes)\b
        | (?<=\()(?:when|after|before|once|until)\b
        | ^deprecated\b | (?<!even\ )\b(?:when|and)\ no\b
        | \bwhen\b[^;.]{0,200}\b(?:both|all\ of|(?:is|are)\ [\w-]+(?:,\ [\w-]+)*,?\ and)\b
        """,
        re.VERBOSE | re.IGNORECASE,
    ),
}
_CHINESE_NO = "不要用于|不[适適]用[于於]?|不用于|不包括|除了|除非"
# Far more words than open a limit: a paraphrase may say the same in any of these ways.
_SAYS_NO = re.compile(
    rf"""
      \b(?:not?|non|nor|never|neither|none|without|except\w*|excl\w*|exempt\w*|unless|but|bar|minus
        |skip\w*|avoid\w*|spar(?:e|es|ed|ing)|keep\w*|kept|leav\w+|left|ignor\w+|preserv\w+|instead
        |other\ than|apart|aside|outside|save\ for|elsewhere|only|cannot|belongs?|out\ of\ scope
        |außer|nicht|kein\w*|ausgenommen|sauf|pas|excepto|exceto|salvo|tranne|não|не|кроме)\b
    | n['’]t\b | → | -> | {_CHINESE_NO} | [不除勿非] | ない | 않
    """,
    re.VERBOSE | re.IGNORECASE,
)
_SAYS_ONLY = re.compile(
    r"\b(?:only|solely|exclusively|strictly|just|unless|if|provided|as long as|requires?|needs?"
    r"|must|scoped|limited|restricted|nur|uniquement|seulement|solo|somente|только)\b|[仅僅只]",
    re.IGNORECASE,
)
_WEIGHTLESS = stems(
    "never except excluding excludes excl unless only solely skip avoid instead see prefer trigger "
    "load invoke activate apply cannot don doesn under apart save provided long requires else "
    "anything things tasks work etc like them intended meant suitable"
)

_POINTS = r"(?:\b(?:use|see|prefer|try|load|to|that is|that's) |(?:→|->) ?)(?:the )?[`*/$]*"
_NAME_ENDS = r"[`*]*(?= ?[.,;)]|$| (?:instead|skill|first|for|when|or|and)\b)"
_POINTER = re.compile(
    rf"(?:\b(?:use|see|prefer) |(?:→|->) ?)(?:the )?[`*/$]*(\w+(?:[-:]\w+)+){_NAME_ENDS}"
    r"|\((?:use|see) (?:the )?[`/$]?([\w:-]+)`?(?: skill)?\)"
    r"|\b(?:use|see|prefer) (?:the )?[`/$]?(?!(?:this|that|it|a)\b)([\w:-]+)`? (?:skill|instead)\b"
    r"|\b(?:delegates|defers|hands off)(?: \S+)? to (?:the )?[`/$]?(\w+(?:[-:]\w+)+)"
    r"|\b(?:with|to|by|via|from) the [`/$]?(\w+(?:[-:]\w+)+)`? (?:skill|agent)\b",
    re.IGNORECASE,
)
_QUOTED = re.compile(r"""(?:"[^"]*"|“[^“”]*”|(?<!\w)'(?:[^']|(?<=\w)'(?=\w))*'(?!\w))""")
_EXPLANATION = re.compile(
    r"(?:\s[—–]\s|\b(?:because|since|such as|including|e\.g\.|i\.e\.))[^;]*|\([^()]*\)"
)
_BETWEEN_ITEMS = re.compile(r"[,;，；、]|\b(?:or|and|nor)\b|或|和")
_PHRASE = re.compile(r"(?=\S)(?:(?![,;:.!?](?:\s|$)|\s(?:or|and|--?)\s)[^()—–，；：。、])+")
_UNSPACED = re.compile(f"[{UNSPACED}]+")
_ROOT_CHARS = 5


class Limit(NamedTuple):
    """A part of a sentence that narrows when the skill applies, or says what to use instead."""

    kind: LimitKind
    text: str


def lost_meaning(original: str, shorter: str, skill_names: Iterable[str] = ()) -> str | None:
    """Why `shorter` cannot stand for `original`, as words that follow "It". None if it can."""
    for name in pointed_to(original, skill_names):
        if not re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", shorter, re.IGNORECASE):
            return f"drops the pointer to {name}"

    limits = [limit for sentence in split_sentences(original) for limit in limits_in(sentence)]
    claims = one_line(original)
    for limit in limits:
        claims = claims.replace(limit.text, " ")
    claimed, known = _roots(claims), _roots(original)
    for limit in limits:
        if limit.kind != "pointer" and (lost := _lost_item(limit, shorter, claimed, known)):
            kind = "exception" if limit.kind == "exception" else "condition"
            return f'drops "{lost}" from the {kind} "{limit.text}"'
    return None


def limits_of(text: str, skill_names: Iterable[str] = ()) -> list[str]:
    """Each part that a shorter text must keep the sense of, once."""
    pointed = tuple(pointed_to(text, skill_names))
    parts = {limit.text: None for s in split_sentences(text) for limit in limits_in(s, pointed)}
    return [part for part in parts if not any(part in other != part for other in parts)]


def dropped_parts(original: str, shorter: str) -> tuple[str, ...]:
    """The stretches of `original` whose words `shorter` lacks, in order."""
    text, kept = one_line(original), _roots(shorter)
    spans: list[tuple[int, int]] = []
    follows_a_drop = False
    for phrase in _PHRASE.finditer(text):
        roots = _roots(phrase[0])
        if not roots:
            continue
        is_dropped = len(roots - kept) * 2 >= len(roots)
        if is_dropped:
            start = spans.pop()[0] if follows_a_drop else phrase.start()
            spans.append((start, phrase.end()))
        elif gone := [word for word in re.finditer(r"\S+", phrase[0]) if _roots(word[0]) - kept]:
            spans.append((phrase.start() + gone[0].start(), phrase.start() + gone[-1].end()))
        follows_a_drop = is_dropped and not text.startswith((".", "。", ")"), phrase.end())
    return tuple(dict.fromkeys(_tidied(text[start:end]) for start, end in spans))


def pointed_to(text: str, skill_names: Iterable[str] = ()) -> list[str]:
    """The skills that the text sends the agent to. A plain word counts only if used as a name."""
    names = [found[found.lastindex or 0] for found in _POINTER.finditer(text)]
    lowered = text.lower()
    for name in (name.rpartition(":")[2].lower() for name in skill_names):
        if name not in lowered:
            continue
        word = re.escape(name)
        forms = rf"{_POINTS}{word}{_NAME_ENDS}|[`(]{word}[`)]|\b{word} skill\b"
        if re.search(rf"(?<![\w-]){word}(?![\w-])" if "-" in name else forms, lowered):
            names.append(name)
    return list(dict.fromkeys(names))


@lru_cache(maxsize=4096)
def limits_in(sentence: str, pointed: tuple[str, ...] = ()) -> tuple[Limit, ...]:
    """`pointed` are skills that the whole text points to. Each comes with its whole clause."""
    text = sentence.rstrip(".。")
    unquoted = _QUOTED.sub(lambda quote: "_" * len(quote[0]), text)
    limits = []
    if (start := exclusion_start(sentence)) is not None:
        limits.append(Limit("exception", text[start:].strip()))
    for kind, opener in _OPENERS.items():
        starts_by_end: dict[int, int] = {}  # in a clause, the first opener covers the later ones
        for found in opener.finditer(unquoted):
            starts_by_end.setdefault(_clause_around(unquoted, found.start())[1], found.start())
        limits += [Limit(kind, text[start:end]) for end, start in starts_by_end.items()]
    for name in pointed:
        for found in re.finditer(re.escape(name), text, re.IGNORECASE):
            start, end = _clause_around(unquoted, found.start())
            limits.append(Limit("pointer", text[start:end].strip()))
    return tuple(dict.fromkeys(limits))


def _clause_around(text: str, position: int) -> tuple[int, int]:
    """What the brackets around the position hold, or else what lies between semicolons."""
    asides, masked = _structure(text)
    for start, end in asides:
        if start < position < end:
            return start + 1, end - 1
    end = masked.find(";", position)
    return masked.rfind(";", 0, position) + 1, len(text) if end < 0 else end


@lru_cache(maxsize=16)
def _structure(text: str) -> tuple[list[tuple[int, int]], str]:
    asides = [aside.span() for aside in re.finditer(r"[(（][^()（）]*[)）]", text)]
    return asides, mask_asides(text).replace("；", ";")


def _lost_item(
    limit: Limit, shorter: str, claimed: frozenset[str], known: frozenset[str]
) -> str | None:
    """The first thing that the limit lists and the shorter text's own limits do not."""
    said = list(_limiting_sentences(shorter, limit.kind))
    kept = _roots(" ".join(said))
    items = _items(limit.text)
    # Words that the original also uses outside its limits would be there in any case.
    lost = [item for item in items if kept.isdisjoint(_roots(item) - claimed or _roots(item))]
    reworded = sum(len(_new_items(sentence, limit.kind, known)) for sentence in said)
    is_summed_up = reworded > 0 and len(lost) == len(items)
    return lost[0] if len(lost) > reworded and not is_summed_up else None


def _limiting_sentences(text: str, kind: LimitKind) -> Iterator[str]:
    for sentence in split_sentences(text):
        says_no = _SAYS_NO.search(sentence) or exclusion_start(sentence) is not None
        if kind == "exception":
            if says_no or _POINTER.search(sentence):
                yield sentence
        elif kind == "condition" or says_no or _SAYS_ONLY.search(sentence):
            yield sentence


def _new_items(sentence: str, kind: LimitKind, known: frozenset[str]) -> list[str]:
    """What the sentence's limit lists in words that the original does not have."""
    signs = _SAYS_NO if kind == "exception" else _SAYS_ONLY
    starts = [found.start() for found in signs.finditer(sentence)]
    if kind == "condition" and (when := re.search(r"\b[Ww]hen\b", sentence)):
        starts.append(when.start())
    if (start := exclusion_start(sentence)) is not None and kind == "exception":
        starts.append(start)
    limit = signs.sub(" ", sentence[min(starts, default=len(sentence)) :])
    return [item for item in _items(limit) if len(_roots(item) - known) * 2 >= len(_roots(item))]


def _items(limit: str) -> list[str]:
    """The things that a limit lists, without its examples, reasons and pointers."""
    text = _POINTER.sub(" ", _EXPLANATION.sub(" ", limit))
    head, _, _ = text.partition(": ")
    parts = _BETWEEN_ITEMS.split(head if _roots(head) else text)
    return [part.strip(" .") for part in parts if _roots(part)]


@lru_cache(maxsize=4096)
def _roots(text: str) -> frozenset[str]:
    """The starts of the words that carry meaning; in a script without spaces, pairs of signs."""
    pairs = set(character_pairs(re.sub(_CHINESE_NO, " ", text)))
    words = stems(_UNSPACED.sub(" ", text)) - _WEIGHTLESS
    return frozenset({word[:_ROOT_CHARS] for word in words} | pairs)


def _tidied(part: str) -> str:
    part = re.sub(r"^(?:or|and) ", "", part.strip(" ,;:-"))
    return part + ")" if part.count("(") > part.count(")") else part
