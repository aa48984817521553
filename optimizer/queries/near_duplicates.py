"""Find pairs of near-duplicate texts, in a time that grows no faster than their number."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

SIMILAR = 0.75
"""The cosine of two texts' character trigrams from which they are twins."""

_MOST_COMPARED_IN_FULL = 300
_BANDS, _HASHES_IN_A_BAND, _NEIGHBOURS = 32, 4, 2
_LEAST_AGREEMENT = 0.35  # twins agree in 0.56 of their hashes or more, give or take 0.05
_PAIRS_AT_ONCE = 5_000


def find_twins(texts: Sequence[str]) -> list[tuple[float, int, int]]:
    """Similarity and indices of twins, most similar first. A large set may lose a distant pair."""
    if len(texts) < 2:
        return []
    import numpy as np
    from sklearn.feature_extraction.text import HashingVectorizer

    # No IDF: in a small set it would give most weight to the one word in which twins differ.
    vectorizer = HashingVectorizer(
        analyzer="char_wb", ngram_range=(3, 3), binary=True, alternate_sign=False, dtype=np.float32
    )
    vectors = vectorizer.transform(re.sub(r"\W+", " ", text).strip() or text for text in texts)
    is_small = len(texts) <= _MOST_COMPARED_IN_FULL
    pairs = np.column_stack(np.triu_indices(len(texts), 1)) if is_small else _likely_pairs(vectors)

    twins: list[tuple[float, int, int]] = []
    for start in range(0, len(pairs), _PAIRS_AT_ONCE):
        left, right = pairs[start : start + _PAIRS_AT_ONCE].T
        cosines = np.asarray(vectors[left].multiply(vectors[right]).sum(axis=1)).ravel()
        close = cosines >= SIMILAR
        twins += zip(*(each[close].tolist() for each in (cosines, left, right)), strict=True)
    return sorted(twins, reverse=True)


def _likely_pairs(vectors: Any) -> "NDArray[np.intp]":
    """MinHash: when texts are sorted by one band of hashes or another, twins lie side by side."""
    import numpy as np

    trigrams, used = np.unique(vectors.indices, return_inverse=True)
    random = np.random.RandomState(0)  # unlike a Generator, it draws alike in every release
    count = vectors.shape[0]
    hashes = np.empty((count, _BANDS * _HASHES_IN_A_BAND), np.uint32)
    for column in hashes.T:
        ranks = random.randint(2**32, size=len(trigrams), dtype=np.uint32)
        column[:] = np.minimum.reduceat(ranks[used], vectors.indptr[:-1])

    pairs = []
    for band in np.split(hashes.T, _BANDS):
        order = np.lexsort(band)
        for step in range(1, _NEIGHBOURS + 1):
            low, high = np.sort([order[:-step], order[step:]], axis=0)
            alike = (hashes[low] == hashes[high]).mean(axis=1) >= _LEAST_AGREEMENT
            pairs.append((low * count + high)[alike])
    return np.column_stack(np.divmod(np.unique(np.concatenate(pairs)), count))
