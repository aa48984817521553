"""Turn rows into queries: decide which skills each one speaks of."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass

from optimizer.errors import InputError
from optimizer.model.base import fingerprint
from optimizer.model.query import Query
from optimizer.queries import spellings
from optimizer.queries.fields import Row
from optimizer.queries.names import Names
from optimizer.queries.place import Place, quoted, shown
from optimizer.queries.rows import count, lines

_TYPO = 0.9  # a name this like a known one is a slip, not an absent skill


@dataclass(frozen=True)
class Placed:
    query: Query
    place: Place


def normalise(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def label_for(query: Query, skill: str) -> bool | None:
    """Whether the skill should load, for counting and splitting. None if the query is silent."""
    if skill in query.expected:
        return True
    if skill in query.forbidden:
        return False
    return False if query.owner is None and (query.expected or not query.forbidden) else None


class Labeller:
    """Labels the rows of one file.

    `subject` is the skill that a plain yes or no speaks of, if the file does not say. `focus` is
    set when the user named one skill: the file may then name others that are not installed.
    """

    def __init__(
        self, rows: list[Row], names: Names, subject: str | None, focus: str | None
    ) -> None:
        self._rows, self._names, self._focus = rows, names, focus
        self._notes: dict[str, list[tuple[str, Place]]] = {}
        self._resolved: dict[str, str | None] = {}
        self._declared = {row.skill for row in rows if row.skill and row.label is not None}
        self._positive = {
            name for row in rows if row.label and not row.skill for name in row.expected or ()
        }
        expected = {name for row in rows for name in row.expected or ()}
        if len(expected) == 1 and any(row.label is False and row.expected for row in rows):
            self._positive |= {name for r in rows if r.label is None for name in r.expected or ()}
        self._subject = subject if len(self._positive) < 2 else None
        self._validates = any(spellings.SPLITS.get(row.split) == "validation" for row in rows)

    def label(self) -> tuple[list[Placed], list[str]]:
        """The queries, and warnings."""
        queries = [Placed(query, row.place) for row in self._rows if (query := self._query(row))]
        warnings = [_warning(note, noted) for note, noted in self._notes.items()]
        unknown = [name for name, skill in self._resolved.items() if skill is None]
        if unknown and len(unknown) == len(self._resolved) and not self._is_renamed():
            raise self._unknown(unknown[0], self._rows[0].place)
        return queries, warnings

    def _query(self, row: Row) -> Query | None:
        says_more = row.forbidden or len(row.expected or ()) > 1
        if row.label is None:
            return self._routed(row, row.expected or ())
        if row.label and (says_more or (len(self._positive) > 1 and row.expected)):
            return self._routed(row, row.expected or (row.skill or self._need_subject(row),))

        spoken = row.skill or (next(iter(self._positive)) if len(self._positive) == 1 else "")
        routes = row.expected is not None or row.forbidden or (self._positive and not row.label)
        if not spoken and not self._subject and routes:
            if self._positive.intersection(row.expected or ()) and not row.forbidden:
                raise InputError(
                    f"{row.place}: {quoted(row.text)} is labelled no, yet expects a skill. "
                    "Put the skill that must not load in forbidden_skills, and drop the label."
                )
            return self._routed(row, row.expected or ())
        owner = self._owner(spoken, row) if spoken else self._need_subject(row)
        if owner is None:
            return None
        return self._made(row, {owner} if row.label else (), () if row.label else {owner}, owner)

    def _owner(self, name: str, row: Row) -> str | None:
        owner = self._resolve(name, row)
        if owner in self._names.own:
            return owner
        if self._is_renamed():
            self._note(f"were read as for {self._subject}, though written for", name, row)
            return self._subject
        self._note("were left out, as they are for no skill of the collection", name, row)
        return None

    def _is_renamed(self) -> bool:
        """A file for one skill, given for a skill of another name."""
        return self._subject is not None and len(self._declared | self._positive) == 1

    def _need_subject(self, row: Row) -> str:
        if self._subject is None:
            raise InputError(
                f"{row.place}: a yes or a no speaks of one skill, and the file does not say of "
                "which. Give it with --queries for one skill (PATH or --skill), move it beside "
                "that skill, or give each row a skill or expected_skills."
            )
        return self._subject

    def _routed(self, row: Row, names: tuple[str, ...]) -> Query | None:
        expected = {name: self._resolve(name, row) for name in names}
        forbidden = {name: self._resolve(name, row) for name in row.forbidden}
        for name, skill in (forbidden | expected).items():
            if skill:
                continue
            if name not in expected:
                self._note("forbid a skill that is not known, which tests nothing", name, row)
            elif self._names.was_skipped(name):
                self._note("were left out, as they expect a skill that cannot be read", name, row)
                return None
            elif self._focus is None:
                raise self._unknown(name, row.place)
            else:
                self._note(
                    "expect a skill that is not known (--catalog adds skills); where they expect "
                    f"no other, they count as negatives for {self._focus}",
                    name,
                    row,
                )
        wanted, unwanted = set(filter(None, expected.values())), set(forbidden.values()) - {None}
        if both := wanted & unwanted:
            raise InputError(
                f"{row.place}: {quoted(row.text)} both expects and forbids {min(both)}. Keep one."
            )
        if expected and not wanted:
            unwanted.add(self._focus)
        elif forbidden and not wanted and not unwanted:
            return None
        return self._made(row, wanted, filter(None, unwanted), None)

    def _resolve(self, name: str, row: Row) -> str | None:
        if name not in self._resolved:
            skill = self._resolved[name] = self._names.resolve(name, row.place)
            absent = skill or self._names.was_skipped(name) or self._is_renamed()
            if not absent and self._names.nearest(name, _TYPO):
                raise self._unknown(name, row.place)
        return self._resolved[name]

    def _unknown(self, name: str, place: Place) -> InputError:
        nearest = self._names.nearest(name)
        return InputError(
            f"{place}: no skill is named {quoted(name)}. "
            + (f"Did you mean {nearest}? " if nearest else "")
            + "Correct the name, or add that skill's folder with --catalog."
        )

    def _note(self, note: str, name: str, row: Row) -> None:
        self._notes.setdefault(note, []).append((name, row.place))

    def _made(
        self, row: Row, expected: Iterable[str], forbidden: Iterable[str], owner: str | None
    ) -> Query:
        split = spellings.SPLITS.get(row.split)
        if row.split in spellings.HELD_OUT:
            split = "test" if self._validates else "validation"
        return Query(
            id=fingerprint(normalise(row.text), owner),
            text=str(row.text),
            expected=frozenset(expected),
            forbidden=frozenset(forbidden),
            owner=owner,
            split=split,
            source=str(row.place),
        )


def _warning(note: str, noted: list[tuple[str, Place]]) -> str:
    names = list(dict.fromkeys(quoted(name) for name, _ in noted))
    places = list(dict.fromkeys(place for _, place in noted))
    here = [place for place in places if place.file == places[0].file]
    return (
        f"{shown(places[0].file)}: some labels ({count(len(places), 'row')}, {lines(here)}) "
        f"{note}: {', '.join(names[:8])}{', ...' * (len(names) > 8)}."
    )
