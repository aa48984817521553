"""Rewrite in rounds: each builds on the best text so far, and is probed on the misses still open.

Passes are many and seldom break, so they are probed once the misses are dealt with. What broke
is then the next round's work.
"""

from collections import Counter
from collections.abc import AsyncIterator, Callable, Mapping, Sequence, Set
from dataclasses import replace

from optimizer.core.query import Query
from optimizer.measure.scores import Cell
from optimizer.search.fresh.hunt import HuntedSearch
from optimizer.search.fresh.probe import Prober
from optimizer.search.outcome import Attempt
from optimizer.search.propose import Proposer, best_so_far
from optimizer.search.training import Training


class Rounds:
    def __init__(
        self,
        proposer: Proposer,
        search: HuntedSearch,
        training: Training,
        limits: Mapping[str, int],
        can_afford: Callable[[int], bool],
    ) -> None:
        """`can_afford` says whether so many more runs would leave enough for the later steps."""
        self._proposer, self._search, self._training = proposer, search, training
        self._limits, self._can_afford = limits, can_afford
        self._prober = Prober(search, training, proposer.rounds)

    async def run(self) -> AsyncIterator[Attempt]:
        """Each attempt as it is written, and again whenever more is known of it."""
        proposer, search, prober = self._proposer, self._search, self._prober
        attempts: list[Attempt] = []
        for entered in proposer.authors(search.skill):
            yield entered
            attempts.append(await prober.probe_misses(entered, None, attempts))
            yield attempts[-1]

        rewrites_left = proposer.rounds if self._training.slots and search.can_be_won else 0
        passes_probed: set[str] = set()
        while True:
            best = best_so_far(attempts)
            is_probed = best is not None and best.id in passes_probed
            if rewrites_left and self._is_worth_a_round(best, attempts, is_probed=is_probed):
                rewrites_left -= 1
                written = await proposer.rewrite(self._training, best, attempts, self._limits)
                yield written
                attempts.append(await prober.probe_misses(written, best, attempts))
                yield attempts[-1]
            elif best and not is_probed:
                passes_probed.add(best.id)
                probed = await prober.probe_passes(best, len(passes_probed))
                attempts = await self._with_probed(attempts, best, probed, passes_probed)
                for attempt in attempts:
                    yield attempt
                if not search.are_enough(score.query for score in search.misses):
                    return
            else:
                return

    async def _with_probed(
        self, attempts: Sequence[Attempt], best: Attempt, probed: Attempt, passes_probed: Set[str]
    ) -> list[Attempt]:
        """Texts whose passes are unprobed are taken to break as much, or they would look better.

        A loss that is more than one odd query may be this text's alone, so the others are asked.
        """
        lost = max(0, best.probe_gain - probed.probe_gain)
        broke = list(self._search.broken_in(probed.probe))
        is_telling = len(broke) > 1 or (bool(broke) and probed.probe_gain <= 0)
        cost = len(broke) + len(self._prober.passes_to_probe(probed, 0))
        updated = []
        for attempt in attempts:
            would_lead = attempt.probe_gain > max(0, probed.probe_gain)
            if attempt is best:
                updated.append(probed)
            elif attempt.id in passes_probed:
                updated.append(attempt)
            elif is_telling and would_lead and self._can_afford(cost):
                updated.append(await self._prober.probe_once(attempt, broke))
            else:
                updated.append(replace(attempt, probe_gain=attempt.probe_gain - lost))
        return updated

    def _is_worth_a_round(
        self, best: Attempt | None, attempts: Sequence[Attempt], *, is_probed: bool
    ) -> bool:
        """`is_probed` says that the best text's passes have been probed."""
        search, failures = self._search, self._prober.open_failures(best, attempts)
        if not attempts:
            return bool(failures)
        known = self._training.scores_with(best)
        strays = search.strays(known)
        hopeful = [known[cell].query for cell in failures if known[cell].query not in strays]
        if is_probed or not search.are_enough(hopeful):
            hopeful = self._not_tried_out(hopeful, failures, attempts)
        if not is_probed:
            return bool(hopeful) and self._can_afford(len(failures))
        # Another text needs its passes probed again, which one odd miss is not worth.
        over_claims = any(search.is_authors(query) and not query.expected for query in hopeful)
        cost = len(failures) + len(self._prober.passes_to_probe(attempts[-1], 0))
        return (over_claims or len(hopeful) > 1) and self._can_afford(cost)

    def _not_tried_out(
        self, queries: Sequence[Query], failures: Sequence[Cell], attempts: Sequence[Attempt]
    ) -> list[Query]:
        """Without those that too many texts have left failing."""
        tries = Counter(
            cell
            for attempt in attempts
            for cell, score in attempt.probe.items()
            if not self._search.passes(score)
        )
        most = self._search.settings.tries_per_miss
        tried_out = {query_id for host, query_id in failures if tries[host, query_id] >= most}
        return [query for query in queries if query.id not in tried_out]
