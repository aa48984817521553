"""Choose among the finalists on the author's validation queries.

A text that is worse on the author's queries cannot win. One that ties with the original can: so
few queries seldom show a gain, and the sealed ones will.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from optimizer.core.query import Split
from optimizer.measure.scores import Part, move, net_gains
from optimizer.measure.together import together
from optimizer.search.fresh.hunt import worse_part
from optimizer.search.outcome import AUTHOR, Attempt
from optimizer.search.skill_search import SkillSearch

_REWRITES_MEASURED = 2


@dataclass(frozen=True)
class _Standing:
    attempt: Attempt
    gain: int
    losses: int
    worse_on: Part | None


async def select(search: SkillSearch, attempts: Sequence[Attempt]) -> list[Attempt]:
    """The attempts that took part, each with its status."""
    running = [attempt for attempt in attempts if attempt.status in ("unfinished", "beaten")]
    ended: dict[str, Attempt] = {}
    leader: Attempt | None = None
    finalists = await _finalists(search, running)
    for standing in sorted(finalists, key=lambda one: (-one.gain, -one.attempt.probe_gain)):
        attempt, worse_on = standing.attempt, standing.worse_on
        if not worse_on and not leader and (standing.gain > 0 or attempt.probe_gain > 0):
            worse_on = (await _compare(search, attempt, "train", "validation")).worse_on
            leader = None if worse_on else attempt
        if worse_on:
            ended[attempt.id] = attempt.worse_on(worse_on)
    if leader:
        ended[leader.id] = leader.ended("leader")
    reason = f"did no better than {leader.id if leader else 'the original'}"
    return [ended.get(attempt.id) or attempt.ended("beaten", reason) for attempt in running]


async def _finalists(search: SkillSearch, running: Sequence[Attempt]) -> list[_Standing]:
    """The author's texts and the best rewrite; the next best too, if the best only loses."""
    given = [attempt for attempt in running if attempt.origin == AUTHOR]
    finalists = await together(_compare(search, attempt, "validation") for attempt in given)
    written = [one for one in running if one.origin != AUTHOR and one.probe_gain > 0]
    for attempt in sorted(written, key=lambda one: -one.probe_gain)[:_REWRITES_MEASURED]:
        finalists.append(await _compare(search, attempt, "validation"))
        if finalists[-1].gain > 0 or not finalists[-1].losses:
            break
    return finalists


async def _compare(search: SkillSearch, attempt: Attempt, *splits: Split) -> _Standing:
    evaluator, old = search.evaluator, search.base_variant
    asked = [
        s for s in search.before.values() if s.query.split in splits and search.is_authors(s.query)
    ]
    after = await together(search.measure(attempt, was.host, was.query) for was in asked)
    # The original passed these on a single run, which may have been luck.
    lost = [now for now in after if move(search.before[now.cell], now) < 0]
    await together(evaluator.sample(now.host, old, now.query, evaluator.runs) for now in lost)
    before = evaluator.scores(old)
    gains = net_gains(before, after)
    return _Standing(
        attempt,
        gain=sum(gains[host, "validation"] for host in evaluator.deciding_hosts),
        losses=sum(move(before[now.cell], now) < 0 for now in lost),
        worse_on=worse_part(before, after),
    )
