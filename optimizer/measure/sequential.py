"""A test of paired outcomes, and an interval for their mean, that hold whenever one stops looking.

Each query is a gain (1), a loss (-1) or a tie (0). Betting a fixed share of one's capital on a
gain cannot make it grow on average unless gains are likelier than losses. So the chance that it
ever reaches 1 / level is at most the level (Ville's inequality).
"""

from math import exp, log, sqrt
from typing import NamedTuple

_BETS = (0.4, 0.7, 0.9)  # the best bets if 70%, 85% or 95% of changed queries are gains
_BISECTIONS = 30


class Moves(NamedTuple):
    gains: int = 0
    losses: int = 0
    compared: int = 0

    @property
    def mean(self) -> float:
        return (self.gains - self.losses) / self.compared if self.compared else 0


def p_value(moves: Moves, null: float = 0) -> float:
    """For the claim that the mean is above `null`."""
    return _p_value(moves.gains, moves.losses, moves.compared - moves.gains - moves.losses, null)


def interval(moves: Moves, level: float) -> tuple[float, float]:
    """Each end is wrong with a chance of at most `level`. The test passes if both are over 0."""
    return _lowest(moves, level), -_lowest(Moves(moves.losses, moves.gains, moves.compared), level)


def gains_needed(moves: Moves, level: float) -> int:
    """The fewest further queries that could pass the test."""
    more = 0
    while _p_value(moves.gains + more, moves.losses) > level:
        more += 1
    return more


def could_pass(moves: Moves, left: int, level: float, optimism: float) -> bool:
    """Whether `left` more queries would pass it, at rates `optimism` standard errors better."""
    if not moves.compared:
        return gains_needed(moves, level) <= left
    gain_rate = min(1, (moves.gains + optimism * sqrt(moves.gains + 1)) / moves.compared)
    loss_rate = max(0, moves.losses - optimism * sqrt(moves.losses)) / moves.compared
    return _p_value(moves.gains + left * gain_rate, moves.losses + left * loss_rate) <= level


def _p_value(gains: float, losses: float, ties: float = 0, null: float = 0) -> float:
    counts = ((1, gains), (-1, losses), (0, ties))
    capitals = [
        sum(count * log(1 + bet * (move - null) / (1 + null)) for move, count in counts)
        for bet in _BETS
    ]
    best = max(capitals)
    mixed = best + log(sum(exp(capital - best) for capital in capitals) / len(_BETS))
    return exp(-max(0, mixed))


def _lowest(moves: Moves, level: float) -> float:
    refuted, possible = -1.0, moves.mean
    if possible == refuted:
        return refuted
    for _ in range(_BISECTIONS):
        middle = (refuted + possible) / 2
        if p_value(moves, middle) <= level:
            refuted = middle
        else:
            possible = middle
    return refuted
