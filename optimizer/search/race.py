"""Find a contest's leader while asking as little as possible.

The leader has the most validation passes among entries that beat the original there and are no
worse on any host or split; ties go by `promise`, then by order. The race always works on the entry
that could still rank highest, and ends when that entry's rank is certain. So it names the leader
that measuring everything would name.
"""

import asyncio
from collections import Counter, deque
from itertools import islice

from optimizer.measure.meter import Meter
from optimizer.measure.tally import Cell, Tally
from optimizer.model.query import Split
from optimizer.search.contest import Contest, Entry

_IN_THE_RUNNING = ("unfinished", "leader", "beaten")
_LOOK_AHEAD = 32  # queries that are ranked afresh at each step, as their hardness is learnt

_Part = tuple[str, Split | None]
"""A host and a split."""


class _Standing:
    """Bounds on one entry's gain over the original, from what is known so far."""

    def __init__(self, race: "_Race", entry: Entry) -> None:
        self.race, self.entry = race, entry
        self.unasked: deque[Cell] | None = None
        self.best: Counter[_Part] = Counter()
        self.worst: Counter[_Part] = Counter()
        self.doubted: Counter[_Part] = Counter()
        """Queries in flight that the original fails, and that this entry may well fail too."""
        self.open_deciding = 0
        for cell, passed in race.before.items():
            part = race.parts[cell]
            self.best[part] += not passed
            self.worst[part] -= passed
            self.open_deciding += part in race.deciding

    def record(self, cell: Cell, passed: bool) -> None:
        part = self.race.parts[cell]
        self.best[part] -= not passed
        self.worst[part] += passed
        self.doubted[part] -= not self.race.before[cell]
        self.open_deciding -= part in self.race.deciding

    def gain(self, *, hedged: bool) -> int:
        """Its best possible gain, or 0 if it cannot win. `hedged` counts the doubted as failed."""
        best = {part: gain - hedged * self.doubted[part] for part, gain in self.best.items()}
        if min(best.values(), default=0) < 0:
            return 0
        return sum(best[part] for part in self.race.deciding)

    @property
    def certain(self) -> bool:
        return not self.open_deciding and min(self.worst.values()) >= 0

    def next_cell(self) -> Cell | None:
        race = self.race
        if self.unasked is None:
            self.unasked = deque(sorted(race.before, key=race.order))
        if not self.unasked:
            return None
        cell = min(islice(self.unasked, _LOOK_AHEAD), key=race.order)
        self.unasked.remove(cell)
        self.doubted[race.parts[cell]] += not race.before[cell]
        return cell


class _Race:
    def __init__(self, meter: Meter, contest: Contest) -> None:
        self.meter, self.contest = meter, contest
        self.before = {cell: contest.passes(meter, was) for cell, was in contest.before.items()}
        self.parts = {cell: (was.host, was.query.split) for cell, was in contest.before.items()}
        self.deciding: set[_Part] = {(host, contest.deciding) for host in meter.judges}
        self.deciding &= set(self.parts.values())
        self.misses = Counter({cell: len(was.wrong) for cell, was in contest.before.items()})
        self.runs = Counter({cell: len(was.answered) for cell, was in contest.before.items()})
        running = [entry for entry in contest.entries if entry.status in _IN_THE_RUNNING]
        running.sort(key=lambda entry: -entry.promise)
        self.standings = [_Standing(self, entry) for entry in running]

    def order(self, cell: Cell) -> tuple[bool, bool, float]:
        """Free runs first, then the deciding split, and within it the hardest for all so far."""
        free = self.meter.hosts[cell[0]].info.proxy
        hardness = (self.misses[cell] + 1) / (self.runs[cell] + 2)
        return not free, self.parts[cell] not in self.deciding, -hardness

    def front(self, *, hedged: bool) -> _Standing | None:
        best = max(self.standings, key=lambda standing: standing.gain(hedged=hedged), default=None)
        return best if best and best.gain(hedged=hedged) > 0 else None

    async def run(self, window: int) -> Entry | None:
        # Answers are taken in the order asked, so a repeated command asks just the same runs.
        flying: deque[tuple[_Standing, asyncio.Task[Tally]]] = deque()
        try:
            while (front := self.front(hedged=False)) and not front.certain:
                while len(flying) < window and (likely := self.front(hedged=True)):
                    if (cell := likely.next_cell()) is None:
                        break
                    query = self.contest.before[cell].query
                    asking = self.contest.measure(self.meter, likely.entry, cell[0], query)
                    flying.append((likely, asyncio.create_task(asking)))
                standing, task = flying.popleft()
                tally = await task
                standing.record(tally.cell, self.contest.passes(self.meter, tally))
                self.misses[tally.cell] += len(tally.wrong)
                self.runs[tally.cell] += len(tally.answered)
            while flying:
                await flying.popleft()[1]
        finally:
            for _, task in flying:
                task.cancel()
            await asyncio.gather(*(task for _, task in flying), return_exceptions=True)
        for standing in self.standings:
            self._explain(standing, front)
        return front.entry if front else None

    def _explain(self, standing: _Standing, winner: _Standing | None) -> None:
        entry, split = standing.entry, self.contest.deciding
        behind = [part for part, gain in standing.best.items() if gain < 0]
        if standing is winner:
            entry.drop("leader", "")
        elif behind:
            host, worse_on = behind[0]
            entry.drop("worse", f"passes fewer {worse_on} queries than the original on {host}")
        elif winner is None or not standing.gain(hedged=False):
            entry.drop("beaten", f"cannot pass more {split} queries than the original")
        else:
            entry.drop("beaten", f"cannot pass more {split} queries than {winner.entry.id}")


async def race(meter: Meter, contest: Contest) -> None:
    """Set the contest's leader."""
    contest.leader = await _Race(meter, contest).run(contest.window)
