"""Does optuna's sharing of a budget lose fewer requests than an even cut? See README.md."""

import argparse
import asyncio
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from statistics import mean, stdev
from typing import ClassVar, NamedTuple
from unittest import mock

from experiments.simulator.author import ScriptedAuthor
from experiments.simulator.search import MemoryRecords
from experiments.simulator.situations import SituationWorld
from experiments.simulator.wordy import ScriptedShortener, wordy_world
from optimizer.core.collection import Candidate
from optimizer.core.query import QuerySet
from optimizer.core.spec import RunSpec
from optimizer.measure.evaluator import Evaluator
from optimizer.measure.runner import Runner
from optimizer.measure.spend import Spending
from optimizer.rewrite.brief import Brief, Rewrite
from optimizer.rewrite.local.rewriter import LocalRewriter
from optimizer.search.choose import Drafting
from optimizer.search.shorten import lengths
from optimizer.search.shorten.fit import Fitter
from optimizer.search.shorten.goal import goal_of
from optimizer.search.shorten.harm import Harm
from optimizer.search.shorten.lengths import Sharing
from optimizer.search.writer import Writer

RULES = {
    "the same share of each": Sharing(proportional=1),
    "the longest to one length": Sharing(proportional=0),
    "by risk, with fixed constants": Sharing(proportional=0.5, caution=30, foresight=0.2),
    "by risk, with optuna": None,
}


class Trial(NamedTuple):
    first_loss: float
    """Of the first cut, before any run: the share of all requests that go wrong because of it."""
    loss: float | None
    """Of the proposal; None if there is none."""
    runs: int


class RememberingRewriter(LocalRewriter):
    """Every rule asks for the same cuts, and making them is most of a trial's time."""

    known: ClassVar[dict[object, Rewrite]] = {}

    async def rewrite(self, brief: Brief) -> Rewrite:
        key = brief.parent, brief.max_chars, brief.pins, brief.training
        if key not in self.known:
            self.known[key] = await super().rewrite(brief)
        return self.known[key]


def sharing_by(rule: Sharing | None) -> AbstractContextManager[object]:
    """Put a fixed rule in the place of the optuna step."""
    if rule is None:
        return nullcontext()
    return mock.patch.object(
        lengths, "safest_sharing", lambda options, budget, risks, seed: replace(rule, risks=risks)
    )


def true_loss(world: SituationWorld, texts: Candidate) -> float:
    return -mean(one.gain(texts.get(name, one.original)) for name, one in world.skills.items())


def _fitter(world: SituationWorld, share: float, by_model: bool) -> Fitter:
    size = sum(len(slot.text) for slot in world.collection.slots)
    spec, records = RunSpec(path=Path(), total_chars=int(size * share)), MemoryRecords()
    runner = Runner(records, Spending())
    evaluator = Evaluator(
        runner, [world.host], world.collection, runs=1, threshold=0.5, repeats="until_settled"
    )
    writers = [Writer(ScriptedShortener(), "model", records, "model")] * by_model
    writers.append(Writer(RememberingRewriter(), "local", records, None))
    drafting = Drafting(ScriptedAuthor(world).draft, "model", "model") if by_model else None
    queries = QuerySet(targets=tuple(world.skills), queries=tuple(world.queries))
    return Fitter(evaluator, queries, spec, goal_of(evaluator, queries, spec), writers, drafting)


def first_loss(world: SituationWorld, share: float, by_model: bool) -> float:
    """What the first cut truly costs: the one that a run makes before it has measured any."""
    cuts: list[Candidate] = []

    async def accept(self: Fitter, texts: Candidate) -> tuple[int, Harm]:
        cuts.append(texts)
        return 0, {}

    with mock.patch.object(Fitter, "_first_harm", accept):
        asyncio.run(_fitter(world, share, by_model).run())
    return true_loss(world, cuts[0])


def trial(seed: int, skills: int, share: float, by_model: bool) -> Trial:
    world = wordy_world(seed, skills)
    fitter = _fitter(world, share, by_model)
    asyncio.run(fitter.run())
    loss = true_loss(world, fitter.texts) if fitter.outcome.proposed else None
    first = first_loss(wordy_world(seed, skills), share, by_model)
    return Trial(first, loss, fitter.evaluator.runner.counts.launched)


def rows(seeds: Sequence[int], skills: int, share: float, *, by_model: bool) -> Iterator[str]:
    found: dict[str, list[Trial]] = {}
    for name, rule in RULES.items():
        with sharing_by(rule):
            found[name] = [trial(seed, skills, share, by_model) for seed in seeds]
    *_, ours = found.values()
    for name, trials in found.items():
        more = [100 * (a.first_loss - b.first_loss) for a, b in zip(trials, ours, strict=True)]
        margin = 1.96 * stdev(more) / len(more) ** 0.5
        losses = [100 * one.loss for one in trials if one.loss is not None]
        cells = [
            "a model" if by_model else "`local`",
            f"{share:.0%}",
            name,
            f"{100 * mean(one.first_loss for one in trials):.2f}",
            "" if trials is ours else f"{mean(more):+.2f} ± {margin:.2f}",
            f"{len(losses)} of {len(trials)}",
            f"{mean(losses):.2f}" if losses else "",
            f"{mean(one.runs for one in trials):.0f}",
        ]
        yield f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=3000, help="lower seeds tuned it")
    parser.add_argument("--worlds", type=int, default=20)
    parser.add_argument("--skills", type=int, default=12)
    parser.add_argument("--shares", type=float, nargs="+", default=[0.65, 0.5])
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.worlds)
    print(
        "| Rewriter | Budget | Sharing | First cut loses | More than optuna's | Proposed "
        "| Proposal loses | Runs |\n|---|--:|---|--:|--:|--:|--:|--:|"
    )
    for by_model in (False, True):
        for share in options.shares:
            print(*rows(seeds, options.skills, share, by_model=by_model), sep="\n", flush=True)


if __name__ == "__main__":
    main()
