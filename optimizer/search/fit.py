"""Fit a collection's descriptions into a shared budget without losing a query."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from optimizer.config import RunSpec
from optimizer.measure.controls import measure_original
from optimizer.measure.meter import Meter, Scene
from optimizer.measure.tally import Tally, require_answers
from optimizer.measure.together import together
from optimizer.model.collection import Candidate
from optimizer.model.query import Query, QuerySet
from optimizer.model.result import Fit
from optimizer.rewriters.base import Brief
from optimizer.search.contest import Entry, Findings
from optimizer.search.ladder import Ladder, Sharing, allot
from optimizer.search.nearness import words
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
    _floors: dict[str, int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._slots = counted_slots(self.meter.collection, self.spec)
        chosen = set(self.query_set.targets) if self.spec.skills else None
        self._editable = [s for s in self._slots if chosen is None or s.skill in chosen]
        self._total = sum(len(slot.text) for slot in self._slots)
        self._room = self.budget - self._total + sum(len(slot.text) for slot in self._editable)
        labelled = (*self.query_set.queries, *self.query_set.sibling_queries)
        self._seen = [query for query in labelled if query.split != "test"]
        self._training = [query for query in self._seen if query.split == "train"]

    async def run(self) -> None:
        meter, findings = self.meter, self.findings
        findings.fit = Fit(budget=self.budget, before=self._total, after=self._total, fits=False)
        await measure_original(meter, self._seen)
        sharing, fragile = await self._search_sharing()
        ladders = [self._ladder(Ladder(slot)) for slot in self._editable]
        rounds = FREE_ROUNDS if meter.proxy else PAID_ROUNDS
        harmed: list[Query] = []
        texts: Candidate = {}
        for number in range(rounds):
            meter.stage = "Shortening the descriptions"
            if number >= rounds * 2 // 3:  # stop cutting elsewhere: keep only what did no harm
                slots = meter.collection.slot_by_id
                texts = {
                    slot: text
                    for slot, text in texts.items()
                    if len(text) >= self._floors.get(slots[slot].skill, 0)
                }
            else:
                texts = await self._shortened(ladders, self.writer, sharing, fragile)
            scene = meter.scene(texts, f"fit {number + 1}")
            lost = await self._lost(meter, scene, harmed) or await self._lost(meter, scene)
            if not lost:
                return await self._conclude(texts, scene)
            harmed += [tally.query for tally in lost]
            for skill, size in self._culprits(meter, lost, texts).items():
                self._floors[skill] = size + 1
        findings.reason = f"each of {rounds} ways to shorten it lost a query"
        return None

    def _ladder(self, ladder: Ladder) -> Ladder:
        for given in self.spec.candidates if ladder.slot.skill in self.query_set.targets else ():
            text = " ".join(given.split())
            if len(text) < len(ladder.slot.text) and self._is_usable(ladder, text, len(text)):
                ladder.fill(len(text), text)
        return ladder

    def _is_usable(self, ladder: Ladder, text: str, limit: int) -> bool:
        limit = min(limit, self.spec.max_chars)
        return text not in self.declined and not objection(ladder.slot, text, limit, self.spec)

    async def _shortened(
        self, ladders: Sequence[Ladder], writer: Writer | None, sharing: Sharing, fragile: set[str]
    ) -> Candidate:
        """Allot the budget, write the rungs that it lands on, and repeat until all exist."""
        if writer is None or writer.key is None:  # free, so whole ladders can be written first
            for ladder in ladders:
                for limit in [limit for limit in ladder.limits if limit not in ladder.texts]:
                    await self._write(ladder, limit, writer)
        while True:
            rungs = allot(ladders, self._room, sharing, fragile, self._floors)
            unwritten = [ladder for ladder in ladders if rungs[ladder.slot.id] not in ladder.texts]
            await together(self._write(one, rungs[one.slot.id], writer) for one in unwritten)
            texts = {one.slot.id: one.texts.get(rungs[one.slot.id], "") for one in ladders}
            if all(texts.values()) and not any(
                len(texts[one.slot.id]) < self._floors.get(one.slot.skill, 0) for one in unwritten
            ):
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
            pins=pins_in(slot.text, self.spec),
        )
        writers = [] if writer is None else [writer] + [self.editor] * (writer.key is not None)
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

        async def losses(sharing: Sharing) -> tuple[list[Tally], Candidate]:
            texts = await self._shortened(ladders, self.editor, sharing, fragile)
            return await self._lost(guide, guide.scene(texts, "sharing"), self._training), texts

        lost, texts = await losses(Sharing())
        if not lost:
            return Sharing(), fragile
        fragile.update(self._culprits(guide, lost, texts))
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
            study.tell(trial, len((await losses(sharing))[0]))
        return Sharing(**study.best_params), fragile

    async def _lost(
        self, meter: Meter, scene: Scene, queries: Sequence[Query] | None = None
    ) -> list[Tally]:
        """Queries that pass with the original and fail in the scene, twice where runs vary."""
        asked = self._seen if queries is None else queries
        before = await meter.settle_all(meter.original, asked)
        after = await meter.settle_all(scene, asked)
        if queries is None:
            require_answers(after.values())
        lost = [now for cell, now in after.items() if before[cell].passed and now.passed is False]

        async def again(now: Tally) -> bool:
            if meter.hosts[now.host].info.proxy:
                return True
            was, still = await together(
                meter.settle(now.host, arm, now.query, "recheck") for arm in (meter.original, scene)
            )
            return was.passed is not False and not still.passed

        held = await together(map(again, lost))
        return [tally for tally, real in zip(lost, held, strict=True) if real]

    def _culprits(self, meter: Meter, lost: Sequence[Tally], texts: Candidate) -> Mapping[str, int]:
        """For each lost query, the shortened skill most to blame, with its present length."""
        slots = meter.collection.slot_by_id
        short = {slots[slot].skill: (slots[slot].text, text) for slot, text in texts.items()}
        culprits = {}
        for tally in lost:
            query, was = tally.query, meter.tallies(meter.original)[tally.cell]
            moved = meter.rule.loaders(tally) ^ meter.rule.loaders(was)
            named = moved & (query.expected | query.forbidden)
            suspects = (named & short.keys()) or (moved & short.keys())
            if not suspects:
                asked = words(query.text)
                suspects = {max(short, key=lambda name: len(asked & words(short[name][0])))}
            culprits.update({name: len(short[name][1]) for name in suspects})
        return culprits

    async def _conclude(self, texts: Candidate, scene: Scene) -> None:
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
        lost_unseen = await self._lost(meter, scene, unseen)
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
            obstacle = "losing a query" if self._floors else "a rewriter that can cut deeper"
            findings.reason = (
                f"it cannot fit {self.budget:,} characters without {obstacle}; the closest it "
                f"gets is {total:,}, from {self._total:,}"
            )
        else:
            findings.verdict = "shorter"
