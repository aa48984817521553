"""A row once it is read, and its text, split and notes."""

import re
from dataclasses import dataclass, replace
from difflib import get_close_matches

from optimizer.core.errors import InputError
from optimizer.core.limits import MAX_QUERY_CHARS
from optimizer.queries.formats import spellings
from optimizer.queries.formats.messages import follows_earlier_turns
from optimizer.queries.formats.place import Place, quoted
from optimizer.queries.formats.shapes import Entry
from optimizer.queries.formats.values import (
    is_blank,
    words_in,
)

PLACEHOLDER = "REPLACE ME:"
"""Starts each query of the template that `draft-queries` writes when it has no model."""


@dataclass(frozen=True)
class Row:
    """A labelled row, with skills and split as the author spelled them."""

    text: str
    place: Place
    label: bool | None = None
    skill: str = ""
    """The skill that `label` speaks of, if the file says."""
    expected: tuple[str, ...] | None = None
    """None if the row has no such field; empty if the field says that no skill should load."""
    forbidden: tuple[str, ...] = ()
    any_of: tuple[str, ...] = ()
    """The part of `expected` of which one is enough."""
    split: str = ""
    by_model: bool = False
    situation: str = ""
    in_our_format: bool = False
    """It names its skills in the fields that we document, so it is held to our rules."""


@dataclass(frozen=True)
class Unlabelled:
    reason: str
    excused: bool = False
    """The row is of a sort that needs no label, so it may stand among rows that have one."""
    unmarked: bool = False
    """It has a query, and says nothing at all of a label."""
    labelled: bool = False
    """It has a label, yet cannot be run."""


def completed(row: Row, entry: Entry) -> Row | Unlabelled:
    """The row with its text and its notes, unless no trigger run can be made of it."""
    fields = entry.fields
    if follows_earlier_turns(fields):
        reason = "follows earlier turns of a conversation, which a trigger run does not replay"
        return Unlabelled(reason, excused=True, labelled=True)
    if _keeps_its_query_elsewhere(entry):
        return Unlabelled("has no query in a field that is known", excused=True, labelled=True)
    situation = fields.get("situation")
    return replace(
        row,
        text=_text(entry),
        split=_split(entry),
        by_model=not spellings.BY_A_MODEL.isdisjoint(words_in(entry, spellings.LABELLED_BY)),
        situation=str(situation) if isinstance(situation, str) else "",
        in_our_format=not spellings.OUR_SKILL_FIELDS.isdisjoint(fields),
    )


def name_of(entry: Entry) -> str:
    texts = (entry.fields.get(field) for field in spellings.TEXT)
    return next((quoted(text) for text in texts if isinstance(text, str) and text), "this row")


def _keeps_its_query_elsewhere(entry: Entry) -> bool:
    """As in a list of steps, or in a file. A field that is a slip for `query` is no such place."""
    if any(field in entry.fields for field in spellings.TEXT):
        values = [entry.fields[field] for field in spellings.TEXT if field in entry.fields]
        return all(isinstance(value, dict) or _is_list_of_mappings(value) for value in values)
    unknown = entry.fields.keys() - spellings.KNOWN_FIELDS
    slips = (get_close_matches(field[:40], ("query", "prompt"), 1, 0.75) for field in unknown)
    return bool(unknown) and not any(slips)


def _is_list_of_mappings(value: object) -> bool:
    return isinstance(value, list) and any(isinstance(item, dict) for item in value)


def _text(entry: Entry) -> str:
    texts = [entry.fields.get(field) for field in spellings.TEXT]
    text = next((text.strip() for text in texts if isinstance(text, str) and text.strip()), "")
    query, prompt = texts[:2]
    if not text:
        problem = "has no query. Put its text, in quotes, in a field named query"
    elif query and prompt and query != prompt:
        problem = "has both a query and a prompt, and they differ. Keep one"
    elif len(text) > MAX_QUERY_CHARS:
        problem = f"is past the limit of {MAX_QUERY_CHARS:,} characters a query. Shorten it"
    elif text.startswith(PLACEHOLDER):
        problem = "is a placeholder from the template. Write a real query, or delete the row"
    elif re.search(r"[\0\ud800-\udfff]", text):
        problem = "holds a null or half a character, which cannot be sent to an agent. Remove it"
    else:
        return text
    raise InputError(f"{entry.place}: {name_of(entry)} {problem}.")


def _split(entry: Entry) -> str:
    for field in spellings.SPLIT:
        if not is_blank(value := entry.fields.get(field)):
            spelled = spellings.word(str(value))
            if spelled in spellings.SPLITS or spelled in spellings.HELD_OUT:
                return spelled
            if field == "split":
                raise InputError(
                    f"{entry.place}: {name_of(entry)} has the unknown split {quoted(value)}. "
                    "Write train, validation or test, or leave it out."
                )
    return spellings.word(entry.heading.split)
