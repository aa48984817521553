"""Try a new text on training queries: on the misses that are still open, and on some passes."""

from collections.abc import Sequence, Set
from dataclasses import dataclass, replace
from itertools import chain, zip_longest

from optimizer.core.query import Query
from optimizer.measure.scores import Cell, Scores
from optimizer.measure.together import together
from optimizer.search.fresh.hunt import HuntedSearch
from optimizer.search.outcome import Attempt
from optimizer.search.training import Training, across_situations, situation_of

_AUTHORS_WEIGHT = 3  # the author's labels outrank a model's
_LOSS_WEIGHT = 1.5  # so that a fix which breaks as much is no progress
_MOST_FAILURES, _MOST_AUTHORS_PASSES, _FEWEST_PASSES = 30, 16, 10
_ALIKE = 2


@dataclass(frozen=True)
class Prober:
    search: HuntedSearch
    training: Training
    rounds: int
    """The most rewrites. Each turn at the passes starts a round's share further into them."""

    async def probe_misses(
        self, attempt: Attempt, parent: Attempt | None, earlier: Sequence[Attempt]
    ) -> Attempt:
        """What is not asked again is taken to stand as it did for the parent."""
        if attempt.status == "rejected":
            return attempt
        probe = await self._ask(attempt, self.open_failures(parent, earlier), runs=1)
        return self._with_probe(attempt, parent.probe | probe if parent else probe)

    async def probe_passes(self, attempt: Attempt, turn: int) -> Attempt:
        """A pass that broke is run again, and so are a few more of its situation."""
        search = self.search
        probe = await self._ask(attempt, self.passes_to_probe(attempt, turn))
        for score in list(probe.values()):
            if not search.passes(score) and not search.is_authors(score.query):
                alike = [
                    cell
                    for cell, other in self.training.before.items()
                    if situation_of(other.query) == situation_of(score.query) and cell not in probe
                ]
                probe |= await self._ask(attempt, alike[:_ALIKE], runs=1)
        return self._with_probe(attempt, attempt.probe | probe)

    async def probe_once(self, attempt: Attempt, cells: Sequence[Cell]) -> Attempt:
        return self._with_probe(attempt, attempt.probe | await self._ask(attempt, cells, runs=1))

    def open_failures(self, parent: Attempt | None, attempts: Sequence[Attempt]) -> list[Cell]:
        training = self.training
        failing = training.failures_in(training.scores_with(parent)).keys()
        hopeful = failing - training.given_up(attempts)
        queries = across_situations(self._queries_in(hopeful))
        return self._cells(queries[:_MOST_FAILURES], hopeful)

    def passes_to_probe(self, attempt: Attempt, turn: int) -> list[Cell]:
        """The author's, and drafted ones of the situations that this text has not met yet."""
        search, known = self.search, self.training.scores_with(attempt)
        passing = {cell for cell, score in known.items() if search.passes(score)}
        met = {query_id for _, query_id in search.evaluator.scores(search.alone(attempt))}
        queries = self._rotated(self._queries_in(passing), turn)
        queries.sort(key=lambda query: query.id not in met)
        authors = across_situations([query for query in queries if search.is_authors(query)])
        chosen = authors[:_MOST_AUTHORS_PASSES]
        if search.are_enough(search.fixed_in(attempt.probe)):
            drafted = across_situations([one for one in queries if not search.is_authors(one)])
            # Where the author has few queries, drafted ones take their place.
            count = max(search.settings.drafted_passes, _FEWEST_PASSES - len(authors))
            chosen += _labels_in_turn([query for query in drafted if query.id not in met])[:count]
        return self._cells(chosen, passing)

    def _rotated(self, queries: list[Query], turn: int) -> list[Query]:
        if not queries:
            return []
        start = turn * len(queries) // max(1, self.rounds) % len(queries)
        return queries[start:] + queries[:start]

    async def _ask(
        self, attempt: Attempt, cells: Sequence[Cell], runs: int | None = None
    ) -> Scores:
        search = self.search
        asked = [search.before[cell] for cell in cells]
        scores = await together(search.measure(attempt, was.host, was.query, runs) for was in asked)
        return {score.cell: score for score in scores}

    def _queries_in(self, cells: Set[Cell]) -> list[Query]:
        return [query for query in self.training.queries if self._cells([query], cells)]

    def _cells(self, queries: Sequence[Query], among: Set[Cell]) -> list[Cell]:
        hosts = self.search.evaluator.deciding_hosts
        return [(host, q.id) for q in queries for host in hosts if (host, q.id) in among]

    def _with_probe(self, attempt: Attempt, probe: Scores) -> Attempt:
        return replace(attempt, probe=probe, probe_gain=self._gain(probe))

    def _gain(self, probe: Scores) -> float:
        """Nothing, for a text that fixes only a few drafted queries: it could not be proved."""
        search, gain = self.search, 0.0
        if not search.are_worth_fixing(search.fixed_in(probe)):
            return 0
        for cell, score in probe.items():
            weight = _AUTHORS_WEIGHT if search.is_authors(score.query) else 1
            was, now = search.passes(search.before[cell]), search.passes(score)
            if now and not was:
                gain += weight
            elif was and not now:
                gain -= weight * _LOSS_WEIGHT
        return gain


def _labels_in_turn(queries: Sequence[Query]) -> list[Query]:
    """Near-misses lead: most rewrites widen, and many situations would crowd them out."""
    near_misses = [query for query in queries if not query.expected]
    positives = [query for query in queries if query.expected]
    return [query for query in chain(*zip_longest(near_misses, positives)) if query]
