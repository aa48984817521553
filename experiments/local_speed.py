"""A warm default run against its floor, and ten times the skills and queries against one time.

    python experiments/local_speed.py CORPUS [--skills 20] [--repeats 3]

The floor imports the modules that the run imported and embeds each distinct description,
candidate and query once. Every run has a new database, so none reuses an observation.
"""

import argparse
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from local_corpus import catalog_skills

from optimizer.skills.discover import read_collection

QUERIES_PER_SKILL = 20
RUN = """
import atexit, json, pathlib, sys
atexit.register(lambda: pathlib.Path("modules.json").write_text(json.dumps(list(sys.modules))))
from optimizer.cli.main import main
main()
"""
FLOOR = """
import importlib, json, os, pathlib
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
for name in json.loads(pathlib.Path("modules.json").read_text()):
    try:
        importlib.import_module(name)
    except ImportError:  # extension modules register names that cannot be imported
        pass
from optimizer.hosts.local.embeddings import Embedder
embedder = Embedder(None)
for text in json.loads(pathlib.Path("texts.json").read_text()):
    embedder.embed(text)
"""


def measure(folder, *argv):
    """Seconds and peak megabytes of one Python process."""
    start = time.perf_counter()
    with (folder / "log.txt").open("wb") as log:
        process = subprocess.Popen([sys.executable, *argv], cwd=folder, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit((folder / "log.txt").read_text(encoding="utf-8"))
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def run_and_floor(path, catalogs, repeats):
    """The quickest of several, taken in turns so that both meet the same load."""
    runs, floors = [], []
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            options = [word for catalog in catalogs for word in ("--catalog", catalog)]
            runs.append(measure(folder, "-c", RUN, path, *options, "--out", "out"))
            result = json.loads((folder / "out" / "result.json").read_bytes())
            skills = read_collection(path, catalogs=catalogs).by_name.values()
            texts = {skill.full_text for skill in skills}
            texts |= {row["query"] for row in result["queries"]}
            texts |= {text for one in result["candidates"] for text in one["texts"].values()}
            (folder / "texts.json").write_text(json.dumps(sorted(texts)), encoding="utf-8")
            floors.append(measure(folder, "-c", FLOOR))
    return min(runs), min(floors)


def write_collection(folder, skills):
    """Real skills, with made-up queries: half from a skill's own words, half from another's."""
    rng = random.Random(0)
    words = [re.findall(r"[A-Za-z]{3,}", f"{skill.description} {skill.body}") for skill in skills]
    for number, skill in enumerate(skills):
        others = words[:number] + words[number + 1 :]
        rows = []
        for index in range(QUERIES_PER_SKILL):
            source = words[number] if index % 2 else rng.choice(others)
            query = "Help me to " + " ".join(rng.choices(source, k=12))
            rows.append({"query": query, "should_trigger": bool(index % 2)})
        home = folder / skill.name
        home.mkdir(parents=True)
        (home / "SKILL.md").write_bytes(skill.path.read_bytes())
        (home / "queries.json").write_text(json.dumps(rows), encoding="utf-8")


def show(title, run, floor):
    print(
        f"{title}: {run[0]:.1f} s, {run[1]:.0f} MB; "
        f"floor {floor[0]:.1f} s; {run[0] / floor[0]:.2f}x its floor",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--skills", type=int, default=20, help="in the smaller collection")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    corpus = arguments.corpus.resolve()
    one = next(corpus.glob("skills/*/deliver-edge-cases"))
    show("One skill", *run_and_floor(one, [], arguments.repeats))
    show("One skill in the catalog", *run_and_floor(one, [corpus / "catalog"], arguments.repeats))

    skills = [skill for skill in catalog_skills(corpus) if not skill.manual_only]
    sized = []
    for size in (arguments.skills, 10 * arguments.skills):
        with tempfile.TemporaryDirectory() as scratch:
            write_collection(Path(scratch), random.Random(0).sample(skills, size))
            run, floor = run_and_floor(Path(scratch), [], arguments.repeats)
        show(f"{size} skills, {size * QUERIES_PER_SKILL} queries", run, floor)
        sized.append(run)
    slower, larger = (large / small for small, large in zip(*sized, strict=True))
    print(f"10x the input: {slower:.1f}x the time, {larger:.1f}x the memory")


if __name__ == "__main__":
    main()
