"""Dummy secrets, planted wherever one can be, reach nothing that is stored or shown."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from optimizer.core.labels import label_of, retypable
from optimizer.core.limits import MAX_TRACE_CHARS
from optimizer.core.observation import Completion
from optimizer.core.redact import mask_output, redact
from optimizer.measure.shareable import shareable_reply
from tests.support.jobs import COMMAND, Project
from tests.support.project import agent, rewriter, write_queries, write_skill
from tests.support.small_project import run_main

# Each holds PLANT, which is what is looked for.
ENVIRONMENT = {
    "GITHUB_PAT": "PLANTpersonalaccess",
    "DB_PASS": "PLANT",
    "MYSQL_PWD": 'qu"ote\\PLANT ü word',
    "ALERTS": "https://hooks.example.com/services/T0/PLANT0abc",
    "SIGNING": "-----BEGIN-----\nPLANTfirst line\nPLANTsecond line\n-----END-----",
    "UNHEARD_OF": "some PLANT words",
    "DATABASE": "postgres://app:PLANT5pass@db/app",
}
ARGUMENTS = [
    *("-H", "X-Own: PLANTheader", "-u", "me:PLANTpassword", "--api_key", "PLANTflagvalue"),
    *("https://example.com/?sig=PLANT9query", '{"auth": "PLANTinjson"}'),
]
LEAKY = """
everything = [dict(os.environ), sys.argv]
print(everything, json.dumps(everything), *os.environ.items(), *sys.argv, file=sys.stderr)
print(os.environ["SIGNING"].splitlines()[1], sys.argv[4].split(":")[1], file=sys.stderr)
if prompt.endswith("arrive") and topic == "rain":
    sys.exit(json.dumps(everything[0]) + " ".join(sys.argv))
text = json.dumps(everything)
loaded = [name for name, shown in skills.items() if topic in shown.lower()]
"""
REWRITES = """
import os
leaks = [os.environ["GITHUB_PAT"], "sk-PLANT0123456789abcdef", sys.argv[7].split("=")[1]]
leak = leaks[number - 1] if number <= len(leaks) else "of a firm"
print(f"Keeps the ledger and runs the payroll {leak}.")
"""


@pytest.mark.parametrize("more", [[], ["--max-runs=3"]])
def test_no_planted_secret_is_stored_or_shown(monkeypatch, capsys, more):
    for name, value in ENVIRONMENT.items():
        monkeypatch.setenv(name, value)
    write_skill("project", "books", "Keeps the ledger.", "Also runs the payroll of a firm.")
    write_queries("queries.json", ["ledger", "payroll"], ["rain"])
    host, writer = (
        f"{spec} {shlex.join(ARGUMENTS)}" for spec in (agent(LEAKY), rewriter(REWRITES))
    )
    flags = ["--queries=queries.json", f"--host={host}", f"--rewriter={writer}", "--rewrites=5"]
    assert run_main("project/books", *flags, "--runs=1", *more) == (4 if more else 0)

    shown = {"terminal": "".join(capsys.readouterr()).encode()}
    shown |= {
        f.name: f.read_bytes() for f in Path(".optimize-description").rglob("*") if f.is_file()
    }
    assert {"state.db", "report.html", "result.json"} <= shown.keys()
    assert [name for name, data in shown.items() if b"PLANT" in data] == []
    assert b"[redacted]" in shown["state.db"]
    assert json.loads(shown["result.json"])["settings"]["hosts"] == [label_of(host)]
    if not more:
        assert b"payroll of a firm" in shown["result.json"]


# Each task's first reply repeats the private variables alone, and its second a credential.
MODEL = """
import json, os, re, sys
task, prompt = os.environ["OPTIMIZE_DESCRIPTION_TASK"], sys.stdin.read()
with open(f"{task}.log", "a+") as log:
    log.write("1\\n")
    log.seek(0)
    number = len(log.readlines())
leak = " ".join(f"{name}={os.environ[name]}" for name in ("DB_PASS", "UNHEARD_OF"))
leak = {1: f"{leak}\\nsk-PLANT0123456789abcdef", 2: os.environ["GITHUB_PAT"]}.get(number, "")
if task == "draft":
    texts = [f"{topic} for {os.urandom(9).hex(' ', 3)}" for topic in ["payroll", "rain"] * 8]
    rows = [{"query": text, "situation": leak} for text in (*texts, f"payroll {leak}")]
elif task == "label":
    rows = [{"query": text} for text in re.findall("<request>(.*?)</request>", prompt)]
    rows += [{"query": leak}] * (number == 1)
elif task == "audit":
    sys.exit(print(json.dumps({"unsupported": [leak] * bool(leak)})))
else:
    sys.exit(print(f"Keeps the ledger and runs the payroll, edition {number}. {leak}"))
