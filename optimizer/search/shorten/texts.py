"""Write the shorter texts, and learn from those that did harm."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from optimizer.core.collection import Candidate, Collection, Slot
from optimizer.core.query import Query
from optimizer.core.spec import RunSpec
from optimizer.core.text import long_words
from optimizer.measure.together import together
from optimizer.rewrite.brief import Brief, EarlierText, Pass
from optimizer.rewrite.local.words import FUNCTION_WORDS
from optimizer.search.char_budget import objection, pins_in
from optimizer.search.shorten import lengths
from optimizer.search.shorten.goal import Goal
from optimizer.search.shorten.lengths import LengthOptions, Sharing
from optimizer.search.shorten.risk import risk_curves
from optimizer.search.training import across_situations
from optimizer.search.writer import Writer

MOST_REWRITES = 6
"""What a model is asked for, for one description."""
_AIM = 0.9  # of the limit, as models overshoot


class Written(NamedTuple):
    text: str
    origin: str
    audited: bool | None = None


@dataclass
class Cutter:
    """It is told of training queries alone. Of any other loss it learns only that there was one."""

    collection: Collection
    spec: RunSpec
    goal: Goal
    writers: Sequence[Writer]
    """A model is followed by the free rewriter, for where it gives nothing short enough."""
    training: Mapping[str, Sequence[Query]]
    offers: Mapping[str, Sequence[Written]]
    """Texts that are at hand already, by slot."""
    declined: frozenset[str] = frozenset()

    def __post_init__(self) -> None:
        self.written: dict[tuple[str, str], Written] = {}
        """By slot and text."""
        self.why_none: dict[str, str] = {}
        """By slot, why the chosen rewriter last gave nothing."""
        self.failures: dict[str, None] = {}
        self._asked = Counter[str]()
        self._harmful: dict[str, list[EarlierText]] = defaultdict(list)
        self._sharing = Sharing()
        self._all_options: dict[str, LengthOptions] = {}
        long, sharing = ({s.id for s in slots} for slots in (self.goal.too_long, self.goal.sharing))
        self._by_model = any(writer.key is not None for writer in self.writers)
        aim = _AIM if self._by_model else 1
        for slot in self.goal.slots:
            self._begin(
                LengthOptions(slot, self.goal.most, slot.id in long, slot.id in sharing, aim)
            )

    async def share_out(self) -> None:
        slots = self.goal.sharing
        if len(slots) < 2 or not self.writers:
            return
        await self._write_free_choices()
        wanting = {slot.skill: self._wanting(slot) for slot in slots}
        risks = risk_curves(slots, wanting, list(self.collection.by_name), by_model=self._by_model)
        all_options = [self._all_options[slot.id] for slot in slots]
        self._sharing = lengths.safest_sharing(all_options, self.goal.room, risks, self.spec.seed)

    async def texts(self) -> Candidate:
        """Allot the budget, write a text for each limit chosen, and repeat until all exist."""
        await self._write_free_choices()
        all_options = list(self._all_options.values())
        while True:
            choices = lengths.allot(all_options, self.goal.room, self._sharing)
            chosen = [(options, choices[options.slot.id]) for options in all_options]
            if not (
                unwritten := [(one, choice) for one, choice in chosen if choice not in one.texts]
            ):
                texts = ((options.slot, options.texts[choice]) for options, choice in chosen)
                return {slot.id: text for slot, text in texts if text != slot.text}
            await together(self._write(options, choice) for options, choice in unwritten)

    def amend(self, slot_id: str, text: str, lost: Sequence[Query], share: float) -> None:
        """Keep the words that the lost queries miss, or else give back `share` of what was cut."""
        options = self._all_options[slot_id]
        broke = tuple(query.text for query in lost if query.split == "train")
        self._harmful[slot_id].append(EarlierText(text=text, broke=broke))
        missed = _missed_words(options.slot.text, text, broke)
        if not options.shares or (missed and share < 1):
            self._begin(replace(options, keep=(*options.keep, *missed)))
        else:
            longest = self.goal.most if options.is_too_long else len(options.slot.text)
            options.floor = len(text) + max(1, int((longest - len(text)) * share))

    def stop_at(self, slot_id: str, text: str | None = None) -> None:
        """Cut this slot no other way. With no text, its original stays."""
        options = self._all_options[slot_id]
        options.stop_at(text or options.slot.text)

    def _begin(self, options: LengthOptions) -> None:
        slot = options.slot
        self._all_options[slot.id] = options
        for offer in self.offers.get(slot.id, ()):
            if self._objection(options, offer.text, min(options.most, len(slot.text) - 1)):
                continue
            self.written[slot.id, offer.text] = offer
            options.fill(len(offer.text) if options.shares else options.most, offer.text)
            if not options.shares:
                return

    def _objection(self, options: LengthOptions, text: str, limit: int) -> str | None:
        if text in self.declined:
            return "was declined before"
        if any(text == earlier.text for earlier in self._harmful[options.slot.id]):
            return "was tried already"
        if not all(word in text.casefold() for word in options.keep):
            return "leaves out a word that a query needs"
        return objection(options.slot, text, limit, self.spec)

    async def _write_free_choices(self) -> None:
        """With no model to pay, the budget is allotted by the texts' real lengths."""
        if not self._by_model:
            for options in self._all_options.values():
                for limit in [limit for limit in options.limits if limit not in options.texts]:
                    await self._write(options, limit)

    async def _write(self, options: LengthOptions, limit: int) -> None:
        slot = options.slot
        for writer in self.writers:
            is_paid = writer.key is not None
            if is_paid and self._asked[slot.id] >= MOST_REWRITES:
                continue
            self._asked[slot.id] += is_paid
            brief = self._brief(options, limit, for_model=is_paid)
            rewrite, audited = await writer.write_audited(brief, "shorten", len(brief.attempts))
            problem = rewrite.text and self._objection(options, rewrite.text, limit)
            if rewrite.text and not problem:
                self.written[slot.id, rewrite.text] = Written(rewrite.text, writer.label, audited)
                return options.fill(limit, rewrite.text)
            if rewrite.failed:
                self.failures[f"The rewriter {writer.label} failed: {rewrite.reason}"] = None
            if writer is self.writers[0]:
                self.why_none.setdefault(slot.id, rewrite.reason or f"its text {problem}")
        return options.fill(limit, None)

    def _brief(self, options: LengthOptions, limit: int, *, for_model: bool) -> Brief:
        slot = options.slot
        brief = Brief(
            skill=self.collection.by_name[slot.skill],
            slot=slot,
            parent=slot.text,
            edit="shorten",
            max_chars=limit,
            training=self._wanting(slot),
            neighbours=tuple(s for s in self.collection.skills if s.name != slot.skill),
            pins=(*pins_in(slot.text, self.spec), *options.keep),
        )
        if not for_model:
            return brief
        passes = tuple(
            Pass(query=query.text, should_trigger=bool(query.expected))
            for query in across_situations(self.training[slot.skill])
        )
        attempts = tuple(self._harmful[slot.id])
        return brief.model_copy(
            update={"target_chars": int(limit * _AIM), "passes": passes, "attempts": attempts}
        )

    def _wanting(self, slot: Slot) -> tuple[str, ...]:
        return tuple(query.text for query in self.training[slot.skill] if query.expected)


def _missed_words(original: str, short: str, queries: Sequence[str]) -> list[str]:
    """For each query, one of its words that the cut took away: the most widely shared."""
    gone = long_words(original) - long_words(short) - FUNCTION_WORDS
    each = [long_words(query) & gone for query in queries]
    shared = Counter(word for own in each for word in own)
    return sorted({max(own, key=lambda w: (shared[w], len(w), w)) for own in each if own})
