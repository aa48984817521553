"""Turn rows into queries: decide which skills each one speaks of."""

import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from optimizer.core.base import fingerprint
from optimizer.core.errors import InputError
from optimizer.core.paths import shown
from optimizer.core.query import Query
from optimizer.queries.formats import spellings
from optimizer.queries.formats.place import Place, quoted
from optimizer.queries.formats.row import Row
from optimizer.queries.names import Names
from optimizer.queries.rows import count, lines

_TYPO = 0.9  # a name this like a known one is a slip, not an absent skill


class WhoseLabelsError(InputError):
    """The labels are sound, but cannot be tied to the skills at hand."""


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
    `certain` is false for a file that only its content points to, which may be for other skills.
    """

    def __init__(
        self,
        rows: list[Row],
        names: Names,
        subject: str | None,
        focus: str | None,
        *,
        certain: bool = True,
    ) -> None:
        self._rows, self._names, self._focus, self._certain = rows, names, focus, certain
        self._notes: dict[str, list[tuple[str, Place]]] = {}
        self._resolved: dict[str, str | None] = {}
        self._declared = {row.skill for row in rows if row.skill and row.label is not None}
        self._positive = _skills_of_the_positives(rows)
        self._times_expected = Counter(name for row in rows for name in row.expected or ())
        self._tied_to = subject
        self._subject = subject if len(self._positive) < 2 else None
        self._validates = any(spellings.SPLITS.get(row.split) == "validation" for row in rows)
        self._only_negatives = len(rows) > 1 and all(row.label is False for row in rows)

    def label(self) -> tuple[list[Placed], list[str]]:
        """The queries, and warnings."""
        queries = [Placed(query, row.place) for row in self._rows if (query := self._query(row))]
        warnings = [_warning(note, noted) for note, noted in self._notes.items()]
        unknown = [name for name, skill in self._resolved.items() if skill is None]
        if unknown and len(unknown) == len(self._resolved) and not self._is_renamed():
            raise WhoseLabelsError(self._unknown(unknown[0], self._rows[0].place))
        return queries, warnings

    def _query(self, row: Row) -> Query | None:
        if row.label is None:
            return self._routed(row, row.expected or ())
        says_more = row.forbidden or len(row.expected or ()) > 1
        if row.label and (says_more or (len(self._positive) > 1 and row.expected)):
            return self._routed(row, row.expected or (row.skill or self._need_subject(row),))
        return self._yes_or_no(row)

    def _yes_or_no(self, row: Row) -> Query | None:
        spoken = self._spoken_of(row)
        if not spoken and not self._subject and self._speaks_of_every_skill(row):
            if self._positive.intersection(row.expected or ()) and not row.forbidden:
                self._leave_out_as_two_sided(row)
                return None
            return self._routed(row, row.expected or ())
        owner = self._owner(spoken, row) if spoken else self._need_subject(row)
        if owner is None:
            return None
        query = self._made(row, owner)
        return query.model_copy(
            update={"expected" if row.label else "forbidden": frozenset([owner])}
        )

    def _leave_out_as_two_sided(self, row: Row) -> None:
        """The skill may be the one that must not load, or the one that should load instead."""
        if row.in_our_format:
            raise InputError(
                f"{row.place}: {quoted(row.text)} is labelled no, yet expects a skill. "
                "Put the skill that must not load in forbidden_skills, and drop the label."
            )
        for name in row.expected or ():
            self._note("were left out, as they say no and yet expect a skill", name, row)

    def _spoken_of(self, row: Row) -> str:
        """The skill that the row names, or else the only one that the file does."""
        named = self._positive or (set() if self._subject else self._declared)
        return row.skill or (min(named) if len(named) == 1 else "")

    def _speaks_of_every_skill(self, row: Row) -> bool:
        if row.expected is not None or row.forbidden:
            return True
        return not row.label and bool(self._positive or self._declared or self._only_negatives)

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
        for_one = len(self._declared | self._positive) == 1
        return self._certain and self._subject is not None and for_one

    def _need_subject(self, row: Row) -> str:
        if self._subject is None:
            raise WhoseLabelsError(
                f"{row.place}: a yes or a no speaks of one skill, and the file does not say of "
                "which. Give it with --queries for one skill (PATH or --skill), move it beside "
                "that skill, or give each row a skill or expected_skills."
            )
        return self._subject

    def _routed(self, row: Row, names: tuple[str, ...]) -> Query | None:
        expected = {name: self._resolve(name, row) for name in names}
        unwanted = self._forbidden(row)
        absent = [name for name, skill in expected.items() if skill is None]
        if not all(self._runs_without(name, row) for name in absent):
            return None
        wanted = frozenset(filter(None, expected.values()))
        if both := wanted & unwanted:
            raise InputError(
                f"{row.place}: {quoted(row.text)} both expects and forbids {min(both)}. Keep one."
            )
        if expected and not wanted and self._focus:
            unwanted |= {self._focus}
        elif row.forbidden and not wanted and not unwanted:
            return None
        choice = frozenset(filter(None, map(expected.get, row.any_of)))
        labels = {"expected": wanted, "forbidden": unwanted}
        if len(choice) > 1:
            labels["expected_any"] = choice
        return self._made(row, None).model_copy(update=labels)

    def _forbidden(self, row: Row) -> frozenset[str]:
        skills = {name: self._resolve(name, row) for name in row.forbidden}
        for name, skill in skills.items():
            if skill is None:
                self._note("forbid a skill that is not known, which tests nothing", name, row)
        return frozenset(filter(None, skills.values()))

    def _runs_without(self, name: str, row: Row) -> bool:
        """Whether a row that expects this unknown skill still tests something."""
        if self._names.was_skipped(name):
            self._note("were left out, as they expect a skill that cannot be read", name, row)
            return False
        if self._focus is not None:
            self._note(
                "expect a skill that is not known (--catalog adds skills); where they expect "
                f"no other, they count as negatives for {self._focus}",
                name,
                row,
            )
            return True
        if self._certain and not self._is_installed_elsewhere(name, row):
            raise InputError(self._unknown(name, row.place))
        note = "were left out, as they expect a skill that is not known (--catalog adds skills)"
        self._note(note, name, row)
        return False

    def _is_installed_elsewhere(self, name: str, row: Row) -> bool:
        """A slip is like a known name, and is seldom made twice."""
        repeated = self._times_expected[name] > 1
        return repeated and not row.in_our_format and not self._names.nearest(name)

    def _resolve(self, name: str, row: Row) -> str | None:
        if name not in self._resolved:
            skill = self._names.resolve(name, row.place)
            if skill is None and self._tied_to and self._tied_to.endswith(f"-{name}"):
                skill = self._tied_to  # catalogs put a product's name before a skill's
                self._note(f"were read as for {skill}, though written for", name, row)
            self._resolved[name] = skill
            absent = skill or self._names.was_skipped(name) or self._is_renamed()
            if not absent and self._names.nearest(name, _TYPO):
                raise InputError(self._unknown(name, row.place))
        return self._resolved[name]

    def _unknown(self, name: str, place: Place) -> str:
        nearest = self._names.nearest(name)
        return (
            f"{place}: no skill is named {quoted(name)}. "
            + (f"Did you mean {nearest}? " if nearest else "")
            + "Correct the name, or add that skill's folder with --catalog."
        )

    def _note(self, note: str, name: str, row: Row) -> None:
        self._notes.setdefault(note, []).append((name, row.place))

    def _made(self, row: Row, owner: str | None) -> Query:
        """The row's query, so far with no label."""
        split = spellings.SPLITS.get(row.split)
        if row.split in spellings.HELD_OUT:
            split = "test" if self._validates else "validation"
        elif split == "train" and row.by_model and not self._validates:
            split = None  # a run's drafts are only sealed or not, and the open ones need dividing
        return Query(
            id=fingerprint(normalise(row.text), owner),
            text=str(row.text),
            owner=owner,
            split=split,
            source=str(row.place),
            labelled_by="model" if row.by_model else "author",
            situation=row.situation,
        )


def _skills_of_the_positives(rows: list[Row]) -> set[str]:
    """The skills that rows name beside a yes."""
    named = _expected_by(row for row in rows if row.label and not row.skill)
    if len(_expected_by(rows)) == 1 and any(row.label is False and row.expected for row in rows):
        named |= _expected_by(row for row in rows if row.label is None)
    return named


def _expected_by(rows: Iterable[Row]) -> set[str]:
    return {name for row in rows for name in row.expected or ()}


def _warning(note: str, noted: list[tuple[str, Place]]) -> str:
    names = list(dict.fromkeys(quoted(name) for name, _ in noted))
    places = list(dict.fromkeys(place for _, place in noted))
    here = [place for place in places if place.file == places[0].file]
    return (
        f"{shown(places[0].file)}: some labels ({count(len(places), 'row')}, {lines(here)}) "
        f"{note}: {', '.join(names[:8])}{', ...' * (len(names) > 8)}."
    )
