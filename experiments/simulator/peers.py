"""Other ways to search, on the same worlds and with the same scripted rewriter."""

import random
from collections.abc import Mapping, Sequence
from typing import Any

import gepa
from gepa.core.adapter import EvaluationBatch

from experiments.simulator.author import drafted, rewritten
from experiments.simulator.situations import SituationWorld
from experiments.simulator.trials import Proposal, Searcher
from optimizer.core.query import Query

_ITERATIONS, _RUNS_PER_QUERY = 5, 3


class _Bench:
    """One skill's host and rewriter, with a count of runs."""

    def __init__(self, world: SituationWorld) -> None:
        self.skill, self.runs = world.skills["s0"], 0
        self.dice = random.Random(world.seed)
        self.train = [query for query in world.queries if query.split == "train"]
        self.validation = [query for query in world.queries if query.split != "train"]

    def is_right(self, text: str, query: Query) -> bool:
        self.runs += 1
        return self.skill.loads(text, query.text, self.runs) == bool(query.expected)

    def rewrite(self, text: str, failures: Sequence[Query]) -> str:
        missed = [query.text for query in failures if query.expected]
        wrong = [query.text for query in failures if not query.expected]
        return rewritten(self.skill, text, missed, wrong, directive=False, dice=self.dice)


def skill_creator(world: SituationWorld) -> Proposal:
    """Its loop with its defaults, written from its documented steps."""
    bench = _Bench(world)
    text, scored = bench.skill.original, []

    def passes(query: Query) -> bool:
        return (
            2 * sum(bench.is_right(text, query) for _ in range(_RUNS_PER_QUERY)) > _RUNS_PER_QUERY
        )

    for _ in range(_ITERATIONS):
        failures = [query for query in bench.train if not passes(query)]
        scored.append((sum(map(passes, bench.validation)), text))
        if not failures:
            break
        text = bench.rewrite(text, failures)
    return Proposal(max(scored, key=lambda pair: pair[0])[1], bench.runs)


class _Adapter:
    def __init__(self, bench: _Bench) -> None:
        self._bench = bench

    def evaluate(
        self, batch: Sequence[Query], candidate: Mapping[str, str], capture_traces: bool = False
    ) -> Any:
        scores = [float(self._bench.is_right(candidate["text"], query)) for query in batch]
        return EvaluationBatch(scores, scores, list(batch) if capture_traces else None)

    def make_reflective_dataset(self, candidate: Any, batch: Any, components: Any) -> Any:
        runs = zip(batch.trajectories, batch.scores, strict=True)
        return {"text": [{"query": query} for query, score in runs if not score]}

    def propose_new_texts(self, candidate: Any, dataset: Any, components: Any) -> Any:
        failures = [row["query"] for row in dataset["text"]]
        return {"text": self._bench.rewrite(candidate["text"], failures)}


class _Quiet:
    def log(self, message: str) -> None:
        return None


def gepa_search(runs: int, *, drafts: bool) -> Searcher:
    """The installed `gepa.optimize`. With `drafts` it gets 32 more queries to learn from, and 20
    more to choose on."""

    def search(world: SituationWorld) -> Proposal:
        bench = _Bench(world)
        if drafts:
            bench.train += drafted(bench.skill, 28, 4, "train")
            bench.validation += drafted(bench.skill, 16, 4, "validation")
        result = gepa.optimize(
            seed_candidate={"text": bench.skill.original},
            trainset=bench.train,
            valset=bench.validation,
            adapter=_Adapter(bench),
            reflection_minibatch_size=12 if drafts else 3,
            max_metric_calls=runs,
            logger=_Quiet(),
            seed=world.seed,
        )
        return Proposal(result.best_candidate["text"], bench.runs)

    return search
