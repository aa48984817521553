"""Simulate tuning 40 skills at once: runs, false claims and real gains found.

python -m experiments.simulate_collection [--trials 100]
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from statistics import mean

from experiments.simulated_world import FLAKY, STEADY, scenario
from optimizer.search.study import in_turn
from optimizer.stats import wilson

SKILLS = 40
ONE_BY_ONE = SKILLS * 20 * 3 * 5
HOSTS = {"steady": STEADY, "flaky": FLAKY}


def trial(host: str, improvable: int, seed: int) -> tuple[int, bool, int]:
    """Runs, whether any proposed edit is no real gain, and how many are."""
    world = scenario(seed, kind="gain", host=HOSTS[host], skills=SKILLS, improvable=improvable)
    search = world.search(choose=in_turn)
    proposed = search.findings.leaders if search.findings.verdict == "improved" else []
    real = [
        any(rate > world.original[query] for query, rate in world.rates[text].items())
        for entry in proposed
        for text in entry.texts.values()
    ]
    return search.meter.runner.counts.launched, not all(real), sum(real)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--workers", type=int, default=2)
    args = parser.parse_args()
    print(
        f"| Host | Skills with a better rewrite | Runs | Share of {ONE_BY_ONE:,} "
        "| Trials with a false claim | Real gains proposed |\n|---|--:|--:|--:|--:|--:|"
    )
    cells = [("steady", 0), ("steady", 10), ("steady", 40), ("flaky", 0), ("flaky", 10)]
    with ProcessPoolExecutor(args.workers) as pool:
        for host, improvable in cells:
            count = args.trials
            done = list(pool.map(trial, [host] * count, [improvable] * count, range(count)))
            runs, false = mean(row[0] for row in done), wilson(sum(row[1] for row in done), count)
            print(
                f"| {host} | {improvable} | {runs:,.0f} | {runs / ONE_BY_ONE:.0%} "
                f"| {false.count} of {count} | {mean(row[2] for row in done):.1f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
