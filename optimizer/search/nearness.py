"""A rough, free measure of which queries a text could touch."""

import re
from collections.abc import Iterable

from optimizer.model.query import Query

_WORD = re.compile(r"\w{3,}")


def words(text: str) -> set[str]:
    return set(_WORD.findall(text.casefold()))


def nearest(queries: Iterable[Query], text: str, count: int) -> list[Query]:
    """The `count` queries likeliest to be taken by `text`: others' positives that share words."""
    used = words(text)

    def distance(query: Query) -> tuple[bool, float]:
        own = words(query.text)
        return not query.expected, -len(own & used) / max(1, len(own))

    return sorted(queries, key=distance)[: max(0, count)]
