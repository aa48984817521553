"""How far a command has got: one total, and one time left that never grows."""

import time
from collections.abc import Callable
from math import inf

from optimizer.core.plan import Plan, Progress, Runs

_RUNS_FOR_A_PACE = 5


class Tracker:
    def __init__(self, plan: Plan, clock: Callable[[], float] = time.monotonic) -> None:
        self._plan, self._clock = plan, clock
        self._started, self._seconds_left = clock(), inf

    def progress(self, stage: str, runs: Runs, in_flight: int, cost: float | None) -> Progress:
        most, finished = max(self._plan.max_runs, runs.launched), runs.launched - in_flight
        if finished >= _RUNS_FOR_A_PACE:
            # This is the likely number at the start, and none is left only at the most.
            left = (most - finished) * (self._plan.likely_runs or most) / most
            seconds = left * (self._clock() - self._started) / finished
            self._seconds_left = min(self._seconds_left, seconds)
        return Progress(
            stage=stage,
            most_runs=most,
            cost=cost,
            seconds_left=None if self._seconds_left == inf else self._seconds_left,
            **runs.model_dump(),
        )
