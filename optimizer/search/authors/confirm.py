"""Test the leaders against the original on fresh runs of the queries that they changed."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from math import ceil, comb

from optimizer.core.base import fingerprint
from optimizer.core.evidence import Confirmation, Test
from optimizer.core.query import Query
from optimizer.core.spec import RunSpec
from optimizer.measure.evaluator import SEARCH, Evaluator, Variant
from optimizer.measure.scores import QueryScore, Scores, require_answers
from optimizer.measure.sequential import Moves
from optimizer.measure.stats import (
    Stratum,
    attempt_level,
    growth_to_pass,
    holm,
    sign_test,
    stratified_test,
    wilson,
)
from optimizer.measure.together import together
from optimizer.search.joint_check import JointCheck
from optimizer.search.outcome import REPLAYED, Evidence, Refusal, Remarks
from optimizer.search.skill_search import Leader
from optimizer.search.unseen import (
    attempt_number,
    claim_unused,
    count_moves,
    fails_on_test,
    measure_both,
)

_ENOUGH_RUNS, _ENOUGH_NOISY_RUNS = 12, 18  # in each arm, over all of a skill's changed queries
_NOISY_SHARE = 0.15  # of queries whose runs disagree
_FEWEST_REPEATS, _MOST_REPEATS = 2, 200
_MARGIN = 10  # a flawless leader should pass by this factor, leaving room for a stray run
_MOST_QUERIES = 1000
_ROUNDING = 1e-9

_Changed = Mapping[str, Sequence[QueryScore]]
"""For each edited skill, the queries whose outcome its edit changed, for better or worse."""
_Pair = tuple[QueryScore, QueryScore]


def repeats_for(changed: int, level: float, *, noisy: bool) -> int:
    """Fresh runs of each changed query in each arm. It is fixed before the first of them."""
    enough = _ENOUGH_NOISY_RUNS if noisy else _ENOUGH_RUNS
    repeats = max(_FEWEST_REPEATS, ceil(enough / max(2, changed)))
    while comb(2 * repeats, repeats) ** min(max(1, changed), 100) < _MARGIN / level:
        repeats += 1
    return repeats


@dataclass(frozen=True)
class _Design:
    """One try at confirming. Repeating it replays its runs; a new try gets a stricter level."""

    key: str
    number: int
    level: float
    repeats: Mapping[str, int]

    @property
    def phase(self) -> str:
        return f"confirm-{self.key[:8]}"


@dataclass(frozen=True)
class _SkillTest:
    test: Test
    refusal: Refusal | None
    more_runs: int | None


class RepeatTest:
    """Leaders that are tested again, without others that failed, keep the first design."""

    def __init__(self, evaluator: Evaluator, spec: RunSpec) -> None:
        self._evaluator, self._spec = evaluator, spec
        self._design: _Design | None = None
        self._tested: dict[str, _SkillTest] = {}

    async def confirm(
        self, leaders: Sequence[Leader], check: JointCheck, test_rows: Sequence[Query]
    ) -> Evidence:
        evaluator = self._evaluator
        if evaluator.proxy or self._spec.protocol == "fixed":
            evidence = await self._measure_test_rows(check, test_rows, SEARCH)
            if evidence.failed or evaluator.proxy:
                return evidence
            return replace(evidence, failed=dict.fromkeys(check.edits, Refusal("not_tested")))

        changed, launched = self._changed(leaders, check), evaluator.runner.counts.launched
        is_first = self._design is None
        design = self._design = self._design or self._plan(check.variant, changed, test_rows)
        latest = await self._test_each(design, check.variant, changed)
        self._tested |= latest
        replayed = is_first and launched == evaluator.runner.counts.launched
        remarks = REPLAYED if replayed else Remarks()
        failed = {skill: tested.refusal for skill, tested in latest.items() if tested.refusal}
        if failed or not test_rows:
            validation = [s for s in check.after.values() if s.query.split == "validation"]
            moves = count_moves(evaluator.scores(evaluator.original), validation)
            return Evidence(failed, self._record(design, None, moves), remarks=remarks)
        return replace(await self._confirm_on_test_rows(design, check, test_rows), remarks=remarks)

    async def _confirm_on_test_rows(
        self, design: _Design, check: JointCheck, test_rows: Sequence[Query]
    ) -> Evidence:
        evaluator = self._evaluator
        evidence = await self._measure_test_rows(check, test_rows, design.phase)
        new = {query.id for query in await claim_unused(evaluator, design.key, test_rows)}
        deciding = [s for s in evidence.after.values() if s.host in evaluator.deciding_hosts]
        test = _test_unseen(
            evidence.before, [s for s in deciding if s.query.id in new], design.level
        )
        moves = count_moves(evidence.before, deciding)
        return replace(
            evidence,
            confirmation=self._record(design, test, moves),
            unseen=test.passed and not evidence.failed,
        )

    async def _measure_test_rows(
        self, check: JointCheck, queries: Sequence[Query], phase: str
    ) -> Evidence:
        original = self._evaluator.original
        before, after = await measure_both(self._evaluator, original, check.variant, queries, phase)
        if fails_on_test(before, after):
            return Evidence(
                dict.fromkeys(check.edits, Refusal("worse_on_test")), None, before, after
            )
        return Evidence(before=before, after=after)

    def _changed(self, leaders: Sequence[Leader], check: JointCheck) -> _Changed:
        before = self._evaluator.scores(self._evaluator.original)
        return {
            search.skill: [
                check.after[cell]
                for cell in search.before
                if cell[0] in self._evaluator.deciding_hosts
                and {check.after[cell].passed, before[cell].passed} == {True, False}
            ]
            for search, _ in leaders
        }

    def _plan(self, variant: Variant, changed: _Changed, test_rows: Iterable[Query]) -> _Design:
        """Other test rows make another attempt, or one could add them until it passes."""
        evaluator, spec = self._evaluator, self._spec
        hosts = [evaluator.runner.key(evaluator.hosts[h].info) for h in evaluator.deciding_hosts]
        cells = {skill: sorted(score.cell for score in seen) for skill, seen in changed.items()}
        variants = evaluator.collection.digest, variant.collection.digest
        scores = evaluator.scores(evaluator.original).values()
        before = [score for score in scores if score.host in evaluator.deciding_hosts]
        noisy = sum(score.flaky for score in before) > _NOISY_SHARE * len(before)
        settings = spec.confirm_runs or noisy, spec.error_rate, sorted(q.id for q in test_rows)
        key = fingerprint(hosts, variants, cells, settings)
        number = attempt_number(evaluator, key, changed)
        level = attempt_level(spec.error_rate, number)
        repeats = {
            skill: spec.confirm_runs or repeats_for(len(seen), level / len(changed), noisy=noisy)
            for skill, seen in changed.items()
        }
        return _Design(key, number, level, repeats)

    async def _test_each(
        self, design: _Design, variant: Variant, changed: _Changed
    ) -> dict[str, _SkillTest]:
        """One test a skill, with Holm's correction for their number."""
        evaluator = self._evaluator
        await together(self._pairs(design, variant, *each) for each in changed.items())
        # Commands that make one attempt side by side must judge the same runs, or each is a try.
        for label, shown_in in product(evaluator.deciding_hosts, (evaluator.original, variant)):
            host = evaluator.hosts[label]
            evaluator.runner.reread(host.info, shown_in.key(host, design.phase))
        pairs = await together(self._pairs(design, variant, *each) for each in changed.items())
        for arm in (0, 1):
            require_answers((pair[arm] for own in pairs for pair in own), "confirming queries")
        verdicts = holm([stratified_test(_strata(own)) for own in pairs], design.level)
        return {
            skill: self._skill_test(design, skill, own, level, shown=shown)
            for skill, own, (level, shown) in zip(changed, pairs, verdicts, strict=True)
        }

    async def _pairs(
        self, design: _Design, variant: Variant, skill: str, seen: Sequence[QueryScore]
    ) -> list[_Pair]:
        # The arms alternate, so that a host that drifts during the test affects both alike.
        scores = await together(
            self._evaluator.sample(
                score.host, arm, score.query, design.repeats[skill], design.phase
            )
            for score in seen
            for arm in (self._evaluator.original, variant)
        )
        return list(zip(scores[::2], scores[1::2], strict=True))

    def _skill_test(
        self, design: _Design, skill: str, pairs: Sequence[_Pair], level: float, *, shown: bool
    ) -> _SkillTest:
        strata, refusal, more_runs = _strata(pairs), None, None
        if not shown:
            refusal, more_runs = (
                Refusal("not_confirmed"),
                self._runs_to_decide(design, skill, strata),
            )
        elif host := _host_with_a_loss(pairs):
            refusal = Refusal("worse_on_host", host)
        test = Test(
            claim="these_queries",
            skill=skill,
            before=wilson(sum(s.before_right for s in strata), sum(s.before_runs for s in strata)),
            after=wilson(sum(s.after_right for s in strata), sum(s.after_runs for s in strata)),
            queries=len(strata),
            p_value=stratified_test(strata),
            level=level,
            passed=refusal is None,
        )
        return _SkillTest(test, refusal, more_runs)

    def _runs_to_decide(self, design: _Design, skill: str, strata: Sequence[Stratum]) -> int | None:
        """Repeats at which the gain seen would pass the next attempt; None if none would."""
        level = attempt_level(self._spec.error_rate, design.number + 1) / len(design.repeats)
        growth = growth_to_pass(strata, level / _MARGIN)
        if growth is None:
            return None
        repeats = ceil(design.repeats[skill] * max(1.5, growth))
        return repeats if repeats <= _MOST_REPEATS else None

    def _record(self, design: _Design, unseen: Test | None, moves: Moves) -> Confirmation:
        """The tests, with what it would take to settle those that fell short."""
        needed = _queries_to_decide(moves, attempt_level(self._spec.error_rate, design.number + 1))
        if unseen and (unseen.passed or sign_test(moves.losses, moves.gains) <= design.level):
            needed = None
        tests = [tested.test for tested in self._tested.values()]
        more_runs = [tested.more_runs for tested in self._tested.values() if tested.more_runs]
        return Confirmation(
            error_rate=self._spec.error_rate,
            attempt=design.number,
            tests=(*tests, unseen) if unseen else tuple(tests),
            more_runs=min(more_runs, default=None),
            more_queries=needed,
        )


