"""Simulate what optuna's choice of settings gains over taking them in turn.

python -m experiments.simulate_chooser [--trials 300]

In each trial one kind of edit suits the skill, and cures each miss with a chance of 60% (the
others: 10%). Building on an earlier rewrite keeps what that one cured.
"""

import argparse
import random
from statistics import mean, stdev

from experiments.simulated_world import STEADY, Rates, World, make_queries, rates_missing
from optimizer.rewriters.base import Brief
from optimizer.search.study import EDITS, Chooser, by_optuna, in_turn


def cured(seed: int, rewrites: int, choose: Chooser, suited: float) -> float:
    """The share of the original's misses that the proposal really cures."""
    rng, queries = random.Random(seed), make_queries("s0", 20)
    misses = set(rng.sample([query.text for query in queries if query.expected], 5))
    suits = rng.choice(EDITS)

    def write(skill: str, number: int, brief: Brief | None) -> Rates:
        assert brief is not None
        dice, chance = random.Random(f"{seed} {number}"), suited if brief.edit == suits else 0.1
        lucky = {text for text in sorted(misses) if dice.random() < chance}
        left = {text for text, rate in world.rates[brief.parent].items() if rate < 0.5}
        return rates_missing(queries, left - lucky, STEADY)

    world = World(seed, queries, rates_missing(queries, misses, STEADY), write)
    findings = world.search(choose=choose, rewrites=rewrites, seed=seed).findings
    if findings.verdict != "improved":
        return 0
    rates = world.rates[findings.leaders[0].texts["s0"]]
    return mean(rates[text] > 0.5 for text in misses)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=300)
    trials = parser.parse_args().trials
    print("| Kind of edit | Rewrites | In turn | optuna | Gain (95% interval) |")
    print("|---|--:|--:|--:|--:|")
    for label, suited in (("matters", 0.6), ("does not matter", 0.1)):
        for rewrites in (4, 12):
            plain = [cured(seed, rewrites, in_turn, suited) for seed in range(trials)]
            chosen = [cured(seed, rewrites, by_optuna, suited) for seed in range(trials)]
            gains = [ours - theirs for ours, theirs in zip(chosen, plain, strict=True)]
            margin = 1.96 * stdev(gains) / trials**0.5
            print(
                f"| {label} | {rewrites} | {mean(plain):.0%} | {mean(chosen):.0%} "
                f"| {100 * mean(gains):+.1f} ± {100 * margin:.1f} points |",
                flush=True,
            )


if __name__ == "__main__":
    main()
