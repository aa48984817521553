"""action.yml and the workflows, as text."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from optimizer.action.agents import missing_key
from optimizer.action.tasks import ActionInputs
from optimizer.core.backends import AGENTS, BACKENDS
from optimizer.hosts.factory import agent_class
from tests.support.workflow import ACTION, PLACEHOLDER, ROOT

STEPS = ACTION["runs"]["steps"]
WORKFLOWS = [ROOT / "configs/github/evaluate.yml", ROOT / "configs/github/tune.yml"]


def actionlint(*workflows):
    search = os.pathsep.join([str(ROOT / ".tools/bin"), os.environ["PATH"]])
    program = shutil.which("actionlint", path=search) or pytest.skip("actionlint is not installed")
    for folder in (".git", ".github/workflows"):
        Path(folder).mkdir(parents=True, exist_ok=True)
    shutil.copy(ROOT / "action.yml", ".")
    for number, text in enumerate(workflows):
        Path(f".github/workflows/{number}.yml").write_text(text.replace(PLACEHOLDER, "./"))
    return subprocess.run([program], capture_output=True, text=True)


def test_the_workflows_and_the_actions_steps_pass_actionlint():
    # actionlint reads no composite steps, so they are shown to it as those of a workflow.
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    job = {"runs-on": "ubuntu-latest", "steps": STEPS}
    steps = json.dumps({"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"action": job}})
    workflows = [file.read_text(encoding="utf-8") for file in WORKFLOWS]
    done = actionlint(steps, *workflows)
    assert done.returncode == 0, done.stdout
    assert (
        'input "job" is not defined' in actionlint(workflows[1].replace("{jobs:", "{job:")).stdout
    )


def test_the_manual_shows_the_shipped_workflows():
    shown = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/ci.md").read_text("utf-8"), re.S)
    for file in WORKFLOWS:
        assert re.sub(r"(?m)^#.*\n", "", file.read_text(encoding="utf-8")) in shown


def test_no_expression_stands_in_a_script_and_other_actions_are_pinned():
    assert not [step for step in STEPS if "${{" in step.get("run", "")]
    assert all(re.search("@[0-9a-f]{40}$", step["uses"]) for step in STEPS if "uses" in step)


def test_the_token_is_given_to_two_steps():
    given = [step["name"] for step in STEPS if re.search(r"\.token\b", json.dumps(step))]
    assert given == ["Read the inputs", "Report"]


def test_every_input_is_read():
    passed = next(step["env"] for step in STEPS if step.get("id") == "prepare")
    assert {name.replace("-", "_") for name in ACTION["inputs"]} == ActionInputs.model_fields.keys()
    for name in ACTION["inputs"]:
        assert passed[f"INPUT_{name.upper().replace('-', '_')}"] == f"${{{{ inputs.{name} }}}}"


@pytest.mark.parametrize("kind", AGENTS)
def test_the_version_that_is_installed_is_the_one_that_is_tested(kind):
    tested = json.loads((ROOT / "tests/support/package.json").read_bytes())["dependencies"]
    assert agent_class(kind).tested_versions[0] == tested[agent_class(kind).package]


@pytest.mark.parametrize("kind", sorted(BACKENDS.keys() - {"local", "command"}))
def test_every_paid_host_is_known_to_lack_its_key(kind, monkeypatch):
    monkeypatch.setattr(os, "environ", {"ANTHROPIC_API_KEY": "", "OPENAI_API_KEY": " "})
    assert missing_key(f"{kind}:model")
