"""A folder of skills, queries and a jobs file, with a host whose calls can be counted."""

import json
import random
import shlex
import subprocess
import sys
from contextlib import chdir, redirect_stderr, redirect_stdout
from io import StringIO
from pathlib import Path

from experiments.simulator.host import SimulatedHost
from optimizer.core.observation import Observation, RunError, Usage
from optimizer.jobs.job_file import read_job_file
from optimizer.jobs.worker import open_worker
from optimizer.run.hooks import Hooks
from tests.support.small_project import run_main

COMMAND = [sys.executable, "-c", "from optimizer.cli.main import main; main()"]
AGENT = "command:" + shlex.join(["sh", str(Path(__file__).with_name("keyword_agent.sh"))])
HOOK = ["sh", "-c", 'echo "$OPTIMIZE_DESCRIPTION_EVENT $0" >> hook.log']

ORIGINAL = "Use for invoice work."
BETTER = "Use for invoice and payroll work."
POSITIVES = [
    "Send an invoice to the bakery",
    "Run payroll before Friday",
    "Which invoice is overdue?",
    "Add the new hire to payroll",
    "Void last month's duplicate invoice",
    "Why did payroll withhold so much tax?",
    "Chase that unpaid invoice from March",
    "Export payroll totals for the auditor",
    "Put VAT on this invoice",
    "Fix a bonus missing from payroll",
]
NEGATIVES = [
    "Book a table for six",
    "Translate this letter into Dutch",
    "What is the weather in Oslo?",
    "Resize these holiday photos",
    "Explain how vaccines work",
    "Plan a walking tour of Rome",
    "Write a limerick about cats",
    "Debug my failing unit test",
    "Suggest a film for tonight",
    "Convert five miles to kilometres",
]


class KeywordHost(SimulatedHost):
    """The keyword agent in this process. It errs with a chance that `slips` gives by prompt."""

    def __init__(self, seed=0, slips=None, cost=None):
        super().__init__(self._answer, cost=cost)
        self.keywords = ["invoice", "payroll"]
        self.slips = slips or {}
        self.model = None
        self.calls = 0
        self.before_call = lambda: None
        self.fails = lambda: False
        self._random = random.Random(seed)

    def _answer(self, collection, prompt, earlier):
        self.before_call()
        self.calls += 1
        if self.fails():
            return Observation(error=RunError(kind="crash", message="out of order"))
        skill = collection.skills[0]
        loads = any(word in prompt.lower() and word in skill.description for word in self.keywords)
        loads ^= self._random.random() < self.slips.get(prompt, 0)
        usage = Usage(cost=self.cost)
        return Observation(
            loaded=(skill.name,) * loads, model=self.model, usage=usage, trace=prompt
        )


class Project:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.config = self.folder / "jobs.toml"
        self.folder.mkdir(parents=True, exist_ok=True)
        self.hooks = Hooks()
        self.set_agent()

    def simulate(self, host):
        """Turns that are taken in this process ask `host` in place of the keyword agent."""
        self.hooks = Hooks(hosts={AGENT: host})
        return host

    def set_agent(self, seconds=0):
        (self.folder / "agent.settings").write_text(f"seconds={seconds}\n", encoding="utf-8")

    def add_job(self, name="ledger", **keys):
        """Write a skill of this name, and return the table of a job that can improve it."""
        self.write_skill(name)
        rows = [
            {
                "query": text,
                "should_trigger": texts is POSITIVES,
                "split": "train" if number < 6 else "validation",
            }
            for texts in (POSITIVES, NEGATIVES)
            for number, text in enumerate(texts)
        ]
        (self.folder / name / "queries.json").write_text(json.dumps(rows), encoding="utf-8")
        return {
            "name": name,
            "path": f"{name}/skills/{name}",
            "queries": f"{name}/queries.json",
            "hosts": [AGENT],
            "rewriter": "none",
            "candidates": [BETTER],
            **keys,
        }

    def write_skill(self, name="ledger", description=ORIGINAL, body="Keep the books."):
        file = self.skill_file(name)
        file.parent.mkdir(parents=True, exist_ok=True)
        text = f"---\nname: {name}\ndescription: {description}\n---\n{body}\n"
        file.write_text(text, encoding="utf-8")

    def skill_file(self, name="ledger"):
        return self.folder / name / "skills" / name / "SKILL.md"

    def write_jobs(self, *jobs, **top):
        def lines(table):
            return [f"{key} = {json.dumps(value)}" for key, value in table.items()]

        text = lines(top) + [line for job in jobs for line in ("[[job]]", *lines(job))]
        self.config.write_text("\n".join(text), encoding="utf-8")

    def run(self, name="ledger", **options):
        """One turn of one job, in this process."""
        file = read_job_file(self.config)
        with open_worker(file, self.hooks) as worker:
            return worker.run_job(file.jobs[name], **options)

    def command(self, *arguments):
        """In this process, which saves the seconds that imports take."""
        argv = [*map(str, arguments), "--config", str(self.config)]
        out, err = StringIO(), StringIO()
        with chdir(self.folder), redirect_stdout(out), redirect_stderr(err):
            code = run_main(*argv)
        return subprocess.CompletedProcess(argv, code, out.getvalue(), err.getvalue())

    def calls(self):
        return self._lines("calls.log")

    def hook_calls(self):
        return [tuple(line.split(" ", 1)) for line in self._lines("hook.log")]

    def diffs(self):
        return sorted((self.folder / "proposals").rglob("proposed.diff"))

    def _lines(self, name):
        file = self.folder / name
        return file.read_text(encoding="utf-8").splitlines() if file.exists() else []
