import json
import subprocess
from pathlib import Path

import pytest

from tests.support.small_project import run_main

SKILLS = {
    "ledger": "description: Keeps the books. Posts invoices and reconciles bank statements.",
    "slides": "description: Builds presentation decks.",
    "deploy": "description: Ships a release.\ndisable-model-invocation: true",
}


@pytest.fixture
def project(tmp_path, monkeypatch):
    root = tmp_path / "my_project"
    for name, fields in SKILLS.items():
        (root / ".claude/skills" / name).mkdir(parents=True)
        text = f"---\nname: {name}\n{fields}\n---\nDo the work.\n"
        (root / ".claude/skills" / name / "SKILL.md").write_text(text, encoding="utf-8")
    subprocess.run(["git", "init", "-q", root], check=True)
    monkeypatch.chdir(root)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    return Path.cwd()


@pytest.fixture
def transcripts(project, capsys):
    """Runs the command, and adds `counts` and `rows` to its JSON in a form easy to compare."""

    def run(*flags):
        assert run_main("transcripts", ".claude/skills", "--json", *map(str, flags)) == 0
        found = json.loads(capsys.readouterr().out)
        counts = {skill["name"]: (skill["loads"], skill["by_hand"]) for skill in found["skills"]}
        rows = {row["query"]: (row["skill"], row["evidence"]) for row in found["queries"]}
        return found | {"counts": counts, "rows": rows}

    return run
