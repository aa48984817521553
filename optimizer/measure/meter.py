"""Ask hosts about queries, for the original or a candidate."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from optimizer.hosts.base import Host
from optimizer.measure.runner import Runner
from optimizer.measure.tally import Rule, Tallies, Tally
from optimizer.measure.together import together
from optimizer.model.collection import Candidate, Collection, Listed
from optimizer.model.observation import Observation
from optimizer.model.query import Query
from optimizer.skills.edit import with_candidate

SEARCH = "search"
"""The phase of ordinary runs. Any other phase's runs are separate samples."""

_BATCH = 2000  # bounds the tasks alive at once; far above any concurrency


@dataclass(eq=False)
class Scene:
    """All that a host is shown besides the prompt: the collection, with a candidate in it."""

    label: str
    collection: Collection
    listings: dict[str, dict[str, Listed]] = field(default_factory=dict)

    def key(self, phase: str) -> str:
        return f"{phase}:{self.collection.digest}"


class Meter:
    def __init__(
        self,
        runner: Runner,
        hosts: Sequence[Host],
        collection: Collection,
        *,
        runs: int,
        threshold: float,
        stop_early: bool,
    ) -> None:
        self.runner, self.collection = runner, collection
        self.hosts = {host.info.label: host for host in hosts}
        self.runs, self.stop_early = runs, stop_early
        drafted = {slot.skill for slot in collection.slots if slot.kind == "new_file"}
        own = frozenset(skill.name for skill in collection.skills)
        self.rule = Rule(own | drafted, collection.routers | drafted, threshold)
        self.original = Scene("original", collection)
        self.stage = "Starting"
        self.taken: dict[tuple[Scene, str], Tallies] = {}
        """Every tally so far, by scene and phase."""
        self._cut_short: list[tuple[str, Scene, Query, int, str]] = []
        self._scenes: dict[frozenset[tuple[str, str]], Scene] = {frozenset(): self.original}

    @property
    def proxy(self) -> bool:
        return all(host.info.proxy for host in self.hosts.values())

    @property
    def judges(self) -> list[str]:
        """The hosts whose scores choose a winner: a proxy has no say beside a real one."""
        return [name for name, host in self.hosts.items() if self.proxy or not host.info.proxy]

    def scene(self, candidate: Candidate, label: str) -> Scene:
        key = frozenset(candidate.items())
        if key not in self._scenes:
            self._scenes[key] = Scene(label, with_candidate(self.collection, candidate))
        return self._scenes[key]

    def listing(self, host: str, scene: Scene) -> dict[str, Listed]:
        if host not in scene.listings:
            listed = self.hosts[host].listing(scene.collection)
            scene.listings[host] = {entry.name: entry for entry in listed}
        return scene.listings[host]

    def tallies(self, scene: Scene, phase: str = SEARCH) -> Tallies:
        return self.taken.setdefault((scene, phase), {})

    def repeats(self, host: str) -> int:
        return 1 if self.hosts[host].info.proxy else self.runs

    def first_runs(self, host: str, query: Query) -> int:
        """How many runs of a query are needed whatever their outcome."""
        most = self.repeats(host)
        return self.rule.runs_to_settle(query, 0, 0, most) if self.stop_early else most

    def is_settled(self, tally: Tally) -> bool:
        runs = len(tally.answered)
        left = max(0, self.repeats(tally.host) - runs)
        return not self.rule.runs_to_settle(tally.query, tally.right, runs, left)

    async def settle(self, host: str, scene: Scene, query: Query, phase: str = SEARCH) -> Tally:
        """Run a query until further repeats could not change whether it passes."""
        most, wanted = self.repeats(host), self.first_runs(host, query)
        while True:
            tally = await self.sample(host, scene, query, wanted, phase)
            left = most - wanted
            if not left or (not tally.answered and wanted > 1):
                return tally
            more = self.rule.runs_to_settle(query, tally.right, len(tally.answered), left)
            if not more:
                return tally
            wanted += more

    async def sample(
        self, host: str, scene: Scene, query: Query, runs: int, phase: str = SEARCH
    ) -> Tally:
        """The first `runs` runs of a query, whatever their outcome."""
        agent, key = self.hosts[host], scene.key(phase)

        async def observe() -> Observation:
            return await agent.observe(scene.collection, query.text)

        repeats = range(1 if agent.info.proxy else runs)
        try:
            await together(
                self.runner.run(agent.info, key, query.text, repeat, observe) for repeat in repeats
            )
        except BaseException:
            self._cut_short.append((host, scene, query, runs, phase))
            raise
        return self._take(host, scene, query, runs, phase)

    def take_leftovers(self) -> None:
        """After a stop, count the runs that ended although their queries did not."""
        while self._cut_short:
            self._take(*self._cut_short.pop())

    def _take(self, host: str, scene: Scene, query: Query, runs: int, phase: str) -> Tally:
        asked = self.hosts[host].info, scene.key(phase), query.text
        observed = self.runner.finished(*asked, runs)
        tally = self.rule.tally(host, query, observed, self.runner.errors(*asked))
        if not (tally.answered or tally.errors):
            return tally
        taken = self.tallies(scene, phase)
        if tally.cell not in taken or len(taken[tally.cell].answered) <= len(tally.answered):
            taken[tally.cell] = tally
        return tally

    async def settle_all(
        self,
        scene: Scene,
        queries: Iterable[Query],
        phase: str = SEARCH,
        on_settled: Callable[[Tally], None] = lambda tally: None,
    ) -> Tallies:
        async def settle(host: str, query: Query) -> Tally:
            on_settled(tally := await self.settle(host, scene, query, phase))
            return tally

        cells = [(host, query) for query in queries for host in self.hosts]
        tallies: Tallies = {}
        for start in range(0, len(cells), _BATCH):
            batch = cells[start : start + _BATCH]
            settled = await together(settle(host, query) for host, query in batch)
            tallies.update((tally.cell, tally) for tally in settled)
        return tallies
