"""What a skill's body says of its purpose, of when to use it, and of when not to."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from markdown_it import MarkdownIt

from optimizer.core.text import one_line
from optimizer.rewrite.local.words import capitalised, first_word, form_of, is_balanced
from optimizer.skills.sentences import is_exclusion, mask_asides, split_sentences

_READ_CHARS, _LONGEST_STATEMENT = 100_000, 320
_USE = r"(?:use|apply|activate|trigger|invoke|load)(?: (?:it|this|the)(?: skill| agent)?)?"
_WHEN_NOT = re.compile(
    rf"\W*(?:when (?:not to|to not) {_USE}|(?:do not|don['’]t|never) {_USE}(?: for| when| if)?"
    r"|not for|out of scope|non-goals)\W*",
    re.IGNORECASE,
)
_WHEN = re.compile(
    rf"\W*(?:when to {_USE}|{_USE} (?P<lead>(?:when|whenever|if|for)(?: \w+){{0,4}})|triggers"
    r"|trigger phrases|(?:common )?use cases)\W*",
    re.IGNORECASE,
)
_OPENING = re.compile(r"\W*(?:overview|purpose|about|summary|introduction)\W*", re.IGNORECASE)
_SAYS_WHEN = re.compile(
    rf"{_USE} (when(?:ever)?) (.{{15,}})|use this skill (for|to) (.{{15,}})", re.I
)
_SAYS_WHEN_NOT = re.compile(rf"(?:do not|don['’]t|never) {_USE} (for|when|if) (.{{10,}})", re.I)
_EXPLANATION = re.compile(r"\s[—–-]+\s|—|\s?(?:→|->)|[:;]\s")
_DEBRIS = re.compile(
    r"[<>|{}\[\]*\\~=$]|(?<![CF])#|--|://|\w/\S*\.md\b|\.\.\.|[…\u2190-\u2bff\U0001f000-\U0001faff]"
    r"|\b(?:above|below|following|must|always|this (?:section|file|table)|(?:step|phase) \d)\b",
    re.IGNORECASE,
)
_SUMS_UP = re.compile(
    r"\w+[^su\W]s (?!(?:is|are)\b)"
    r"|(?:[\w-]+,? ){0,3}(?:[Ss]kill|[Gg]uide|guidance|assistant|knowledge|toolkit) (?:for|to|on) "
    r"|(?:\S+ ){1,5}(?:provid|build|creat|generat|convert|keep|turn|automat|manag)e?s "
)
_HAS_SUBJECT = re.compile(r"(?:you|the|user|there|it|an?) ")
_STEPS = ("ask", "check", "confirm", "load", "look", "make", "open", "read", "run", "start", "stop")
_ORDERS = ("use", "do", "don't", "never", "avoid", "prefer", "see", "skip", "just")


class Statement(NamedTuple):
    """`Use {lead} {text}.` is a sentence, or `Do not use {lead} {text}.` if it is not wanted."""

    wanted: bool
    lead: str
    """It ends with a colon for the items of a list, which can share a sentence."""
    text: str


class Material(NamedTuple):
    purpose: str | None
    statements: list[Statement]


@lru_cache(maxsize=256)
def read_material(body: str) -> Material:
    statements: list[Statement] = []
    opening: list[str] = []
    is_opening, in_section = True, False
    listing: tuple[bool, str] | None = None
    for kind, text in _blocks(body[:_READ_CHARS]):
        if kind == "item":
            if listing and (item := _item(text, body, wanted=listing[0])):
                statements.append(Statement(listing[0], _lead_for(item, listing[1]), item))
        elif kind == "paragraph":
            sentences = split_sentences(text)
            if is_opening:
                opening += sentences
            if is_opening or in_section:
                statements += filter(None, map(_statement, sentences))
                if text.endswith(":") or _list_after(text):
                    listing = _list_after(sentences[-1]) or _same_list(sentences[-1], listing)
        else:
            listing = _list_after(text)
            in_section = listing is not None
            is_opening = (kind == "h1" and not opening) or bool(_OPENING.fullmatch(text))
    return Material(_purpose(opening[0]) if opening else None, list(dict.fromkeys(statements)))


def _list_after(introduction: str) -> tuple[bool, str] | None:
    """Whether a list that follows says when to use the skill or when not, and its lead."""
    if _WHEN_NOT.fullmatch(introduction):
        return False, "for:"
    if found := _WHEN.fullmatch(introduction):
        return True, f"{(found['lead'] or 'when').lower()}:"
    return None


def _same_list(introduction: str, listing: tuple[bool, str] | None) -> tuple[bool, str] | None:
    """Under its heading, a list may be introduced in any words that do not turn it round."""
    turns = re.search(r"\b(?:not|never|skip|avoid|instead|elsewhere)\b|n['’]t", introduction, re.I)
    speaks_of_use = re.search(rf"\b(?:{_USE}|when)", introduction, re.IGNORECASE)
    return listing if speaks_of_use and not turns else None


def _lead_for(item: str, lead: str) -> str:
    if lead not in ("when:", "for:"):
        return lead
    if form_of(item) == "verb":
        return "to:"
    return "when:" if _HAS_SUBJECT.match(item) else lead


def _item(item: str, body: str, *, wanted: bool) -> str | None:
    text = split_sentences(item)[0]
    if explanation := _EXPLANATION.search(mask_asides(text)):
        text = text[: explanation.start()]
    text = re.sub(r"^(?:when|if) ", "", text.rstrip(" .,;:"), flags=re.IGNORECASE)
    is_order = first_word(text) in _ORDERS or (wanted and is_exclusion(item))
    if is_order or len(text.split()) < 2 or not _stands_alone(text):
        return None
    # A word that has its capital in the middle of a sentence too is a name.
    first = re.match(r"(?:A|[A-Z][a-z]+)(?= )", text)
    is_word = first and not re.search(rf"[a-z],? {first[0]}\b(?! [A-Z])", body)
    return text[0].lower() + text[1:] if is_word else text


def _statement(sentence: str) -> Statement | None:
    refusal = _SAYS_WHEN_NOT.fullmatch(sentence)
    found = refusal or _SAYS_WHEN.fullmatch(sentence)
    if not found or sentence.endswith(":") or not _stands_alone(sentence):
        return None
    lead, text = filter(None, found.groups())
    return Statement(refusal is None, lead.lower(), text.rstrip("."))


def _purpose(sentence: str) -> str | None:
    """The body's first sentence, if it sums the skill up and is not its first step."""
    text = re.sub(r"^This (?:skill|agent) (?:helps you )?", "", sentence)
    tells = form_of(text) in ("verb", "verbs") or _SUMS_UP.match(text)
    is_whole = text.endswith(".") and len(text.split()) >= 5 and _stands_alone(text)
    if tells and is_whole and first_word(text) not in _STEPS and not is_exclusion(text):
        return capitalised(text)
    return None


def _stands_alone(text: str) -> bool:
    """Whether it can be read away from its page: no markup, paths, orders or references."""
    return len(text) <= _LONGEST_STATEMENT and is_balanced(text) and not _DEBRIS.search(text)


def _blocks(body: str) -> Iterator[tuple[str, str]]:
    """Headings by their tags, paragraphs and the outermost list items, as plain text."""
    tokens = MarkdownIt().enable("table").parse(body)
    for index, token in enumerate(tokens):
        pieces = [
            " " if child.type.endswith("break") else child.content
            for child in token.children or ()
            if child.type != "image"
        ]
        if not (text := one_line("".join(pieces))):
            continue
        opener = tokens[index - 1]
        if opener.level == 0:
            yield (opener.tag if opener.type == "heading_open" else "paragraph"), text
        elif opener.level == 2 and tokens[index - 2].type == "list_item_open":
            yield "item", text
