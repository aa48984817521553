"""What a cut to each length would cost a skill, judged by words alone and so for free."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from math import log2

from optimizer.core.collection import Slot
from optimizer.core.text import character_pairs
from optimizer.rewrite.local.shorten import shorten
from optimizer.rewrite.local.words import stems
from optimizer.skills.sentences import is_trigger, split_sentences

_UNSEEN_REQUESTS = 6
"""The description's own words weigh as much as this many queries: a few never cover it all."""
_DETAIL = 0.1  # a word's worth outside the first sentence and those on when to use the skill
_UNSEEN_LOSS = 0.2
"""What each halving costs whatever the words say. Without it, optuna exploits their errors."""
_PHRASE = re.compile(r"[^,;(，；、]+[,;(，；、]?")


@dataclass(frozen=True)
class RiskCurve:
    sizes: Sequence[int]
    """Of the cuts that are foreseen, from nothing to the original."""
    losses: Sequence[float]

    def __call__(self, size: float) -> float:
        above = bisect_right(self.sizes, size)
        if above == len(self.sizes):
            return 0
        unseen = _UNSEEN_LOSS * log2(self.sizes[-1] / max(1, size))
        low, high = self.sizes[above - 1 : above + 1]
        at_low, at_high = self.losses[above - 1 : above + 1]
        return unseen + at_low + (at_high - at_low) * (size - low) / (high - low)


def risk_curves(
    slots: Sequence[Slot],
    training: Mapping[str, Sequence[str]],
    names: Sequence[str],
    *,
    by_model: bool,
) -> dict[str, RiskCurve]:
    """`training` has the queries on which each skill should load."""
    users = Counter(term for slot in slots for term in _terms(slot.text))
    curves = {}
    for slot in slots:
        text, queries = slot.text, training[slot.skill]
        worth = _worth(text, queries, users)
        cuts = _best_cuts(text, worth) if by_model else shorten(text, len(text), (), queries, names)
        curves[slot.id] = _curve(text, cuts, worth)
    return curves


def _curve(text: str, cuts: Iterable[str], worth: Mapping[str, float]) -> RiskCurve:
    total = sum(worth.values()) or 1
    losses = {0: 1.0, len(text): 0.0}
    for cut in cuts:
        kept = _terms(cut)
        lost = sum(value for term, value in worth.items() if term not in kept)
        losses.setdefault(len(cut), lost / total)
    sizes = sorted(losses)
    # A longer text is never taken to lose more than a shorter one.
    return RiskCurve(sizes, list(accumulate((losses[size] for size in sizes), min)))


def _best_cuts(text: str, worth: Mapping[str, float]) -> Iterator[str]:
    """A model is bound by no grammar of ours: it can drop whichever phrase says least."""
    phrases = [p for sentence in split_sentences(text) for p in _PHRASE.findall(sentence)]
    phrases.sort(key=lambda one: -sum(worth.get(t, 0) for t in sorted(_terms(one))) / len(one))
    for kept in reversed(range(1, len(phrases))):
        yield " ".join(phrases[:kept])


def _worth(text: str, queries: Sequence[str], users: Counter[str]) -> dict[str, float]:
    """How many requests hang on each word. One that many descriptions use tells little."""
    roles: dict[str, float] = {}
    for place, sentence in enumerate(split_sentences(text)):
        role = 1 if not place or is_trigger(sentence) else _DETAIL
        roles |= {term: max(role, roles.get(term, 0)) for term in sorted(_terms(sentence))}
    matched = [[term for term in sorted(_terms(query)) if term in roles] for query in queries]
    groups: list[tuple[float, Mapping[str, float]]] = [(_UNSEEN_REQUESTS, roles)]
    groups += [(1, dict.fromkeys(terms, 1)) for terms in matched]
    worth = dict.fromkeys(roles, 0.0)
    for requests, weights in groups:
        telling = {term: weight / max(1, users[term]) for term, weight in weights.items()}
        total = sum(telling.values())
        for term, weight in telling.items():
            worth[term] += requests * weight / total
    return worth


def _terms(text: str) -> frozenset[str]:
    return stems(text).union(character_pairs(text))
