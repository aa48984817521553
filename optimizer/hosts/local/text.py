"""A text as the local host compares it: an embedding, weighted character n-grams and word pairs."""

import math
import re
import unicodedata
import zlib
from collections import Counter
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from optimizer.hosts.local.embeddings import Embedder, Vector

_GRAM_SIZES = (3, 4, 5)
# Kana, Han and Hangul have no spaces between words, or attach endings: pairs stand in for words.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_WORD = re.compile(rf"([{_UNSPACED}]+)|((?:[^\W_{_UNSPACED}]|[\u0900-\u0e4e])+)")
_LAST_LATIN = "\u024f"
_UNSPACED_RARITY = 0.8
_RARE_WORD_LETTERS = 8


class Terms(NamedTuple):
    """A sparse vector: hashed terms in rising order, and their weights."""

    keys: NDArray[np.uint32]
    weights: Vector


class Profile(NamedTuple):
    vector: Vector
    grams: Terms
    pairs: Terms
    foreign: float
    """The share of its words in scripts that the embedding model cannot read."""


class Profiler:
    """Works out each distinct text and word once."""

    def __init__(self, embedder: Embedder) -> None:
        self.embedder = embedder
        self._profiles: dict[str, Profile] = {}
        self._words: dict[str, tuple[float, Terms]] = {}

    def profile(self, text: str) -> Profile:
        if text not in self._profiles:
            words = _words(text)
            foreign = sum(word[0] > _LAST_LATIN for word in words) / max(len(words), 1)
            self._profiles[text] = Profile(
                self.embedder.embed(text), self._grams(words), self._pairs(words), foreign
            )
        return self._profiles[text]

    def grams(self, text: str) -> Terms:
        """The n-grams alone, at no cost of embedding."""
        return self._grams(_words(text))

    def _grams(self, words: list[str]) -> Terms:
        if not words:
            return _terms({})
        counted = [(self._word(word)[1], count) for word, count in Counter(words).items()]
        keys, places = np.unique(
            np.concatenate([terms.keys for terms, _ in counted]), return_inverse=True
        )
        each = [
            terms.weights * (1 + math.log(n)) if n > 1 else terms.weights for terms, n in counted
        ]
        weights = np.bincount(places, np.concatenate(each))
        return Terms(keys, (weights / np.linalg.norm(weights)).astype(np.float32))

    def _pairs(self, words: list[str]) -> Terms:
        return _terms(
            {
                _key(f"{first} {second}"): math.sqrt(self._word(first)[0] * self._word(second)[0])
                for first, second in pairwise(words)
            }
        )

    def _word(self, word: str) -> tuple[float, Terms]:
        if word not in self._words:
            rarity = self._rarity(word)
            padded = f" {word} "
            grams = [padded[i : i + n] for n in _GRAM_SIZES for i in range(len(padded) - n + 1)]
            # The root keeps a long word from outweighing a short one by its many n-grams.
            weight = rarity**2 / len(grams) ** 0.25
            self._words[word] = rarity, _terms({_key(gram): weight for gram in grams})
        return self._words[word]

    def _rarity(self, word: str) -> float:
        if word[0] <= _LAST_LATIN:
            return self.embedder.rarity(word)
        if re.match(f"[{_UNSPACED}]", word):
            return _UNSPACED_RARITY
        # No frequencies are known for other scripts, but common words are short in all of them.
        return min(1.0, (len(word) + 1) / _RARE_WORD_LETTERS)


def _words(text: str) -> list[str]:
    words = []
    for unspaced, spaced in _WORD.findall(unicodedata.normalize("NFKC", text).casefold()):
        words += [spaced] if spaced else [*map("".join, pairwise(unspaced))] or [unspaced]
    return words


def _key(term: str) -> int:
    return zlib.crc32(term.encode())


def _terms(weights: dict[int, float]) -> Terms:
    keys = sorted(weights)
    return Terms(np.array(keys, np.uint32), np.array([weights[key] for key in keys], np.float32))
