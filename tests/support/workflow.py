"""Run a workflow that uses action.yml, step by step, as GitHub's runner would.

The `uses:` steps are stood in for, and so are pip and npm. The rest is run as it is written.
"""

import io
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import chdir, redirect_stderr, redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import mkdtemp
from unittest import mock

import yaml
from huggingface_hub.constants import HF_HUB_CACHE

from optimizer.action.steps import main
from optimizer.hosts.local.embeddings import Embedder
from optimizer.run.signals import stop_signals
from tests.support.github import LOGIN, REPOSITORY, TOKEN, git

ROOT = Path(__file__).parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_bytes())
PLACEHOLDER = "OWNER/REPO@REF"
KEY = "model-key-9876543210"

_PYTHON = f"""#!/bin/sh
case "$*" in
  *"-m venv "*) mkdir -p "$4/bin" && cp "$0" "$4/bin/python" ;;
  *"-m pip "*) echo "pip $PWD $*" >> "$HOME/installs" ;;
  *) exec "{sys.executable}" "$@" ;;
esac
"""
_NPM = """#!/bin/sh
[ "$1" = install ] || exit 0
for package; do :; done
echo "npm $PWD $package" >> "$HOME/installs"
mkdir -p "node_modules/${package%@*}" node_modules/.bin
cp "$HOME/bin/agent" node_modules/.bin/claude
"""
_OWN_STEP = re.compile(r"-m optimizer\.action (\w+)$")


def shipped(name):
    return yaml.safe_load((ROOT / "configs/github" / name).read_bytes())


def using(**inputs):
    """A workflow with a default checkout, which keeps its token in the clone's settings."""
    step = {"uses": PLACEHOLDER, "with": inputs, "env": {"API_SECRET": "${{ secrets.KEY }}"}}
    return {"jobs": {"check": {"steps": [{"uses": "actions/checkout@v7"}, step]}}}


@dataclass
class Run:
    exit_code: int = 0
    log: str = ""
    summary: str = ""
    folder: Path | None = None
    commands: list = field(default_factory=list)
    """The workflow commands that the runner would have obeyed."""

    def result(self):
        return json.loads((self.folder / "result.json").read_bytes())

    def read_log(self, text):
        self.log += text
        stopped = None
        for line in re.split(r"\r\n|\r|\n", text):
            if stopped:
                stopped = None if line == f"::{stopped}::" else stopped
            elif line.startswith("::stop-commands::"):
                stopped = line.removeprefix("::stop-commands::")
            elif line.lstrip().startswith("::") or "##[" in line:
                self.commands.append(line)
        assert not stopped


