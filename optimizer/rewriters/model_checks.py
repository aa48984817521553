"""Why a model's reply cannot be a candidate."""

import re
from collections.abc import Iterable, Iterator

from optimizer.rewriters.base import Brief
from optimizer.rewriters.model_prompt import INSTRUCTIONS, budget_of, one_line
from optimizer.skills.edit import text_problem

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
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # scripts without spaces between words
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
_UNSPACED_CHARACTER = re.compile(f"[{_UNSPACED}]")


def reply_problem(draft: str, brief: Brief) -> str | None:
    """As words that follow "The reply"."""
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
    if problem := text_problem(brief.slot, text):
        return problem
    for pin in brief.pins:
        if one_line(pin).casefold() not in text.casefold():
            return f'drops the pinned phrase "{one_line(pin)}"'
    if _pasted_words(text, [INSTRUCTIONS], brief):
        return "repeats these instructions"
    if pasted := _pasted_words(text, [*brief.training, *(m.query for m in brief.misses)], brief):
        return f'copies a training query\'s words ("{pasted}") instead of describing the need'
    return None


def _refusals(text: str) -> set[str]:
    return set(_REFUSAL.findall(_QUOTED.sub("", text).replace("’", "'")))


def _pasted_words(text: str, sources: Iterable[str], brief: Brief) -> str | None:
    """A whole source, or a long run of one. What the author's own text has is not pasted."""
    reply, allowed = (f" {' '.join(_words(t))} " for t in (text, brief.slot.text))
    for source in sources:
        for run in _runs(source):
            if f" {run} " in reply and f" {run} " not in allowed:
                return run
    return None


def _runs(source: str) -> Iterator[str]:
    words = _words(source)
    # Where each character stands alone, about two make a word.
    scale = 2 if len(_UNSPACED_CHARACTER.findall(source)) * 2 > len(words) else 1
    if len(words) >= SHORTEST_PASTED_QUERY * scale:
        length = min(len(words), PASTED_RUN * scale)
        for start in range(len(words) - length + 1):
            yield " ".join(words[start : start + length])


def _words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())
