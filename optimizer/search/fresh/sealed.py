"""Confirm one skill's leader on sealed queries: one run of each text, until the test decides."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from optimizer.core.base import fingerprint
from optimizer.core.collection import Candidate
from optimizer.core.evidence import Gain, Test
from optimizer.core.query import Query
from optimizer.measure.evaluator import SEALED, Evaluator, Variant
from optimizer.measure.scores import Scores, net_gains, require_answers
from optimizer.measure.sequential import Moves, could_pass, gains_needed, interval, p_value
from optimizer.measure.stats import attempt_level, wilson
from optimizer.measure.together import together
from optimizer.search.fresh.sealed_supply import SealedSupply
from optimizer.search.fresh.settings import Settings
from optimizer.search.fresh.supply import Supply
from optimizer.search.fresh.weighting import Weighting
from optimizer.search.outcome import Refusal
from optimizer.search.skill_search import Leader
from optimizer.search.unseen import (
    attempt_number,
    claim_unused,
    count_moves,
    fails_on_test,
    measure_both,
)

_SMALLEST_BATCH = 3
_EVEN_SHARE = 0.5
_USUAL_GAINS = 6  # that a first attempt needs


@dataclass(frozen=True)
class SealedResult:
    test: Test
    number: int
    """Which try at confirming a rewrite of this original it was."""
    refusal: Refusal | None
    before: Scores
    after: Scores
    """Outcomes on the author's test rows."""


class SealedTest:
    """The same leader, hosts and queries make the same attempt, which is replayed or continued."""

    def __init__(
        self,
        leader: Leader,
        base: Candidate,
        supply: Supply,
        test_rows: Sequence[Query],
        settings: Settings,
        draft_key: str,
    ) -> None:
        search, attempt = leader
        evaluator = self._evaluator = search.evaluator
        self._skill, self._test_rows, self._settings = search.skill, test_rows, settings
        self._old = evaluator.variant(base, "router")
        self._new = evaluator.variant({**base, **attempt.texts}, attempt.id)
        near_share = _EVEN_SHARE if _moves_near_misses(leader) else settings.near_miss_share
        self._weighting = Weighting.of(leader, settings.changed_weight)
        self.key = fingerprint(
            [evaluator.runner.key(evaluator.hosts[host].info) for host in evaluator.deciding_hosts],
            [variant.collection.digest for variant in (self._old, self._new)],
            [draft_key, supply.key, evaluator.collection.by_name[search.skill].body, near_share],
            sorted((query.id, sorted(query.expected)) for query in test_rows),
            self._weighting.times,
        )
        self._phase = f"{SEALED}-{self.key[:8]}"
        self._claim = partial(claim_unused, evaluator, self.key)
        self._sealed = SealedSupply(
            supply, self.key, near_share, self._claim, self._weighting.chance
        )

    async def run(self, error_rate: float, runs_left: Callable[[], int]) -> SealedResult:
        """`error_rate` is this skill's share, over all attempts on its original."""
        evaluator, rows = self._evaluator, self._test_rows
        number = attempt_number(evaluator, self.key, [self._skill])
        level = attempt_level(error_rate, number)
        authors = await measure_both(evaluator, self._old, self._new, rows, self._phase)
        usable = {query.id for query in await self._claim(rows)}
        before, after = (_only(scores, usable, evaluator) for scores in authors)
        refusal = Refusal("worse_on_test") if fails_on_test(*authors) else None
        while not refusal and p_value(moves := count_moves(before, after.values())) > level:
            left = runs_left() // (2 * len(evaluator.deciding_hosts))
            refusal = self._reason_to_stop(moves, left, level)
            if refusal:
                break
            size = min(left, max(_SMALLEST_BATCH, gains_needed(moves, level)))
            queries = await self._sealed.take(size)
            if not queries:
                refusal = Refusal("no_sealed_queries")
            old, new = await self._run_once(queries)
            before, after = before | old, after | new
        require_answers([*before.values(), *after.values()], "new queries")
        if not refusal and (host := _host_with_a_loss(before, after)):
            refusal = Refusal("worse_on_host", host)
        test = self._record(before, after, level, passed=refusal is None)
        return SealedResult(test, number, refusal, *authors)

    def _reason_to_stop(self, moves: Moves, left: int, level: float) -> Refusal | None:
        # A stricter level needs more gains, and so is given more queries.
        most = self._settings.most_sealed * gains_needed(Moves(), level) // _USUAL_GAINS
        horizon = max(0, most + len(self._test_rows) - moves.compared)
        if not could_pass(moves, horizon, level, self._settings.optimism):
            return Refusal("not_on_sealed")
        return Refusal("out_of_runs") if gains_needed(moves, level) > left else None

    async def _run_once(self, queries: Sequence[Query]) -> tuple[Scores, Scores]:
        evaluator, arms = self._evaluator, (self._old, self._new)

        async def ask() -> tuple[Scores, Scores]:
            # The arms alternate, so that a host that drifts during the test affects both alike.
            scores = await together(
                evaluator.sample(host, arm, query, 1, self._phase)
                for query in queries
                for host in evaluator.deciding_hosts
                for arm in arms
            )
            return {s.cell: s for s in scores[::2]}, {s.cell: s for s in scores[1::2]}

        await ask()
        for arm in arms:
            self._reread(arm)
        return await ask()

    def _reread(self, arm: Variant) -> None:
        """Commands that make one attempt side by side must judge the same runs."""
        for label in self._evaluator.deciding_hosts:
            host = self._evaluator.hosts[label]
            self._evaluator.runner.reread(host.info, arm.key(host, self._phase))

    def _record(self, before: Scores, after: Scores, level: float, *, passed: bool) -> Test:
        moves = count_moves(before, after.values())
        pairs = [(before[cell], now) for cell, now in after.items()]
        pairs = [(was, now) for was, now in pairs if was.answered and now.answered]
        low, high = interval(moves, level)
        return Test(
            claim="unseen_queries",
            skill=self._skill,
            before=wilson(sum(bool(was.passed) for was, _ in pairs), len(pairs)),
            after=wilson(sum(bool(now.passed) for _, now in pairs), len(pairs)),
            queries=moves.compared,
            p_value=p_value(moves),
            level=level,
            passed=passed,
            gain=Gain(
                gained=moves.gains,
                lost=moves.losses,
                mean=moves.mean,
                low=low,
                high=high,
                on_even_mix=self._weighting.even_gain(before, after)
                if self._weighting.times > 1
                else None,
            ),
        )


def _only(scores: Scores, ids: set[str], evaluator: Evaluator) -> Scores:
    hosts = evaluator.deciding_hosts
    return {cell: score for cell, score in scores.items() if cell[0] in hosts and cell[1] in ids}


def _moves_near_misses(leader: Leader) -> bool:
    """Whether it mainly fixes false triggers, or made one. A small share would hide either."""
    broke = leader.search.broken_in(leader.attempt.probe).values()
    if any(not score.query.expected for score in broke):
        return True
    fixed = leader.search.fixed_in(leader.attempt.probe)
    return 2 * sum(not query.expected for query in fixed) > len(fixed)


def _host_with_a_loss(before: Scores, after: Scores) -> str | None:
    gains = net_gains(before, after.values())
    return next((host for (host, _), gain in gains.items() if gain < 0), None)