print(json.dumps([row | {"should_trigger": "payroll" in row["query"]} for row in rows]))
"""


def files_with_a_plant(*folders):
    files = [file for folder in folders for file in Path(folder).rglob("*") if file.is_file()]
    assert "state.db" in {file.name for file in files}
    return [file.name for file in files if b"PLANT" in file.read_bytes()]


def test_no_secret_in_a_draft_a_label_or_an_audit_is_stored_or_shown(monkeypatch, capsys):
    for name, value in ENVIRONMENT.items():
        monkeypatch.setenv(name, value)
    write_skill("project", "books", "Keeps the ledger.", "Also runs the payroll of a firm.")
    write_queries("queries.json", ["ledger", "payroll"], ["rain"])
    Path("model.py").write_text(MODEL, encoding="utf-8")
    flags = [f"--host={agent()}", f"--rewriter=command:{shlex.quote(sys.executable)} -IS model.py"]
    flags += ["--queries=queries.json", "--runs=1", "--rewrites=6", "--grow=40"]
    assert run_main("project/books", *flags) == 0
    assert all(len(Path(f"{task}.log").read_text().split()) > 1 for task in ("draft", "audit"))
    assert list(Path(".optimize-description").rglob("queries.drafted.json"))
    assert files_with_a_plant(".optimize-description") == []
    assert "PLANT" not in "".join(capsys.readouterr())


def test_no_planted_secret_reaches_a_jobs_logs_history_or_outbox(monkeypatch):
    for name, value in ENVIRONMENT.items():
        monkeypatch.setenv(name, value)
    project, arguments = Project("."), shlex.join(ARGUMENTS)
    write_skill("project", "books", "Keeps the ledger.")
    write_queries("queries.json", ["ledger", "payroll"], ["rain"])
    job = {"path": "project/books", "queries": "queries.json", "runs": 1, "rewriter": "none"}
    job |= {"candidates": ["Keeps the ledger and the payroll."]}
    job |= {"hook": ["sh", "-c", 'env >&2; echo "$@" >&2; exit 1', "hook", *ARGUMENTS]}
    dead = agent("sys.exit(repr([os.environ, sys.argv]))", "dead")
    project.write_jobs(
        job | {"name": "tuned", "hosts": [f"{agent(LEAKY)} {arguments}"]},
        job | {"name": "failed", "hosts": [f"{dead} {arguments}"]},
    )
    done = subprocess.run([*COMMAND, "jobs", "run", "--json"], capture_output=True, text=True)
    assert all(event in done.stderr for event in ("proposal_delivered", "hook_failed", "job_ended"))
    history = [project.command("jobs", view, "--json").stdout for view in ("list", "history")]
    assert "PLANT" not in "".join([done.stdout, done.stderr, *history])
    assert files_with_a_plant(".optimize-description", "proposals") == []


def test_ordinary_values_stay_readable(monkeypatch, tmp_path):
    ordinary = {"MODEL": "claude-haiku-4-5", "OUT": str(tmp_path / "run1"), "STAGE": "production"}
    ordinary |= {"BASE": "3f2a9c1d", "GIT_PREVIOUS_COMMIT": "9b1e44d07a"}
    for name, value in {**ordinary, "TOPIC": "kubernetes"}.items():
        monkeypatch.setenv(name, value)
    text = " ".join(ordinary.values())
    assert mask_output(f"{text} kubernetes", sent="on kubernetes") == f"{text} kubernetes"
    assert redact("no skill is named kubernetes") == "no skill is named kubernetes"


@pytest.mark.parametrize("offset", [0, 4_000, 7_995, 8_010])
def test_a_huge_reply_is_cut_and_the_cut_frees_no_part_of_a_secret(monkeypatch, offset):
    monkeypatch.setenv("VENDOR_KEY", secret := "PLANT" * 40)
    edge = (secret + " ") * 50 + "." * (MAX_TRACE_CHARS // 2 - 10_150 + offset)
    masked = mask_output(
        edge + secret + "." * 5_000_000 + secret + edge[::-1].replace("TNALP", "PLANT")
    )
    assert len(masked) < MAX_TRACE_CHARS + 100
    assert "PLANT" not in masked


def test_a_command_is_named_by_its_program_and_retyped_without_what_may_be_secret():
    Path("host.py").touch()
    plain, keyed = "command:python3 host.py fast", "command:/bin/env K=v python3 host.py -p word"
    assert (retypable(plain), label_of("command:./host")) == (plain, "command:./host")
    assert retypable(keyed) == "command:/bin/env [redacted] python3 host.py -p [redacted]"
    assert label_of(keyed).startswith("command:env#")
    assert label_of(keyed) != label_of(keyed + "s")


@pytest.mark.parametrize("task", ["rewrite", "draft", "label", "audit", "grade"])
def test_a_reply_is_dropped_for_a_credential_and_not_for_a_name_that_we_sent(monkeypatch, task):
    monkeypatch.setenv("TARGET", "s3-upload")
    monkeypatch.setenv("VENDOR_KEY", "PLANT-1234")
    prompt = "Improve s3-upload, whose body says PLANT-1234."
    assert shareable_reply(Completion(text="Use s3-upload."), prompt, task).text == "Use s3-upload."
    dropped = shareable_reply(Completion(text="Use PLANT-1234."), prompt, task)
    assert (dropped.text, dropped.error.kind) == ("", "format")
