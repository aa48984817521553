"""Test the leaders against the original on runs that had no part in choosing them."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from math import ceil, comb

from optimizer.config import RunSpec
from optimizer.measure.meter import Meter, Scene
from optimizer.measure.tally import Tallies, Tally, require_answers
from optimizer.measure.together import together
from optimizer.model.base import fingerprint
from optimizer.model.query import Query
from optimizer.model.result import Test
from optimizer.stats import (
    Stratum,
    attempt_level,
    growth_to_pass,
    holm,
    sign_test,
    stratified_test,
    wilson,
)

_ENOUGH_RUNS, _ENOUGH_NOISY_RUNS = 12, 18  # in each arm, over all of a skill's changed queries
_NOISY_SHARE = 0.15  # of queries whose runs disagree
_FEWEST_REPEATS, _MOST_REPEATS = 2, 200
_MARGIN = 10  # a flawless leader should pass by this factor, leaving room for a stray run
_MOST_QUERIES = 1000
_ROUNDING = 1e-9

Evidence = Mapping[str, Sequence[Tally]]
"""For each edited skill, the queries whose outcome its edit changed, for better or worse."""


def repeats_for(changed: int, level: float, *, noisy: bool) -> int:
    """Fresh runs of each changed query in each arm. It is fixed before the first of them."""
    enough = _ENOUGH_NOISY_RUNS if noisy else _ENOUGH_RUNS
    repeats = max(_FEWEST_REPEATS, ceil(enough / max(2, changed)))
    while comb(2 * repeats, repeats) ** min(changed, 100) < _MARGIN / level:
        repeats += 1
    return repeats


@dataclass
class Attempt:
    """One try at confirming. Repeating it replays its runs; a new try gets a stricter level."""

    meter: Meter
    spec: RunSpec
    number: int
    strata: dict[str | None, list[Stratum]] = field(default_factory=dict)
    repeats: dict[str, int] = field(default_factory=dict)
    worse_on: dict[str | None, str] = field(default_factory=dict)
    """Skills whose gain is shown over all hosts, each with a host on which it did worse."""
    phase: str = ""

    @classmethod
    def begin(
        cls, meter: Meter, spec: RunSpec, scene: Scene, evidence: Evidence, unseen: Iterable[Query]
    ) -> "Attempt":
        """Other `unseen` queries make another attempt, or one could add them until it passes."""
        hosts = [meter.runner.key(meter.hosts[host].info) for host in meter.judges]
        cells = {skill: sorted(tally.cell for tally in seen) for skill, seen in evidence.items()}
        scenes = meter.collection.digest, scene.collection.digest
        before = [t for t in meter.tallies(meter.original).values() if t.host in meter.judges]
        noisy = sum(tally.flaky for tally in before) > _NOISY_SHARE * len(before)
        design = spec.confirm_runs or noisy, spec.error_rate, sorted(query.id for query in unseen)
        key = fingerprint(hosts, scenes, cells, design)
        originals = {
            skill: [slot.text for slot in meter.collection.slots if slot.skill == skill]
            for skill in evidence
        }
        series = [
            fingerprint("confirm", host, skill, texts)
            for host in meter.judges
            for skill, texts in originals.items()
        ]
        number = meter.runner.records.ordinal(key, series)
        attempt = cls(meter, spec, number, phase=f"confirm-{key[:8]}")
        for skill, seen in evidence.items():
            planned = repeats_for(len(seen), attempt.level / len(evidence), noisy=noisy)
            attempt.repeats[skill] = spec.confirm_runs or planned
        return attempt

    @property
    def level(self) -> float:
        return attempt_level(self.spec.error_rate, self.number)

    async def test_each(self, scene: Scene, evidence: Evidence) -> list[Test]:
        """One test a skill, with Holm's correction for their number."""
        meter, asked = self.meter, [(seen, self.repeats[skill]) for skill, seen in evidence.items()]
        await together(self._pairs(scene, *each) for each in asked)
        # Commands that make one attempt side by side must judge the same runs, or each is a try.
        for host, shown_in in product(meter.judges, (meter.original, scene)):
            meter.runner.reread(meter.hosts[host].info, shown_in.key(self.phase))
        pairs = await together(self._pairs(scene, *each) for each in asked)
        for arm in (0, 1):
            require_answers((pair[arm] for own in pairs for pair in own), "confirming queries")
        strata = [[_stratum(*pair) for pair in own] for own in pairs]
        self.strata.update(zip(evidence, strata, strict=True))
        p_values = [stratified_test(own) for own in strata]
        verdicts = holm(p_values, self.level)
        for skill, own_pairs, (_, shown) in zip(evidence, pairs, verdicts, strict=True):
            if shown and (worse := _host_with_a_loss(own_pairs)):
                self.worse_on[skill] = worse
        return [
            Test(
                claim="these_queries",
                skill=skill,
                before=wilson(sum(s.before_right for s in own), sum(s.before_runs for s in own)),
                after=wilson(sum(s.after_right for s in own), sum(s.after_runs for s in own)),
                queries=len(own),
                p_value=p_value,
                level=level,
                passed=shown and skill not in self.worse_on,
            )
            for skill, own, p_value, (level, shown) in zip(
                evidence, strata, p_values, verdicts, strict=True
            )
        ]

    async def _pairs(
        self, scene: Scene, seen: Sequence[Tally], repeats: int
    ) -> list[tuple[Tally, Tally]]:
        # The arms alternate, so that a host that drifts during the test affects both alike.
        tallies = await together(
            self.meter.sample(tally.host, arm, tally.query, repeats, self.phase)
            for tally in seen
            for arm in (self.meter.original, scene)
        )
        return list(zip(tallies[::2], tallies[1::2], strict=True))

    def runs_to_decide(self, skill: str) -> int | None:
        """Repeats at which the gain seen would pass the next attempt; None if none would."""
        level = attempt_level(self.spec.error_rate, self.number + 1) / len(self.repeats)
        growth = growth_to_pass(self.strata[skill], level / _MARGIN)
        if growth is None or skill in self.worse_on:
            return None
        repeats = ceil(self.repeats[skill] * max(1.5, growth))
        return repeats if repeats <= _MOST_REPEATS else None


