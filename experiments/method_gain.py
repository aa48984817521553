"""How much of the true gain a default run delivers, on simulated worlds, beside other searches.

python -m experiments.method_gain [--worlds 300] [--collections 10] [TABLE ...]
"""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import replace

from experiments.simulator.author import ScriptedAuthor
from experiments.simulator.peers import gepa_search, skill_creator
from experiments.simulator.situations import (
    LARGE_GAIN,
    NO_EFFECT,
    NOTHING_MISSED,
    TRADE,
    Kind,
    SituationWorld,
    Steadiness,
    on,
)
from experiments.simulator.trials import judge, ours

FIRST_SEED = 10_000
"""The constants were chosen on lower seeds."""
HOSTS: Sequence[Steadiness] = ("steady", "touchy", "flaky")
_PEERS_RUNS = 170


def _row(*cells: object) -> str:
    return f"| {' | '.join(map(str, cells))} |"


def default_run(seeds: range) -> Iterator[str]:
    yield _row("Host", "Share", "Runs", "Most", "No gain", "Harm", "Runs by step")
    for host in HOSTS:
        found = judge(ours(), on(host), seeds)
        steps = ", ".join(f"{step} {runs:.0f}" for step, runs in found.runs_by_stage.items())
        errors = f"{found.false_diffs:.1%}", f"{found.harmful_diffs:.1%}"
        yield _row(host, f"{found.share:.0%}", f"{found.runs:.0f}", found.most_runs, *errors, steps)


def other_worlds(seeds: range) -> Iterator[str]:
    yield _row("World", "Cap", "Host", "Share", "Runs", "No gain", "Harm")
    for name, kind, cap in (
        ("usual", Kind(), 150),
        ("nothing is missed", NOTHING_MISSED, None),
        ("wording has no effect", NO_EFFECT, None),
        ("every gain costs as much", TRADE, None),
        ("every gain costs as much", TRADE, 150),
    ):
        for host in HOSTS:
            found = judge(ours(max_runs=cap), on(host, kind), seeds)
            errors = f"{found.false_diffs:.1%}", f"{found.harmful_diffs:.1%}"
            yield _row(name, cap or "", host, f"{found.share:.0%}", f"{found.runs:.0f}", *errors)


def peers(seeds: range) -> Iterator[str]:
    yield _row("Search", "Host", "Share", "Runs", "Harm", "A diff where wording has no effect")
    for name, search in (
        ("--grow 0", ours(grow=0)),
        ("skill-creator's loop", skill_creator),
        ("gepa.optimize", gepa_search(_PEERS_RUNS, drafts=False)),
        ("gepa.optimize with drafts", gepa_search(_PEERS_RUNS, drafts=True)),
    ):
        for host in HOSTS:
            found, idle = (judge(search, on(host, kind), seeds) for kind in (Kind(), NO_EFFECT))
            errors = f"{found.harmful_diffs:.1%}", f"{idle.false_diffs:.1%}"
            yield _row(name, host, f"{found.share:.0%}", f"{found.runs:.0f}", *errors)


def collection(seeds: range) -> Iterator[str]:
    """40 skills on a flaky host, within 6,000 runs. Ten have a large gain."""
    yield _row("The other 30", "Large gains found", "Runs", "Collections with a false diff")
    for name, rest in (
        ("miss nothing", NOTHING_MISSED),
        ("miss some, and wording has no effect", replace(NO_EFFECT, named=(6, 7))),
    ):
        kinds = [on("flaky", LARGE_GAIN if number % 4 == 1 else rest) for number in range(40)]
        found = runs = wrong = 0
        for seed in seeds:
            world = SituationWorld(seed, kinds)
            searched = ScriptedAuthor(world).search(max_runs=6000)
            gains = [world.skills[skill].gain(text) for skill, text in searched.proposal.items()]
            found += sum(gain > 0 for gain in gains)
            wrong += any(gain <= 0 for gain in gains)
            runs += searched.runs
        count = len(seeds)
        yield _row(name, f"{found / count:.1f}", f"{runs / count:,.0f}", f"{wrong} of {count}")


def main() -> None:
    tables = {table.__name__: table for table in (default_run, other_worlds, peers, collection)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=", ".join(tables))
    parser.add_argument("--worlds", type=int, default=300)
    parser.add_argument("--collections", type=int, default=10)
    options = parser.parse_args()
    for name in options.tables or tables:
        count = options.collections if name == "collection" else options.worlds
        for line in tables[name](range(FIRST_SEED, FIRST_SEED + count)):
            print(line, flush=True)
        print()


if __name__ == "__main__":
    main()
