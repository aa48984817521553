from itertools import pairwise

from optimizer.cli.watching import progress_line, watch
from optimizer.core.plan import Plan, Runs
from optimizer.run.progress import Tracker

PLAN = Plan(min_runs=20, likely_runs=150, max_runs=300)


def test_one_total_and_a_time_left_that_never_grows():
    now, shown = 0, []
    tracker = Tracker(PLAN, lambda: now)
    for launched in range(310):  # past the likely number and the most, with slow rewrites between
        now += 60 if launched % 50 == 49 else 2
        shown.append(tracker.progress("Rewriting", Runs(launched=launched), 0, None))
    assert {progress.most_runs for progress in shown[:301]} == {300}
    assert all(progress.launched <= progress.most_runs for progress in shown)
    left = [progress.seconds_left for progress in shown[5:]]
    assert all(earlier >= later for earlier, later in pairwise(left))
    assert shown[4].seconds_left is None and 300 < left[0] < 400 and left[200] > 0


def test_the_line_fits_a_terminal_and_a_log_gets_none_for_a_short_run(capsys):
    clock = iter([0, 400])
    progress = Tracker(PLAN, lambda: next(clock)).progress("Confirming", Runs(launched=104), 4, 2.5)
    assert progress_line(progress) == "Confirming: run 104 of at most 300, $2.50, about 7 min left"

    async def start(hooks):
        hooks.on_progress(progress)

    watch(start)
    assert capsys.readouterr() == ("", "")
