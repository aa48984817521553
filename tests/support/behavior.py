"""A skill with cases, a scripted agent to work on them, and hand-made runs."""

import asyncio
import json
import shlex
import sys
import textwrap
from pathlib import Path

from optimizer.behavior.records import Assertion, Case, CaseRun, Grade
from optimizer.core.spec import RunSpec
from optimizer.run.behavior import evaluate_behavior
from optimizer.run.hooks import Hooks

EXAMPLE = Path(__file__).parents[2] / "examples" / "behavior"

_AGENT = """\
import json, os, sys, time
from pathlib import Path
request = json.load(sys.stdin)
prompt, skills = request["prompt"], request["skills"]
bodies = "".join(Path(skill["path"]).read_text(encoding="utf-8") for skill in skills)
loaded, text, tools = [skill["name"] for skill in skills], bodies, []
with open({log!r}, "a", encoding="utf-8") as log:
    log.write(json.dumps({{**request, "cwd": os.getcwd()}}) + "\\n")
{code}
print(json.dumps({{"loaded": loaded, "text": text, "tools": tools}}))
"""


def command(script):
    return "command:" + shlex.join([sys.executable, "-S", str(script)])


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def write_skill(folder, body, name="ledger", description="Keep the books."):
    write(folder / "SKILL.md", f"---\nname: {name}\ndescription: {description}\n---\n{body}\n")
    return folder


def read_json(path):
    return json.loads(Path(path).read_text(encoding="utf-8"))


def contains(value, **more):
    return {"type": "contains", "value": value, **more}


class Project:
    """The skill `ledger`, whose body says NEW. By default its agent replies with what it loads."""

    def __init__(self, root):
        self.root, self.out = root, root / "out"
        self.skill = write_skill(root / "skills" / "ledger", "Say NEW.")
        self.host = self.agent()
        self.cases([contains("NEW")])

    def agent(self, code="", name="agent"):
        """`code` may change `text`, `loaded` and `tools`, given `prompt`, `skills` and `bodies`."""
        source = _AGENT.format(log=str(self.root / "requests.log"), code=textwrap.dedent(code))
        return command(write(self.root / f"{name}.py", source))

    def cases(self, *cases, folder=None):
        """Each case is its assertions, or its fields."""
        rows = [
            {"id": number, "prompt": f"Task {number}"}
            | (case if isinstance(case, dict) else {"assertions": case})
            for number, case in enumerate(cases, 1)
        ]
        file = (folder or self.skill) / "evals" / "evals.json"
        return write(file, json.dumps({"evals": rows}))

    @property
    def requests(self):
        log = self.root / "requests.log"
        lines = log.read_text(encoding="utf-8").splitlines() if log.exists() else []
        return [json.loads(line) for line in lines]

    def run(self, hooks=None, **options):
        usual = {"path": self.skill, "hosts": [self.host], "out": self.out, "runs": 1}
        spec = RunSpec(**usual | {"state": self.root / "state.db"} | options)
        return asyncio.run(evaluate_behavior(spec, hooks or Hooks()))


def outcomes(result, arm="with_change"):
    return [grade.outcome for run in result.case_runs if run.arm == arm for grade in run.grades]


CASE = Case(
    id="1",
    name="1",
    prompt="Task",
    assertions=(
        Assertion(text="follows", type="sentence", signal="uptake"),
        Assertion(text="is right", type="sentence"),
    ),
)


def made_runs(arm, *patterns, host="agent", case="1", **fields):
    """A run of CASE for each pattern: `pf` passes uptake and fails the result; `e` is an error."""
    names = {"p": "pass", "f": "fail", "e": "error"}
    return [
        CaseRun(
            case=case,
            arm=arm,
            host=host,
            number=number,
            grades=[
                Grade(text=each.text, signal=each.signal, outcome=names[letter], evidence="")
                for each, letter in zip(CASE.assertions, pattern, strict=True)
            ],
            **{"triggered": None if arm == "without_change" else True, **fields},
        )
        for number, pattern in enumerate(patterns, 1)
    ]
