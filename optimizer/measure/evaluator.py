"""Ask hosts about queries, for the original or a candidate."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import partial
from typing import Literal, Self

from optimizer.core.collection import Candidate, Collection, Listed
from optimizer.core.observation import Estimate, Observation
from optimizer.core.query import Query
from optimizer.hosts.base import Host
from optimizer.hosts.keys import shown_digest
from optimizer.measure.runner import Runner
from optimizer.measure.scores import Cell, PassRule, QueryScore, Scores
from optimizer.measure.together import together
from optimizer.skills.edit import with_candidate

SEARCH = "search"
"""The phase of ordinary runs. Any other phase's runs are separate samples."""
SEALED = "sealed"
"""Begins the phase of each confirmation on sealed queries."""

Repeats = Literal["all", "until_settled", "misses", "none"]
"""Make every run of a query; stop once more runs could not change whether it passes; do that
only for a query whose first run is wrong; or make one run."""

_BATCH = 2000  # bounds the tasks alive at once; far above any concurrency


@dataclass(eq=False)
class Variant:
    """All that a host is shown besides the prompt: the collection, with a candidate in it."""

    label: str
    collection: Collection
    edits: Candidate = field(default_factory=dict)
    listings: dict[str, dict[str, Listed]] = field(default_factory=dict)
    _digests: dict[str, str] = field(default_factory=dict)

    def digest(self, host: Host) -> str:
        """Of what this host is shown: an agent also sees how the files are laid out."""
        if host.info.label not in self._digests:
            self._digests[host.info.label] = shown_digest(host, self.collection)
        return self._digests[host.info.label]

    def key(self, host: Host, phase: str) -> str:
        return f"{phase}:{self.digest(host)}"


