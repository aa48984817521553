"""Three workers run 200 jobs on Postgres while they are killed and the database crashes.

    python -m experiments.service_chaos

Two smaller rounds follow. One has a daily cap that only half of its jobs fit under. In the other,
a worker is paused until it is taken for dead, and then wakes.
"""

import argparse
import tempfile

from tests.support.fleet import RUNS_AT_ONCE, chaos
from tests.support.jobs import Project
from tests.support.postgres import PASSWORD, Postgres


def ordeal(postgres: Postgres, **sizes: int) -> dict:
    with tempfile.TemporaryDirectory() as folder:
        found = chaos(Project(folder), postgres, patience=1800, **sizes)
    assert PASSWORD not in found.pop("log")
    print(sizes, found, sep="\n", flush=True)
    assert found["most_runs_of_a_job"] == 1
    assert found["diffs"] == found["statuses"]["tuned"]
    assert found["distinct_hook_calls"] == found["diffs"]
    assert found["hook_calls"] <= found["diffs"] + found["hooks_cut_short"]
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (("jobs", 200), ("workers", 3), ("kills", 10), ("restarts", 3)):
        parser.add_argument(f"--{name}", type=int, default=default)
    sizes = vars(parser.parse_args())
    with Postgres() as postgres:
        found = ordeal(postgres, **sizes)
        assert found["statuses"] == {"tuned": sizes["jobs"]}
        paid_again = found["host_calls"] - found["host_calls_undisturbed"]
        assert 0 <= paid_again <= sizes["kills"] * RUNS_AT_ONCE

        cap = 10 * found["host_calls_undisturbed"] // sizes["jobs"]
        capped = ordeal(postgres, **sizes | {"jobs": 20, "kills": 3, "restarts": 1}, daily_cap=cap)
        assert capped["host_calls"] <= capped["counted_against_the_cap"] == cap

        paused = ordeal(postgres, jobs=6, workers=2, kills=0, restarts=0, pauses=1)
        assert (paused["statuses"], paused["takeovers"]) == ({"tuned": 6}, 1)


if __name__ == "__main__":
    main()
