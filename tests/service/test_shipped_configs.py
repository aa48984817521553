"""The workflows and the example jobs files."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from optimizer.service.job_file import read_job_file
from tests.support.jobs import BETTER, Project
from tests.support.simulated_host import SimulatedHost

ROOT = Path(__file__).parents[2]
CONFIGS = ROOT / "configs"

# Stands in for GitHub: it remembers one pull request, whose state the test can change.
GH = """#!/bin/sh
case "$1 $2" in
  "pr list") cat ../pull-request 2>/dev/null || true ;;
  "pr create") echo OPEN > ../pull-request; cat "$8" >> ../bodies; echo "$4" >> ../branches ;;
esac
"""


def program(name):
    search = os.pathsep.join([str(ROOT / ".tools" / "bin"), os.environ["PATH"]])
    return shutil.which(name, path=search) or pytest.skip(f"{name} is not installed")


def test_the_workflows_pass_actionlint():
    workflows = sorted(CONFIGS.glob("github/*.yml"))
    assert len(workflows) == 2
    done = subprocess.run([program("actionlint"), *workflows], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("eol", ["lf", "crlf"])
def test_the_scheduled_workflow_opens_one_pull_request_and_declines_a_closed_one(tmp_path, eol):
    steps = yaml.safe_load((CONFIGS / "github/tune.yml").read_bytes())["jobs"]["tune"]["steps"]
    scripts = {step["name"].split()[0]: step["run"] for step in steps if "run" in step}
    (tmp_path / "gh").write_text(GH, encoding="utf-8")
    (tmp_path / "gh").chmod(0o755)
    search = os.pathsep.join([str(tmp_path), str(Path(sys.executable).parent), os.defpath])
    project = Project(tmp_path / "checkout")
    project.write_jobs(project.add_job())

    def shell(script):
        argv, env = [program("bash"), "-ec", script], {"PATH": search, "HOME": str(tmp_path)}
        return subprocess.check_output(argv, cwd=project.folder, env=env, encoding="utf-8")

    shell(
        "git init -q --bare ../origin; git init -q -b main; git remote add origin ../origin; "
        f"echo '*.md text eol={eol}' > .gitattributes; "
        "git add .; git -c user.name=Test -c user.email=test@example.invalid commit -qm First; "
        "rm -r ledger; git checkout -q ledger"
    )
    with SimulatedHost():
        folder = Path(project.run().proposal)
    for step in ("Decline", "Open", "Decline", "Open"):
        shell(scripts[step])
    (branch,) = (tmp_path / "branches").read_text(encoding="utf-8").split()
    assert BETTER in shell(f"git -C ../origin show {branch}:ledger/skills/ledger/SKILL.md")
    assert (tmp_path / "bodies").read_bytes() == (folder / "summary.md").read_bytes()
    assert project.diffs()

    (tmp_path / "pull-request").write_text("CLOSED", encoding="utf-8")
    shell(scripts["Decline"])
    assert (folder / "declined.diff").exists()


@pytest.mark.parametrize("name", ["jobs.toml", "jobs-team.toml"])
def test_the_example_jobs_files_are_valid(name):
    jobs = read_job_file(CONFIGS / name).select([])
    assert all(job.schedule and (job.git or job.spec.path.exists()) for job in jobs)
