"""The evidence that the local host weighs, for one prompt against many skills at once."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from optimizer.hosts.local.embeddings import DIMENSIONS, Vector
from optimizer.hosts.local.text import Profile, Profiler, Terms
from optimizer.skills.sentences import claims_and_exclusions

FEATURES = (
    "meaning",  # cosine between the embeddings of the prompt and of what the text claims
    "wording",  # cosine between their character n-grams, raised for a long prompt, which dilutes it
    "phrases",  # pairs of words that they share
    "name_only",  # n-grams shared with the name: near-misses tend to mention the product too
    "excluded",  # how much nearer the prompt is to the text's exclusions than to its claims
    "behind",  # how much better the best rival fits
)

# The model finds any two texts in one foreign script alike, so their cosine is taken as middling.
_MIDDLING_COSINE = 0.25
_NEAR_TIE = 0.05
_USUAL_GRAMS = 200
_DILUTION = 0.25


class OfferedText(NamedTuple):
    """A text that may lead to a skill: its listed description, an index line or a map's goal."""

    skill: str
    text: str


class OfferFeatures(NamedTuple):
    """An offer, ready to be compared."""

    claims: Profile
    exclusions: Vector
    name: Terms


def read_offer(offer: OfferedText, profiler: Profiler) -> OfferFeatures:
    name = re.sub(r"[-_]", " ", offer.skill.rpartition(":")[2])
    claims, exclusions = claims_and_exclusions(offer.text)
    return OfferFeatures(
        profiler.profile(f"{name}: {claims}"),
        profiler.embedder.embed(exclusions) if exclusions else np.zeros(DIMENSIONS, np.float32),
        profiler.grams(name),
    )


class Rivals:
    """Offers that compete for the same prompts. There is at least one."""

    def __init__(self, readings: Sequence[OfferFeatures]) -> None:
        self._claims = np.array([reading.claims.vector for reading in readings])
        self._exclusions = np.array([reading.exclusions for reading in readings])
        self._foreign = np.array([reading.claims.foreign for reading in readings])
        self._grams = _TermIndex(
            [reading.claims.grams for reading in readings] + [reading.name for reading in readings]
        )
        self._pairs = _TermIndex([reading.claims.pairs for reading in readings])

    def features(self, prompt: Profile) -> NDArray[np.float64]:
        """One row for each of FEATURES, one column for each offer."""
        unread = np.minimum(self._foreign, prompt.foreign)
        # einsum, because BLAS would wake its threads for a product this small.
        cosine = np.einsum("ij,j->i", self._claims, prompt.vector)
        against = np.einsum("ij,j->i", self._exclusions, prompt.vector)
        meaning = (1 - unread) * cosine + unread * _MIDDLING_COSINE
        excluded = (1 - unread) * np.maximum(against - np.maximum(cosine, 0), 0)
        wording, name_only = self._grams.products(prompt.grams).reshape(2, -1)
        phrases = np.log1p(self._pairs.products(prompt.pairs))
        fit = meaning + np.sqrt(wording) - excluded
        behind = np.maximum(fit.max() - fit - _NEAR_TIE, 0)
        length = min(len(prompt.grams.keys) / _USUAL_GRAMS, 4) ** _DILUTION
        return np.array([meaning, wording * length, phrases, name_only * length, excluded, behind])


class _TermIndex:
    """An inverted index: a prompt costs only as much as the terms that it shares."""

    def __init__(self, rows: Sequence[Terms]) -> None:
        keys = np.concatenate([row.keys for row in rows])
        order = np.argsort(keys)
        numbers = np.arange(len(rows), dtype=np.int32)
        self._size = len(rows)
        self._keys = keys[order]
        self._rows = np.repeat(numbers, [len(row.keys) for row in rows])[order]
        self._weights = np.concatenate([row.weights for row in rows])[order]

    def products(self, terms: Terms) -> NDArray[np.float64]:
        starts = self._keys.searchsorted(terms.keys)
        counts = self._keys.searchsorted(terms.keys, side="right") - starts
        places = np.arange(counts.sum()) + np.repeat(starts - counts.cumsum() + counts, counts)
        products = self._weights[places] * np.repeat(terms.weights, counts)
        return np.bincount(self._rows[places], products, self._size).astype(np.float64)
