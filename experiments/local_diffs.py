"""Run the command on every skill of the corpus, with its catalog as company, and print the diffs.

    python experiments/local_diffs.py CORPUS [--command PATH_TO_OPTIMIZE_DESCRIPTION]

It works on a copy, and fails if a run fails, changes a file or writes a diff that git refuses.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path


def run(folder, *argv):
    finished = subprocess.run(argv, cwd=folder, capture_output=True, encoding="utf-8")
    if finished.returncode:
        sys.exit(f"{' '.join(map(str, argv))}: exit {finished.returncode}\n{finished.stderr}")
    return finished.stdout


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--command", default=Path(sys.executable).with_name("optimize-description"))
    arguments = parser.parse_args()
    catalog = arguments.corpus.resolve() / "catalog"
    verdicts = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch)
        shutil.copytree(arguments.corpus / "skills", copy / "skills")
        run(copy, "git", "init")
        run(copy, "git", "add", ".")
        untouched = run(copy, "git", "status", "--porcelain")
        for file in sorted(copy.glob("skills/*/*/SKILL.md")):
            result = json.loads(
                run(copy, arguments.command, file.parent, "--catalog", catalog, "--json")
            )
            verdicts[result["verdict"]] += 1
            print(f"{file.parent.name}: {result['verdict']}", flush=True)
            if run(copy, "git", "status", "--porcelain") != untouched:
                sys.exit(f"{file.parent.name}: the run changed a file")
            if result["edits"]:
                run(copy, "git", "apply", "--check", Path(result["folder"], "proposed.diff"))
            for edit in result["edits"]:
                print(f"  - {edit['before']}\n  + {edit['after']}")
    print(dict(verdicts))


if __name__ == "__main__":
    main()
