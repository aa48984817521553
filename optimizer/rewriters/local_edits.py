"""Careful additions to a description, all taken from the skill's body."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from optimizer.rewriters.base import Brief
from optimizer.rewriters.local_body import read_material
from optimizer.rewriters.local_phrases import Phrase, is_readable, sentences_from
from optimizer.rewriters.local_words import closed, stems
from optimizer.skills.sentences import (
    claims_and_exclusions,
    exclusion_start,
    is_exclusion,
    is_trigger,
    split_sentences,
)

_THIN_CHARS = 130
_NEW_SHARE = 0.4
# An exclusion that partly repeats the text tends to repeat an exclusion that it already has.
_NEW_SHARE_OF_EXCLUSION = 0.6
_USUAL_ADDITION, _LARGEST_ADDITION = 260, 480
_EMPTY_WORDS = stems(
    "help helps helper assist assists assistant handle handles work works stuff things tasks "
    "various general related utility utilities tool tools useful support supports"
)


def adds_to(text: str, known: frozenset[str], share: float = _NEW_SHARE) -> bool:
    """Whether enough of it is news to be worth its characters."""
    new = stems(text) - known
    return len(new) >= min(2, len(stems(text))) and len(new) > share * len(stems(text))


def by_need(texts: Iterable[str], brief: Brief, known: frozenset[str], wanted: bool) -> list[str]:
    """First those whose new words occur in the misses that they could cure, and not the others."""

    def need(text: str) -> int:
        new = stems(text) - known
        return sum(
            len(new & stems(miss.query)) * (1 if miss.should_trigger == wanted else -1)
            for miss in brief.misses
        )

    return sorted(texts, key=need, reverse=True)


class Editor:
    """Each method gives the texts of one kind of edit, best first."""

    def __init__(self, brief: Brief, parent: str) -> None:
        self._brief = brief
        self._sentences = split_sentences(parent)
        self._material = read_material(brief.skill.name, brief.skill.body)
        original = split_sentences(brief.slot.text)
        # An earlier candidate may have added some already, and "Also use" wears thin.
        self._has_enough = sum(is_trigger(s) and s not in original for s in self._sentences) >= 2
        self._is_thin = len(claims_and_exclusions(parent)[0]) < _THIN_CHARS

    def situations(self) -> Iterator[str]:
        for room in (_USUAL_ADDITION, _LARGEST_ADDITION):
            start = self._with_purpose(self._sentences) if self._is_thin else self._sentences
            yield _joined(self._with_situations(start, room))
            yield _joined(self._with_situations(self._sentences, room))

    def directive(self) -> Iterator[str]:
        start = self._with_purpose(self._sentences) if self._is_thin else self._sentences
        yield _joined(self._with_triggers(start))
        yield _joined(self._with_situations(start, _USUAL_ADDITION, quotes_only=True))

    def boundary(self) -> Iterator[str]:
        yield _joined(self._with_exclusions(self._sentences))

    def restructure(self) -> Iterator[str]:
        if any(miss.cause == "description_cut" for miss in self._brief.misses):
            first, *rest = self._sentences
            yield _joined([first, *sorted(map(closed, rest), key=lambda s: not is_trigger(s))])
        lacks_purpose = all(is_trigger(s) or is_exclusion(s) for s in self._sentences)
        start = self._sentences
        if self._is_thin or lacks_purpose:
            start = self._with_purpose(start)
        whole = self._with_situations(self._with_triggers(start), _LARGEST_ADDITION)
        yield _joined(self._with_exclusions(whole))
        yield _joined(whole)
        yield _joined(start)

    def _known(self, sentences: Sequence[str]) -> frozenset[str]:
        """Exclusions count too: the body must not bring back what the description turns away."""
        return stems(" ".join([*sentences, self._brief.skill.when_to_use]))

    def _fits(self, sentences: Sequence[str]) -> bool:
        return len(_joined(sentences)) <= self._brief.max_chars

    def _with_purpose(self, sentences: list[str]) -> list[str]:
        added: list[str] = []
        for purpose in self._material.purposes:
            is_new = adds_to(purpose, self._known([*sentences, *added]))
            if is_new and len(added) < 2 and self._fits([*added, purpose, *sentences]):
                added.append(purpose)
        if not added:
            return sentences
        first, *rest = sentences or [""]
        if is_trigger(first) or is_exclusion(first):
            covers = [sentence for sentence in added if sentence.startswith("Covers")]
            return _inserted([*(s for s in added if s not in covers), *sentences], covers)
        said = stems(" ".join([*added, self._brief.skill.name])) | _EMPTY_WORDS
        is_pinned = any(pin.lower() in first.lower() for pin in self._brief.pins)
        is_replaced = stems(first) <= said and not is_pinned and not added[0].startswith("Covers")
        return [*added, *rest] if is_replaced else [first, *added, *rest]

    def _with_triggers(self, sentences: list[str]) -> list[str]:
        known = self._known(sentences)
        for trigger in by_need(self._material.triggers, self._brief, known, wanted=True):
            worded = f"Also use{trigger[3:]}" if any(map(is_trigger, sentences)) else trigger
            if (
                not self._has_enough
                and adds_to(trigger, known)
                and self._fits([*sentences, worded])
            ):
                return _inserted(sentences, [worded])
        return sentences

    def _with_situations(
        self, sentences: list[str], room: int, *, quotes_only: bool = False
    ) -> list[str]:
        if self._has_enough:
            return sentences
        opening = "Also use" if any(map(is_trigger, sentences)) else "Use"
        phrases = [p for p in self._material.situations if p.text[0] == '"' or not quotes_only]
        added = self._chosen(
            phrases, sentences, room, lambda some: sentences_from(some, opening, "Also use"), True
        )
        return _inserted(sentences, added) if added else self._with_triggers(sentences)

    def _with_exclusions(self, sentences: list[str]) -> list[str]:
        known = self._known(sentences)
        for refusal in by_need(self._material.refusals, self._brief, known, wanted=False):
            if adds_to(refusal, known) and self._fits([*sentences, refusal]):
                return [*sentences, refusal]
        return sentences + self._chosen(
            self._material.exclusions,
            sentences,
            _USUAL_ADDITION,
            lambda some: sentences_from(some, "Do not use", "Do not use"),
            False,
        )

    def _chosen(
        self,
        phrases: Sequence[Phrase],
        sentences: list[str],
        room: int,
        word: Callable[[Sequence[Phrase]], list[str]],
        wanted: bool,
    ) -> list[str]:
        """Sentences of the phrases that are needed most and fit, in the author's order."""
        known = self._known(sentences)
        by_text = {phrase.text: phrase for phrase in phrases}
        repeats = not wanted and any(map(is_exclusion, sentences))
        share = _NEW_SHARE_OF_EXCLUSION if repeats else _NEW_SHARE
        chosen: list[Phrase] = []
        for text in by_need(by_text, self._brief, known, wanted):
            more = [
                phrase for phrase in by_text.values() if phrase in chosen or phrase.text == text
            ]
            added = word(more)
            fits = len(" ".join(added)) <= room and self._fits([*sentences, *added])
            if fits and is_readable(more) and adds_to(text, known, share):
                chosen, known = more, known | stems(text)
        return word(chosen)


def _inserted(sentences: list[str], added: Sequence[str]) -> list[str]:
    """After all that the skill is for, and before the exclusions that close the text."""
    place = len(sentences)
    while place > 1 and exclusion_start(sentences[place - 1]) == 0:
        place -= 1
    return [*sentences[:place], *added, *sentences[place:]]


def _joined(sentences: Sequence[str]) -> str:
    if len(sentences) == 1:
        return sentences[0]
    return " ".join(closed(re.sub(r"[,;:]$", "", sentence)) for sentence in sentences)
