"""Fit a collection's descriptions into a shared budget without losing a query."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from optimizer.config import RunSpec
from optimizer.measure.controls import measure_original
from optimizer.measure.figures import wanted_by_text
from optimizer.measure.meter import Meter, Scene
from optimizer.measure.together import together
from optimizer.model.collection import Candidate, Slot
from optimizer.model.query import Query, QuerySet
from optimizer.model.result import Fit
from optimizer.rewriters.base import Brief
from optimizer.search.contest import Entry, Findings
from optimizer.search.harm import Harm, missed_words
from optimizer.search.ladder import Ladder, Sharing, allot
from optimizer.search.room import LONGEST_SAFE_TEXT, counted_slots, objection, pins_in
from optimizer.search.writer import Writer

PAID_ROUNDS, FREE_ROUNDS = 6, 40
"""Tries at a harmless fit. The last third only gives characters back."""
_TRIALS = 8


@dataclass
class Fitter:
    meter: Meter
    query_set: QuerySet
    spec: RunSpec
    budget: int
    writer: Writer | None
    findings: Findings
    editor: Writer
    """The free rewriter, which stands in where the chosen one gives nothing short enough."""
    guide: Meter | None = None
    """The proxy, on which the sharing is searched before the named hosts check it."""
    declined: frozenset[str] = frozenset()

    def __post_init__(self) -> None:
        self._slots = counted_slots(self.meter.collection, self.spec)
        chosen = set(self.query_set.targets) if self.spec.skills else None
        self._editable = [s for s in self._slots if chosen is None or s.skill in chosen]
        self._total = sum(len(slot.text) for slot in self._slots)
        self._room = self.budget - self._total + sum(len(slot.text) for slot in self._editable)
        labelled = (*self.query_set.queries, *self.query_set.sibling_queries)
        self._seen = [query for query in labelled if query.split != "test"]
        self._training = [query for query in self._seen if query.split == "train"]
        self._harm = Harm(self.meter, wanted_by_text(self.query_set))
        self._asked = Counter[str]()

    async def run(self) -> None:
        meter, findings = self.meter, self.findings
        findings.fit = Fit(budget=self.budget, before=self._total, after=self._total, fits=False)
        if self.spec.draft_router:
            findings.warnings.append("No router is drafted until the descriptions fit the budget.")
        await measure_original(meter, self._seen)
        sharing, fragile = await self._search_sharing()
        ladders = {slot.id: self._ladder(slot) for slot in self._editable}
        rounds = FREE_ROUNDS if meter.proxy else PAID_ROUNDS
        cutting = rounds * 2 // 3
        harmed: dict[str, Query] = {}
        texts: Candidate = {}
        harmless: dict[str, str] = {}  # each slot's latest text to pass a check of every query
        for number in range(rounds):
            meter.stage = "Shortening the descriptions"
            if number < cutting:
                texts = await self._shortened([*ladders.values()], self.writer, sharing, fragile)
            scene = meter.scene(texts, f"fit {number + 1}")
            early = await self._harm.of(scene, [*harmed.values()], whole=False)
            lost = early or await self._harm.of(scene, self._seen, whole=True)
            if not lost:
                return await self._conclude(texts, scene, was_harmed=bool(harmed))
            harmed |= {tally.query.id: tally.query for tally in lost}
            blamed = self._harm.blame(lost, texts)
            harmless |= {s: text for s, text in texts.items() if not early and s not in blamed}
            if number + 1 < cutting:
                self._make_amends(ladders, texts, blamed, (number + 1) / (cutting - 1))
            else:
                earlier = {slot: harmless.pop(slot) for slot in blamed if slot in harmless}
                kept = {slot: text for slot, text in texts.items() if slot not in blamed}
                texts = kept | {slot: text for slot, text in earlier.items() if text != texts[slot]}
        findings.reason = f"each of {rounds} ways to shorten it lost a query"
        return None

    def _make_amends(
        self,
        ladders: dict[str, Ladder],
        texts: Candidate,
        blamed: Mapping[str, Sequence[Query]],
        share: float,
    ) -> None:
        """Keep the words that the lost queries miss, or else give back `share` of what was cut."""
        for slot_id, queries in blamed.items():
            ladder, text = ladders[slot_id], texts[slot_id]
            slot = ladder.slot
            if share < 1 and (missed := missed_words(slot.text, text, queries)):
                ladders[slot_id] = self._ladder(slot, (*ladder.keep, *sorted(missed)), ladder.floor)
            else:
                ladder.floor = len(text) + max(1, int((len(slot.text) - len(text)) * share))

    def _ladder(self, slot: Slot, keep: tuple[str, ...] = (), floor: int = 0) -> Ladder:
        ladder = Ladder(slot, keep, floor)
        for given in self.spec.candidates if slot.skill in self.query_set.targets else ():
            text = " ".join(given.split())
            if len(text) < len(slot.text) and self._is_usable(ladder, text, len(text)):
                ladder.fill(len(text), text)
        return ladder

    def _is_usable(self, ladder: Ladder, text: str, limit: int) -> bool:
        limit = min(limit, self.spec.max_chars)
        return (
            text not in self.declined
            and all(word in text.casefold() for word in ladder.keep)
            and not objection(ladder.slot, text, limit, self.spec)
        )

    async def _shortened(
        self, ladders: Sequence[Ladder], writer: Writer | None, sharing: Sharing, fragile: set[str]
    ) -> Candidate:
        """Allot the budget, write the rungs that it lands on, and repeat until all exist."""
        if writer is None or writer.key is None:  # free, so whole ladders can be written first
            for ladder in ladders:
                for limit in [limit for limit in ladder.limits if limit not in ladder.texts]:
                    await self._write(ladder, limit, writer)
        while True:
            rungs = allot(ladders, self._room, sharing, fragile)
            unwritten = [ladder for ladder in ladders if rungs[ladder.slot.id] not in ladder.texts]
            await together(self._write(one, rungs[one.slot.id], writer) for one in unwritten)
            texts = {one.slot.id: one.texts.get(rungs[one.slot.id], "") for one in ladders}
            if all(len(texts[one.slot.id]) >= max(1, one.floor) for one in ladders):
                slots = self.meter.collection.slot_by_id
                return {slot: text for slot, text in texts.items() if text != slots[slot].text}

    async def _write(self, ladder: Ladder, rung: int, writer: Writer | None) -> None:
        slot, collection = ladder.slot, self.meter.collection
        limit = min(rung, self.spec.max_chars, LONGEST_SAFE_TEXT)
        brief = Brief(
            skill=collection.by_name[slot.skill],
            slot=slot,
            parent=slot.text,
            edit="shorten",
            target_chars=limit * 9 // 10,
            max_chars=limit,
            training=tuple(query.text for query in self._training if slot.skill in query.expected),
            neighbours=tuple(skill for skill in collection.skills if skill.name != slot.skill),
            pins=(*pins_in(slot.text, self.spec), *ladder.keep),
        )
        writers = [] if writer is None else [writer]
        if writer and writer.key is not None:
            self._asked[slot.id] += 1
            writers = [writer, self.editor][self._asked[slot.id] > PAID_ROUNDS :]
        for one in writers:
            rewrite = await one.write(brief, "shorten")
            if rewrite.text and self._is_usable(ladder, rewrite.text, limit):
                return ladder.fill(rung, rewrite.text)
            if rewrite.failed:
                self.findings.warnings.append(f"The rewriter {one.label} failed: {rewrite.reason}")
        return ladder.fill(rung, None)

    async def _search_sharing(self) -> tuple[Sharing, set[str]]:
        """Let optuna find, on the proxy's training queries, the sharing that loses fewest."""
        guide, fragile = self.guide, set[str]()
        if guide is None or len(self._editable) < 2 or not self._training:
            return Sharing(), fragile
        self.meter.stage = "Sharing out the budget"
        ladders = [Ladder(slot) for slot in self._editable]

        harm = Harm(guide, self._harm.wanted)

        async def losses(sharing: Sharing) -> Mapping[str, Sequence[Query]]:
            texts = await self._shortened(ladders, self.editor, sharing, fragile)
            lost = await harm.of(guide.scene(texts, "sharing"), self._training, whole=False)
            return harm.blame(lost, texts)

        fragile.update(await losses(Sharing()))
        if not fragile:
            return Sharing(), fragile
        import optuna

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        sampler = optuna.samplers.TPESampler(seed=self.spec.seed, n_startup_trials=_TRIALS // 2)
        study = optuna.create_study(sampler=sampler)
        study.enqueue_trial({"proportional": 0.5, "favour": 1.0})
        for _ in range(_TRIALS):
            trial = study.ask()
            sharing = Sharing(
                trial.suggest_float("proportional", 0, 1), trial.suggest_float("favour", 1, 2.5)
            )
            study.tell(trial, sum(map(len, (await losses(sharing)).values())))
        return Sharing(**study.best_params), fragile

    async def _conclude(self, texts: Candidate, scene: Scene, *, was_harmed: bool) -> None:
        meter, findings, slots = self.meter, self.findings, self.meter.collection.slot_by_id
        total = self._total - sum(len(slots[slot].text) - len(text) for slot, text in texts.items())
        fits = total <= self.budget
        findings.fit = Fit(budget=self.budget, before=self._total, after=total, fits=fits)
        origin = self.writer.label if self.writer else "author"
        findings.entries = findings.leaders = [
            Entry(
                f"{slots[slot].skill}/shorter",
                slots[slot].skill,
                origin,
                {slot: text},
                {},
                "leader",
            )
            for slot, text in texts.items()
        ]
        unseen = [query for query in self.query_set.queries if query.split == "test"]
        lost_unseen = await self._harm.of(scene, unseen, whole=True)
        findings.after = dict(meter.tallies(scene))
        findings.verdict = "inconclusive" if texts else "unchanged"
        if lost_unseen:
            findings.reason = f"the shorter texts lose {len(lost_unseen)} of the test queries"
        elif not texts:
            findings.reason = (
                f"the descriptions have {total:,} characters against a budget of {self.budget:,}, "
                "and no harmless shorter text was found. A model may find one: see --rewriter"
            )
        elif not fits:
            obstacle = "losing a query" if was_harmed else "a rewriter that can cut deeper"
            findings.reason = (
                f"it cannot fit {self.budget:,} characters without {obstacle}; the closest it "
                f"gets is {total:,}, from {self._total:,}"
            )
        else:
            findings.verdict = "shorter"
            before = meter.tallies(meter.original)
            if any(before[t.cell].passed and t.passed is False for t in findings.after.values()):
                findings.notes.append(
                    "The queries listed as lost did not stay lost on fresh runs of both texts, "
                    "or failed only on the proxy."
                )
