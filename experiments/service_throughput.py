"""Jobs a minute with one worker and with four, on Postgres, with a host that only waits.

    python -m experiments.service_throughput

Each worker takes one job at a time. A job measures 20 queries twice, four runs at once.
"""

import argparse
import shlex
import tempfile
import time

import psutil

from tests.support.fleet import NEVER, Fleet
from tests.support.jobs import Project
from tests.support.postgres import Postgres


def jobs_per_minute(postgres: Postgres, workers: int, jobs_each: int, seconds: float) -> float:
    with tempfile.TemporaryDirectory() as folder:
        project = Project(folder)
        names = [f"skill-{number}" for number in range(workers * jobs_each)]
        tables = []
        for name in names:
            script = f"""sleep {seconds}; echo '{{"loaded": ["{name}"]}}'"""
            host = "command:" + shlex.join(["sh", "-c", script])
            options = {"hosts": [host], "candidates": [], "concurrency": 4, "schedule": NEVER}
            tables.append(project.add_job(name, **options))
        project.write_jobs(*tables, state=postgres.new_database(), jobs_per_worker=1)
        with Fleet(project) as fleet:
            fleet.start(workers)
            started, cpu = time.time(), cpu_seconds(fleet)
            fleet.tick()
            fleet.wait_until_all_finish(3600)
            runs, cpu = fleet.finished(), cpu_seconds(fleet) - cpu
    assert [run.status for run in runs] == ["tuned"] * len(names)
    rate = 60 * len(runs) / (max(run.finished_at for run in runs).timestamp() - started)
    print(
        f"{workers} workers: {rate:.1f} jobs a minute; "
        f"{1000 * cpu / sum(run.runs for run in runs):.0f} ms of the workers' CPU for each run"
    )
    return rate


def cpu_seconds(fleet: Fleet) -> float:
    return sum(sum(psutil.Process(worker.pid).cpu_times()[:2]) for worker in fleet.workers)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs-each", type=int, default=5, help="jobs for each worker")
    parser.add_argument("--seconds", type=float, default=1, help="the host's wait in each run")
    options = parser.parse_args()
    with Postgres() as postgres:
        one, four = (
            jobs_per_minute(postgres, n, options.jobs_each, options.seconds) for n in (1, 4)
        )
    print(f"4 workers do {four / one:.2f}x the jobs of 1")


if __name__ == "__main__":
    main()