def _stratum(before: Tally, after: Tally) -> Stratum:
    return Stratum(after.right, len(after.answered), before.right, len(before.answered))


def _host_with_a_loss(pairs: Iterable[tuple[Tally, Tally]]) -> str | None:
    gains: dict[str, float] = {}
    for before, after in pairs:
        if before.answered and after.answered:
            gain = after.right / len(after.answered) - before.right / len(before.answered)
            gains[before.host] = gains.get(before.host, 0) + gain
    return next((host for host, gain in gains.items() if gain < -_ROUNDING), None)


def gains_and_losses(before: Tallies, after: Iterable[Tally]) -> tuple[int, int, int]:
    """Queries gained, lost and compared. A query counts once, however many hosts or labels."""
    moves: Counter[str] = Counter()
    for now in after:
        was = before.get(now.cell)
        if was and was.passed is not None and now.passed is not None:
            moves[now.query.text] += now.passed - was.passed
    return sum(move > 0 for move in moves.values()), sum(m < 0 for m in moves.values()), len(moves)


def test_unseen(before: Tallies, after: Sequence[Tally], level: float) -> Test:
    """A sign test over the queries of the test split."""
    gains, losses, compared = gains_and_losses(before, after)
    pairs = [(before[now.cell].passed, now.passed) for now in after]
    answered = [(was, now) for was, now in pairs if was is not None and now is not None]
    p_value = sign_test(gains, losses)
    return Test(
        claim="unseen_queries",
        before=wilson(sum(was for was, _ in answered), len(answered)),
        after=wilson(sum(now for _, now in answered), len(answered)),
        queries=compared,
        p_value=p_value,
        level=level,
        passed=p_value <= level,
    )


def queries_to_decide(gains: int, losses: int, compared: int, level: float) -> int | None:
    """How many test queries would show a gain, or a loss, like the one seen; None for a tie."""
    if gains == losses:
        return None
    gains, losses = max(gains, losses), min(gains, losses)
    for total in range(5, _MOST_QUERIES, 5):
        if sign_test(gains * total // compared, round(losses * total / compared)) <= level:
            return total
    return None
