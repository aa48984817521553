"""The local rewriter: the edits that a careful editor would make, with no model."""

import re
from collections.abc import Iterator

from optimizer.rewriters.base import Brief, Rewrite
from optimizer.rewriters.local_edits import Editor
from optimizer.rewriters.local_goals import longer_goals
from optimizer.rewriters.local_shorten import shorten
from optimizer.rewriters.local_words import is_latin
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
    """The asked kind of edit, and then the others."""
    is_goal = brief.slot.kind in ("route", "index")
    parent = brief.parent if is_goal else _writable(brief.parent)
    if _must_shrink(brief):
        aim = brief.target_chars if brief.edit == "shorten" else brief.max_chars
        yield from shorten(parent, min(aim, brief.max_chars), brief.pins, brief.training)
    elif is_goal:
        yield from longer_goals(brief)
    elif brief.slot.kind != "new_file" and is_latin(parent):
        editor = Editor(brief, parent)
        edits = {
            "situations": editor.situations,
            "restructure": editor.restructure,
            "boundary": editor.boundary,
            "directive": editor.directive,
        }
        for kind in sorted(edits, key=lambda kind: kind != brief.edit):
            yield from edits[kind]()


def _must_shrink(brief: Brief) -> bool:
    """Cutting the author's words cures no miss, unless the listing had no room for them."""
    causes = {miss.cause for miss in brief.misses}
    could_help = not causes or not causes.isdisjoint({"description_cut", "description_hidden"})
    return len(brief.parent) > brief.max_chars or (brief.edit == "shorten" and could_help)


def _why_none(brief: Brief) -> str:
    if _must_shrink(brief):
        return f"no further cut of whole sentences and clauses fits {brief.max_chars:,} characters"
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
    return " ".join(text.lower().split()).rstrip(".")
