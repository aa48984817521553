"""Fit a text to a length, giving up first whatever says least about when to use the skill."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from optimizer.rewrite.local.cuts import cuts_of, qualifies
from optimizer.rewrite.local.words import closed, first_word, stems
from optimizer.rewrite.meaning import limits_in, pointed_to
from optimizer.skills.sentences import exclusion_start, is_exclusion, is_trigger, split_sentences

# How much a word is worth, by the job of its sentence and by the kind of cut that would lose it.
_PURPOSE, _TRIGGER, _EXCLUSION, _DETAIL = 3.0, 2.0, 1.5, 1.2
_FADING = 0.7
_LONGEST_CUT_SENTENCE = 1_500  # the work grows with the cube of its length
_KINDS = {"wording": 0.0, "aside": 0.6, "tail": 1.0, "item": 1.2, "sentence": 0.8}
_REPEATED_WORD, _QUERY_WORD = 0.4, 2.0
_SHORTEST_PURPOSE_CHARS = 22
_LEANS_BACK = ("then", "that", "these", "they", "otherwise")


class _Step(NamedTuple):
    cost: float
    left: str


def shorten(
    text: str,
    aim: int,
    pins: Sequence[str] = (),
    queries: Iterable[str] = (),
    skill_names: Iterable[str] = (),
) -> Iterator[str]:
    """Ever shorter texts, from the longest that is within `aim`.

    If `aim` is out of reach, there is one: the shortest that keeps the purpose, something of each
    sentence that says when to use the skill, and every pin, exception, condition and pointer.
    """
    sentences = split_sentences(text)
    pointed = tuple(pointed_to(text, skill_names))
    asked = frozenset().union(*map(stems, queries))
    counts = Counter(stem for sentence in sentences for stem in stems(sentence))
    worth = {
        stem: (_QUERY_WORD if stem in asked else 1) * (_REPEATED_WORD if count > 1 else 1)
        for stem, count in counts.items()
    }
    purpose = next((s for s in sentences if len(s) >= _SHORTEST_PURPOSE_CHARS), None)
    cutters = [
        _Cutter(sentence, _weight(sentence, sentence is purpose), place, worth, pins, pointed)
        for place, sentence in enumerate(sentences)
    ]
    steps = [cutter.successive_cuts(gentle=False) for cutter in cutters]
    kept = list(sentences)

    def step_down() -> bool:
        movable = [index for index, sequence in enumerate(steps) if sequence]
        if movable:
            index = min(reversed(movable), key=lambda index: steps[index][0].cost)
            kept[index] = steps[index].pop(0).left
        return bool(movable)

    while len(_written(kept)) > aim and step_down():
        pass
    yield _written(_refilled(kept, cutters, aim))
    while step_down():
        yield _written(kept)


def _written(sentences: Sequence[str]) -> str:
    return " ".join(filter(None, sentences))


def _refilled(kept: Sequence[str], cutters: Sequence["_Cutter"], aim: int) -> list[str]:
    """The last cut may have freed more than was needed: put back what fits, dearest first."""
    filled = list(kept)
    for cutter in sorted(cutters, key=lambda cutter: -cutter.weight):
        now = filled[cutter.place]
        room = aim - len(_written(filled)) + len(now) - (not now)
        if now != cutter.sentence and room > len(now) and cutter.weight:
            forms = [
                step.left
                for gentle in (False, True)
                for step in cutter.successive_cuts(gentle=gentle)
            ]
            fitting = [form for form in (now, cutter.sentence, *forms) if len(form) <= room]
            filled[cutter.place] = max(fitting, key=lambda form: len(stems(form)))
    return filled


def _weight(sentence: str, is_purpose: bool) -> float:
    if is_purpose:
        return _PURPOSE
    if is_trigger(sentence):
        return _TRIGGER
    return _EXCLUSION if is_exclusion(sentence) else _DETAIL


class _Cutter:
    """The shorter forms of one sentence."""

    def __init__(
        self,
        sentence: str,
        weight: float,
        place: int,
        worth: dict[str, float],
        pins: Sequence[str],
        pointed: tuple[str, ...],
    ) -> None:
        self.sentence, self.place = sentence, place
        self._is_detail = weight == _DETAIL
        # Authors put the details that matter first.
        self.weight = weight * _FADING ** max(place - 1, 0) if self._is_detail else weight
        if self._is_detail and first_word(sentence) in _LEANS_BACK:
            self.weight = 0  # it would dangle if it outlived the sentence before it
        self._worth, self._pointed = worth, pointed
        self._pins = [pin.lower() for pin in pins if pin.lower() in sentence.lower()]

    def successive_cuts(self, *, gentle: bool) -> list[_Step]:
        """Each form is the last with one more cut: the cheapest, or if `gentle`, the smallest."""
        sequence: list[_Step] = []
        current = self.sentence
        if self.place == 0 and len(current) < _SHORTEST_PURPOSE_CHARS:
            return sequence  # a label, such as "Deprecated."
        while current and (steps := list(self._steps(current))[::-1]):
            sequence.append(min(steps, key=lambda step: -len(step.left) if gentle else step.cost))
            current = sequence[-1].left
        return sequence

    def _steps(self, current: str) -> Iterator[_Step]:
        cuts: list[tuple[str, str]] = []
        if self._is_detail and not qualifies(current):
            cuts.append(("sentence", ""))
        if len(current) <= _LONGEST_CUT_SENTENCE:
            cuts += [cut for cut in cuts_of(current) if _keeps_its_job(current, cut.left, cut.kind)]
        limits = [limit.text.lower() for limit in limits_in(current, self._pointed)]
        for kind, left in cuts:
            must_stay = self._pins if kind == "wording" else (*self._pins, *limits)
            if all(phrase in left.lower() for phrase in must_stay):
                lost = sum(
                    self._worth.get(stem, 1) for stem in sorted(stems(current) - stems(left))
                )
                cost = self.weight * _KINDS[kind] * (lost + 0.5) / (len(current) - len(left))
                yield _Step(cost, left and closed(left))


@lru_cache(maxsize=4096)
def _keeps_its_job(sentence: str, left: str, kind: str) -> bool:
    if exclusion_start(sentence) is not None and not is_exclusion(left):
        return False
    return kind == "wording" or is_trigger(left) or not is_trigger(sentence)
