"""The pairs of descriptions that share the most wording, and so compete for the same requests."""

import heapq
import math
import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from optimizer.core.collection import Collection, Skill
from optimizer.core.text import UNSPACED, character_pairs

MOST_PAIRS = 5
_LEAST_SIMILARITY = 0.2
# Each description is compared only with a few that share its rarest words, so the work is linear.
_KEY_WORDS = 12
_HOLDERS = 12
_RIVALS = 4
_SHOWN_WORDS = 5
_WORD = re.compile(rf"[^\W\d_{UNSPACED}][^\W_{UNSPACED}]+")
_ENDING = re.compile(r"(?<=...)(?:ing|ed|es|e|(?<!s)s)$")
_STOCK_WORDS = frozenset(
    re.findall(
        r"\w+",
        "about also an and any are as ask asked asks at be by can do does for from has have help "
        "helps how if in including into is it its like mentions need needs not of on or other "
        "says should skill skills such that the their them this to trigger triggers use used user "
        "users uses using via want wants what when whenever which with you your "
        "aren didn doesn don isn ll re ve won",
    )
)


class Overlap(NamedTuple):
    similarity: float
    """The cosine of the two texts' TF-IDF weights, from 0 to 1."""
    skills: tuple[str, str]
    words: tuple[str, ...]
    """What they share, weightiest first."""


def overlaps(collection: Collection, checked: Container[str]) -> list[Overlap]:
    """The closest pairs that hold a checked skill."""
    skills = _competing(collection)
    words = [_words(f"{skill.description} {skill.when_to_use}") for skill in skills]
    holders = Counter(stem for stems in words for stem in stems)
    weight = {stem: math.log(1 + len(skills) / count) ** 2 for stem, count in holders.items()}
    norms = [math.sqrt(sum(map(weight.__getitem__, stems))) for stems in words]

    found = []
    for one, other in _likely_pairs(words, holders):
        names = skills[one].name, skills[other].name
        if names[0] not in checked and names[1] not in checked:
            continue
        shared = [stem for stem in words[one] if stem in words[other]]
        similarity = sum(map(weight.__getitem__, shared)) / (norms[one] * norms[other])
        if similarity >= _LEAST_SIMILARITY:
            rarest = heapq.nsmallest(_SHOWN_WORDS, shared, key=holders.__getitem__)
            shown = tuple(words[one][stem] for stem in rarest)
            found.append(Overlap(round(similarity, 2), names, shown))
    return closest(found)


def _competing(collection: Collection) -> list[Skill]:
    """A router is meant to overlap its skills."""
    skills = (*collection.skills, *collection.catalog)
    return [each for each in skills if not each.manual_only and each.name not in collection.routers]


def closest(found: Sequence[Overlap]) -> list[Overlap]:
    return heapq.nsmallest(MOST_PAIRS, set(found), key=lambda pair: (-pair.similarity, pair.skills))


def _words(text: str) -> dict[str, str]:
    """Each stem, with a word that has it. Scripts without spaces go by pairs of characters."""
    text = text.casefold()
    words = dict.fromkeys([*_WORD.findall(text), *character_pairs(text)])
    return {_stem(word): word for word in words if word not in _STOCK_WORDS}


@cache
def _stem(word: str) -> str:
    return _ENDING.sub("", word)


def _likely_pairs(
    words: Sequence[dict[str, str]], holders: Counter[str]
) -> Iterator[tuple[int, int]]:
    earlier = defaultdict[str, list[int]](list)
    for index, stems in enumerate(words):
        shared = sorted((stem for stem in stems if holders[stem] > 1), key=holders.__getitem__)
        rivals = Counter(
            rival for stem in shared[:_KEY_WORDS] for rival in earlier[stem][-_HOLDERS:]
        )
        for stem in shared:
            earlier[stem].append(index)
        for rival, _ in rivals.most_common(_RIVALS):
            yield rival, index
