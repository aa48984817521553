"""Catch edits that gain at another skill's expense."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from optimizer.measure.figures import Wanted
from optimizer.measure.meter import Meter, Scene
from optimizer.measure.tally import Tallies, Tally, require_answers
from optimizer.measure.together import together
from optimizer.model.query import Query
from optimizer.model.result import Theft
from optimizer.search.contest import Entry
from optimizer.search.nearness import words
from optimizer.stats import Stratum, stratified_test

RECHECK_RUNS, MOST_RECHECKS = 5, 20
_RECHECK_LEVEL = 0.025


@dataclass
class Guard:
    meter: Meter
    wanted: Wanted

    async def thefts(
        self, scene: Scene, leaders: Mapping[str, Entry], after: Tallies
    ) -> list[Theft]:
        """What the leaders do to queries that are not theirs, given the outcomes in `after`."""
        meter = self.meter
        suspect = [
            tally
            for tally in after.values()
            if tally.passed is not None
            and (not tally.passed or self._intruders(tally, leaders))
            and self._victim(tally.query, leaders)
        ]
        befores = await together(meter.settle(t.host, meter.original, t.query) for t in suspect)
        require_answers([*after.values(), *befores])
        taken: dict[tuple[str, str | None], dict[str, None]] = defaultdict(dict)
        unexplained = []
        for now, was in zip(suspect, befores, strict=True):
            if was.passed is None:
                continue
            lost = was.passed and not now.passed
            takers = self._intruders(now, leaders) - meter.rule.loaders(was)
            if now.passed or (now.query.expected and not lost):  # a router was only on the way
                takers -= meter.rule.routers
            if lost and not takers and _names(now.query).isdisjoint(leaders):
                involved = (meter.rule.loaders(now) | meter.rule.loaders(was)) - meter.rule.routers
                takers = involved & (leaders.keys() - self.wanted[now.query.text])
                unexplained += [] if takers else [now]
            for taker in takers:
                taken[taker, _owner(now.query, taker)][now.query.text] = None
        for tally in await self._really_lost(scene, unexplained):
            taker = self._likeliest(tally.query, leaders)
            taken[taker, _owner(tally.query, taker)][tally.query.text] = None
        return [
            Theft(taker=taker, owner=owner, queries=tuple(texts), candidate=leaders[taker].id)
            for (taker, owner), texts in sorted(taken.items(), key=str)
        ]

    def _victim(self, query: Query, leaders: Mapping[str, Entry]) -> bool:
        """Whether the query is someone else's. A lone skill's near-misses are its own to trade."""
        if len(leaders) > 1:
            return True
        others = (query.expected or query.forbidden) - leaders.keys()
        return bool(others) or not (_names(query) or self.meter.collection.focus)

    def _intruders(self, tally: Tally, leaders: Mapping[str, Entry]) -> set[str]:
        """Edited skills that load where the labels want another skill, or none."""
        query = tally.query
        if query.forbidden and not query.expected:
            return set()  # one skill's near-miss says nothing of the others
        loading = {name for name in self.meter.rule.loaders(tally) if name in leaders}
        return loading - self.wanted[query.text]

    async def _really_lost(self, scene: Scene, lost: list[Tally]) -> list[Tally]:
        """A loss in which no edited skill shows may be noise, so it is tested on fresh runs."""

        async def holds(tally: Tally) -> bool:
            if self.meter.hosts[tally.host].info.proxy:
                return True
            was, now = await together(
                self.meter.sample(tally.host, arm, tally.query, RECHECK_RUNS, "recheck")
                for arm in (self.meter.original, scene)
            )
            counts = Stratum(was.right, len(was.answered), now.right, len(now.answered))
            return stratified_test([counts]) <= _RECHECK_LEVEL

        checked = lost if self.meter.proxy else lost[:MOST_RECHECKS]
        held = await together(holds(tally) for tally in checked)
        return [tally for tally, real in zip(checked, held, strict=True) if real]

    def _likeliest(self, query: Query, leaders: Mapping[str, Entry]) -> str:
        """The leader whose added words come closest to the query."""
        slots, asked = self.meter.collection.slot_by_id, words(query.text)

        def closeness(name: str) -> tuple[int, int]:
            texts = leaders[name].texts
            new = words(" ".join(texts.values()))
            added = new - words(" ".join(slots[slot].text for slot in texts))
            return len(added & asked), len(new & asked)

        return max(leaders, key=closeness)


def _names(query: Query) -> frozenset[str]:
    return query.expected | query.forbidden


def _owner(query: Query, taker: str) -> str | None:
    return min((query.expected or query.forbidden) - {taker}, default=None)
