"""A small project on disk, with an agent that loads a skill if it shares a word with the prompt."""

import json
import shlex
import sys
from pathlib import Path
from unittest import mock

from optimizer.cli.main import main

ORIGINAL = "Keeps the ledger of a small firm."
BETTER = "Keeps the ledger of a small firm. Use to reconcile accounts."

_AGENT = """
import json, pathlib, re, sys, time
request = json.load(sys.stdin)
with open("calls", "a") as calls:
    calls.write(".")
if pathlib.Path("broken").exists():
    sys.exit("the agent is down")
if pathlib.Path("slow").exists() and pathlib.Path("calls").stat().st_size > 4:
    time.sleep(120)
def words(text):
    return set(re.findall(r"\\w{6,}", text.lower()))
asked = words(request["prompt"])
loaded = [skill["name"] for skill in request["skills"] if asked & words(skill["description"])]
print(json.dumps({"loaded": loaded}))
"""
_QUERIES = [
    ("post this refund to the ledger", True, "train"),
    ("reconcile März for Müller 对账", True, "train"),
    ("write a haiku about rain", False, "train"),
    ("rename my git branch", False, "train"),
    ("my ledger is off by a cent", True, "validation"),
    ("can you reconcile the card statement", True, "validation"),
    ("plan a trip to Lisbon", False, "validation"),
]


def write_project(folder: Path) -> list[str]:
    """Returns the flags that name its queries and its agent."""
    (folder / "books").mkdir()
    skill = f"---\nname: books\ndescription: {ORIGINAL}\n---\nPost and reconcile accounts.\n"
    (folder / "books/SKILL.md").write_text(skill, encoding="utf-8")
    rows = [dict(zip(("query", "should_trigger", "split"), row, strict=True)) for row in _QUERIES]
    (folder / "queries.json").write_text(json.dumps(rows), encoding="utf-8")
    (folder / "agent.py").write_text(_AGENT, encoding="utf-8")
    host = "command:" + shlex.join([sys.executable, "-IS", "agent.py"])
    return ["--queries", "queries.json", "--host", host]


def calls(folder: Path) -> int:
    return (folder / "calls").stat().st_size if (folder / "calls").exists() else 0


def run_main(*arguments: str) -> int:
    """Run the command in this process, and return its exit code."""
    with mock.patch.object(sys, "argv", ["optimize-description", *arguments]):
        try:
            main()
        except SystemExit as stop:
            return stop.code
    raise AssertionError("the command always exits")
