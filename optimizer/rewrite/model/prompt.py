"""A brief, as the sections of a prompt. Every part is bounded, so a call's cost is too."""

import heapq
from collections.abc import Sequence
from itertools import chain, zip_longest

from optimizer.core.collection import Skill
from optimizer.core.redact import redact
from optimizer.core.text import long_words, one_line
from optimizer.rewrite import wording
from optimizer.rewrite.brief import Brief, EarlierText, Miss
from optimizer.rewrite.meaning import limits_of
from optimizer.skills.edit import MAX_DESCRIPTION_CHARS
from optimizer.skills.excerpt import body_excerpt, clipped, clipped_together

_BODY_CHARS = 12_000
_MISSES, _ALL_MISSES_CHARS = 30, 18_000
_PASSES_OF_A_KIND, _PASSES_OF_A_KIND_CHARS = 10, 4_000
_NEIGHBOURS, _NEIGHBOUR_CHARS = 20, 400
_EARLIER_TEXTS, _OUTCOMES_OF_A_KIND, _OUTCOMES_OF_A_KIND_CHARS = 4, 4, 1_200
_LIMITS, _LIMIT_CHARS = 12, 400
_TEXT_CHARS, _REASON_CHARS = 4_000, 600
_CHARS_PER_WORD = 7


def budget_of(brief: Brief) -> int:
    if brief.slot.kind in ("description", "agent"):
        return min(brief.max_chars, MAX_DESCRIPTION_CHARS)
    return brief.max_chars


def fields_for(brief: Brief) -> dict[str, str | list[str]]:
    is_line = brief.slot.kind in ("route", "index")
    misses = _varied(brief.misses)[:_MISSES]
    queries = clipped_together([miss.query for miss in misses], _ALL_MISSES_CHARS)
    shown = list(zip(misses, queries, strict=True))
    return {
        "skill": brief.skill.name,
        "body": body_excerpt(brief.skill.body, _BODY_CHARS),
        "description": _start(brief.skill.description) if is_line else "",
        "neighbours": [
            f"- {skill.name}: {_start(skill.description, _NEIGHBOUR_CHARS)}"
            for skill in _nearest(brief)
        ],
        "passes": _passes(brief, should_trigger=True),
        "near_misses": _passes(brief, should_trigger=False),
        "failures": [_failure(miss, query) for miss, query in shown if miss.should_trigger],
        "false_triggers": [
            _failure(miss, query) for miss, query in shown if not miss.should_trigger
        ],
        "attempts": _attempts(brief),
        "current": _start(brief.parent),
        "unsupported": [f"- {one_line(claim)}" for claim in brief.unsupported],
        "task": _task(brief),
    }


def repair_note(draft: str, problem: str, brief: Brief) -> str:
    quoted = wording.YOU_WROTE.format(draft=redact(_start(draft))) if draft else ""
    return quoted + wording.REPAIR.format(problem=problem, most=budget_of(brief))


def _nearest(brief: Brief) -> list[Skill]:
    """Rivals, and then those whose descriptions share the most with this skill's."""
    rivals = {miss.rival for miss in brief.misses}
    own = long_words(f"{brief.skill.name} {brief.skill.description}")

    def distance(skill: Skill) -> tuple[bool, float]:
        words = long_words(f"{skill.name} {skill.description}")
        return skill.name not in rivals, -len(own & words) / max(1, len(own | words))

    return heapq.nsmallest(_NEIGHBOURS, brief.neighbours, key=distance)


