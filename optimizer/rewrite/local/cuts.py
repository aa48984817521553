"""The ways to take one piece out of a sentence and leave a sentence."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import Literal, NamedTuple

from optimizer.rewrite.local.words import (
    FUNCTION_WORDS,
    capitalised,
    first_word,
    form_of,
    is_balanced,
    word_set,
)
from optimizer.skills.sentences import is_trigger, mask_asides

_WORDY = tuple(
    (re.compile(pattern), plain)
    for pattern, plain in (
        (r"^This (?:skill|agent) (?:should|must|can) be used\b", "Use"),
        (r"^Use this (?:skill|agent) to (?=[a-z]+,? )", ""),
        (r"^This (?:skill|agent) (?=(?:covers|provides|helps|guides|creates) )", ""),
        (
            r"(?i)\b(use|load|activate|invoke) (?:this(?: skill)?|it) (?=when|for |if )",
            r"\1 ",
        ),
        (r"\bwhenever\b", "when"),
        (r"\bin order to\b", "to"),
        (
            r"^Use when (?:you|the user) (?:need|want)s? to (?!.*(?:[,;]| but | and ))",
            "Use to ",
        ),
    )
)
_BRACKETS = re.compile(r" \([^()]*\)(?=[ ,;:.]|$)")
_INTERJECTION = re.compile(r" (—|–|--) [^—–;:]{3,120}? \1 ")
_TAIL = re.compile(
    r"""
      \s(?:—|–|--?)\s | ;\s | :\s | [；，](?=.{8})
    | ,?\s(?=(?:including|such\ as|especially|even\ (?:if|when|though)|so\ that|rather\ than
        |instead\ of|e\.g\.|for\ example|regardless|as\ well\ as)\b)
    | ,\s(?=(?:which|then|so|with|using|plus|covering|making|not|because|while|without|via|like)\s)
    """,
    re.VERBOSE,
)
_NOT_AN_ITEM = word_set(
    """
    also although and because but e even except for i if including instead like not only or plus
    see so such that then though unless use when whenever where whether which while who with
    """
)
_OPENS_A_LIST = re.compile(
    r"[:—–→;]|\s--?\s|\s(?:for|of|to|with|in|on|about|across|via|using|like|including|into|from"
    r"|as|mentions|covers|when|that|by)\s"
)
_OPENS_WITH_CONDITION = re.compile(r"(?:if|when|whenever|for|to|before|after|once|given)\b", re.I)
_REDIRECTION = re.compile(r"→|->|,? (?:use|see|prefer) ")
_QUALIFIER = re.compile(
    r"(?<![-\w])(?:if|when|whenever|until|only|not|never|must|deprecated|first|without)(?![-\w])"
    r"|n['’]t\b|^\W*(?:before|after|once|while)\b",
    re.IGNORECASE,
)
_WIDENS = re.compile(r"\W*(?:or|even|especially|including|such as|regardless|e\.g)\b", re.I)
_CONDITION = re.compile(r"\b(?:when|whenever|if|before|after)\b", re.IGNORECASE)


class Cut(NamedTuple):
    kind: Literal["wording", "aside", "tail", "item"]
    left: str


@lru_cache(maxsize=4096)
def cuts_of(sentence: str) -> tuple[Cut, ...]:
    stop = sentence[-1] if sentence[-1] in ".。" else ""
    text = sentence.removesuffix(stop) if stop else sentence
    masked = mask_asides(text)
    cuts = [
        *(
            Cut("wording", capitalised(wordy.sub(plain, text)))
            for wordy, plain in _WORDY
            if wordy.search(masked)
        ),
        *(Cut("aside", left) for left in _without_an_aside(text, masked)),
        *(Cut("tail", left) for left in _without_a_tail(text, masked)),
        *(Cut("item", left) for left in _without_an_item(text, masked)),
    ]
    return tuple(
        Cut(kind, left + stop) for kind, left in cuts if len(left) < len(text) and is_balanced(left)
    )


def qualifies(piece: str) -> bool:
    """Whether the rest might claim more without this piece. In doubt, it stays."""
    unquoted = re.sub(r'"[^"]*"|“[^“”]*”', "", piece)
    return _QUALIFIER.search(unquoted) is not None and not _WIDENS.match(piece)


def _without_an_aside(text: str, masked: str) -> Iterator[str]:
    for aside in _BRACKETS.finditer(masked):
        if not qualifies(text[aside.start() : aside.end()]):
            yield text[: aside.start()] + text[aside.end() :]
    for aside in _INTERJECTION.finditer(masked):
        if first_word(text[aside.end() :]) in FUNCTION_WORDS and not qualifies(aside[0]):
            yield f"{text[: aside.start()]} {text[aside.end() :]}"


def _without_a_tail(text: str, masked: str) -> Iterator[str]:
    # "If A, B" and "For A, use B" have their point at the end.
    start = 0
    if _OPENS_WITH_CONDITION.match(text):
        point = _REDIRECTION.search(masked)
        start = point.end() if point else len(text)
    pairs = [aside.span() for aside in _INTERJECTION.finditer(masked)]
    for tail in _TAIL.finditer(masked, start):
        head = text[: tail.start()].rstrip(",")
        is_in_pair = any(a <= tail.start() < b for a, b in pairs)
        if _stands_alone(head) and not is_in_pair and not qualifies(text[tail.start() :]):
            yield head
    if not start:
        yield from _without_the_second_of_two(text, masked)


def _without_the_second_of_two(text: str, masked: str) -> Iterator[str]:
    last = re.fullmatch(r"([^,;]*?),? (or|and) ((?:(?! or | and )[^,;])*)", masked)
    if last is None:
        return
    head, conjunction, rest = text[: last.end(1)], last[2], last[3]
    if conjunction == "and" and (_CONDITION.search(head) or qualifies(rest)):
        return  # both must hold
    is_clause = form_of(rest) in ("gerund", "verbs") or first_word(rest) in ("when", "if", "for")
    # In "finding and fixing the cause", the two verbs share their object.
    shares = form_of(head.rpartition(" ")[2]) == "gerund" or " between " in head
    is_long = len(rest.split()) > 1 and len(head.split()) >= 5
    if is_clause and is_long and not shares and _stands_alone(head):
        yield head


def _stands_alone(head: str) -> bool:
    words = head.split()
    if not head.isascii() and len(words) < 3:
        return len(head) >= 10
    last = words[-1].lower() if words else ""
    awaits_more = (
        last in FUNCTION_WORDS
        or last in ("include", "includes", "covers", "phrases", "signals", "triggers", "first")
        or (form_of(last) == "gerund" and len(words) < 5)
        or re.search(r"\bnot (?:just|only)\b|\b(?:either|both)\b", head) is not None
    )
    return len(words) >= 4 and not awaits_more


def _without_an_item(text: str, masked: str) -> Iterator[str]:
    """Only an item between two others goes: the first and last often hold words shared by all."""
    for separator in (", ", "; ", " / ", "、"):
        marks = [found.start() for found in re.finditer(separator, masked)]
        edges = [-len(separator), *marks, len(text)]
        spans = [(start + len(separator), end) for start, end in pairwise(edges)]
        parts = [masked[start:end] for start, end in spans]
        for index in range(1, len(parts) - 1):
            if not _is_item(parts, index, separator) or _is_part_of_a_condition(parts, index):
                continue
            before, after = text[: spans[index - 1][1]], text[spans[index + 1][0] :]
            has_conjunction = first_word(after) in ("and", "or")
            if separator == ", " and len(parts) == 3 and not has_conjunction:
                continue  # two items and a comma would not read as a list
            is_second = index == 1 or _OPENS_A_LIST.search(parts[index - 1])
            is_compound = {"and", "or"} & {*parts[index - 1].split()[-4:]}
            is_pair = separator == ", " and has_conjunction and is_second and not is_compound
            yield before + (" " if is_pair else separator) + after


def _is_part_of_a_condition(parts: list[str], index: int) -> bool:
    """Of when to use it, only a whole alternative may go: no lone word, nor what must hold."""
    item = parts[index]
    if first_word(item) != "when" and qualifies(item):
        return True
    before = " ".join(parts[:index])
    if form_of(item) == "quote":
        return False
    if not _CONDITION.search(before):
        return is_trigger(before) and len(item.split()) == 1
    rest = ", ".join(parts[index:])
    conjunction = re.search(r", (and|or) ", rest) or re.search(r" (and|or) ", rest)
    return len(item.split()) == 1 or (conjunction is not None and conjunction[1] == "and")


def _is_item(parts: list[str], index: int, separator: str) -> bool:
    before, item, after = parts[index - 1 : index + 2]
    if separator == "; ":
        is_leant_on = first_word(after) in ("it", "that")
        return not re.search(r"[:—–]|\bnot\b", item, re.I) and not is_leant_on
    if first_word(item) == "when" and re.match(r"(?:or )?when ", after) and "when " in before:
        return True
    if first_word(item) in _NOT_AN_ITEM or re.search(r"[:;—–→]|\s--?\s", item):
        return False
    if separator != ", ":
        return len(item.split()) <= 2
    return _is_item_between_commas(parts, index)


def _is_item_between_commas(parts: list[str], index: int) -> bool:
    before, item, after = parts[index - 1 : index + 2]
    following = re.sub(r"^(?:and|or) ", "", after)
    if first_word(following) in _NOT_AN_ITEM - {"when", "if", "for"}:
        return False
    if _OPENS_WITH_CONDITION.match(parts[0]) and index == 1 and len(item.split()) > 3:
        return False
    form = form_of(item)
    if form == "quote" or len(item.split()) == 1:
        return form != "quote" or form_of(following) == "quote" or form_of(before) == "quote"
    if form in ("gerund", "verb", "verbs") and form == form_of(following) != form_of(before):
        # The first item is inside `before`, unless this one starts the list itself.
        return any(form_of(word) == form for word in before.split()[1:])
    if form == form_of(before) == form_of(following) != "other":
        return True
    is_noun = form != "verbs" or form_of(following) == "verbs"
    return is_noun and not _OPENS_A_LIST.search(item) and (index > 1 or len(item.split()) <= 4)