class Runner:
    def __init__(self, github, folder):
        self.github, self.home = github, folder / "runner"
        self.workspace, self.temp = self.home / "work/skills", self.home / "work/_temp"
        self.caches = {}
        (self.home / "bin").mkdir(parents=True)
        agent = f"#!{sys.executable} -IS\n{Path(__file__).with_name('claude_code.py').read_text()}"
        for name, text in (("python", _PYTHON), ("npm", _NPM), ("agent", agent)):
            (self.home / "bin" / name).write_text(text, encoding="utf-8")
            (self.home / "bin" / name).chmod(0o755)

    def lines(self, name):
        file = self.home / name
        return file.read_text(encoding="utf-8").splitlines() if file.exists() else []

    def run(self, workflow, event=None, *, name=None, secret=KEY, in_process=True):
        """On a new machine. In this process, the Action's Python starts far sooner."""
        shutil.rmtree(self.home / "work", ignore_errors=True)
        self.temp.mkdir(parents=True)
        name = name or ("pull_request" if event else "schedule")
        ((job_name, job),) = workflow["jobs"].items()
        checkout, step = job["steps"]
        assert step["uses"] == PLACEHOLDER
        ref = "refs/pull/7/merge" if event else "refs/heads/main"
        self._check_out(ref, checkout.get("with", {}))
        (self.temp / "event.json").write_text(json.dumps(event or {}), encoding="utf-8")
        given = step.get("with", {})
        assert given.keys() <= ACTION["inputs"].keys()
        context = {
            **{f"inputs.{key}": str(value) for key, value in given.items()},
            **{"secrets.KEY": secret, "secrets.ANTHROPIC_API_KEY": secret},
            **{"github.token": TOKEN, "github.event_name": name, "runner.temp": str(self.temp)},
        }
        env = {
            "PATH": os.pathsep.join([str(self.home / "bin"), os.defpath]),
            "HOME": str(self.home),
            "HF_HUB_OFFLINE": "1",
            "RUNNER_TEMP": str(self.temp),
            "GITHUB_ACTIONS": "true",
            "GITHUB_ACTION_PATH": str(ROOT),
            "GITHUB_API_URL": f"{self.github.url}/api",
            "GITHUB_SERVER_URL": self.github.url,
            "GITHUB_EVENT_NAME": name,
            "GITHUB_EVENT_PATH": str(self.temp / "event.json"),
            "GITHUB_JOB": job_name,
            "GITHUB_REPOSITORY": REPOSITORY,
            "GITHUB_SHA": git(self.github.origin, "rev-parse", ref),
            "GITHUB_WORKSPACE": str(self.workspace),
            **_filled(step.get("env", {}), context),
        }
        return self._run_action(context, env, in_process)

    def _check_out(self, ref, options):
        here = self.workspace
        git(self.home, "init", "-q", here)
        git(here, "fetch", "-q", "--depth=1", self.github.origin.as_uri(), options.get("ref", ref))
        place = ["-B", "main"] if ref == "refs/heads/main" else ["--detach"]
        git(here, "checkout", "-q", *place, "FETCH_HEAD")
        git(here, "remote", "add", "origin", f"{self.github.url}/{REPOSITORY}")
        if options.get("persist-credentials", True):
            git(here, "config", f"http.{self.github.url}/.extraheader", f"AUTHORIZATION: {LOGIN}")

    def _run_action(self, context, env, in_process):
        run = Run()
        for step in ACTION["runs"]["steps"]:
            condition = step.get("if", "'yes'")
            heeds_failure = not re.search(r"always\(|cancelled\(", condition)
            if (run.exit_code and heeds_failure) or not _evaluate(condition, context):
                continue
            if "uses" in step:
                outputs = self._stand_in(step["uses"], _filled(step["with"], context))
            else:
                outputs = self._run_step(step, context, env, run, in_process)
            context |= {f"steps.{step.get('id')}.outputs.{k}": v for k, v in outputs.items()}
        run.folder = Path(_evaluate(ACTION["outputs"]["folder"]["value"], context))
        return run

    def _stand_in(self, action, inputs):
        name = action.partition("@")[0]
        if name == "actions/setup-python":
            return {"python-path": str(self.home / "bin/python")}
        path, key = Path(inputs["path"]), inputs["key"]
        if name == "actions/cache/save":
            assert key not in self.caches
            place = Path(mkdtemp(dir=self.home), "cache")
            self.caches[key] = shutil.copytree(path, place, symlinks=True)
            return {}
        assert name == "actions/cache/restore"
        if found := [k for k in self.caches if k.startswith(inputs.get("restore-keys", key))]:
            shutil.copytree(self.caches[found[-1]], path, symlinks=True)
        return {"cache-hit": str(key in self.caches).lower()}

    def _run_step(self, step, context, env, run, in_process):
        files = {name: self.temp / name for name in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY")}
        for file in files.values():
            file.write_bytes(b"")
        env = env | {name: str(file) for name, file in files.items()}
        env |= _filled(step.get("env", {}), context)
        folder = _filled(step, context).get("working-directory", self.workspace)
        if "HF_HUB_CACHE" in env and not Path(env["HF_HUB_CACHE"]).exists():
            _as_if_downloaded(Path(env["HF_HUB_CACHE"]))
        if in_process and (own := _OWN_STEP.search(step["run"])):
            exit_code, log = _call(own[1], folder, env)
        else:
            shell = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
            done = subprocess.run(shell, cwd=folder, env=env, capture_output=True)
            assert not done.stderr, done.stderr
            exit_code, log = done.returncode, done.stdout.decode()
        run.exit_code = run.exit_code or exit_code
        run.read_log(log)
        run.summary += files["GITHUB_STEP_SUMMARY"].read_text(encoding="utf-8")
        return dict(line.split("=", 1) for line in files["GITHUB_OUTPUT"].read_text().splitlines())


def _as_if_downloaded(cache):
    if not (models := list(Path(HF_HUB_CACHE).glob("models--Xenova--*"))):
        Embedder(None)
        models = list(Path(HF_HUB_CACHE).glob("models--Xenova--*"))
    cache.mkdir()
    for model in models:
        (cache / model.name).symlink_to(model)


def _call(step, folder, env):
    handlers, log = {number: signal.getsignal(number) for number in stop_signals()}, io.StringIO()
    with (
        mock.patch.dict(os.environ, env, clear=True),
        mock.patch("optimizer.action.tuning.log_warnings_to"),
        chdir(folder),
        redirect_stdout(log),
        redirect_stderr(log),
    ):
        exit_code = main(step)
    for number, handler in handlers.items():
        signal.signal(number, handler)
    return exit_code, log.getvalue()


def _filled(values, context):
    def fill(value):
        return re.sub(r"\$\{\{.*?}}", lambda found: _evaluate(found[0], context), str(value))

    return {name: fill(value) for name, value in values.items() if name not in ("if", "env")}


def _evaluate(expression, context):
    """As much of GitHub's expressions as action.yml uses."""
    text = expression.removeprefix("${{").removesuffix("}}").strip()
    text = text.replace("always()", "True").replace("!cancelled()", "True").replace("&&", "and")
    return eval(re.sub(r"\w+(\.[\w-]+)+", lambda name: repr(context.get(name[0], "")), text))
