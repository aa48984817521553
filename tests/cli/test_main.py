import os
import subprocess
import sys
from importlib.metadata import version

import pytest

from optimizer.cli.flags import FLAGS
from optimizer.cli.main import COMMANDS
from optimizer.config import RunSpec
from tests.support.small_project import run_main

HEAVY = {"dspy", "anthropic", "openai", "optuna", "sklearn", "onnxruntime", "numpy"}
HEAVY |= {"sqlalchemy", "dbos", "jinja2"}


def test_help_imports_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "optimizer", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & HEAVY
    assert all(word in done.stdout for word in (*COMMANDS, "Examples:", "--max-cost"))


def test_version(capsys):
    assert run_main("--version") == 0
    assert capsys.readouterr().out == f"optimize-description {version('description-optimizer')}\n"


def test_every_option_of_the_main_job_has_a_flag():
    behavior_only = {"cases", "grader", "inline", "allow_shell", "gate", "skill_creator_names"}
    assert RunSpec.model_fields.keys() - FLAGS.keys() <= {"path", "cwd", *behavior_only}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("books --runs 0", "--runs should be greater than or equal to 1, not 0"),
        ("--runs 0 books", "--runs should be"),
        ("--skill evaluate --runs=0 books", "--runs should be"),
        ("--json evaluate books --fail-under 80", "--fail-under should be less than or equal to 1"),
        ("books --runs many", "Invalid value for '--runs'"),
        ("books --treshold 1", "--threshold"),
        ("books --host claude", "--host: 'claude' is not known"),
        ("books --price sonnet", "--price: 'sonnet' is not MODEL=IN,OUT"),
        ("evalute books", "Did you mean 'evaluate'?"),
        ("--json", "PATH is missing"),
        ("--config nowhere.toml", "nowhere.toml: there is no such file"),
        ("nowhere", "nowhere"),
        ("apply nowhere", "nowhere"),
        ("books --num-workers 0", "--num-workers should be"),
        ("books --skill-path other", "--skill-path and PATH set the same thing"),
        ("books --max-iterations 0", "--max-iterations should be at least 1"),
        ("--skill-path . --eval-set q.json", "--eval-set reports on one skill"),
    ],
)
def test_bad_usage_exits_2_with_one_message_on_stderr(capsys, line, message):
    assert run_main(*line.split()) == 2
    printed = capsys.readouterr()
    assert message in printed.err
    assert printed.err.lower().count("error:") == 1
    assert printed.out == ""


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("ev", "evaluate"),
        ("--max-c", "--max-cost"),
        ("books --ho", "--host"),
        ("apply --s", "--skill"),
    ],
)
def test_the_shell_completes_commands_and_flags(typed, offered):
    asking = {
        "_OPTIMIZE_DESCRIPTION_COMPLETE": "complete_bash",
        "COMP_WORDS": f"optimize-description {typed}",
        "COMP_CWORD": str(len(typed.split())),
    }
    command = [sys.executable, "-m", "optimizer"]
    done = subprocess.run(command, env=os.environ | asking, capture_output=True, text=True)
    assert offered in done.stdout.split()
