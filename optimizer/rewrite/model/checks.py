"""Why a model's reply cannot be a candidate."""

import re
from collections.abc import Iterable, Iterator

from optimizer.core.redact import MASK, redact
from optimizer.core.text import UNSPACED, one_line, words_of
from optimizer.rewrite.brief import Brief
from optimizer.rewrite.meaning import lost_meaning
from optimizer.rewrite.model.prompt import budget_of
from optimizer.rewrite.wording import INSTRUCTIONS
from optimizer.skills.edit import text_problem
from optimizer.skills.sentences import claims_and_exclusions

SHORTEST_PASTED_QUERY, PASTED_RUN = 4, 8  # in words
_SEARCHED_CHARS = 2_000

_QUOTED = re.compile(r'"[^"]*"|“[^”]*”|`[^`]*`|(?<!\w)[\'‘].*?[\'’](?!\w)')
# A refusal speaks of its writer. "Do not use for ..." and "Cannot sign PDFs" speak of the skill.
_REFUSAL = re.compile(
    r"""(?:\A|[.!?]\s+)(?:
        (?:unfortunately,?\ |but\ |however,?\ )?
        i(?:'m|\ am)?\ (?:really\ |so\ |very\ )?
        (?:sorry|afraid|apologi[sz]e|can(?:'t|not|\ not)|won't|will\ not|unable|not\ able
          |(?:must|have\ to|need\ to)\ (?:decline|refuse)|refuse|decline
          |(?:don't|do\ not)\ (?:have|see|know|understand|feel)|need\ more|not\ (?:sure|going))\b
      | (?:sorry|apologies|my\ apologies)[,.!] | as\ an\ ai\b | as\ a\ (?:large\ )?language\ model\b
      | (?:could|can|would)\ you\ (?:please\ )?(?:provide|share|clarify|tell\ me)\b
      | please\ (?:provide|share|clarify)\b
    )""",
    re.VERBOSE | re.IGNORECASE,
)
_QUESTION = re.compile(r"[^.:!]*\?")
_ERROR_MESSAGE = re.compile(r"(?:api )?error:|traceback \(most recent", re.IGNORECASE)
_ALTERNATIVES = re.compile(r"^\W*(?:option|version|alternative) (?:2|b)\b", re.I | re.MULTILINE)
_MARKUP = re.compile(r"^\s*(?:#+ |```|~~~|\d+[.)] |[-*•] )", re.MULTILINE)
_UNSPACED_CHARACTER = re.compile(f"[{UNSPACED}]")


def reply_problem(draft: str, brief: Brief) -> str | None:
    """As words that follow "The reply"."""
    return _form_problem(draft, brief) or _content_problem(one_line(draft), brief)


def _form_problem(draft: str, brief: Brief) -> str | None:
    text, most = one_line(draft), budget_of(brief)
    if not any(character.isalpha() for character in text):
        return "has no words"
    if _refusals(text[:_SEARCHED_CHARS]) - _refusals(one_line(brief.slot.text)[:_SEARCHED_CHARS]):
        return "is a refusal, not the text that was asked for"
    if _QUESTION.fullmatch(text) and "?" not in brief.slot.text:
        return "is only a question"
    if _ERROR_MESSAGE.match(text):
        return "is an error message"
    if len(text) > most:
        return f"has {len(text)} characters, over the budget of {most}"
    if _ALTERNATIVES.search(draft):
        return "offers several texts, not one"
    if _MARKUP.search(draft):
        return "has headings, lists or code blocks, not plain prose"
    return text_problem(brief.slot, text)


def _content_problem(text: str, brief: Brief) -> str | None:
    if _holds_new_secret(text, brief.slot.text):
        return "holds what looks like a secret"
    for pin in brief.pins:
        if one_line(pin).casefold() not in text.casefold():
            return f'drops the pinned phrase "{one_line(pin)}"'
    if _pasted_words(text, [INSTRUCTIONS], brief):
        return "repeats these instructions"
    shown = [miss.query for miss in brief.misses] + [passed.query for passed in brief.passes]
    if pasted := _pasted_words(text, [*brief.training, *shown], brief):
        return f'copies a training query\'s words ("{pasted}") instead of describing the need'
    claimed = f" {' '.join(words_of(claims_and_exclusions(text)[0]))} "
    for claim in brief.unsupported:
        if f" {' '.join(words_of(claim))} " in claimed:
            return f'still makes the unsupported claim "{one_line(claim)}"'
    if brief.is_a_cut:  # against the original, so that no chain of rewrites loses it by steps
        return lost_meaning(brief.slot.text, text, (skill.name for skill in brief.neighbours))
    return None


def _holds_new_secret(text: str, original: str) -> bool:
    """The author's own text may show a made-up credential."""
    masked = set(text.split()) - set(redact(text).split())
    return any(word.rstrip(".,;") not in original for word in masked) or (
        MASK in text and MASK not in original
    )


def _refusals(text: str) -> set[str]:
    return set(_REFUSAL.findall(_QUOTED.sub("", text).replace("’", "'")))


def _pasted_words(text: str, sources: Iterable[str], brief: Brief) -> str | None:
    """A whole source, or a long run of one. What the author's own text has is not pasted."""
    reply, allowed = (f" {' '.join(words_of(t))} " for t in (text, brief.slot.text))
    for source in sources:
        for run in _runs(source):
            if f" {run} " in reply and f" {run} " not in allowed:
                return run
    return None


def _runs(source: str) -> Iterator[str]:
    words = words_of(source)
    # Where each character stands alone, about two make a word.
    scale = 2 if len(_UNSPACED_CHARACTER.findall(source)) * 2 > len(words) else 1
    if len(words) >= SHORTEST_PASTED_QUERY * scale:
        length = min(len(words), PASTED_RUN * scale)
        for start in range(len(words) - length + 1):
            yield " ".join(words[start : start + length])
