"""What the default run gains on queries that it never saw. The judge is `local`, a proxy.

    python experiments/local_gain.py CORPUS [--show]

Each skill's queries are dealt into three folds. A run gets two, and its proposal is scored on the
third: once from the published description, and once from that cut to its first three words.
"""

import argparse
import asyncio
import json
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
from local_corpus import published_sets

from optimizer import InputError, RunSpec, optimize
from optimizer.hosts.local import choice as local_choice
from optimizer.hosts.local.host import LocalHost

FOLDS = 3
VAGUE_WORDS = 3
FILLER = {"use", "this", "skill", "should", "be", "used", "when", "whenever", "the", "user", "to"}


def vague(description):
    words = [word for word in description.split() if word.lower() not in FILLER]
    return " ".join(words[:VAGUE_WORDS]).strip(',.:;"—*') + "."


def proposal(labelled, description, queries):
    """The description after a default run on these queries."""
    skill = labelled.skill
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / skill.name
        folder.mkdir()
        head = f"name: {skill.name}\ndescription: {json.dumps(description, ensure_ascii=False)}"
        (folder / "SKILL.md").write_text(f"---\n{head}\n---\n{skill.body}", encoding="utf-8")
        rows = [{"query": query, "should_trigger": label} for query, label in queries]
        (folder / "queries.json").write_text(json.dumps(rows), encoding="utf-8")
        spec = RunSpec(path=folder, out=Path(scratch, "out"), state=Path(scratch, "state.db"))
        try:
            edits = optimize(spec).edits
        except InputError as error:
            print(f"{skill.name}: counted as unchanged: {error}")
            return description
    return edits[0].after if edits else description


async def right_answers(host, labelled, description, queries):
    skill = labelled.skill.model_copy(update={"description": description, "when_to_use": ""})
    collection = labelled._replace(skill=skill).among("alone", ())
    return sum(
        [
            (skill.name in (await host.observe(collection, q)).loaded) == label
            for q, label in queries
        ]
    )


def change(counts, before, after):
    """In points, with a 95% interval from resampling the skills."""
    draws = np.random.default_rng(0).integers(len(counts), size=(2000, len(counts)))
    gains, sizes = counts[:, after] - counts[:, before], counts[:, 0]
    low, high = np.percentile(100 * gains[draws].sum(1) / sizes[draws].sum(1), [2.5, 97.5])
    return f"{100 * gains.sum() / sizes.sum():+.1f} points ({low:+.1f} to {high:+.1f})"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--show", action="store_true", help="print each proposal")
    arguments = parser.parse_args()
    # One loaded model for all 270 runs. That saves minutes and changes no answer.
    local_choice.Embedder = cache(local_choice.Embedder)
    host = LocalHost(RunSpec(path=Path()))
    rows, proposed = [], {"published": [], "vague": []}
    for labelled in published_sets(arguments.corpus):
        ordered = sorted(labelled.queries, key=lambda row: row[1])
        published = labelled.skill.description
        row = np.zeros(5, int)
        for fold in range(FOLDS):
            unseen = ordered[fold::FOLDS]
            seen = [query for index, query in enumerate(ordered) if index % FOLDS != fold]
            texts = []
            for kind, start in (("published", published), ("vague", vague(published))):
                texts += [start, proposal(labelled, start, seen)]
                if texts[-1] != start:
                    proposed[kind].append(labelled.skill.name)
                    if arguments.show:
                        print(f"{labelled.skill.name}, {kind}: {texts[-1]}", flush=True)
            scores = [asyncio.run(right_answers(host, labelled, t, unseen)) for t in texts]
            row += [len(unseen), *scores]
        rows.append(row)
    counts = np.array(rows)
    _, *rates = counts.sum(0) / counts[:, 0].sum()
    for (kind, names), column in zip(proposed.items(), (1, 3), strict=True):
        print(
            f"{kind}: a diff in {len(names)} of {FOLDS * len(rows)} runs "
            f"({len(set(names))} skills); unseen queries right "
            f"{rates[column - 1]:.1%} to {rates[column]:.1%}, "
            f"{change(counts, column, column + 1)}"
        )
    print(f"Share of the loss restored: {(rates[3] - rates[2]) / (rates[0] - rates[2]):.0%}")


if __name__ == "__main__":
    main()
