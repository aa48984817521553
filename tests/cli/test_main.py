import os
import re
import subprocess
import sys
from importlib.metadata import version

import pytest

from optimizer.cli.flags import FLAGS
from optimizer.cli.main import COMMANDS
from optimizer.core.spec import RunSpec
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


@pytest.mark.parametrize("command", ["", *(name for name in COMMANDS if name != "jobs")])
def test_help_fits_sixty_lines(command, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    assert run_main(*command.split(), "--help") == 0
    assert len(capsys.readouterr().out.splitlines()) <= 60


def test_help_shows_a_dozen_options_and_help_all_shows_every_field(capsys):
    def shown(*words):
        assert run_main(*words) == 0
        return set(re.findall(r"^  (--[\w-]+)", capsys.readouterr().out, re.M))

    assert len(shown("--help") - {"--help-all"}) == 12
    assert shown("--help-all") >= shown("books", "--help-all") > shown("--help") - {"--help-all"}
    every = set().union(*(shown(command, "--help-all") for command in COMMANDS))
    fields = RunSpec.model_fields.keys() - {"path", "cwd"}
    assert {FLAGS[name].flag for name in fields} <= every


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
        ("evaluate books --gate no-worse", "Write --gate no-worse --baseline GIT_REF"),
        ("evaluate books --gate improved --baseline main", "Write --gate no-worse"),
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