def _strata(pairs: Iterable[_Pair]) -> list[Stratum]:
    return [
        Stratum(after.right, len(after.answered), before.right, len(before.answered))
        for before, after in pairs
    ]


def _host_with_a_loss(pairs: Iterable[_Pair]) -> str | None:
    gains: dict[str, float] = {}
    for before, after in pairs:
        if before.answered and after.answered:
            gain = after.right / len(after.answered) - before.right / len(before.answered)
            gains[before.host] = gains.get(before.host, 0) + gain
    return next((host for host, gain in gains.items() if gain < -_ROUNDING), None)


def _test_unseen(before: Scores, after: Sequence[QueryScore], level: float) -> Test:
    """A sign test over the queries of the test split."""
    moves = count_moves(before, after)
    pairs = [(before[now.cell], now) for now in after if now.answered and before[now.cell].answered]
    p_value = sign_test(moves.gains, moves.losses)
    return Test(
        claim="unseen_queries",
        before=wilson(sum(bool(was.passed) for was, _ in pairs), len(pairs)),
        after=wilson(sum(bool(now.passed) for _, now in pairs), len(pairs)),
        queries=moves.compared,
        p_value=p_value,
        level=level,
        passed=p_value <= level,
    )


def _queries_to_decide(moves: Moves, level: float) -> int | None:
    """How many test queries would show a gain, or a loss, like the one seen; None for a tie."""
    if moves.gains == moves.losses:
        return None
    more, fewer = max(moves.gains, moves.losses), min(moves.gains, moves.losses)
    for total in range(5, _MOST_QUERIES, 5):
        if (
            sign_test(more * total // moves.compared, round(fewer * total / moves.compared))
            <= level
        ):
            return total
    return None