class Evaluator:
    """It remembers what was asked. The runner holds the answers, so a stop loses none."""

    def __init__(
        self,
        runner: Runner,
        hosts: Sequence[Host],
        collection: Collection,
        *,
        runs: int,
        threshold: float,
        repeats: Repeats,
        label: str = "original",
    ) -> None:
        self.runner, self.collection = runner, collection
        self.hosts = {host.info.label: host for host in hosts}
        self.runs, self.repeats = runs, repeats
        drafted = {slot.skill for slot in collection.slots if slot.kind == "new_file"}
        own = frozenset(skill.name for skill in collection.skills)
        self.rule = PassRule(own | drafted, collection.routers | drafted, threshold)
        self.original = Variant(label, collection)
        self.proxy = bool(hosts) and all(host.info.proxy for host in hosts)
        self.deciding_hosts = [h.info.label for h in hosts if self.proxy or not h.info.proxy]
        """The hosts whose scores choose a winner: a proxy has no say beside a real one."""
        self._asked: dict[tuple[Variant, str], dict[Cell, tuple[Query, int]]] = defaultdict(dict)
        self._variants: dict[frozenset[tuple[str, str]], Variant] = {frozenset(): self.original}

    def with_repeats(self, repeats: Repeats) -> Self:
        """The same evaluator and scores, under another rule for repeats."""
        other = copy(self)
        other.repeats = repeats
        return other

    def forget(self) -> None:
        """Start again with no scores, as after a host's runs were retired."""
        self._asked.clear()

    def variant(self, candidate: Candidate, label: str) -> Variant:
        key = frozenset(candidate.items())
        if key not in self._variants:
            self._variants[key] = Variant(
                label, with_candidate(self.collection, candidate), candidate
            )
        return self._variants[key]

    def known_variant(self, candidate: Candidate) -> Variant | None:
        return self._variants.get(frozenset(candidate.items()))

    def listing(self, host: str, variant: Variant) -> dict[str, Listed]:
        if host not in variant.listings:
            listed = self.hosts[host].listing(variant.collection)
            variant.listings[host] = {entry.name: entry for entry in listed}
        return variant.listings[host]

    def estimate(self, host: str, prompt: str = "") -> Estimate | None:
        return self.hosts[host].estimate(self.collection, prompt)

    def runs_left(self) -> int | None:
        """The likely number of runs that the caps still allow; None if none binds."""
        host = self.deciding_hosts[0]
        return self.runner.spending.runs_left(self.hosts[host].info, self.estimate(host))

    def scores(self, variant: Variant, phase: str = SEARCH) -> Scores:
        """Of every query that has a finished run."""
        asked = self._asked.get((variant, phase), {})
        found = (
            self._score(host, variant, query, runs, phase)
            for (host, _), (query, runs) in asked.items()
        )
        return {score.cell: score for score in found if score.answered or score.errors}

    def all_scores(self) -> Iterator[tuple[Variant, str, Scores]]:
        for variant, phase in self._asked:
            yield variant, phase, self.scores(variant, phase)

    def runs_asked(self, counts: Callable[[Query], bool] = lambda query: True) -> int:
        """Launched or reused, of the queries that count."""
        asked = (each for cells in self._asked.values() for each in cells.values())
        return sum(runs for query, runs in asked if counts(query))

    def most_runs(self, host: str) -> int:
        return 1 if self.hosts[host].info.proxy else self.runs

    def first_runs(self, host: str, query: Query) -> int:
        """How many runs of a query are needed whatever their outcome."""
        if self.repeats in ("misses", "none"):
            return 1
        if self.repeats == "all":
            return self.most_runs(host)
        return self.rule.runs_to_settle(query, 0, 0, self.most_runs(host))

    def is_settled(self, score: QueryScore) -> bool:
        return not self._runs_to_settle(score, len(score.answered))

    async def settle(
        self, host: str, variant: Variant, query: Query, phase: str = SEARCH
    ) -> QueryScore:
        """Run a query as often as the rule for repeats asks."""
        _, asked = self._asked[variant, phase].get((host, query.id), (query, 0))
        wanted = max(asked, self.first_runs(host, query))
        while True:
            score = await self.sample(host, variant, query, wanted, phase)
            more = self._runs_to_settle(score, wanted)
            if not more or (not score.answered and wanted > 1):
                return score
            wanted += more

    async def sample(
        self, host: str, variant: Variant, query: Query, runs: int, phase: str = SEARCH
    ) -> QueryScore:
        """The first `runs` runs of a query, whatever their outcome."""
        agent, key = self.hosts[host], variant.key(self.hosts[host], phase)
        if agent.info.proxy:
            runs = 1
        asked = self._asked[variant, phase]
        _, earlier = asked.get((host, query.id), (query, 0))
        asked[host, query.id] = query, max(runs, earlier)

        async def observe() -> Observation:
            return await agent.observe(variant.collection, query.text)

        estimate = partial(agent.estimate, variant.collection, query.text)
        observed = await together(
            self.runner.run(agent.info, key, query.text, repeat, observe, estimate)
            for repeat in range(runs)
        )
        errors = self.runner.errors(agent.info, key, query.text)
        return self.rule.score(host, query, observed, errors)

    async def settle_all(
        self,
        variant: Variant,
        queries: Iterable[Query],
        phase: str = SEARCH,
        on_settled: Callable[[QueryScore], None] = lambda score: None,
    ) -> Scores:
        async def settle(host: str, query: Query) -> QueryScore:
            on_settled(score := await self.settle(host, variant, query, phase))
            return score

        cells = [(host, query) for query in queries for host in self.hosts]
        scores: Scores = {}
        for start in range(0, len(cells), _BATCH):
            batch = cells[start : start + _BATCH]
            settled = await together(settle(host, query) for host, query in batch)
            scores.update((score.cell, score) for score in settled)
        return scores

    def _runs_to_settle(self, score: QueryScore, asked: int) -> int:
        if score.answered and self.repeats == "none":
            return 0
        if score.answered and self.repeats == "misses" and not score.wrong:
            return 0
        left = max(0, self.most_runs(score.host) - asked)
        return self.rule.runs_to_settle(score.query, score.right, len(score.answered), left)

    def _score(
        self, host: str, variant: Variant, query: Query, runs: int, phase: str
    ) -> QueryScore:
        asked = self.hosts[host].info, variant.key(self.hosts[host], phase), query.text
        observed = self.runner.finished(*asked, runs)
        return self.rule.score(host, query, observed, self.runner.errors(*asked))
