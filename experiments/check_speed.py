"""Time `check` against its floor, and on ten times the files.

    python experiments/check_speed.py CATALOG

The floor is starting Python, importing the command-line libraries (typer, rich, pydantic, yaml)
and parsing the same frontmatter with the C loader. The larger folder holds ten renamed copies of
each skill. All are run in turn, and medians of CPU time compared. It fails past 3 times the floor,
or past 10 times the time.
"""

import argparse
import os
import re
import statistics
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

TIMES_THE_FLOOR = 3
COPIES = 10
HEAVY = ("anthropic", "dbos", "dspy", "numpy", "onnxruntime", "openai", "optuna", "sklearn")
CHECK = "from optimizer.cli.main import main; main()"
FLOOR = """
import sys, pathlib, rich.console, typer, yaml
from pydantic import BaseModel
for file in pathlib.Path(sys.argv[1]).rglob("SKILL.md"):
    try:
        yaml.load(file.read_text("utf-8").split("\\n---", 1)[0], yaml.CSafeLoader)
    except yaml.YAMLError:
        pass
"""


def children_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system


def run(*arguments: str) -> tuple[float, str]:
    start = children_seconds()
    done = subprocess.run([sys.executable, *arguments], capture_output=True, encoding="utf-8")
    # Exit 1 is a finding, unless it comes with a traceback.
    if done.returncode > 1 or "Traceback" in done.stderr:
        sys.exit(done.stderr)
    return children_seconds() - start, done.stderr


def multiply(files: list[Path], folder: Path) -> None:
    for number, file in enumerate(files * COPIES):
        name = f"{file.parent.name[:50]}-{number}".encode()
        copy = folder / name.decode() / "SKILL.md"
        copy.parent.mkdir()
        copy.write_bytes(re.sub(rb"(?m)^name:.*", b"name: " + name, file.read_bytes(), count=1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("catalog", type=Path, help="a folder of skills")
    parser.add_argument("--repeats", type=int, default=9)
    options = parser.parse_args()
    files = sorted(options.catalog.rglob("SKILL.md"))
    check = ("-c", CHECK, "check", str(options.catalog))

    _, imports = run("-X", "importtime", *check)  # This also warms the caches.
    heavy = sorted(set(re.findall(r"\| +(\w+)$", imports, re.MULTILINE)).intersection(HEAVY))
    with TemporaryDirectory() as larger:
        multiply(files, Path(larger))
        commands = (("-c", FLOOR, str(options.catalog)), check, ("-c", CHECK, "check", larger))
        rounds = [[run(*command)[0] for command in commands] for _ in range(options.repeats)]
    floor, usual, large = map(statistics.median, zip(*rounds, strict=True))

    print(f"{len(files)} skills: floor {floor:.2f} s, check {usual:.2f} s, {usual / floor:.2f}x")
    print(f"{len(files) * COPIES} skills: check {large:.2f} s, {large / usual:.2f}x")
    print(f"heavy libraries imported: {', '.join(heavy) or 'none'}")
    sys.exit(bool(heavy) or usual > TIMES_THE_FLOOR * floor or large > COPIES * usual)


if __name__ == "__main__":
    main()
