"""What a skill's body says that belongs in a description: purpose, situations and exclusions."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal, NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token

from optimizer.rewriters.local_phrases import Phrase, is_clean, lowered, phrases_from
from optimizer.rewriters.local_words import capitalised, closed, first_word, form_of, word_set
from optimizer.skills.sentences import exclusion_start, split_sentences

_Part = Literal["opening", "when", "when_not", "other"]

_LONGEST_SENTENCE = 320
_READ_CHARS = 100_000
_THE_SKILL = r"(?: (?:it|this|these|the)(?: skills?| agent| guidelines)?)?"
_APPLY = r"(?:use|apply|activate|trigger|invoke|load|run|reference)"
_PARTS: dict[_Part, re.Pattern[str]] = {
    "when_not": re.compile(
        rf"when (?:not to|to not) {_APPLY}{_THE_SKILL}|(?:do not|don['’]t|never) {_APPLY}{_THE_SKILL}"
        r"(?: (?:for|when|if|to|on))?(?: (?:the user|you)[\w ]{0,12})?|(?:this skill is )?not for|out of scope"
        r"|non-goals|when to skip|anti-triggers",
        re.IGNORECASE,
    ),
    "when": re.compile(
        rf"when (?:to|should (?:i|you)) {_APPLY}{_THE_SKILL}|when this(?: skill)? (?:applies|helps)"
        rf"|{_APPLY}{_THE_SKILL}(?: \w+ly)? (?:for|when|whenever|if)(?: (?:the user|you|someone)[\w ]{{0,12}})?"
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
    r"|use (?:it|this|this skill) ((?:for|to|if) .{15,})",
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
    r"(?:[\w-]+,? ){0,4}(?:guide|guidance|guidelines|assistant|skill|reference|toolkit|tools|workflow"
    r"|patterns|practices|knowledge|framework|helper|checklist) (?:for|to|on) ",
    re.IGNORECASE,
)
# Words of an order to the agent, or of a sentence that leans on its page.
_INSTRUCTION = re.compile(
    r"\b(?:must|never|always|do not|don't|should|first|then|see|follow|you are|you will|i|we|let's"
    r"|here|these|those|skill\.md|references?/|scripts?/|arguments|subagents?)\b|\$|\b[A-Z]{4,} [A-Z]{2,}|^\W",
)
_STEP_VERBS = word_set(
    "ask apply check confirm give load look make open read report run start stop"
)
_STOCK_HEADING = re.compile(
    r"\b(?:overview|purpose|about|summary|introduction|quick|start|started|prerequisites?|usage"
    r"|requirements|references?|examples?|notes?|tips?|rules?|steps?|phases?|workflows?|process"
    r"|instructions|outputs?|inputs?|resources|reading|see|related|mistakes|pitfalls|gotchas|anti"
    r"|practices|principles|guidelines|checklist|verification|contents|scope|when|what|how|why|not"
    r"|skills?|setup|installation|license|flags|rationalizations|concepts|topics|key|core|common"
    r"|general|advanced|basic|additional|further|other|important|critical|next|background|context"
    r"|goal|role|format|constraints|limitations|faq|appendix|metadata|this|your|the|triggers?"
    r"|integration|guidance|modes?|contract|final|done|approach|method|procedure|structure)\b",
    re.IGNORECASE,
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
    topics: list[str]
    """The subjects of its sections."""


class _Block(NamedTuple):
    kind: Literal["heading", "paragraph", "item"]
    text: str
    level: int = 0


@lru_cache(maxsize=256)
def read_material(body: str) -> Material:
    material = Material([], [], [], [], [], [])
    section: _Part = "opening"
    part, introduction, headings = section, "", 0
    for kind, text, level in _blocks(body[:_READ_CHARS]):
        if kind == "heading":
            headings += 1
            is_title = headings == level == 1
            named = _named_part(text)
            section = part = named or ("opening" if is_title else "other")
            introduction = text
            if level == 2 and not named and (topic := _topic(text, body)):
                material.topics.append(topic)
        elif kind == "item":
            if part == "when" and exclusion_start(text) is None:
                material.situations.extend(phrases_from(text, introduction, body))
            elif part == "when_not":
                material.exclusions.extend(_excluded(text, introduction, body))
        elif section != "other":
            introduction = split_sentences(text)[-1]
            part = _part_after(introduction, section)
            _read_prose(text, section, material, body)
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
    phrases = phrases_from(item, introduction, body)
    if not phrases and len(item.split()) > 1 and not item.endswith("?"):
        phrases = phrases_from(item, "Do not use for:", body)
    return [p for p in phrases if p.lead != "to" or re.search(r"\bto\W*$", introduction)]


def _read_prose(paragraph: str, section: _Part, material: Material, body: str) -> None:
    label, _, rest = paragraph.partition(": ")
    if rest and (part := _named_part(label)) in ("when", "when_not"):
        phrases = material.situations if part == "when" else material.exclusions
        if not _SAYS_WHEN.match(rest):
            phrases.extend(phrases_from(rest, label if part == "when" else "Not for", body))
            return
        paragraph = rest
    is_first = not material.purposes
    for number, sentence in enumerate(split_sentences(paragraph)):
        if len(sentence) > _LONGEST_SENTENCE or sentence.endswith(":") or not is_clean(sentence):
            continue
        if found := _SAYS_WHEN_NOT.fullmatch(sentence):
            material.refusals.append(closed(f"Do not use {found[1] or found[2]}"))
        elif section == "when_not":
            continue
        elif found := _SAYS_WHEN.fullmatch(sentence):
            material.triggers.append(closed(f"Use {found[1] or found[2]}"))
        elif section == "opening" and (purpose := _purpose(sentence, is_first and number == 0)):
            material.purposes.append(purpose)


def _purpose(sentence: str, opens_body: bool) -> str | None:
    """The sentence as a description would put it, if it says what the skill does."""
    if not sentence.endswith(".") or len(sentence.split()) < 5:
        return None
    if _INSTRUCTION.search(sentence[0].lower() + sentence[1:]) or exclusion_start(sentence) == 0:
        return None
    if (found := _SELF.match(sentence)) and (opens_body or first_word(sentence) != "it"):
        rest = sentence[found.end() :]
        is_telling = form_of(rest) in ("verb", "verbs") and not rest.startswith("need")
        return capitalised(rest) if is_telling else None
    if not opens_body:
        return sentence if first_word(sentence) == "covers" else None
    if _NOUN_PURPOSE.match(sentence):
        return sentence
    is_step = first_word(sentence) in _STEP_VERBS and sentence.count(",") < 2
    is_action = form_of(sentence) in ("verb", "verbs") and not is_step
    has_own_verb = re.match(r"(?:\S+ ){1,3}(?:is|are|has|have|can|fails?) ", sentence)
    return sentence if is_action and not has_own_verb else None


def _topic(heading: str, body: str) -> str | None:
    words = heading.split()
    is_subject = re.fullmatch(r"[^\W\d][\w /-]+", heading) and not _STOCK_HEADING.search(heading)
    is_order = len(words) > 1 and form_of(heading) == "verb"
    if not is_subject or is_order or len(words) > 4:
        return None
    return " ".join(lowered(word, body) for word in words)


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
