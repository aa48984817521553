import json
import runpy
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

REPOSITORY = Path(__file__).parents[1]


def validator(name):
    schema = json.loads((REPOSITORY / f"schemas/{name}.schema.json").read_bytes())
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)


def test_the_schemas_are_current():
    for file, text in runpy.run_path(REPOSITORY / "schemas/generate.py")["files"]().items():
        assert file.read_text(encoding="utf-8") == text, "run: python schemas/generate.py"


@pytest.mark.parametrize("file", ["examples/ledger/queries.json", "examples/toolkit/labels.json"])
def test_queries(file):
    rows = json.loads((REPOSITORY / file).read_bytes())
    validator("queries").validate(rows)
    assert not validator("queries").is_valid([*rows, {"query": "no label"}])


def test_run_config():
    options = tomllib.loads((REPOSITORY / "configs/run.toml").read_text(encoding="utf-8"))
    validator("run-config").validate(options)
    assert not validator("run-config").is_valid(options | {"rnus": 3})


@pytest.mark.processes
def test_a_real_result(tmp_path):
    (tmp_path / "agent.py").write_text("""print('{"loaded": ["ledger"]}')""", encoding="utf-8")
    host = f'command:"{Path(sys.executable).as_posix()}" -IS agent.py'
    command = [sys.executable, "-m", "optimizer", "evaluate", REPOSITORY / "examples/ledger"]
    command += ["--host", host, "--runs", "1", "--json"]
    result = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    validator("result").validate(result)
    assert not validator("result").is_valid(result | {"verdict": "great"})
