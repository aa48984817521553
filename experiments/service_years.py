"""Simulated years of one weekly job: false alarms, false proposals, and changes caught.

    python -m experiments.service_years --years 50

The job's real code and store run against a simulated host with 20 queries. The author's four
candidates all behave exactly as the original does, so any proposal is a false one.
"""

import argparse
import logging
import random
import statistics
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from optimizer.jobs.job_file import read_job_file
from optimizer.jobs.worker import open_worker
from tests.support.jobs import BETTER, NEGATIVES, POSITIVES, KeywordHost, Project

WEEKS = 52
WEEKS_TO_CATCH = 8
HOSTS = {
    "steady": lambda chance: 0.0,
    "nearly steady": lambda chance: 0.4 if chance.random() < 0.1 else 0.01,
    "flaky": lambda chance: chance.uniform(0.1, 0.3),
}
ALIKE = [f"{verb} for invoice and payroll work." for verb in ("Load", "Pick", "Choose", "Read")]


@contextmanager
def weekly_job(kind: str, seed: int) -> Iterator[tuple[KeywordHost, Iterator]]:
    chance = random.Random(f"{kind} {seed}")
    slips = {prompt: HOSTS[kind](chance) for prompt in POSITIVES + NEGATIVES}
    with tempfile.TemporaryDirectory() as folder:
        project = Project(folder)
        host = project.simulate(KeywordHost(seed, slips))
        project.write_jobs(project.add_job(candidates=ALIKE))
        project.write_skill(description=BETTER)
        file = read_job_file(project.config)
        with open_worker(file, project.hooks) as worker:
            yield host, iter(lambda: worker.run_job(file.jobs["ledger"]), None)


def unchanged_years(kind: str, years: int) -> str:
    alarms = proposals = either = 0
    spent = []
    for seed in range(years):
        with weekly_job(kind, seed) as (_, turns):
            runs = [next(turns) for _ in range(1 + WEEKS)]
        assert not any(run.exit_code for run in runs)
        alarms += any(run.drift for run in runs)
        proposals += any(run.proposal for run in runs)
        either += any(run.drift or run.proposal for run in runs)
        spent += [run.runs for run in runs[1:]]
    over = sum(runs > 10 for runs in spent) / len(spent)
    counts = " | ".join(f"{count} of {years}" for count in (alarms, proposals, either))
    return f"| {kind} | {counts} | {statistics.mean(spent):.1f} | {over:.1%} |"


def changed_years(kind: str, years: int, quiet_weeks: int) -> str:
    """The host stops loading the skill for half of its positives: 5 of the 20 queries."""
    delays = []
    for seed in range(years):
        with weekly_job(kind, seed) as (host, turns):
            for _ in range(1 + quiet_weeks):
                next(turns)
            host.keywords = ["invoice"]
            weeks = range(1, WEEKS_TO_CATCH + 1)
            if delay := next((week for week in weeks if next(turns).drift), None):
                delays.append(delay)
    median = f"{statistics.median(delays):g}" if delays else "-"
    return f"| {kind} | {quiet_weeks} | {len(delays)} of {years} | {median} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--years", type=int, default=50)
    years = parser.parse_args().years
    logging.disable()
    print("| Host | False alarm | False proposal | Either | Runs a week | Weeks over 10 runs |")
    for kind in HOSTS:
        print(unchanged_years(kind, years), flush=True)
    print(f"\n| Host | Quiet weeks before | Caught in {WEEKS_TO_CATCH} weeks | Median weeks |")
    for kind in HOSTS:
        for quiet_weeks in (0, 20):
            print(changed_years(kind, years, quiet_weeks), flush=True)


if __name__ == "__main__":
    main()
