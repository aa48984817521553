"""Choose the method's constants with optuna, on simulated worlds, under a limit on false claims.

python -m experiments.tune_method [--trials 30] [--worlds 100]

A trial's value is the share of the gain that it delivers, less a point for each 4 runs. Its worlds
are the same in every trial, and are not those on which method_gain reports.
"""

import argparse
from dataclasses import asdict
from statistics import mean

import optuna

from experiments.simulator.situations import NO_EFFECT, NOTHING_MISSED, on
from experiments.simulator.trials import judge, ours
from optimizer.search.fresh.settings import Settings

RUNS_PER_POINT = 4
MOST_FALSE_DIFFS, MOST_MEAN_RUNS, MOST_IDLE_RUNS = 0.05, 200, 80
SPACE = {
    "first_hunt": optuna.distributions.IntDistribution(12, 24, step=4),
    "full_hunt": optuna.distributions.IntDistribution(24, 36, step=4),
    "hunt_near_misses": optuna.distributions.IntDistribution(2, 6, step=2),
    "drafted_passes": optuna.distributions.IntDistribution(2, 12, step=2),
    "tries_per_miss": optuna.distributions.IntDistribution(1, 3),
    "least_gain": optuna.distributions.FloatDistribution(0.06, 0.12, step=0.02),
    "most_sealed": optuna.distributions.IntDistribution(50, 130, step=20),
    "optimism": optuna.distributions.FloatDistribution(1, 3, step=0.5),
}


def score(trial: optuna.Trial, worlds: int) -> float:
    search = ours(settings=Settings(**trial.params))
    usual = [
        judge(search, on(host), range(start, start + worlds))
        for host, start in (("touchy", 0), ("flaky", worlds))
    ]
    few = range(worlds // 3)
    idle = judge(search, on("touchy", NOTHING_MISSED), few).runs
    false_diffs = judge(search, on("touchy", NO_EFFECT), few).false_diffs
    share, runs = mean(one.share for one in usual), mean(one.runs for one in usual)
    trial.set_constraint("false diffs", false_diffs - MOST_FALSE_DIFFS)
    trial.set_constraint("runs", max(one.runs for one in usual) - MOST_MEAN_RUNS)
    trial.set_constraint("runs where nothing is missed", idle - MOST_IDLE_RUNS)
    figures = f"{share:.1%}, {runs:.0f} runs, {idle:.0f} idle, {false_diffs:.1%} false"
    print(trial.number, figures, trial.params, flush=True)
    return 100 * share - runs / RUNS_PER_POINT


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=30)
    parser.add_argument("--worlds", type=int, default=100)
    options = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))
    study.enqueue_trial({name: asdict(Settings())[name] for name in SPACE})
    for _ in range(options.trials):
        trial = study.ask(SPACE)
        study.tell(trial, score(trial, options.worlds))
    print(f"Present settings: {study.trials[0].value:.1f}")
    print(f"Best: {study.best_value:.1f} with {study.best_params}")


if __name__ == "__main__":
    main()
