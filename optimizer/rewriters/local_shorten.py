"""Fit a text to a length, giving up first whatever says least about when to use the skill."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from optimizer.rewriters.local_cuts import cuts_of
from optimizer.rewriters.local_words import closed, stems
from optimizer.skills.sentences import exclusion_start, is_exclusion, is_trigger, split_sentences

# How much a word is worth, by the job of its sentence and by the kind of cut that would lose it.
_PURPOSE, _TRIGGER, _EXCLUSION, _DETAIL = 3.0, 2.0, 1.2, 0.7
_KINDS = {"wording": 0.0, "aside": 0.6, "tail": 1.0, "item": 1.2, "sentence": 0.8}
_REPEATED_WORD, _QUERY_WORD = 0.4, 2.0
_SHORTEST_PURPOSE_CHARS = 22


class _Step(NamedTuple):
    cost: float
    left: str


def shorten(
    text: str, aim: int, pins: Sequence[str] = (), queries: Iterable[str] = ()
) -> Iterator[str]:
    """Ever shorter texts, from the longest that is within `aim`.

    If `aim` is out of reach, there is one: the shortest that keeps the purpose, every pin, and
    something of each sentence that says when to use the skill or when not to.
    """
    sentences = split_sentences(text)
    asked = frozenset().union(*map(stems, queries))
    counts = Counter(stem for sentence in sentences for stem in stems(sentence))
    worth = {
        stem: (_QUERY_WORD if stem in asked else 1) * (_REPEATED_WORD if count > 1 else 1)
        for stem, count in counts.items()
    }
    purpose = next((s for s in sentences if len(s) >= _SHORTEST_PURPOSE_CHARS), None)
    ladders = [_ladder(s, _weight(s, s is purpose), worth, pins) for s in sentences]
    rungs = [0] * len(ladders)

    def written() -> str:
        kept = [ladder[rung].left for ladder, rung in zip(ladders, rungs, strict=True)]
        return " ".join(filter(None, kept))

    def step_down() -> bool:
        movable = [i for i, ladder in enumerate(ladders) if rungs[i] + 1 < len(ladder)]
        if movable:
            rungs[min(reversed(movable), key=lambda i: ladders[i][rungs[i] + 1].cost)] += 1
        return bool(movable)

    while len(written()) > aim and step_down():
        pass
    # The last cut may have freed more than was needed: put back what now fits, dearest first.
    for index in sorted(range(len(rungs)), key=lambda i: -ladders[i][rungs[i]].cost):
        while rungs[index] and ladders[index][rungs[index]].cost:
            rungs[index] -= 1
            if len(written()) > aim:
                rungs[index] += 1
                break
    yield written()
    while step_down():
        yield written()


def _weight(sentence: str, is_purpose: bool) -> float:
    if is_purpose:
        return _PURPOSE
    if is_trigger(sentence):
        return _TRIGGER
    return _EXCLUSION if is_exclusion(sentence) else _DETAIL


def _ladder(
    sentence: str, weight: float, worth: dict[str, float], pins: Sequence[str]
) -> list[_Step]:
    """The sentence's shorter forms, each made from the last by the cheapest cut."""
    ladder = [_Step(0, sentence)]
    if len(sentence) < _SHORTEST_PURPOSE_CHARS:
        return ladder  # a label, such as "Deprecated."
    while current := ladder[-1].left:
        cuts: list[tuple[str, str]] = [
            (kind, left) for kind, left in cuts_of(current) if _keeps_its_job(current, left, kind)
        ]
        if weight == _DETAIL:
            cuts.append(("sentence", ""))
        steps = []
        for kind, left in cuts:
            if all(pin.lower() in left.lower() for pin in pins if pin.lower() in current.lower()):
                lost = sum(worth.get(stem, 1) for stem in sorted(stems(current) - stems(left)))
                cost = weight * _KINDS[kind] * (lost + 0.5) / (len(current) - len(left))
                steps.append(_Step(cost, left and closed(left)))
        if not steps:
            break
        ladder.append(min(reversed(steps), key=lambda step: step.cost))
    return ladder


def _keeps_its_job(sentence: str, left: str, kind: str) -> bool:
    if exclusion_start(sentence) is not None and not is_exclusion(left):
        return False
    return kind == "wording" or is_trigger(left) or not is_trigger(sentence)
