"""How often `--gate no-worse` catches a loss or a theft, or fails a harmless edit, and its cost."""

import argparse
from statistics import mean

from experiments.simulator.change import Noise, harmless, loses_half, takes_half, trial

FIRST_SEED = 1000  # the rules were chosen on lower ones
HOSTS = {
    "steady, 95%/20%": Noise("steady", 0.95, 0.2),
    "flaky, 95%/20%": Noise("flaky", 0.95, 0.2),
    "flaky, 80%/20%": Noise("flaky", 0.8, 0.2),
    "flaky, 70%/30%": Noise("flaky", 0.7, 0.3),
    "touchy, 95%/20%": Noise("touchy", 0.95, 0.2),
}
# Each with the share of the trials that it gets: many edits make a long trial.
CHANGES = {
    "One skill loses half of its positives": (loses_half, 1),
    "One harmless edit": (harmless(1), 1),
    "Harmless edits of all 40 skills": (harmless(40), 0.1),
    "An edited skill takes half of a neighbour's": (takes_half(is_new=False), 0.25),
    "A new skill with no queries does": (takes_half(is_new=True), 0.25),
    "It does so with no word in common": (takes_half(is_new=True, word="synonym"), 0.25),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=200)
    trials = parser.parse_args().trials
    print(f"| Change | Trials | {' | '.join(HOSTS)} |\n|---|--:|{'--:|' * len(HOSTS)}")
    for name, (edit, share) in CHANGES.items():
        seeds, cells = range(FIRST_SEED, FIRST_SEED + round(trials * share)), []
        for noise in HOSTS.values():
            verdicts = [trial(seed, noise, edit) for seed in seeds]
            failed = mean(bool(verdict.at_fault) for verdict in verdicts)
            cells.append(f"{failed:.1%}, {mean(verdict.runs for verdict in verdicts):.0f} runs")
        print(f"| {name} | {len(seeds)} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
