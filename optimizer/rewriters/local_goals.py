"""Longer goals for a line of a router's map or an index, in the words of the skill it leads to."""

import re
from collections.abc import Iterator

from optimizer.rewriters.base import Brief
from optimizer.rewriters.local_body import read_material
from optimizer.rewriters.local_edits import adds_to, by_need
from optimizer.rewriters.local_phrases import is_clean, lowered
from optimizer.rewriters.local_shorten import shorten
from optimizer.rewriters.local_words import capitalised, form_of, stems
from optimizer.skills.sentences import is_exclusion, split_sentences

_LONGEST_ADDITION = 140
_BEFORE_A_NOUN = ("for ", "for: ", "covers ", "mentions ", "about ")
_LEAD = re.compile(
    r"(?:also )?(?:this skill should be used|use(?: this skill| this| it)?|covers)"
    r"(?: (?:when(?:ever)?|for|to|if))?:? "
    r"(?:(?:the user|someone|you) (?:(?:wants?|needs?|asks?) to|asks about|mentions) )?",
    re.IGNORECASE,
)


def longer_goals(brief: Brief) -> Iterator[str]:
    """The goal with two more situations, then with one, those that the misses call for first."""
    goal, known = brief.parent.strip(), stems(brief.parent)
    room = min(brief.max_chars - len(goal) - len("; ?"), _LONGEST_ADDITION)
    pieces = [piece for piece in _pieces(brief, room) if len(piece) <= room and is_clean(piece)]
    if goal.endswith("?"):  # "Write a test?" would ask something else than "Writing a test?"
        pieces = [piece for piece in pieces if form_of(piece) == "gerund" and " when " not in piece]
    pieces = by_need((piece for piece in pieces if adds_to(piece, known)), brief, known, True)
    for index, piece in enumerate(pieces):
        longer = _extended(goal, piece)
        for second in pieces[index + 1 : index + 2]:
            if adds_to(second, stems(longer)) and len(piece + second) <= _LONGEST_ADDITION:
                yield _extended(longer, second)
        yield longer


def _pieces(brief: Brief, room: int) -> Iterator[str]:
    """Things that a user may be doing or wanting, from the description and then the body."""
    skill = brief.skill
    for sentence in split_sentences(f"{skill.description}\n\n{skill.when_to_use}"):
        lead = _LEAD.match(sentence)
        rest = sentence[lead.end() :] if lead else lowered(sentence, skill.body)
        is_task = form_of(rest) in (("verb", "gerund") if lead else ("verb", "verbs"))
        is_subject = lead is not None and lead[0].lower().endswith(_BEFORE_A_NOUN)
        is_plain = not is_exclusion(sentence) and (lead is not None or ";" not in rest)
        if (is_task or is_subject) and is_plain and len(rest.split()) >= 3:
            yield next(shorten(rest, room, queries=brief.training)).rstrip(".")
    for lead_words, text in read_material(skill.name, skill.body).situations:
        is_doing = lead_words == "when" and form_of(text) == "gerund"
        if is_doing or lead_words.endswith(("to", "for", "about", "says")):
            yield text


def _extended(goal: str, piece: str) -> str:
    """In the line's own manner: a question after a question, a sentence after a sentence."""
    if not goal:
        return capitalised(piece)
    if goal[-1] == piece[0] == '"':
        return f"{goal} / {piece}"
    if goal[-1] in "?.":
        return f"{goal} {capitalised(piece)}{goal[-1]}"
    if is_exclusion(split_sentences(goal)[-1]):
        return f"{goal}. {capitalised(piece)}"
    return f"{goal}; {piece}"
