"""Drive the product's own search, with its records in memory."""

import asyncio
import uuid
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from experiments.simulator.host import SimulatedHost
from optimizer.core.collection import Collection, Skill, Slot
from optimizer.core.errors import CapReachedError
from optimizer.core.observation import Observation
from optimizer.core.query import Query, QuerySet
from optimizer.core.spec import RunSpec
from optimizer.measure.evaluator import Evaluator
from optimizer.measure.runner import Runner
from optimizer.measure.spend import Spending
from optimizer.rewrite.brief import Rewriter
from optimizer.search.choose import Drafting, choose_method
from optimizer.search.driver import Search
from optimizer.search.fresh.settings import Settings
from optimizer.search.fresh.supply import Draft
from optimizer.search.outcome import SearchOutcome
from optimizer.search.propose import Proposer
from optimizer.search.writer import Audit, Writer


class MemoryRecords:
    """The store's behaviour without its database, which would be most of a trial's time."""

    def __init__(self) -> None:
        self._observations: dict[str, dict[tuple[str, int], Observation]] = defaultdict(dict)
        self._replies: dict[str, str] = {}
        self._generations: dict[str, str] = {}
        self._ordinals: dict[str, int] = {}
        self._highest: Counter[str] = Counter()

    def observations(self, variant: str) -> dict[tuple[str, int], Observation]:
        return dict(self._observations[variant])

    def add_observation(
        self, variant: str, prompt: str, repeat: int, observation: Observation
    ) -> None:
        if observation.error is None:
            self._observations[variant].setdefault((prompt, repeat), observation)

    def reply(self, key: str) -> str | None:
        return self._replies.get(key)

    def add_reply(self, key: str, text: str) -> None:
        self._replies[key] = text

    def generation(self, scope: str) -> str:
        return self._generations.get(scope, "")

    def renew(self, scope: str, token: str) -> None:
        self._generations[scope] = token

    def ordinal(self, key: str, series: Sequence[str]) -> int:
        if key not in self._ordinals:
            self._ordinals[key] = 1 + max(self._highest[name] for name in series)
            for name in series:
                self._highest[name] = self._ordinals[key]
        return self._ordinals[key]


class Searched(NamedTuple):
    outcome: SearchOutcome
    runs: int
    capped: bool
    runs_by_stage: Mapping[str, int]

    @property
    def proposal(self) -> dict[str, str]:
        """Each skill's proposed description."""
        leaders = self.outcome.leaders if self.outcome.proposed else []
        return {leader.skill: leader.texts[leader.skill] for leader in leaders}


def collection_of(descriptions: Mapping[str, str]) -> Collection:
    return Collection(
        root=Path(),
        skills=tuple(Skill(name=n, description=t, path=Path(n)) for n, t in descriptions.items()),
        slots=tuple(
            Slot(id=name, kind="description", skill=name, text=text, file=Path(name))
            for name, text in descriptions.items()
        ),
    )


def run_search(
    host: SimulatedHost,
    collection: Collection,
    queries: Sequence[Query],
    rewriter: Rewriter,
    records: MemoryRecords | None = None,
    draft: Draft | None = None,
    audit: Audit | None = None,
    settings: Settings | None = None,
    **options: Any,
) -> Searched:
    """`options` are RunSpec's."""
    spec, records = RunSpec(path=Path(), **options), records or MemoryRecords()
    names = tuple(skill.name for skill in collection.skills)
    query_set = QuerySet(targets=names, queries=tuple(queries))

    async def run() -> Searched:
        token = uuid.UUID(int=host.asked.total()).hex if spec.fresh else None
        spending = Spending(spec.max_runs)
        runner = Runner(records, spending, fresh_token=token, concurrency=spec.concurrency)
        repeats = "all" if spec.protocol == "fixed" else "until_settled"
        evaluator = Evaluator(
            runner, [host], collection, runs=spec.runs, threshold=spec.threshold, repeats=repeats
        )
        writer = Writer(rewriter, "simulated", records, "simulated", audit)
        proposer = Proposer(evaluator, spec, writer, skill_count=len(names))
        drafting = draft and Drafting(draft, "simulated", "simulated", settings or Settings())
        method, _ = await choose_method(proposer, query_set, drafting, spec.max_runs)
        search = Search(method, query_set)
        by_stage, capped = Counter[str](), False
        host.on_run = lambda: by_stage.update([search.stage])
        try:
            await search.run()
        except CapReachedError:
            await runner.finish()
            capped = True
        return Searched(search.outcome, runner.counts.launched, capped, by_stage)

    return asyncio.run(run())
