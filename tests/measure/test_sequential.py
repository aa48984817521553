import random
from collections import Counter

import pytest

from optimizer.measure.sequential import Moves, could_pass, gains_needed, interval, p_value


@pytest.mark.parametrize("level", [0.04, 0.005])
def test_looking_after_every_query_keeps_the_error_rate(level):
    """Exactly, over all orders of 200 gains and losses that are equally likely."""
    undecided, passed = Counter({0: 1.0}), 0
    for seen in range(1, 201):
        after = Counter()
        for gains, chance in undecided.items():
            for now in (gains, gains + 1):
                if p_value(Moves(now, seen - now, seen)) <= level:
                    passed += chance / 2
                else:
                    after[now] += chance / 2
        undecided = after
    assert level / 2 < passed <= level


@pytest.mark.parametrize(("gain", "loss"), [(0.1, 0.1), (0.25, 0.04), (0.6, 0)])
def test_the_interval_holds_where_the_test_stops(gain, loss):
    dice, too_high, too_low = random.Random(0), 0, 0
    for _ in range(300):
        moves = Moves()
        while p_value(moves) > 0.04 and could_pass(moves, 90 - moves.compared, 0.04, 2):
            luck = dice.random()
            gains, losses = moves.gains + (luck < gain), moves.losses + (luck > 1 - loss)
            moves = Moves(gains, losses, moves.compared + 1)
        low, high = interval(moves, 0.04)
        assert (low > 0) == (p_value(moves) <= 0.04)
        too_high += low > gain - loss
        too_low += high < gain - loss
    assert max(too_high, too_low) <= 0.04 * 300


def test_each_loss_calls_for_more_gains():
    assert [gains_needed(Moves(0, losses), 0.04) for losses in range(3)] == [6, 9, 12]
