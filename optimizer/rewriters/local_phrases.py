"""Turn the items of a "When to use" list into phrases that can stand in a sentence."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from optimizer.rewriters.local_words import (
    FUNCTION_WORDS,
    enumerated,
    first_word,
    form_of,
    is_balanced,
)
from optimizer.skills.sentences import mask_asides, split_sentences

_LONGEST_PHRASE = 150
_PHRASES_IN_A_SENTENCE = 6
_EXPLANATION = re.compile(r"\s[—–-]+\s|—|\s?(?:→|->|=>)|[:;]\s|,\s(?:e\.g\.|i\.e\.|such as|use\b)")
_DEBRIS = re.compile(
    r"[<>|{}\[\]*§\\~=]|(?<![CF])#|--|://|\w/\S*\.md\b|\.\.\.|…|[\u2190-\u2bff\U0001f000-\U0001faff]"
    r"|\b(?:above|below|the following|this (?:section|file|document|table)|(?:step|phase) \d)\b",
    re.IGNORECASE,
)
_COMMON_SHAPE = re.compile(
    r"-[a-z]|^non-|(?:al|ic|ion|ive|ure|ment|ly|ous|ble|ple|gle|ed|ity)s?$"
    r"|^(?:another|every|many|more|most|past|custom|large|small|two|three)$"
)
_REMARK_WORDS = FUNCTION_WORDS | {"see", "etc", "handled"}
_QUOTED = re.compile(r'["“]([^"“”]{3,90})["”]')
_PERSON = re.compile(
    r"(?:the |a )?(user|maintainer|developer|author|customer) "
    r"((?:\w+ly )?\w+s(?: to| about| for)?) (.+)",
    re.I,
)
_SUBJECT = re.compile(r"(?:you|they|we|someone|somebody|there (?:is|are)|users \w+)\b", re.I)
_FINITE_VERB = re.compile(
    r"\s(?:is|are|was|were|has|have|isn't|aren't|does|doesn't|don't|can|can't|cannot|must|should"
    r"|will|won't|needs|wants|asks|fails|feels|seems|looks|keeps|exists|requires|contains|arrives"
    r"|exceeds|degrades|breaks|crashes|mentions)\s?\b"
)
_RELATIVE = re.compile(r"\s(?:that|which|where|whose|who|when|if|what|how|why|whether)\s")
_STEM = re.compile(
    r"\b(?:when(?:ever)?|if) ((?:the |a )?user|you|someone)"
    r"((?: \w+){0,2} (?:to|about|for)| mentions| needs?| wants?| has| have| is| are)?\W*$",
    re.IGNORECASE,
)


class Phrase(NamedTuple):
    """`Use {lead} {text}.` is a sentence, and phrases with one lead can share it."""

    lead: str
    text: str


def is_clean(text: str) -> bool:
    """Whether it can be read away from its page: no markup, paths or pointers."""
    return is_balanced(text) and not _DEBRIS.search(text)


def phrases_from(item: str, introduction: str, body: str) -> list[Phrase]:
    """What a list item says, given the line that introduced the list. Nothing, if in doubt."""
    text = re.sub(r"\s\([^()]*\)", _short_aside, "".join(split_sentences(item)[:1]))
    explanation = _EXPLANATION.search(mask_asides(text))
    head = text[: explanation.start()] if explanation else text
    head, tail = head.rstrip(" .,;:"), text[explanation.end() :].strip() if explanation else ""
    if form_of(head) == "quote":
        return _quotations(head)
    phrase = _fitted(head, introduction, body)
    if phrase is None or phrase.lead == "for":
        if form_of(tail) == "quote":
            return _quotations(tail)
        if tail and len(head.split()) < 3:
            return []
    if phrase is None or len(phrase.text.split()) < 2 or not is_clean(phrase.text):
        return []
    dangles = phrase.text.split()[-1] in FUNCTION_WORDS - {"it", "them", "up", "out", "one"}
    is_question = phrase.text.endswith("?")
    return [] if dangles or is_question or len(phrase.text) > _LONGEST_PHRASE else [phrase]


def sentences_from(phrases: Sequence[Phrase], opening: str, later_opening: str) -> list[str]:
    """A sentence for each lead, in the order of first appearance. Two short ones are joined."""
    groups: dict[tuple[str, bool], list[str]] = {}
    for lead, text in phrases:
        groups.setdefault((lead, lead == "when" and form_of(text) == "gerund"), []).append(text)
    uses = [f"{lead} {enumerated(texts, 'or')}".strip() for (lead, _), texts in groups.items()]
    if len(uses) == 2 and not re.search("[,;]", uses[0]) and ";" not in uses[1]:
        uses = [", or ".join(uses)]
    return [f"{later_opening if index else opening} {use}." for index, use in enumerate(uses)]


def is_readable(phrases: Sequence[Phrase]) -> bool:
    """At most two sentences, neither an endless list."""
    leads = [(lead, lead == "when" and form_of(text) == "gerund") for lead, text in phrases]
    return len(set(leads)) <= 2 and max(map(leads.count, leads)) <= _PHRASES_IN_A_SENTENCE


def lowered(text: str, body: str) -> str:
    """Without the capital that it had for opening a line. Names keep theirs."""
    found = re.match(r"(A(?= )|[A-Z][a-z]+)\b(?![./]\w)", text)
    if found is None:
        return text
    word = found[1].lower()
    as_name = len(re.findall(rf"\b[a-z]+,? {found[1]}\b(?! [A-Z])", body))
    as_word = len(re.findall(rf"(?<![\w./`-]){word.removesuffix('s')}s?(?![\w/`]|\.\w)", body))
    looks_common = form_of(word) != "other" or _COMMON_SHAPE.search(first_word(text))
    is_common = as_word > as_name or (looks_common and not as_name)
    return word + text[len(word) :] if is_common or word in FUNCTION_WORDS else text


def _short_aside(aside: re.Match[str]) -> str:
    """A few examples in brackets are worth keeping; a remark or a pointer is not."""
    is_list = "," in aside[0] and not {*re.findall(r"\w+", aside[0].lower())} & _REMARK_WORDS
    return aside[0] if is_list and len(aside[0]) <= 45 and is_clean(aside[0]) else ""


def _quotations(text: str) -> list[Phrase]:
    quotes = [quote.rstrip(".,") for quote in _QUOTED.findall(text)]
    return [Phrase("when the user says", f'"{quote}"') for quote in quotes if is_clean(quote)]


def _fitted(head: str, introduction: str, body: str) -> Phrase | None:
    """The lead that makes a sentence of this item."""
    if opener := re.match(r"(?:when(?:ever)?|if|any ?time) (.+)", head, re.IGNORECASE):
        return _with_subject(opener[1]) or Phrase("when", opener[1])
    if not head or first_word(head) in ("whether", "how", "what", "which", "why"):
        return None
    text, form = lowered(head, body), form_of(head)
    if first_word(text) in ("before", "after", "during", "while", "for", "to"):
        return Phrase("", text)
    if found := _with_subject(text):
        return found
    main_clause = _RELATIVE.split(mask_asides(text))[0]
    has_verb = _FINITE_VERB.search(main_clause) is not None
    if stem := _STEM.search(introduction):
        subject = "the user" if stem[1].lower().endswith("user") else stem[1].lower()
        rest = stem[2] or ""
        wanted = ("verb",) if rest.endswith(" to") or (subject, rest) == ("you", "") else ("verbs",)
        if form in wanted or (rest and not rest.endswith(" to")):
            return Phrase(f"when {subject}{rest}", text)
        return Phrase(f"when {subject}", text) if first_word(text) in ("is", "has") else None
    if first_word(text) in ("asks", "wants", "needs", "mentions", "says"):
        return Phrase("when the user", text)
    if has_verb:
        return Phrase("when", text) if form != "verb" else None
    if form == "gerund":
        return Phrase("when", text)
    if form == "verb" and first_word(text) not in ("need", "want", "ask"):
        return Phrase("to", text)
    if re.search(r"\b(?:when|whenever|if)\W*$", introduction, re.IGNORECASE):
        return Phrase("when", text) if _may_be_clause(main_clause) else None
    is_noun = first_word(text) in ("any", "requests", "questions") or re.search(
        r"\bfor\W*$|\buse cases\b", introduction, re.IGNORECASE
    )
    return Phrase("for", text) if is_noun and " you " not in main_clause else None


def _with_subject(text: str) -> Phrase | None:
    if person := _PERSON.fullmatch(text):
        return Phrase(f"when the {person[1].lower()} {person[2]}", person[3])
    return Phrase("when", text[0].lower() + text[1:]) if _SUBJECT.match(text) else None


def _may_be_clause(text: str) -> bool:
    words = text.split()
    return len(words) >= 4 and any(form_of(word) in ("verb", "verbs") for word in words[1:-1])
