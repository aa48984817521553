"""Read published query files, and compare the labels with their known counts.

python experiments/queries_formats.py CORPUS
"""

import json
import sys
from pathlib import Path

from optimizer.core.collection import Collection, Skill
from optimizer.queries.read import read_queries


def is_right(file, known):
    if "per_skill" in known:
        counts = {name: tuple(pair.values()) for name, pair in known["per_skill"].items()}
    else:
        counts = {known.get("skill", "the-skill"): (known["positive"], known["negative"])}
    skills = [Skill(name=name, description="", path=file / name / "SKILL.md") for name in counts]
    collection = Collection(root=file, skills=tuple(skills))
    queries = read_queries(collection, [file], (), need_split=False).queries
    return counts == {
        name: (sum(name in q.expected for q in queries), sum(name in q.forbidden for q in queries))
        for name in counts
    }


if __name__ == "__main__":
    folder = Path(sys.argv[1]).absolute() / "formats"
    expected = json.loads((folder / "expected.json").read_bytes())
    wrong = [name for name, known in expected.items() if not is_right(folder / name, known)]
    print(f"{len(expected) - len(wrong)} of {len(expected)} formats give their labels", *wrong)
    sys.exit(bool(wrong))
