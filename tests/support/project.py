"""Skills on disk, with a `command:` agent and rewriter whose behaviour a test scripts."""

import json
import shlex
import subprocess
import sys
import textwrap
from pathlib import Path

from optimizer import RunSpec

# A prompt's first word is its topic. A skill loads if its description has that word.
BY_TOPIC = "loaded = [name for name, text in skills.items() if topic in text.lower()]"

_AGENT = """
import json, os, sys, time
request = json.load(sys.stdin)
prompt, text = request["prompt"], ""
topic = prompt.split()[0].lower()
skills = {{skill["name"]: skill["description"] for skill in request["skills"]}}
paths = {{skill["name"]: skill["path"] for skill in request["skills"]}}
with open({log!r}, "a", encoding="utf-8") as log:
    log.write(json.dumps([prompt, skills]) + "\\n")
if prompt.startswith("Use the "):
    topic = skills[prompt.split()[2]].lower()
{decide}
print(json.dumps({{"loaded": loaded, "text": text}}))
"""
_REWRITER = """
import json, os, sys
prompt = sys.stdin.read()
if os.environ["OPTIMIZE_DESCRIPTION_TASK"] != "rewrite":
    sys.exit(print("It only rewrites."))
with open("briefs.log", "a+", encoding="utf-8") as log:
    log.write(json.dumps(prompt) + "\\n")
    log.seek(0)
    number = len(log.readlines())
{write}
"""
_ENDINGS = (
    "for last quarter before the auditors arrive",
    "because my colleague left things half done",
    "using the spreadsheet that I sent yesterday",
    "quickly, since a customer is waiting on the phone",
    "and explain each step to a beginner",
    "without touching anything in production",
)


def write_skill(folder, name, description, body="Does the work.", extra=""):
    file = Path(folder, name, "SKILL.md")
    file.parent.mkdir(parents=True, exist_ok=True)
    text = f"---\nname: {name}\ndescription: {description}\n{extra}---\n{body}\n"
    file.write_text(text, encoding="utf-8")
    return file.parent


def rows(topic, train=2, validation=2, test=0, **label):
    splits = ["train"] * train + ["validation"] * validation + ["test"] * test
    return [
        {"query": f"{topic} {ending}", "split": split, **label}
        for split, ending in zip(splits, _ENDINGS, strict=False)
    ]


def write_queries(file, positives=(), negatives=(), **sizes):
    found = [row for topic in positives for row in rows(topic, **sizes, should_trigger=True)]
    found += [row for topic in negatives for row in rows(topic, **sizes, should_trigger=False)]
    Path(file).write_text(json.dumps(found), encoding="utf-8")
    return found


def _command(name, source):
    Path(f"{name}.py").write_text(source, encoding="utf-8")
    return "command:" + shlex.join([sys.executable, "-IS", f"{name}.py"])


def agent(decide=BY_TOPIC, name="agent"):
    return _command(name, _AGENT.format(decide=textwrap.dedent(decide), log=f"{name}.log"))


def rewriter(write):
    return _command("rewriter", _REWRITER.format(write=textwrap.dedent(write)))


def logged(name="agent"):
    file = Path(f"{name}.log")
    lines = file.read_text(encoding="utf-8").splitlines() if file.exists() else []
    return [json.loads(line) for line in lines]


def spec(path, decide=BY_TOPIC, **options):
    return RunSpec(
        path=path, **{"hosts": [agent(decide)], "rewriter": "none", "runs": 1, **options}
    )


def git(*arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    subprocess.run(["git", *identity, *map(str, arguments)], check=True, capture_output=True)
