"""Time `check` on a folder of skills against its floor. The target is at most 3x.

    python experiments/check_speed.py CATALOG

The floor is starting Python, importing the command-line libraries (typer, rich, pydantic, yaml)
and parsing the same frontmatter with the C loader. The two are run in turn, and medians compared.
"""

import argparse
import re
import statistics
import subprocess
import sys
import time
from pathlib import Path

TARGET = 3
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


def run(*arguments: str) -> tuple[float, str]:
    start = time.perf_counter()
    done = subprocess.run([sys.executable, *arguments], capture_output=True, encoding="utf-8")
    # Exit 1 is a finding, unless it comes with a traceback.
    if done.returncode > 1 or "Traceback" in done.stderr:
        sys.exit(done.stderr)
    return time.perf_counter() - start, done.stderr


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("catalog", type=Path, help="a folder of skills")
    parser.add_argument("--repeats", type=int, default=9)
    options = parser.parse_args()
    floor = ("-c", FLOOR, str(options.catalog))
    check = ("-c", CHECK, "check", str(options.catalog))

    _, imports = run("-X", "importtime", *check)  # This also warms the caches.
    heavy = sorted(set(re.findall(r"\| +(\w+)$", imports, re.MULTILINE)).intersection(HEAVY))
    pairs = [(run(*floor)[0], run(*check)[0]) for _ in range(options.repeats)]
    floor_time, check_time = map(statistics.median, zip(*pairs, strict=True))
    ratio = check_time / floor_time

    print(f"skills: {len(list(options.catalog.rglob('SKILL.md')))}")
    print(f"floor: {floor_time:.3f} s; check: {check_time:.3f} s; ratio: {ratio:.2f}")
    print(f"heavy libraries imported: {', '.join(heavy) or 'none'}")
    sys.exit(bool(heavy) or ratio > TARGET)


if __name__ == "__main__":
    main()
