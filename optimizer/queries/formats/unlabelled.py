"""Say why a row has no label, and whether it may stand among rows that have one."""

from optimizer.queries.formats import spellings
from optimizer.queries.formats.place import quoted
from optimizer.queries.formats.row import Unlabelled
from optimizer.queries.formats.shapes import Entry
from optimizer.queries.formats.values import is_blank, kinds_of


def why_unlabelled(entry: Entry) -> Unlabelled:
    fields = entry.fields
    if unknown := _unknown_label(entry):
        return unknown
    if has_blank_label(entry, set()):
        if "evidence" in fields:  # a near row from `transcripts`, which waits for its author
            return Unlabelled("has no label yet", excused=True)
        return Unlabelled("has an empty label")
    for field in spellings.KIND:
        if isinstance(kind := fields.get(field), str) and kind:
            slip = spellings.word(kind).startswith("should") and spellings.is_near_label(kind)
            reason = f"has the type {quoted(kind)} and no label"
            return Unlabelled(reason, excused=not slip, unmarked=_is_topic(kind) and not slip)
    under = f" (under {quoted(entry.heading.name)})" if entry.heading.name else ""
    # Prose or a list, where other rows have a label, describes the work and not the loading.
    checks_output = any(map(fields.get, spellings.OUTPUT_CHECKS | spellings.MAYBE_LABEL))
    return Unlabelled(f"has no trigger label{under}", checks_output, unmarked=True)


def has_blank_label(entry: Entry, naming: set[str]) -> bool:
    fields = (spellings.SHOULD | {"label", "expected", "expect"}).intersection(entry.fields)
    return any(is_blank(entry.fields[field]) for field in fields - naming)


def _is_topic(kind: str) -> bool:
    return spellings.word(kind) not in spellings.UNDECIDED


def _unknown_label(entry: Entry) -> Unlabelled | None:
    for field, value in entry.fields.items():
        if field in spellings.MAYBE_LABEL and isinstance(value, str) and 0 < len(value) < 40:
            undecided = spellings.word(value) in spellings.UNDECIDED
            if undecided or spellings.UNDECIDED.isdisjoint(kinds_of(entry)):
                reason = f"has the label {quoted(value)}, which is not yes, no or a known skill"
                return Unlabelled(reason, excused=undecided)
    return None
