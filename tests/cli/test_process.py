"""The command as a real process: signals, terminals, pipes and locales."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.small_project import calls, write_project

pytestmark = pytest.mark.processes

pty = pytest.importorskip("pty")
PATIENCE = 120


@pytest.fixture
def command(tmp_path):
    flags = write_project(tmp_path)
    return [sys.executable, "-m", "optimizer", "evaluate", "books", *flags, "--runs=1", "--out=run"]


def saved_result():
    return json.loads(Path("run/result.json").read_bytes())


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_exits_130_with_a_partial_result(command, tmp_path, stop):
    Path("slow").touch()
    process = subprocess.Popen(
        [*command, "--json", "--concurrency=1"], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )
    deadline = time.monotonic() + PATIENCE
    while calls(tmp_path) < 5 and process.poll() is None and time.monotonic() < deadline:
        time.sleep(0.05)
    process.send_signal(stop)
    process.send_signal(stop)  # as `timeout` does
    out, err = process.communicate(timeout=PATIENCE)

    assert process.returncode == 130
    assert b"Traceback" not in err
    assert json.loads(out) == saved_result()
    assert saved_result()["status"] == "interrupted"
    assert sum(row["runs"] for row in saved_result()["queries"]) == 4


def at_a_terminal(command, answer):
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    process = subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=environment)
    os.close(theirs)
    screen, answered = b"", False
    with suppress(OSError), os.fdopen(ours, "r+b", buffering=0) as terminal:
        while chunk := terminal.read(4096):
            screen += chunk
            if b"[y/N]" in screen and not answered:
                answered = True
                terminal.write(answer) if answer else process.send_signal(signal.SIGINT)
    return process.wait(PATIENCE), screen.decode()


@pytest.mark.parametrize(
    ("answer", "exit_code", "runs"),
    [(b"y\n", 0, 7), (b"\n", 0, 0), (None, 130, 0)],
    ids=["yes", "no", "ctrl-c"],
)
def test_at_a_terminal_a_paid_run_asks_once(command, tmp_path, answer, exit_code, runs):
    code, screen = at_a_terminal([*command, "--run-cost=0.5"], answer)
    assert "$3.50" in screen.partition("[y/N]")[0]
    assert (screen.count("[y/N]"), code, calls(tmp_path)) == (1, exit_code, runs)
    assert "Traceback" not in screen


@pytest.mark.parametrize(
    ("redirection", "answer", "runs"), [("2>&1 | tee log", b"n\n", 0), (">log 2>&1", b"y\n", 7)]
)
def test_the_question_reaches_the_terminal_wherever_the_output_goes(
    command, tmp_path, redirection, answer, runs
):
    line = f"{shlex.join(command)} --run-cost=0.5 {redirection}"
    code, screen = at_a_terminal(["sh", "-c", line], answer)
    assert re.search(r"Go ahead, for .*\$3\.50.*\? \[y/N\]", screen)
    assert "Who pays" in Path("log").read_text(encoding="utf-8")
    assert (code, calls(tmp_path)) == (0, runs)


def test_yes_skips_the_question(command, tmp_path):
    code, screen = at_a_terminal([*command, "--run-cost=0.5", "--yes"], b"n\n")
    assert ("[y/N]" in screen, code, calls(tmp_path)) == (False, 0, 7)


def test_a_closed_pipe_changes_neither_the_run_nor_its_exit_code(command):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(command, stdout=writer, stderr=writer, timeout=PATIENCE)
    os.close(writer)
    assert (done.returncode, saved_result()["status"]) == (0, "finished")


def test_an_ascii_locale_without_a_terminal_gets_a_plain_report_and_no_question(command):
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = subprocess.run(
        [*command, "--run-cost=0.5", "--description", "Führt das ledger."],
        env=os.environ | ascii_only,
        input=b"n\n",
        capture_output=True,
        timeout=PATIENCE,
    )
    assert done.returncode == 0
    assert b"reconcile M\\xe4rz" in done.stdout
    assert b"\x1b" not in done.stdout + done.stderr
    assert saved_result()["skills"] == {"books": "Führt das ledger."}
    assert "对账" in Path("run/report.html").read_text(encoding="utf-8")
