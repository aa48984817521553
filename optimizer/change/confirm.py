"""Tell a loss from noise, by fresh runs of both versions on the queries that seem to have moved.

The runs that raised a suspicion are no part of its test, so the gate's error rate need only be
shared among the suspicions, however many skills and queries there are.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from optimizer.change.versions import Versions
from optimizer.core.observation import Observation
from optimizer.measure.regressions import Regression
from optimizer.measure.scores import QueryScore
from optimizer.measure.sequential import Moves, gains_needed, p_value
from optimizer.measure.together import together

MOST_PAIRS, MOST_FURTHER_PAIRS = 60, 30
"""For a loss; and for each question that a confirmed loss leaves open."""
LIKELY, UNLIKELY = 2, 1
"""A suspect's first credit."""
# About the log-likelihood ratios of a query that fell from 80% to 20%, to one that stayed at 80%.
_CREDITS = {1: 2, 0: -1, -1: -2}
_MOST_ERRORS = 2


@dataclass
class Suspect:
    """A query that seems to have got worse. It is given up once its credit is used up."""

    found: Regression
    credit: int
    pairs: int = 0
    errors: int = 0

    @property
    def stands(self) -> bool:
        return self.credit >= LIKELY

    @property
    def is_unanswered(self) -> bool:
        return self.errors >= _MOST_ERRORS

    def is_bad(self, score: QueryScore, run: Observation) -> bool:
        if self.found.intruders:
            return not self.found.intruders.isdisjoint(run.loaded)
        return run in score.wrong


async def confirm(
    versions: Versions, suspects: Sequence[Suspect], level: float, most: int = MOST_PAIRS
) -> Moves | None:
    """The pairs of runs that show the loss, or None. Noise shows one with a chance of `level`.

    The suspects are of one host, and differ in their texts.
    """
    if versions.new.evaluator.hosts[suspects[0].found.after.host].info.proxy:
        return Moves() if _moved_on_a_proxy(suspects) else None
    moves = Moves()
    while p_value(moves) > level:
        live = [one for one in suspects if one.credit > 0 and not one.is_unanswered]
        needed = gains_needed(moves, level)
        if not live or needed > most - sum(one.pairs for one in suspects):
            return None
        best = sorted([one for one in live if one.stands] or live, key=lambda one: -one.credit)
        seen = await together(_rerun(versions, one) for one in best[:needed])
        moves = Moves(
            moves.gains + seen.count(1),
            moves.losses + seen.count(-1),
            moves.compared + len(seen) - seen.count(None),
        )
    return moves


async def _rerun(versions: Versions, suspect: Suspect) -> int | None:
    """1 if only the new version goes wrong, -1 if only the old one does, None after an error."""
    suspect.pairs += 1
    asked = suspect.found.after
    old, new = await versions.rerun(asked.host, asked.query, suspect.pairs)
    if not (old.answered and new.answered):
        suspect.errors += 1
        return None
    move = suspect.is_bad(new, new.answered[0]) - suspect.is_bad(old, old.answered[0])
    suspect.credit += _CREDITS[move]
    return move


def _moved_on_a_proxy(suspects: Sequence[Suspect]) -> bool:
    """A proxy always answers alike. Its noise is a score that only just crosses its line, and a
    related skill that it loads second, which an agent seldom does."""
    weights = [_weight_on_a_proxy(suspect.found) for suspect in suspects]
    for suspect, weight in zip(suspects, weights, strict=True):
        suspect.credit = LIKELY if weight else 0
    return sum(weights) >= 1


def _weight_on_a_proxy(found: Regression) -> Fraction:
    """A move counts a half for each end of it that is well clear of the line."""
    old, new, query = found.before.answered[0], found.after.answered[0], found.after.query
    if found.intruders and found.intruders <= set(new.unsure):
        return Fraction(0)
    if found.intruders and not (found.before.passed and not found.after.passed):
        first = next(name for name in new.loaded if name in found.intruders | query.expected)
        return Fraction(2 if first in found.intruders else 1, 3)
    moved = found.intruders or set(old.loaded).symmetric_difference(new.loaded)
    moved = (moved & (query.expected | query.forbidden)) or moved
    return Fraction(max((name not in old.unsure) + (name not in new.unsure) for name in moved), 2)
