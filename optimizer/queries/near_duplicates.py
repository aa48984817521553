"""Find pairs of near-duplicate texts."""

import re
from collections.abc import Sequence

SIMILAR = 0.75
"""The cosine of two texts' character trigrams from which they are twins."""

_MOST_TWINS = 16  # of one text: 10,000 from one template would otherwise make 50 million pairs
_WORKING_MEGABYTES = 16


def find_twins(texts: Sequence[str]) -> list[tuple[float, int, int]]:
    """Similarity and indices of twins, most similar first. Each text brings its nearest ones."""
    if len(texts) < 2:
        return []
    import numpy as np
    from sklearn import config_context
    from sklearn.feature_extraction.text import HashingVectorizer
    from sklearn.neighbors import NearestNeighbors

    # No IDF: in a small set it would give most weight to the one word in which twins differ.
    vectorizer = HashingVectorizer(
        analyzer="char_wb", ngram_range=(3, 3), binary=True, alternate_sign=False, dtype=np.float32
    )
    vectors = vectorizer.transform(re.sub(r"\W+", " ", text).strip() or text for text in texts)
    nearest = NearestNeighbors(n_neighbors=min(_MOST_TWINS, len(texts) - 1), metric="cosine")
    with config_context(working_memory=_WORKING_MEGABYTES):
        distances, neighbours = nearest.fit(vectors).kneighbors()

    twins = {}
    for text, rank in np.argwhere(1 - distances >= SIMILAR).tolist():
        other = int(neighbours[text, rank])
        twins[min(text, other), max(text, other)] = 1 - float(distances[text, rank])
    return sorted(((cosine, *pair) for pair, cosine in twins.items()), reverse=True)
