"""Find pairs of near-duplicate texts without comparing every pair."""

import re
from collections.abc import Sequence

SIMILAR = 0.75
"""The cosine of two texts' character trigrams from which they are twins."""

_BANDS, _BAND_HASHES, _WINDOW = 32, 4, 2
_PAIRS_AT_ONCE = 20_000


def find_twins(texts: Sequence[str]) -> list[tuple[float, int, int]]:
    """Similarity and indices of twins, most similar first.

    Texts are sorted many times by their MinHashes, and compared with their neighbours only.
    """
    if len(texts) < 2:
        return []
    import numpy as np
    from sklearn.feature_extraction.text import HashingVectorizer

    # No IDF: in a small set it would give most weight to the one word in which twins differ.
    vectorizer = HashingVectorizer(
        analyzer="char_wb", ngram_range=(3, 3), binary=True, alternate_sign=False, dtype=np.float32
    )
    vectors = vectorizer.transform(re.sub(r"\W+", " ", text).strip() or text for text in texts)
    random = np.random.default_rng(0)
    grams, present = np.unique(vectors.indices, return_inverse=True)
    hashes = np.empty((_BANDS * _BAND_HASHES, len(texts)), dtype=np.uint32)
    for row in hashes:
        row[:] = np.minimum.reduceat(
            random.integers(2**32, size=len(grams), dtype=np.uint32)[present], vectors.indptr[:-1]
        )

    neighbours = []
    for band in np.split(hashes, _BANDS):
        order = np.lexsort(band)
        for step in range(1, _WINDOW + 1):
            low, high = np.sort([order[:-step], order[step:]], axis=0)
            neighbours.append(low * len(texts) + high)
    pairs = np.unique(np.concatenate(neighbours))

    signatures = np.ascontiguousarray(hashes.T)
    twins = []
    for start in range(0, len(pairs), _PAIRS_AT_ONCE):
        left, right = np.divmod(pairs[start : start + _PAIRS_AT_ONCE], len(texts))
        likely = (signatures[left] == signatures[right]).mean(axis=1) >= SIMILAR / 2
        left, right = left[likely], right[likely]
        cosines = np.asarray(vectors[left].multiply(vectors[right]).sum(axis=1)).ravel()
        close = cosines >= SIMILAR
        twins += list(zip(*(a[close].tolist() for a in (cosines, left, right)), strict=True))
    return sorted(twins, reverse=True)
