"""What a skill's body says that belongs in a description: purpose, situations and exclusions."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal, NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token

from optimizer.rewriters.local_phrases import Phrase, is_clean, phrases_from
from optimizer.rewriters.local_shorten import shorten
from optimizer.rewriters.local_words import (
    capitalised,
    closed,
    first_word,
    form_of,
    stems,
    word_set,
)
from optimizer.skills.sentences import is_exclusion, mask_asides, split_sentences

_Part = Literal["opening", "when", "when_not", "other"]

_LONGEST_SENTENCE = 320
_OPENING_PARAGRAPHS = 3
_READ_CHARS = 100_000
_THE_SKILL = r"(?: (?:it|this|these|the)(?: skills?| agent| guidelines)?)?"
_APPLY = r"(?:use|apply|activate|trigger|invoke|load|run|reference)"
_WHO = r"(?: (?:the user|you|someone)[\w ]{0,12})?"
_PARTS: dict[_Part, re.Pattern[str]] = {
    "when_not": re.compile(
        rf"when (?:not to|to not) {_APPLY}{_THE_SKILL}"
        rf"|(?:do not|don['’]t|never) {_APPLY}{_THE_SKILL}(?: (?:for|when|if|to|on))?{_WHO}"
        r"|(?:this skill is )?not for|out of scope|non-goals|when to skip|anti-triggers",
        re.IGNORECASE,
    ),
    "when": re.compile(
        rf"when (?:to|should (?:i|you)) {_APPLY}{_THE_SKILL}|when this(?: skill)? (?:applies|helps)"
        rf"|{_APPLY}{_THE_SKILL}(?: \w+ly)? (?:for|when|whenever|if){_WHO}"
        r"|(?:skill )?(?:activation )?triggers|trigger (?:phrases|conditions)|activat(?:e|ion)"
        r"|(?:common |typical )?use cases|example (?:prompts|requests)",
        re.IGNORECASE,
    ),
    "opening": re.compile(
        r"overview|purpose|about|summary|introduction|description|goal"
        r"|what (?:this|it)(?: skill)? (?:is|does)",
        re.IGNORECASE,
    ),
}
_SAYS_WHEN = re.compile(
    rf"(?:{_APPLY}|reach for){_THE_SKILL} ((?:when|whenever) .{{15,}})"
    r"|use (?:it|this|this skill) ((?:for|to|if) .{15,})"
    r"|when ((?:a|the) user .{15,}), (?:use )?this skill[.:]",
    re.IGNORECASE,
)
_SAYS_WHEN_NOT = re.compile(
    rf"(?:do not|don['’]t|never) {_APPLY}(?: it| this| this skill)? ((?:for|when|if|to) .{{10,}})"
    r"|(?:(?:this skill|this|it) is )?not (for .{10,})",
    re.IGNORECASE,
)
_SELF = re.compile(
    r"(?:this skill|this agent|it) (?:helps you |lets you |will help you |(?=\w+s ))"
    r"|(?:an? )?(?:[\w-]+ )?skill (?:that (?=\w+s )|to )",
    re.IGNORECASE,
)
_NOUN_PURPOSE = re.compile(
    r"(?:[\w-]+,? ){0,4}(?:guide|guidance|guidelines|assistant|skill|reference|toolkit|tools"
    r"|workflow|patterns|practices|knowledge|framework|helper|checklist) (?:for|to|on) ",
    re.IGNORECASE,
)
# Words of an order to the agent, or of a sentence that leans on its page.
_INSTRUCTION = re.compile(
    r"(?i:\b(?:must|never|always|do not|don't|should|first|see|follow|you are|you will|i|we|let's"
    r"|here|this(?! skill| agent)|these|those|skill\.md|references?/|scripts?/|arguments)\b)"
    r"|\$|\b[A-Z]{6,} [A-Z]{4,}|^\W|\bone\.$|^\w+ that"
)
_STEP_VERBS = word_set("ask check confirm give load look make open read report run start stop")
_SUBJECT_AND_VERB = re.compile(
    r"(?:\S+ ){1,5}(?:(?:provid|build|creat|generat|convert|catalog|keep|let|help|turn|automat"
    r"|transform|manag)e?s |is .{3,40} for \w+ing )"
)


class Material(NamedTuple):
    purposes: list[str]
    """Whole sentences that say what the skill does."""
    triggers: list[str]
    """Whole sentences that open with "Use"."""
    situations: list[Phrase]
    refusals: list[str]
    """Whole sentences that open with "Do not use"."""
    exclusions: list[Phrase]


class _Block(NamedTuple):
    kind: Literal["heading", "paragraph", "item"]
    text: str
    level: int = 0


@lru_cache(maxsize=256)
def read_material(name: str, body: str) -> Material:
    material = Material([], [], [], [], [])
    section: _Part = "opening"
    paragraphs = 0
    part, introduction, headings = section, "", 0
    for kind, text, level in _blocks(body[:_READ_CHARS]):
        if kind == "heading":
            headings += 1
            is_title = headings == level == 1
            named = _named_part(text)
            section = part = named or ("opening" if is_title else "other")
            introduction = text
        elif kind == "item":
            if part == "when" and not is_exclusion(text):
                material.situations.extend(phrases_from(text, introduction, body))
            elif part == "when_not":
                material.exclusions.extend(_excluded(text, introduction, body))
        elif section != "other":
            introduction = split_sentences(text)[-1]
            part = _part_after(introduction, section)
            paragraphs += 1
            _read_prose(text, section, material, body)
            if section == "opening" and paragraphs <= _OPENING_PARAGRAPHS:
                material.purposes.extend(_purposes(text, name, opens_body=paragraphs == 1))
    return material


def _named_part(text: str) -> _Part | None:
    title = re.sub(r"^[\W\d]+|\W+$", "", text)
    return next((part for part, name in _PARTS.items() if name.fullmatch(title)), None)


def _part_after(introduction: str, section: _Part) -> _Part:
    """What a list is about, given the sentence before it. An unknown label ends the part."""
    if named := _named_part(introduction):
        return named
    if not introduction.endswith(":"):
        return section
    if re.search(r"\b(?:not|never|skip|avoid|instead|elsewhere)\b|n['’]t", introduction, re.I):
        return section if section == "when_not" else "other"
    speaks_of_use = re.search(rf"\b{_APPLY}|\bwhen\b", introduction, re.IGNORECASE)
    return section if speaks_of_use and section == "when" else "other"


def _excluded(item: str, introduction: str, body: str) -> list[Phrase]:
    """Under "When not to use", an imperative is an order about what to do instead."""
    if re.match(r"(?:use|do|don['’]t|never|avoid|prefer|see|skip|just|no)\b", item, re.IGNORECASE):
        return []
    phrases = phrases_from(item, introduction, body) or phrases_from(item, "Not for:", body)
    return [p for p in phrases if p.lead != "to" or re.search(r"\bto\W*$", introduction)]


def _read_prose(paragraph: str, section: _Part, material: Material, body: str) -> None:
    label, _, rest = paragraph.partition(": ")
    part = _named_part(label) if rest else None
    if part == "when_not":
        material.exclusions.extend(_excluded(rest, label, body))
    elif part == "when" and (phrases := phrases_from(rest, label, body)):
        material.situations.extend(phrases)
    else:
        for sentence in split_sentences(rest if part and _SAYS_WHEN.match(rest) else paragraph):
            if found := _SAYS_WHEN_NOT.fullmatch(sentence):
                material.refusals.extend(_quotable(f"Do not use {found[1] or found[2]}"))
            elif section == "opening" and re.match("Use this (?!skill)", sentence):
                continue  # outside a "When to use" section, "this" may be anything
            elif section != "when_not" and (found := _SAYS_WHEN.fullmatch(sentence)):
                use = found[1] or found[2] or f"when {found[3]}"
                material.triggers.extend(_quotable(f"Use {use}"))


def _quotable(sentence: str) -> list[str]:
    """The sentence, less whatever clauses make it too long or unfit to stand alone."""
    if sentence.endswith(":"):
        return []
    for text in shorten(closed(sentence), _LONGEST_SENTENCE):
        is_order = _INSTRUCTION.search(mask_asides(text).removeprefix("Do not "))
        if len(text) <= _LONGEST_SENTENCE and is_clean(text) and not is_order:
            return [text]
    return []


def _purposes(paragraph: str, name: str, *, opens_body: bool) -> Iterator[str]:
    """The sentences that say what the skill does, as a description would put them."""
    for number, sentence in enumerate(split_sentences(paragraph)):
        if not sentence.endswith(".") or len(sentence.split()) < 5 or is_exclusion(sentence):
            continue
        if found := _SELF.match(sentence):
            rest = sentence[found.end() :]
            is_telling = form_of(rest) in ("verb", "verbs") and not rest.startswith("need")
            if is_telling and first_word(sentence) != "it":
                yield from _quotable(capitalised(rest))
        elif first_word(sentence) == "covers" or (
            opens_body and number == 0 and _is_opening_line(sentence, name)
        ):
            yield from _quotable(sentence)


def _is_opening_line(sentence: str, name: str) -> bool:
    """Whether a body's first sentence sums it up, rather than giving its first step."""
    if _NOUN_PURPOSE.match(sentence) or re.match(r"Use \S+ to \w+(?:,| and) ", sentence):
        return True
    if form_of(sentence) in ("verb", "verbs"):
        is_step = first_word(sentence) in _STEP_VERBS and sentence.count(",") < 2
        return not is_step and not re.match(r"(?:\S+ ){1,3}(?:is|are|has|have|can) ", sentence)
    subject = _SUBJECT_AND_VERB.match(sentence)
    is_aside = first_word(sentence) in ("use", "this", "when", "if", "before", "after", "for")
    return subject is not None and not is_aside and bool(stems(subject[0]) & stems(name))


def _blocks(body: str) -> Iterator[_Block]:
    """Headings, paragraphs and the outermost list items. Code, tables and quotations are not."""
    tokens = MarkdownIt().enable("table").parse(body)
    for index, token in enumerate(tokens):
        if token.type != "inline" or not (text := _plain(token)):
            continue
        opener = tokens[index - 1]
        if opener.type == "heading_open" and opener.level == 0:
            yield _Block("heading", text, int(opener.tag[1]))
        elif opener.type == "paragraph_open" and opener.level == 0:
            yield _Block("paragraph", text)
        elif opener.level == 2 and tokens[index - 2].type == "list_item_open":
            yield _Block("item", text)


def _plain(inline: Token) -> str:
    pieces = []
    for child in inline.children or ():
        if child.type in ("softbreak", "hardbreak"):
            pieces.append(" ")
        elif child.type in ("text", "code_inline") or not child.content.startswith("<!--"):
            pieces.append("" if child.type == "image" else child.content)
    return " ".join("".join(pieces).split())
