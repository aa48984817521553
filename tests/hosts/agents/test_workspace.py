import subprocess
from pathlib import Path

import pytest

from optimizer.core.errors import InputError
from optimizer.core.spec import RunSpec
from optimizer.hosts.agents.workspace import workspace_files


@pytest.mark.parametrize("repository", [False, True])
def test_only_the_project_itself_is_copied(tmp_path, repository):
    project = tmp_path / "app"
    wanted = ["src/main.py", "CLAUDE.md", ".claude/rules/style.md", "src/café.txt"]
    unwanted = [
        *(".env", ".mcp.json", "web/.claude/settings.json", "node_modules/x/index.js"),
        *("skills/ledger/SKILL.md", "skills/ledger/notes.md", "eval_queries.json", "labels.csv"),
        *("out/result.json", "runs.db-wal"),
    ]
    for name in (*wanted, *unwanted, "build/big.bin", "../private.txt"):
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).touch()
    (project / "cases.yaml").write_text("- {query: Sow, should_trigger: true}\n", "utf-8")
    (project / "link.txt").symlink_to(tmp_path / "private.txt")
    if repository:
        subprocess.run(["git", "init", "-q", project], check=True)
        (project / ".git/info/exclude").write_text("build/\n", "utf-8")
    ours = {"queries": project / "labels.csv", "out": project / "out", "state": project / "runs.db"}
    files = workspace_files(RunSpec(path=Path(), workspace=project, **ours))
    assert set(files) == {*wanted, *([] if repository else ["build/big.bin"])}


def test_a_missing_or_huge_workspace_is_refused(tmp_path):
    with pytest.raises(InputError, match="not a folder"):
        workspace_files(RunSpec(path=Path(), workspace=tmp_path / "absent"))
    with (tmp_path / "sparse.bin").open("wb") as file:
        file.truncate(201_000_000)
    with pytest.raises(InputError, match="200 MB"):
        workspace_files(RunSpec(path=Path(), workspace=tmp_path))
