"""`--gate no-worse` on `local`, for edits of public skills that have labels.

The folder holds one folder for each collection.
"""

import argparse
import asyncio
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from experiments.simulator.change import judge_change
from experiments.simulator.search import MemoryRecords
from optimizer.change.baseline import all_queries
from optimizer.change.labels import join_labels
from optimizer.core.collection import Collection, Slot
from optimizer.core.spec import RunSpec
from optimizer.hosts.local.host import LocalHost
from optimizer.skills.discover import read_collection
from optimizer.skills.edit import with_candidate


def changes(old: Collection, slot: Slot) -> Iterator[tuple[str, Collection]]:
    text, sentences = slot.text, slot.text.rstrip(".").split(". ")
    edits = {
        "A sentence that says nothing is added": f"{text} See the instructions for details.",
        "Three words are put in front": f"In this repository: {text}",
        "The last sentence comes first": ". ".join([sentences[-1], *sentences[:-1]]) + ".",
        '"and" becomes "&"': text.replace(" and ", " & "),
        'It becomes "Helper for the team."': "Helper for the team.",
    }
    for name, edited in edits.items():
        if edited != text:
            yield name, with_candidate(old, {slot.id: edited})
    update = {"name": "team-helper", "folder": "", "description": text[: len(text) // 2]}
    thief = old.by_name[slot.skill].model_copy(update={**update, "header": None, "body": ""})
    yield "A new skill copies half of it", old.model_copy(update={"skills": (*old.skills, thief)})


def without(collection: Collection, slot: Slot) -> Collection:
    skills = tuple(skill for skill in collection.skills if skill.name != slot.skill)
    return collection.model_copy(update={"skills": skills})


async def measure(folder: Path) -> None:
    host, failed = LocalHost(RunSpec(path=folder)), defaultdict[str, list[bool]](list)
    for path in sorted(filter(Path.is_dir, folder.iterdir())):
        old, records = read_collection(path), MemoryRecords()
        read = all_queries(old, (), ())
        labels = join_labels(read.queries, read.queries, {})
        for slot in old.slots:
            if slot.kind == "description" and slot.skill in read.targets:
                for name, new in changes(old, slot):
                    verdict = await judge_change(host, old, new, labels, records)
                    failed[name].append(bool(verdict.at_fault))
                if len(read.targets) > 1:
                    verdict = await judge_change(host, without(old, slot), old, labels, records)
                    failed["The skill is new, as published"].append(bool(verdict.at_fault))
    print("| Change to a description | Fails |\n|---|--:|")
    for name, outcomes in failed.items():
        print(f"| {name} | {sum(outcomes)} of {len(outcomes)} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    asyncio.run(measure(parser.parse_args().folder))
