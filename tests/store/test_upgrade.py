"""What release 0.1.0 stored opens whole."""

import json
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from optimizer import RunSpec, evaluate
from optimizer.core.result import Result, Trace
from tests.support.small_project import run_main

RELEASED = Path(__file__).parents[1] / "fixtures/0.1.0"
BETTER = "Use for invoice and payroll work."


@pytest.fixture(autouse=True)
def project(tmp_path):
    shutil.copytree(RELEASED, tmp_path, dirs_exist_ok=True)
    subprocess.run(["git", "init", "-q"], check=True)
    Path("agent.sh").chmod(0o755)
    for file in tmp_path.rglob("*.json"):
        file.write_bytes(file.read_bytes().replace(b"/project", tmp_path.as_posix().encode()))
    with closing(sqlite3.connect("state.db", isolation_level=None)) as state:
        for table, column in {
            "job_runs": "record",
            "proposals": "record",
            "jobs": "memory",
        }.items():
            moved = f"UPDATE {table} SET {column} = replace({column}, '/project', ?)"
            state.execute(moved, [tmp_path.as_posix()])
    Path(".optimize-description").mkdir()
    Path("state.db").rename(".optimize-description/state.db")


def assert_within(old, new):
    """Keys may have been added, and nothing else has changed."""
    if isinstance(old, dict):
        for key, value in old.items():
            assert_within(value, new[key])
    elif isinstance(old, list):
        for pair in zip(old, new, strict=True):
            assert_within(*pair)
    else:
        assert old == new


def printed_json(capsys, *arguments):
    capsys.readouterr()
    assert run_main(*arguments, "--json") == 0
    return json.loads(capsys.readouterr().out)


def test_a_runs_folder_is_read_without_loss():
    files = {Path("run/result.json"): Result} | dict.fromkeys(Path("run/traces").iterdir(), Trace)
    assert len(files) == 9
    for file, record in files.items():
        written = file.read_bytes()
        again = record.model_validate_json(written).model_dump_json()
        assert_within(json.loads(written), json.loads(again))


@pytest.mark.parametrize("folder", ["run", "proposals/*"])
def test_its_proposal_is_applied(folder):
    assert run_main("apply", str(next(Path().glob(folder)))) == 0
    assert BETTER in Path("ledger/SKILL.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("description", [None, BETTER])
def test_stored_runs_are_reused_and_the_folder_may_be_written_again(description):
    result = evaluate(
        RunSpec(
            path="ledger",
            queries="queries.json",
            hosts=["command:./agent.sh fast"],
            description=description,
            runs=2,
            out="run",
        )
    )
    assert (result.runs.launched, result.runs.reused) == (0, 16)


def test_the_jobs_history_is_shown_as_it_was_and_goes_on(capsys):
    history = json.loads(Path("history.json").read_bytes())
    assert_within(history, printed_json(capsys, "jobs", "history"))
    assert run_main("jobs", "list") == 0
    assert "improved" in capsys.readouterr().out

    (proposal,) = Path("proposals").iterdir()
    assert run_main("jobs", "run") == 0
    assert len(printed_json(capsys, "jobs", "history")["runs"]) == 3
    assert list(Path("proposals").iterdir()) == [proposal]
    assert run_main("jobs", "decline", str(proposal)) == 0
    assert (proposal / "declined.diff").exists()
