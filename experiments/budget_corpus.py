"""The rules of budget_sharing.py on published descriptions, with `local` as the judge."""

import argparse
import asyncio
import random
from collections.abc import Mapping, Sequence
from pathlib import Path

from experiments.budget_sharing import RULES, RememberingRewriter, sharing_by
from experiments.local_corpus import published_sets
from experiments.simulator.search import MemoryRecords, collection_of
from optimizer.core.collection import Collection
from optimizer.core.query import Query, QuerySet
from optimizer.core.spec import RunSpec
from optimizer.hosts.base import Host
from optimizer.hosts.factory import open_host
from optimizer.measure.evaluator import Evaluator
from optimizer.measure.runner import Runner
from optimizer.measure.spend import Spending
from optimizer.search.shorten.goal import goal_of
from optimizer.search.shorten.texts import Cutter
from optimizer.search.writer import Writer


async def loading(host: Host, skills: Collection, unseen: Mapping[str, Sequence[str]]) -> set[str]:
    """The unseen queries that load their skill."""
    return {
        f"{name} {text}"
        for name, texts in unseen.items()
        for text in texts
        if name in (await host.observe(skills, text)).loaded
    }


async def compare(corpus: Path, share: float) -> None:
    sets = {one.skill.name: one for one in published_sets(corpus)}
    originals = {name: one.skill.description for name, one in sets.items()}
    collection, records = collection_of(originals), MemoryRecords()
    spec = RunSpec(path=Path(), total_chars=int(share * sum(map(len, originals.values()))))
    host = await open_host("local", spec)
    runner = Runner(records, Spending())
    evaluator = Evaluator(runner, [host], collection, runs=1, threshold=0.5, repeats="all")
    goal = goal_of(evaluator, QuerySet(targets=tuple(sets), queries=()), spec)
    writers = [Writer(RememberingRewriter(), "local", records, None)]
    wanted = {name: [text for text, label in one.queries if label] for name, one in sets.items()}
    for texts in wanted.values():
        random.Random(0).shuffle(texts)

    loaded, lost, gained = 0, dict.fromkeys(RULES, 0), dict.fromkeys(RULES, 0)
    for half in (0, 1):
        training = {
            name: [Query(id=t, text=t, expected=frozenset([name])) for t in texts[half::2]]
            for name, texts in wanted.items()
        }
        unseen = {name: texts[1 - half :: 2] for name, texts in wanted.items()}
        before = await loading(host, collection, unseen)
        loaded += len(before)
        for name, rule in RULES.items():
            cutter = Cutter(collection, spec, goal, writers, training, {})
            with sharing_by(rule):
                await cutter.share_out()
            after = await loading(host, collection_of(originals | {**await cutter.texts()}), unseen)
            lost[name] += len(before - after)
            gained[name] += len(after - before)
    print(f"| Sharing | Lost, of {loaded} | Gained |\n|---|--:|--:|")
    for name in RULES:
        print(f"| {name} | {lost[name]} | {gained[name]} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--share", type=float, default=0.7)
    options = parser.parse_args()
    asyncio.run(compare(options.corpus, options.share))


if __name__ == "__main__":
    main()
