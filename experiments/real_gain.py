"""What a default run gains on published queries that it never saw, on a host of your choice.

python -m experiments.real_gain FOLDER --host claude-code --max-cost 50

Half of each skill's labelled queries are held out. The main job gets the other half, and both texts
are then run on the held-out ones. This spends money, up to the cap, and does not ask first. The
same command goes on where a cap stopped it.
"""

import argparse
import json
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from optimizer import OptimizerError, Result, RunSpec, evaluate, optimize
from optimizer.core.query import Query
from optimizer.measure.sequential import Moves, interval
from optimizer.queries.labels import label_for
from optimizer.queries.read import read_queries
from optimizer.skills.discover import read_collection

FEWEST_OF_A_LABEL = 6
EACH_END = 0.025


class CapReachedError(Exception):
    pass


@dataclass
class Budget:
    """What is left of the caps, over all the commands of one benchmark."""

    max_runs: int | None
    max_cost: float | None

    def run(self, command, **options) -> Result:
        if any(cap is not None and cap <= 0 for cap in (self.max_runs, self.max_cost)):
            raise CapReachedError
        result = command(RunSpec(max_runs=self.max_runs, max_cost=self.max_cost, **options))
        if self.max_runs is not None:
            self.max_runs -= result.runs.launched
        if self.max_cost is not None:
            self.max_cost -= result.spend.cost or 0
        if result.status == "capped" or result.reason == "out_of_runs":
            raise CapReachedError
        return result


def halves(queries: Sequence[Query], skill: str) -> tuple[list[dict], list[dict]] | None:
    """Each has half of either label. None if there are too few."""
    given, held = [], []
    for label in (True, False):
        texts = sorted({query.text for query in queries if label_for(query, skill) is label})
        if len(texts) < FEWEST_OF_A_LABEL:
            return None
        random.Random(skill).shuffle(texts)
        rows = [{"query": text, "should_trigger": label} for text in texts]
        given += rows[::2]
        held += rows[1::2]
    return given, held


def measure(
    folder: Path, work: Path, budget: Budget, rewriter: str | None = None, **options
) -> Iterator[tuple[str, str, Moves]]:
    """Each skill's name, verdict and moves. A skill that got no diff moves no query."""
    collection = read_collection(folder)
    published = read_queries(collection, (), (), need_split=False)
    work.mkdir(parents=True, exist_ok=True)
    for number, skill in enumerate(published.targets):
        if not (split := halves(published.queries, skill)):
            continue
        given, held = (work / f"{number}-{side}.json" for side in ("given", "held-out"))
        for file, rows in zip((given, held), split, strict=True):
            file.write_text(json.dumps(rows), "utf-8")
        own = {"path": collection.by_name[skill].path, "state": work / "state.db", **options}
        tuned = budget.run(
            optimize, queries=given, rewriter=rewriter, out=work / f"{number}-tuned", **own
        )
        texts = [edit.after for edit in tuned.edits if edit.kind == "description"]
        changes = []
        if texts:
            before = budget.run(evaluate, queries=held, out=work / f"{number}-before", **own)
            after = budget.run(
                evaluate, queries=held, description=texts[0], out=work / f"{number}-after", **own
            )
            was = {row.query_id: row.passed for row in before.queries if row.passed is not None}
            answered = [row for row in after.queries if row.passed is not None]
            changes = [row.passed - was[row.query_id] for row in answered if row.query_id in was]
        compared = len(changes) if texts else len(split[1])
        yield skill, tuned.verdict, Moves(changes.count(1), changes.count(-1), compared)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="skills, with their labelled queries")
    parser.add_argument("--host", required=True)
    parser.add_argument("--rewriter", help="default: the host's own model")
    parser.add_argument("--work", type=Path, default=Path(".optimize-description/real-gain"))
    cap = parser.add_mutually_exclusive_group(required=True)
    cap.add_argument("--max-cost", type=float, help="US dollars, over all the skills")
    cap.add_argument("--max-runs", type=int)
    options = parser.parse_args(arguments)
    budget, total = Budget(options.max_runs, options.max_cost), Moves()
    print("| Skill | Verdict | Held out | Gained | Lost |\n|---|---|--:|--:|--:|")
    try:
        for skill, verdict, moves in measure(
            options.folder, options.work, budget, options.rewriter, hosts=[options.host]
        ):
            print(f"| {skill} | {verdict} | {moves.compared} | {moves.gains} | {moves.losses} |")
            total = Moves(*map(sum, zip(total, moves, strict=True)))
    except CapReachedError:
        print("\nThe cap was reached. The same command goes on with the other skills.")
    except OptimizerError as error:
        parser.exit(2, f"{error}\n")
    if not total.compared:
        parser.exit(1, f"No skill with {FEWEST_OF_A_LABEL} queries of each label was finished.\n")
    low, high = interval(total, EACH_END)
    print(
        f"\nOn {options.host}, over {total.compared} held-out queries: {100 * total.mean:+.1f} "
        f"points (95% interval {100 * low:+.1f} to {100 * high:+.1f}, if queries are independent)."
    )


if __name__ == "__main__":
    main()
