"""Time and memory to read and split ten times the queries.

python experiments/queries_scale.py [QUERIES]
"""

import json
import random
import string
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

from optimizer.core.collection import Collection, Skill
from optimizer.queries.read import read_queries
from optimizer.queries.split import split_queries

RANDOM = random.Random(0)
WORDS = ["".join(RANDOM.choices(string.ascii_lowercase, k=6)) for _ in range(3000)]
TEXTS = {
    "varied": lambda n: " ".join(RANDOM.choices(WORDS, k=15)),
    "templated": lambda n: f"Please reconcile the statement of account {n} against the journal",
}


def measure(folder, text, size):
    rows = [{"query": text(n), "should_trigger": n % 2 == 0} for n in range(size)]
    (folder / "q.json").write_text(json.dumps(rows), encoding="utf-8")
    skill = Skill(name="ledger", description="", path=folder / "SKILL.md")
    collection = Collection(root=folder, skills=(skill,), focus="ledger")

    def work():
        started = time.process_time()
        queries = read_queries(collection, [folder / "q.json"], (), need_split=True)
        split_queries(queries, {}, validation=0.4, seed=0)
        return time.process_time() - started

    seconds = min(work() for _ in range(3))
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak


if __name__ == "__main__":
    size = int(sys.argv[1]) if sys.argv[1:] else 10_000
    with tempfile.TemporaryDirectory() as scratch:
        for kind, text in TEXTS.items():
            small, large = (measure(Path(scratch), text, n) for n in (size // 10, size))
            print(
                f"{kind}: {size:,} queries take {large[0]:.1f} s and {large[1] / 1e6:.0f} MB, "
                f"{large[0] / small[0]:.1f}x the time and {large[1] / small[1]:.1f}x the memory "
                f"of {size // 10:,}"
            )
