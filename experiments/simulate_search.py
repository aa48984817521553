"""Simulate the search beside the fixed protocol: false claims, power and runs.

python -m experiments.simulate_search [--trials 500] [--plot docs/simulation.png]
"""

import argparse
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import mean
from typing import Any, NamedTuple

from experiments.simulated_world import FLAKY, STEADY, fixed_protocol_leader, scenario
from optimizer.search.study import in_turn

HOSTS = {"steady": STEADY, "flaky": FLAKY}
REWRITES = {
    "same": ("all equal to the original", {"kind": "same"}),
    "shuffled": ("equal on average", {"kind": "shuffled", "test": 20}),
    "large": ("one cures 80% of misses", {"kind": "gain", "fixes": 0.8}),
    "medium": ("one cures 40% of misses", {"kind": "gain", "fixes": 0.4}),
    "small": ("one cures 20% of misses", {"kind": "gain", "fixes": 0.2}),
}


class Cell(NamedTuple):
    rewrites: str
    host: str
    queries: int
    candidates: int


class Row(NamedTuple):
    cell: Cell
    improved: float
    unseen: float
    found: float
    runs: float
    fixed_names: float
    fixed_runs: float


def cells() -> Iterator[Cell]:
    for rewrites in REWRITES:
        for host in HOSTS:
            yield Cell(rewrites, host, 20, 4)
            if rewrites in ("same", "shuffled", "large"):
                yield Cell(rewrites, host, 20, 20)
            yield Cell(rewrites, host, 60, 4)


def simulate(cell: Cell, trials: int) -> Row:
    settings: dict[str, Any] = dict(REWRITES[cell.rewrites][1])
    settings |= {"host": HOSTS[cell.host], "size": cell.queries, "rewrites": cell.candidates}
    outcomes = []
    for seed in range(trials):
        # These rewrites do not depend on how they are asked for, so optuna has nothing to learn.
        world = scenario(seed, **settings)
        raced = world.search(choose=in_turn, rewrites=cell.candidates)
        findings, improved = raced.findings, raced.findings.verdict == "improved"
        texts = [text for entry in findings.leaders for text in entry.texts.values()]
        real_gain = any(
            sum(world.rates[text].values()) > sum(map(world.original.get, world.rates[text])) + 0.1
            for text in texts
        )
        outcomes.append(
            (
                improved,
                improved and findings.unseen,
                improved and real_gain,
                raced.meter.runner.counts.launched,
                fixed_protocol_leader(scenario(seed, **settings), cell.candidates) is not None,
                3 * cell.queries * (1 + cell.candidates),
            )
        )
    return Row(cell, *(mean(map(float, column)) for column in zip(*outcomes, strict=True)))


def line(row: Row) -> str:
    cell = row.cell
    claimed = row.improved if cell.rewrites in ("same", "shuffled") else row.found
    unseen = f"{row.unseen:.1%}" if cell.rewrites == "shuffled" else ""
    return (
        f"| {REWRITES[cell.rewrites][0]} | {cell.host} | {cell.queries} | {cell.candidates} "
        f"| {claimed:.1%} | {unseen} | {row.runs:.0f} | {row.fixed_names:.1%} "
        f"| {row.fixed_runs:,.0f} |"
    )


def plot(rows: list[Row], file: Path) -> None:
    import matplotlib

    matplotlib.use("Agg")
    from matplotlib import pyplot

    figure, (left, right) = pyplot.subplots(1, 2, figsize=(10, 3.6), layout="constrained")
    same = [row for row in rows if row.cell.rewrites == "same"]
    gain = [row for row in rows if row.cell.rewrites == "large"]
    panels = (
        (
            left,
            same,
            "Winner claimed when no rewrite is better (%)",
            "improved",
            "fixed_names",
            100,
        ),
        (right, gain, "Runs when one rewrite is better", "runs", "fixed_runs", 1),
    )
    for axes, shown, title, ours, theirs, scale in panels:
        places = range(len(shown))
        for shift, column, label, colour in (
            (-0.2, theirs, "fixed protocol", "#b0b6bf"),
            (0.2, ours, "raced and confirmed", "#1f6feb"),
        ):
            values = [getattr(row, column) * scale for row in shown]
            bars = axes.barh([p + shift for p in places], values, 0.4, label=label, color=colour)
            axes.bar_label(bars, fmt="%.1f" if scale > 1 else "%.0f", fontsize=8, padding=2)
        names = [f"{c.host}, {c.queries} queries, {c.candidates} rewrites" for c, *_ in shown]
        axes.set_yticks(places, names, fontsize=8)
        axes.invert_yaxis()
        axes.margins(x=0.12)
        axes.set_title(title, fontsize=10)
    figure.legend(*left.get_legend_handles_labels(), loc="outside lower center", ncols=2)
    figure.suptitle("Simulated hosts", fontsize=11)
    figure.savefig(file, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=500)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--plot", type=Path)
    args = parser.parse_args()
    print(
        "| Rewrites | Host | Queries | Candidates | `improved` | On unseen | Runs "
        "| Fixed: names a winner | Fixed: runs |\n|---|---|--:|--:|--:|--:|--:|--:|--:|"
    )
    rows, every = [], list(cells())
    with ProcessPoolExecutor(args.workers) as pool:
        for row in pool.map(simulate, every, [args.trials] * len(every)):
            print(line(row), flush=True)
            rows.append(row)
    if args.plot:
        plot(rows, args.plot)


if __name__ == "__main__":
    main()
