"""The local rewriter: the edits that a careful editor would make, with no model."""

import re
from collections.abc import Iterator

from optimizer.core.text import one_line
from optimizer.rewrite.brief import Brief, Rewrite
from optimizer.rewrite.local.additions import longer_descriptions, longer_goals
from optimizer.rewrite.local.shorten import shorten
from optimizer.rewrite.local.words import is_latin
from optimizer.rewrite.meaning import lost_meaning
from optimizer.skills.edit import MAX_DESCRIPTION_CHARS, text_problem


class LocalRewriter:
    async def rewrite(self, brief: Brief) -> Rewrite:
        brief = brief.model_copy(update={"max_chars": min(brief.max_chars, MAX_DESCRIPTION_CHARS)})
        earlier = (brief.parent, brief.slot.text, *(attempt.text for attempt in brief.attempts))
        seen = {_essence(text) for text in (*earlier, _writable(brief.parent))}
        pins = [pin for pin in brief.pins if _essence(pin) in _essence(brief.parent)]
        for text in _texts(brief):
            is_new = _essence(text) not in seen
            keeps_pins = all(_essence(pin) in _essence(text) for pin in pins)
            fits = len(text) <= brief.max_chars
            if is_new and keeps_pins and fits and not text_problem(brief.slot, text):
                return Rewrite(text=text)
        return Rewrite(text=None, reason=_why_none(brief))


def _texts(brief: Brief) -> Iterator[str]:
    is_goal = brief.slot.kind in ("route", "index")
    parent = brief.parent if is_goal else _writable(brief.parent)
    if _must_shrink(brief):
        aim = (brief.edit == "shorten" and brief.target_chars) or brief.max_chars
        names = [skill.name for skill in brief.neighbours]
        for text in shorten(parent, min(aim, brief.max_chars), brief.pins, brief.training, names):
            if not lost_meaning(parent, text, names):
                yield text
    elif is_goal:
        yield from longer_goals(brief)
    elif brief.slot.kind != "new_file" and is_latin(parent):
        yield from longer_descriptions(brief, parent)


def _must_shrink(brief: Brief) -> bool:
    """Cutting the author's words cures no miss, unless the listing had no room for them."""
    causes = {miss.cause for miss in brief.misses}
    could_help = not causes or not causes.isdisjoint({"description_cut", "description_hidden"})
    return len(brief.parent) > brief.max_chars or (brief.edit == "shorten" and could_help)


def _why_none(brief: Brief) -> str:
    if _must_shrink(brief):
        return f"no further cut that keeps the meaning fits {brief.max_chars:,} characters"
    if not is_latin(brief.parent):
        return "the local rewriter adds only to English text; name a model with --rewriter"
    return (
        'the skill\'s own words offer no further edit that fits; add a "When to use" list to its '
        "body, or name a model with --rewriter"
    )


def _writable(text: str) -> str:
    """Without the angle brackets and triple dashes that agents misread in a description."""
    text = re.sub(r"<([\w /-]+)>", r"\1", re.sub(r"[-=]+>", "→", text))
    return re.sub(r"-{3,}", "—", text)


def _essence(text: str) -> str:
    return one_line(text.lower()).rstrip(".")
