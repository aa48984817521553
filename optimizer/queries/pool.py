"""Gather queries from several files: merge duplicates, and refuse those that disagree."""

from collections import ChainMap
from collections.abc import Iterable

from optimizer.core.errors import InputError
from optimizer.core.query import Query
from optimizer.queries.formats.place import quoted
from optimizer.queries.labels import Placed, normalise


class DisagreementError(InputError):
    """Two rows have one text and different labels."""


class Pool:
    def __init__(self) -> None:
        self.by_id: dict[str, Placed] = {}
        self._claims: dict[tuple[str, str], Placed] = {}

    def add(self, rows: Iterable[Placed]) -> list[tuple[Placed, Placed]]:
        """Add all the rows or none. Returns each row that repeats another, with that other."""
        by_id, claims = ChainMap({}, self.by_id), ChainMap({}, self._claims)
        repeats = []
        for row in rows:
            query = row.query
            text = normalise(query.text)
            for skill in sorted(query.expected | query.forbidden):
                other = claims.setdefault((text, skill), row)
                if (skill in other.query.expected) != (skill in query.expected):
                    raise _disagree(row, other, f"the opposite label for {skill}")
            if first := by_id.get(query.id):
                repeats.append((row, first))
            by_id[query.id] = _merged(first, row) if first else row
        self.by_id.update(by_id.maps[0])
        self._claims.update(claims.maps[0])
        return repeats


def _merged(first: Placed, again: Placed) -> Placed:
    one, other = first.query, again.query
    same = (one.expected, one.expected_any) == (other.expected, other.expected_any)
    if not same and not (_only_forbids(one) or _only_forbids(other)):
        raise _disagree(again, first, "other expected skills")
    if one.split and other.split and one.split != other.split:
        raise _disagree(again, first, f"another split ({one.split})")
    update = {
        "expected": one.expected | other.expected,
        "expected_any": one.expected_any | other.expected_any,
        "labelled_by": "author" if other.labelled_by == "author" else one.labelled_by,
        "forbidden": one.forbidden | other.forbidden,
        "split": one.split or other.split,
    }
    if not update["expected"] and not (one.forbidden and other.forbidden):
        update["forbidden"] = frozenset()  # "no skill should load" covers the other row
    return Placed(one.model_copy(update=update), first.place)


def _only_forbids(query: Query) -> bool:
    return bool(query.forbidden and not query.expected)


def _disagree(row: Placed, other: Placed, how: str) -> InputError:
    return DisagreementError(
        f"{row.place}: {quoted(row.query.text)} is a duplicate of {other.place}, which has "
        f"{how}. Keep one of the two rows."
    )
