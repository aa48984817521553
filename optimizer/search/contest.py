"""One skill's candidates, and the state of a whole search."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from optimizer.measure.causes import routers_to
from optimizer.measure.meter import Meter, Scene
from optimizer.measure.tally import Tallies, Tally
from optimizer.model.collection import Candidate
from optimizer.model.query import Query, Split
from optimizer.model.result import CandidateStatus, Confirmation, Fit, Theft, Verdict


@dataclass(eq=False)
class Entry:
    """A candidate in a contest."""

    id: str
    skill: str
    origin: str
    texts: Candidate
    settings: dict[str, str | int] = field(default_factory=dict)
    status: CandidateStatus = "unfinished"
    reason: str = ""
    scene: Scene | None = None
    """Where it is measured. Other skills' candidates may share it."""
    company: frozenset[str] = frozenset()
    """The other skills that are edited in that scene."""
    probed: int = 0
    fixed: int = 0
    promise: float = 0
    """How it did on its first training runs. It orders the race, and so breaks ties."""
    tallies: Tallies = field(default_factory=dict)
    overfits: bool = False

    def drop(self, status: CandidateStatus, reason: str) -> None:
        self.status, self.reason = status, reason


@dataclass(eq=False)
class Contest:
    """The candidates for one skill's slots, against what stands now."""

    skill: str
    queries: Sequence[Query]
    base: Candidate
    """Edits that are taken as made, such as a router's new description."""
    before: Tallies
    """With `base` alone. Only answered queries are here: no other can be compared."""
    deciding: Split
    leads_to: frozenset[str] = frozenset()
    """For a router's description, the skills on its map."""
    entries: list[Entry] = field(default_factory=list)
    leader: Entry | None = None
    window: int = 1
    """How many of its queries may be in flight at once."""

    def passes(self, meter: Meter, tally: Tally) -> bool:
        """An error is never a miss: an unanswered query stands as it did before."""
        if tally.passed is None:
            tally = self.before[tally.cell]
        if not tally.passed and tally.query.expected & self.leads_to:
            # A router's description has done its part once any router to the skill loads.
            ways = (routers_to(meter.collection, name) for name in tally.query.expected)
            return not meter.rule.loaders(tally).isdisjoint({self.skill}.union(*ways))
        return bool(tally.passed)

    def can_be_won(self, meter: Meter) -> bool:
        judges = meter.judges
        return any(
            tally.query.split == self.deciding
            and tally.host in judges
            and not self.passes(meter, tally)
            for tally in self.before.values()
        )

    async def measure(
        self, meter: Meter, entry: Entry, host: str, query: Query, runs: int | None = None
    ) -> Tally:
        """Settle a query for an entry, or take just `runs` runs of it."""

        async def ask(scene: Scene) -> Tally:
            if runs is None:
                return await meter.settle(host, scene, query)
            return await meter.sample(host, scene, query, runs)

        assert entry.scene is not None
        tally = await ask(entry.scene)
        if entry.company:
            moved = meter.rule.loaders(tally) ^ meter.rule.loaders(self.before[tally.cell])
            if moved & entry.company - {self.skill}:
                # Another skill's candidate had a hand in this outcome, so ask without it.
                tally = await ask(meter.scene({**self.base, **entry.texts}, entry.id))
        entry.tallies[tally.cell] = tally
        return tally


def merged(entries: Iterable[Entry]) -> Candidate:
    return {slot: text for entry in entries for slot, text in entry.texts.items()}


def net_gains(before: Tallies, after: Iterable[Tally]) -> Mapping[tuple[str, Split | None], int]:
    """Queries gained less queries lost, by host and split."""
    gains: dict[tuple[str, Split | None], int] = {}
    for tally in after:
        was = before.get(tally.cell)
        if was and was.passed is not None and tally.passed is not None:
            key = tally.host, tally.query.split
            gains[key] = gains.get(key, 0) + tally.passed - was.passed
    return gains


@dataclass
class Findings:
    """What a search has established. It is filled as the search goes, so a cap loses nothing."""

    verdict: Verdict = "unchanged"
    entries: list[Entry] = field(default_factory=list)
    leaders: list[Entry] = field(default_factory=list)
    """The edits that the verdict is about."""
    set_aside: list[Entry] = field(default_factory=list)
    """Leaders that were not confirmed, where others were."""
    before: Tallies = field(default_factory=dict)
    """The original's outcomes outside the search phase: the test split."""
    after: Tallies = field(default_factory=dict)
    """Outcomes with the leaders in place."""
    reason: str = ""
    """Why the verdict is not `improved`, as a clause."""
    confirmation: Confirmation | None = None
    unseen: bool = False
    thefts: list[Theft] = field(default_factory=list)
    fit: Fit | None = None
    left_for_later: list[str] = field(default_factory=list)
    """Skills that a cap left no room for."""
    validation_uses: int = 0
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