def _task(brief: Brief) -> list[str]:
    most = budget_of(brief)
    length = wording.NO_TARGET
    if brief.target_chars is not None:
        target = min(brief.target_chars, most)
        length = wording.TARGET.format(target=target, words=max(target // _CHARS_PER_WORD, 1))
    elif len(brief.parent) > most:
        length = wording.TOO_LONG.format(size=len(brief.slot.text))
    names = (skill.name for skill in brief.neighbours)
    limits = limits_of(brief.slot.text, names)[:_LIMITS] if brief.is_a_cut else []
    return [
        wording.SUBJECTS[brief.slot.kind],
        *_changes(brief),
        f"{wording.LIMIT.format(most=most)} {length}",
        *(wording.KEEP_SENSE.format(limit=_start(limit, _LIMIT_CHARS)) for limit in limits),
        *(wording.PIN.format(pin=one_line(pin)) for pin in brief.pins),
    ]


def _changes(brief: Brief) -> list[str]:
    labels = {miss.should_trigger for miss in brief.misses}
    changes = []
    if brief.unsupported:
        changes.append(wording.TAKE_OUT)
    if labels or brief.edit == "shorten" or not brief.unsupported:
        changes.append(wording.EDITS[brief.edit])
    if labels == {False}:
        changes.append(wording.ONLY_FALSE_TRIGGERS)
    elif False in labels:
        changes.append(wording.ALSO_FALSE_TRIGGERS)
    return changes


def _failure(miss: Miss, query: str) -> str:
    situation = wording.SITUATION.format(name=one_line(miss.situation)) if miss.situation else ""
    if not miss.should_trigger:
        what = wording.INVOLVED.format(rival=miss.rival) if miss.rival else ""
        return wording.FALSE_TRIGGER.format(what=what, situation=situation, query=query)
    what = wording.CAUSES.get(miss.cause, wording.NO_CAUSE)
    if miss.rival:
        what = wording.TAKEN.format(rival=miss.rival)
    return wording.MISSED.format(what=what, situation=situation, query=query)


def _varied(misses: Sequence[Miss]) -> list[Miss]:
    """Each label and situation in turn, so that the limit leaves out none of them."""
    kinds: dict[tuple[bool, str], list[Miss]] = {}
    for miss in misses:
        kinds.setdefault((miss.should_trigger, miss.situation), []).append(miss)
    by_label = [
        _in_turn([kind for (label, _), kind in kinds.items() if label is wanted])
        for wanted in (True, False)
    ]
    return _in_turn(by_label)


def _in_turn(groups: Sequence[Sequence[Miss]]) -> list[Miss]:
    return [miss for miss in chain.from_iterable(zip_longest(*groups)) if miss]


def _passes(brief: Brief, *, should_trigger: bool) -> list[str]:
    queries = [passed.query for passed in brief.passes if passed.should_trigger is should_trigger]
    shown = clipped_together(queries[:_PASSES_OF_A_KIND], _PASSES_OF_A_KIND_CHARS)
    return [f"- {query}" for query in shown]


def _attempts(brief: Brief) -> list[str]:
    texts: dict[str, EarlierText] = {}
    for earlier in brief.attempts:
        texts.setdefault(earlier.text, earlier)  # a repeat was not run, and has no outcomes
    shown = list(texts.values())[-_EARLIER_TEXTS:]
    dropped = [
        wording.DROPPED.format(number=number, reason=_start(reason, _REASON_CHARS))
        for number, reason in enumerate(brief.dropped, 1)
    ]
    return [*map(_earlier, shown), *dropped[-_EARLIER_TEXTS:]]


def _earlier(earlier: EarlierText) -> str:
    outcomes = {
        wording.FIXED: earlier.fixed,
        wording.BROKE: earlier.broke,
        wording.STILL_MISSED: earlier.still_missed,
    }
    lines = [
        wording.EARLIER.format(
            fixed=len(earlier.fixed),
            broke=len(earlier.broke),
            still_missed=len(earlier.still_missed),
            text=_start(earlier.text),
        )
    ]
    for lead, queries in outcomes.items():
        shown = clipped_together(queries[:_OUTCOMES_OF_A_KIND], _OUTCOMES_OF_A_KIND_CHARS)
        lines += [lead + query for query in shown]
    return "\n".join(lines)


def _start(text: str, most: int = _TEXT_CHARS) -> str:
    return clipped(one_line(text), most)
