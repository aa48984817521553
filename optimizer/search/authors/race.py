"""Find a skill's leader while asking as little as possible.

The leader has the most validation passes among attempts that beat the original there and are no
worse on any host or split; ties go by the probe, then by order. The race always works on the
attempt that could still rank highest, and ends when that attempt's rank is certain. So it names
the leader that measuring everything would name.
"""

import asyncio
from collections import Counter, deque
from collections.abc import Sequence
from itertools import islice

from optimizer.measure.scores import Cell, Part, QueryScore
from optimizer.search.outcome import Attempt
from optimizer.search.skill_search import SkillSearch

_IN_THE_RUNNING = ("unfinished", "leader", "beaten")
_LOOK_AHEAD = 32  # queries that are ranked afresh at each step, as their hardness is learnt


class _Bounds:
    """Bounds on one attempt's gain over the original, from what is known so far."""

    def __init__(self, race: "_Race", attempt: Attempt) -> None:
        self.race, self.attempt = race, attempt
        self.unasked: deque[Cell] | None = None
        self.best: Counter[Part] = Counter()
        self.worst: Counter[Part] = Counter()
        self.doubted: Counter[Part] = Counter()
        """Queries in flight that the original fails, and that this attempt may well fail too."""
        self.open_deciding = 0
        for cell, passed in race.before.items():
            part = race.parts[cell]
            self.best[part] += 0 if passed else 1
            self.worst[part] -= 1 if passed else 0
            if part in race.deciding:
                self.open_deciding += 1

    def record(self, cell: Cell, passed: bool) -> None:
        part = self.race.parts[cell]
        if passed:
            self.worst[part] += 1
        else:
            self.best[part] -= 1
        if not self.race.before[cell]:
            self.doubted[part] -= 1
        if part in self.race.deciding:
            self.open_deciding -= 1

    def gain(self, *, hedged: bool) -> int:
        """Its best possible gain, or 0 if it cannot win. `hedged` counts the doubted as failed."""
        best = self.best.copy()
        if hedged:
            best.subtract(self.doubted)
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
        if not race.before[cell]:
            self.doubted[race.parts[cell]] += 1
        return cell


class _Race:
    def __init__(self, search: SkillSearch, attempts: Sequence[Attempt]) -> None:
        self.search = search
        self.before = {cell: search.passes(was) for cell, was in search.before.items()}
        self.parts = {cell: was.part for cell, was in search.before.items()}
        deciding = {(host, search.deciding) for host in search.evaluator.deciding_hosts}
        self.deciding = {part for part in self.parts.values() if part in deciding}
        self.misses = Counter({cell: len(was.wrong) for cell, was in search.before.items()})
        self.runs = Counter({cell: len(was.answered) for cell, was in search.before.items()})
        running = [attempt for attempt in attempts if attempt.status in _IN_THE_RUNNING]
        running.sort(key=lambda attempt: -attempt.probe_gain)
        self.bounds = [_Bounds(self, attempt) for attempt in running]

    def order(self, cell: Cell) -> tuple[bool, bool, float]:
        """Free runs first, then the deciding split, and within it the hardest for all so far."""
        free = self.search.evaluator.hosts[cell[0]].info.proxy
        hardness = (self.misses[cell] + 1) / (self.runs[cell] + 2)
        return not free, self.parts[cell] not in self.deciding, -hardness

    def front(self, *, hedged: bool) -> _Bounds | None:
        best = max(self.bounds, key=lambda bounds: bounds.gain(hedged=hedged), default=None)
        return best if best and best.gain(hedged=hedged) > 0 else None

    async def run(self, window: int) -> list[Attempt]:
        # Answers are taken in the order asked, so a repeated command asks just the same runs.
        flying: deque[tuple[_Bounds, asyncio.Task[QueryScore]]] = deque()
        try:
            while (front := self.front(hedged=False)) and not front.certain:
                while len(flying) < window and (likely := self.front(hedged=True)):
                    if (cell := likely.next_cell()) is None:
                        break
                    query = self.search.before[cell].query
                    asking = self.search.measure(likely.attempt, cell[0], query)
                    flying.append((likely, asyncio.create_task(asking)))
                bounds, task = flying.popleft()
                score = await task
                bounds.record(score.cell, self.search.passes(score))
                self.misses[score.cell] += len(score.wrong)
                self.runs[score.cell] += len(score.answered)
            while flying:
                await flying.popleft()[1]
        finally:
            for _, task in flying:
                task.cancel()
            await asyncio.gather(*(task for _, task in flying), return_exceptions=True)
        return [self._ended(bounds, front) for bounds in self.bounds]

    def _ended(self, bounds: _Bounds, winner: _Bounds | None) -> Attempt:
        attempt, split = bounds.attempt, self.search.deciding
        if bounds is winner:
            return attempt.ended("leader")
        if behind := [part for part, gain in bounds.best.items() if gain < 0]:
            return attempt.worse_on(behind[0])
        if winner is None or not bounds.gain(hedged=False):
            return attempt.ended("beaten", f"passes no more {split} queries than the original")
        return attempt.ended("beaten", f"passes no more {split} queries than {winner.attempt.id}")


async def race(search: SkillSearch, attempts: Sequence[Attempt], window: int) -> list[Attempt]:
    """The attempts that took part, each with its status. `window` queries may be in flight."""
    return await _Race(search, attempts).run(window)
