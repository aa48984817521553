"""Cut descriptions to their budgets, and take back each cut that does harm."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from optimizer.core.collection import Candidate, Slot
from optimizer.core.query import Query, QuerySet
from optimizer.core.spec import RunSpec
from optimizer.core.text import one_line
from optimizer.measure.controls import measure_original
from optimizer.measure.evaluator import Evaluator
from optimizer.measure.theft import wanted_by_text
from optimizer.search.choose import Drafting
from optimizer.search.outcome import AUTHOR, Refusal, Remarks, SearchOutcome, merged
from optimizer.search.shorten.conclude import Cuts, Losing, conclude
from optimizer.search.shorten.drafts import DraftedChecks
from optimizer.search.shorten.goal import Goal
from optimizer.search.shorten.harm import Comparer, Harm
from optimizer.search.shorten.texts import Cutter, Written
from optimizer.search.writer import Writer

MOST_OTHERS, MOST_OTHERS_BESIDE_DRAFTS = 200, 40
"""Queries of skills that are not cut, which are asked all the same."""
_SHOWN_TO_LOSE = ("worse_on_test", "worse_on_host", "held_back")


@dataclass
class Fitter:
    """`outcome` holds whatever is known so far, so that a cap or a failure loses nothing."""

    evaluator: Evaluator
    query_set: QuerySet
    spec: RunSpec
    goal: Goal
    writers: Sequence[Writer]
    drafting: Drafting | None = None
    outcome: SearchOutcome = field(default_factory=SearchOutcome)
    """At first, that of the search for better texts. What it proposes is taken as made."""
    given: Candidate | None = None
    """Texts to test, in place of writing any."""
    declined: frozenset[str] = frozenset()
    cap: int | None = None
    """In runs."""

    def __post_init__(self) -> None:
        self._tuned = self.outcome
        base = merged(self._tuned.leaders) if self._tuned.proposed else {}
        self._comparer = Comparer(self.evaluator, wanted_by_text(self.query_set), base)
        self._drafts: DraftedChecks | None = None
        self._harmed: dict[str, Query] = {}
        self._losing: dict[str, Losing] = {}
        self._held_back: dict[str, str] = {}
        self._remarks = Remarks()
        self.texts: Candidate = {}
        """The cuts that passed every check."""
        self.stage = "Measuring the original"
        self.outcome = replace(self._tuned, fit=self.goal.before)

    async def run(self) -> None:
        await self._start_drafts()
        self.stage = "Measuring the original"
        await measure_original(self._comparer.evaluator, self.query_set.seen)
        self.stage = "Shortening the descriptions"
        self._cutter = self._new_cutter()
        for slot_id, text in (self.given or {}).items():
            self._cutter.stop_at(slot_id, text)
        await self._cutter.share_out()
        await self._cut(self.goal.tries)

    async def withdraw(self, refusals: Mapping[str, Refusal]) -> None:
        """Take back these skills' cuts, and check the rest without them."""
        for slot in self.goal.slots:
            self._cutter.stop_at(slot.id, self.texts.get(slot.id))
            if slot.skill in refusals:
                self._cutter.stop_at(slot.id)
                self._held_back[slot.id] = refusals[slot.skill].detail
        await self._cut(tries=1)

    async def _cut(self, tries: int) -> None:
        texts: Candidate = {}
        unblamed: dict[str, str] = {}  # each slot's latest text that a whole check did not blame
        for number in range(tries + self.goal.rounds - self.goal.tries):
            if number < tries:
                texts = await self._cutter.texts()
            depth, harm = await self._first_harm(texts)
            if not harm:
                break
            self._note(texts, harm, depth)
            unblamed |= {s: text for s, text in texts.items() if depth and s not in harm}
            if number + 1 < tries:
                self._amend(texts, harm, (number + 1) / (tries - 1))
            else:
                earlier = {slot: unblamed.pop(slot) for slot in harm if slot in unblamed}
                kept = {slot: text for slot, text in texts.items() if slot not in harm}
                texts = kept | {slot: text for slot, text in earlier.items() if text != texts[slot]}
        else:
            texts = {}
        self.texts = texts
        self.outcome = conclude(self._tuned, self._cuts(), self.goal, self._comparer)

    async def _first_harm(self, texts: Candidate) -> tuple[int, Harm]:
        """The cheapest checks go first. Also says how many of them were passed."""
        if not texts:
            return 0, {}
        comparer, drafts = self._comparer, self._drafts
        most_others = MOST_OTHERS_BESIDE_DRAFTS if drafts else MOST_OTHERS
        if harm := await comparer.any_loss(texts, [*self._harmed.values()], whole=False):
            return 0, harm
        queries = self.goal.at_risk(self.query_set, most_others)
        if harm := await comparer.any_loss(texts, queries, whole=True):
            self._harmed |= {query.id: query for lost in harm.values() for query in lost}
            return 1, harm
        if drafts and (harm := await drafts.training_harm(texts)):
            return 2, harm
        await comparer.evaluator.settle_all(self.evaluator.original, self.query_set.held_out)
        if harm := await comparer.any_loss(texts, self.query_set.held_out, whole=True):
            return 3, harm
        return 4, await drafts.sealed_harm(texts) if drafts else {}

    def _note(self, texts: Candidate, harm: Harm, depth: int) -> None:
        """Keep each slot's least harmful text, to say what the budget would cost."""
        for slot, lost in harm.items():
            found = Losing(texts[slot], tuple(dict.fromkeys(query.text for query in lost)), depth)
            if lost and (slot not in self._losing or found.rank < self._losing[slot].rank):
                self._losing[slot] = found

    def _amend(self, texts: Candidate, harm: Harm, share: float) -> None:
        """The author's test rows only veto: no other text is tried on them."""
        drafts, test_rows = self._drafts, {query.id for query in self.query_set.held_out}
        for slot, lost in harm.items():
            is_vetoed = any(query.id in test_rows for query in lost)
            if self.given or is_vetoed or not lost or (drafts and drafts.is_spent(slot)):
                passed = drafts.passed.get(slot) if drafts else None
                self._cutter.stop_at(slot, None if passed == texts[slot] else passed)
            else:
                self._cutter.amend(slot, texts[slot], lost, share)

    async def _start_drafts(self) -> None:
        if self.drafting is None:
            return
        self.stage = "Drafting queries"
        comparer = replace(self._comparer, evaluator=self.evaluator.with_repeats("misses"))
        drafts = DraftedChecks(
            comparer, self.query_set, self.spec, self.goal, self.drafting, self.cap
        )
        if not (failure := await drafts.start()):
            self._comparer, self._drafts = comparer, drafts
            return
        without = "drafts"
        if failure.failure == "not_queries":
            without = "drafts or audit"
            self.writers = [replace(writer, audit=None) for writer in self.writers]
        lead = f"{self.drafting.label} gave no queries"
        if not any(warning.startswith(lead) for warning in self._tuned.remarks.warnings):
            warning = (
                f"{lead} ({failure.message}), so this run goes on without {without}. A cut is "
                "then checked on your own queries only."
            )
            self._remarks += Remarks(warnings=(warning,))

    def _new_cutter(self) -> Cutter:
        drafted = self._drafts.training if self._drafts else {}
        training = {
            name: [*(q for q in subject.queries if q.split == "train"), *drafted.get(name, ())]
            for name, subject in self.goal.subjects.items()
        }
        offers = {slot.id: self._offers(slot) for slot in self.goal.slots}
        writers = [] if self.given else self.writers
        collection = self.evaluator.collection
        return Cutter(collection, self.spec, self.goal, writers, training, offers, self.declined)

    def _offers(self, slot: Slot) -> list[Written]:
        """A rewrite that led but was not shown to gain may still be shown not to lose."""
        leaders = [
            Written(attempt.texts[slot.id], attempt.origin, attempt.audited)
            for attempt in self._tuned.attempts
            if attempt.status == "leader"
            and slot.id in attempt.texts
            and not (attempt.refusal and attempt.refusal.reason in _SHOWN_TO_LOSE)
        ]
        candidates = self.spec.candidates if slot.skill in self.query_set.targets else ()
        return [*leaders, *(Written(one_line(text), AUTHOR) for text in candidates)]

    def _cuts(self) -> Cuts:
        cutter, drafts = self._cutter, self._drafts
        sealed = {s for s, text in self.texts.items() if drafts and drafts.held_on(s, text)}
        warnings = list(cutter.failures)
        slots = self.evaluator.collection.slot_by_id
        if drafts and (bare := [slots[s].skill for s in self.texts if s not in sealed]):
            warnings.append(
                f"No new queries could be drafted for {', '.join(bare)}, so the shorter text "
                "is not confirmed on unseen ones."
            )
        return Cuts(
            texts=self.texts,
            written=cutter.written,
            sealed=sealed,
            losing=self._losing,
            why_none=cutter.why_none,
            held_back=self._held_back,
            remarks=self._remarks + Remarks(warnings=tuple(warnings)),
        )
