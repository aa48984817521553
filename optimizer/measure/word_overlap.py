"""A rough, free measure of which queries a text could touch."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from math import log, sqrt

from optimizer.core.query import Query
from optimizer.core.text import long_words

_STEM, _CHANGED_WEIGHT = 5, 4


def nearest(queries: Iterable[Query], text: str, count: int) -> list[Query]:
    """The `count` queries likeliest to be taken by `text`: others' positives that share words."""
    used = long_words(text)

    def distance(query: Query) -> tuple[bool, float]:
        own = long_words(query.text)
        return not query.expected, -len(own & used) / max(1, len(own))

    return sorted(queries, key=distance)[: max(0, count)]


def closeness(texts: Sequence[str], edits: Iterable[tuple[str, str]]) -> Iterator[list[float]]:
    """For each edit, given as before and after, how near each text is to it.

    Rare words count most, and those that the edit adds or removes more than those that it keeps.
    """
    terms = [_terms(text) for text in texts]
    holders = Counter(term for own in terms for term in own)
    for before, after in edits:
        was, now = _terms(before), _terms(after)
        weights = {
            term: log((len(texts) + 1) / holders[term]) ** 2
            * (1 if term in was and term in now else _CHANGED_WEIGHT)
            for term in was | now
            if term in holders
        }
        yield [
            sum(weights[term] for term in sorted(own.intersection(weights))) / sqrt(len(own) + 1)
            for own in terms
        ]


@lru_cache(maxsize=1 << 14)
def _terms(text: str) -> frozenset[str]:
    """Words, and their stems."""
    whole = long_words(text)
    return frozenset([*whole, *(word[:_STEM] for word in whole)])
