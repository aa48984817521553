"""The little English grammar that the local rewriter needs, to cut sentences safely."""

import re
from functools import lru_cache
from typing import Literal

Form = Literal["quote", "gerund", "verb", "verbs", "other"]
"""How a phrase opens: `"fix it"`, `fixing it`, `fix it`, `fixes it`, or any other way."""


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


VERBS = word_set(
    """
    accelerate adapt add adjust align analyse analyze animate annotate answer apply approve archive
    ask assemble assess assign attach audit authenticate author automate back balance benchmark
    book bootstrap brainstorm break browse build bump bundle calculate cancel capture categorise
    categorize change chart check choose clarify classify clean collect combine commit compare
    compile complete compose compress compute conduct configure confirm connect consolidate control
    convert coordinate copy count cover craft create critique crop customise customize cut debug
    decide decompose define delete deliver deploy derive describe design detect determine develop
    diagnose disable discover document download draft draw drive edit embed enable encrypt enforce
    estimate evaluate examine execute explain explore export extend extract fetch fill filter find
    fix flag forecast format gather generate get give grade group guide handle harden help identify
    implement import improve ingest initialise initialize insert inspect install instrument
    integrate interpret investigate label launch learn lint list load localise localize locate look
    maintain make manage map match measure merge migrate mock model modernize modify monitor move
    need normalise normalize obtain open operate optimise optimize orchestrate organise organize
    package parse patch perform pick plan plot polish port predict prepare prevent preview
    prioritise prioritize process produce profile proofread protect prototype provide provision
    publish pull push query rank read rebase recognize recommend reconcile record recover redact
    reduce refactor refine refresh register release remove rename render repair replace report
    reproduce research resize resolve restore restructure retrieve retry revert review revise
    rewrite roll rotate route run save scaffold scale scan schedule score scrape search secure
    select send set share ship shorten show sign simplify simulate solve sort speed split
    standardise standardize start stop store structure submit suggest support summarise summarize
    switch sync synthesize teach test trace track train transcribe transform translate triage trim
    troubleshoot tune turn understand update upgrade upload validate verify view visualise
    visualize walk want watch wire wrap write mention say paste
    """
)
FUNCTION_WORDS = word_set(
    """
    a about after all also an and any are as at be been before being between both but by can do
    does during each for from has have how i if in into is it its me my need needs new no not of on
    one or other our out over should skill so some someone such than that the their them then there
    these they this those to up use used user users using via want wants was we what when whenever
    where whether which while who why will with without would you your ask asks asked please
    """
)
_NOT_GERUNDS = word_set(
    """
    anything bring according during everything existing following including incoming missing
    nothing ongoing outstanding pending remaining ring something spring string thing upcoming
    """
)
_ENDING = re.compile(
    r"(?<=\w{3})(?:ations?|ions?|ing|ies|ed|es|e|s|y)$|(?<=([gmnpt]))\1(?:ing|ed)$"
)


def first_word(phrase: str) -> str:
    found = re.match(r"[\w'’-]+", phrase)
    return found[0].lower() if found else ""


def form_of(phrase: str) -> Form:
    word = first_word(phrase)
    if phrase.startswith(('"', "“", "'")):
        return "quote"
    if word.removeprefix("re-") in VERBS:
        return "verb"
    if word.endswith("ing") and word not in _NOT_GERUNDS:
        return "gerund"
    bases = (word[:-1], word.removesuffix("es"), word.removesuffix("ies") + "y")
    return "verbs" if word.endswith("s") and not VERBS.isdisjoint(bases) else "other"


@lru_cache(maxsize=4096)
def stems(text: str) -> frozenset[str]:
    """The words that carry meaning, with their commonest endings removed."""
    words = re.findall(r"[^\W_]{2,}", text.lower())
    return frozenset(_ENDING.sub("", word) for word in words if word not in FUNCTION_WORDS)


def is_latin(text: str) -> bool:
    letters = [character for character in text if character.isalpha()]
    return sum(letter <= "\u024f" for letter in letters) >= 0.8 * len(letters)


def is_balanced(text: str) -> bool:
    pairs = all(text.count(a) == text.count(b) for a, b in ("()", "[]", "“”"))
    return pairs and not any(text.count(mark) % 2 for mark in ('"', "`", "**"))


def capitalised(text: str) -> str:
    """With a capital first, unless it opens with something like `iOS` or `package.json`."""
    return text[0].upper() + text[1:] if re.match(r"[a-z]+(?:[ ,]|$)", text) else text


def closed(sentence: str) -> str:
    return sentence if re.search(r"""[.!?。！？]["'”)*]*$""", sentence) else f"{sentence}."
