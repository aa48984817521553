"""The command as a real process, and its report in a real browser."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.support.behavior import EXAMPLE, command, contains, outcomes, read_json, write
from tests.support.small_project import run_main

PATIENCE = 120
HOSTILE = "</pre><script>document.title='owned'</script><img src=x>[red]\x1b[2J\u202e Grüße"


def line(*words):
    return [sys.executable, "-m", "optimizer", "behavior", *map(str, words)]


def behavior(*words, **env):
    return subprocess.run(line(*words), capture_output=True, env=os.environ | env, timeout=PATIENCE)


def test_the_example_from_a_config_file(tmp_path, capsys):
    shutil.copytree(EXAMPLE, tmp_path / "project")
    settings = {"path": "backup-job", "baseline": "backup-job/evals/old", "gate": "improved"}
    settings["hosts"] = [command("agent.py")]
    text = "".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items())
    assert run_main("behavior", f"--config={write(tmp_path / 'project/run.toml', text)}") == 0
    printed = capsys.readouterr().out
    assert "Gate passed. The change beats its baseline" in printed
    assert any("--keep-days" in row and "--retention-days" in row for row in printed.splitlines())
    assert Path(".optimize-description/behavior/backup-job/iteration-1/report.html").is_file()
    assert Path(".optimize-description/.gitignore").is_file()


def test_json_alone_is_on_stdout_and_a_failed_gate_exits_1(project, capsys):
    flags = ["--host", project.host, "--runs=1", "--gate=improved", "--json"]
    code = run_main("behavior", str(project.skill), *flags)
    result = json.loads(capsys.readouterr().out)
    assert (code, result["gate_passed"]) == (1, False)
    assert result == read_json(Path(result["folder"], "result.json"))


def test_bad_input_is_one_message(project):
    done = behavior(project.skill, "--host", project.host, "--gate=sometimes")
    assert (done.returncode, done.stdout) == (2, b"")
    assert done.stderr.startswith(b"error: --gate should be") and done.stderr.count(b"\n") == 1


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
@pytest.mark.processes
def test_a_stopped_evaluation_repeats_no_finished_run(project, stop):
    hold = write(project.root / "hold", "")
    project.agent(f"""
        Path("made.txt").write_text(bodies)
        calls = len(Path({str(project.root / "requests.log")!r}).read_text().splitlines())
        while calls == 4 and os.path.exists({str(hold)!r}): time.sleep(0.05)
    """)
    project.cases([contains("NEW", file="made.txt")])
    words = [project.skill, "--host", project.host, "--concurrency=1", "--state=state.db"]
    (project.root / "tmp").mkdir()  # a kill leaves the workspace in flight behind
    env = os.environ | {"TMPDIR": str(project.root / "tmp")}
    process = subprocess.Popen(line(*words), env=env, stdout=subprocess.DEVNULL)
    try:
        deadline = time.monotonic() + PATIENCE
        while len(project.requests) < 4 and time.monotonic() < deadline:
            time.sleep(0.05)
        process.send_signal(stop)
        assert process.wait(PATIENCE) == (130 if stop == signal.SIGINT else -stop)
    finally:
        process.kill()
        hold.unlink()

    result = project.run(runs=3)
    assert (result.runs.reused, result.runs.launched) == (3, 3)
    assert outcomes(result) + outcomes(result, "without_change") == ["pass"] * 3 + ["fail"] * 3


def test_hostile_text_stays_text_under_an_ascii_locale(project, browser):
    project.agent("""
        text = prompt
        Path(os.fsdecode("<img src=x>é.txt".encode())).write_text(prompt, encoding="utf-8")
    """)
    case = {"id": "<b>é#1", "name": HOSTILE, "prompt": HOSTILE, "expected_output": HOSTILE}
    assertions = [contains(HOSTILE), {"type": "file_exists", "value": "*é.txt"}]
    project.cases(case | {"assertions": assertions})
    write(project.out / "iteration-1/feedback.json", json.dumps({HOSTILE: HOSTILE, "x": HOSTILE}))
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = behavior(project.skill, "--host", project.host, "--out=out", "--runs=2", **ascii_only)
    assert done.returncode == 0, done.stderr
    assert b"\x1b" not in done.stdout + done.stderr and b"[red]" in done.stdout
    folder = project.out / "iteration-2"
    assert read_json(folder / "-b-é#1/with_change/grading.json")["summary"]["passed"] == 2

    # Escaping must hold by itself, so the policy that would hide a lapse is switched off.
    page = browser.new_page(bypass_csp=True)
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((folder / "report.html").as_uri())
    page.get_by_text("Run 2").click()
    left, right = (run.bounding_box() for run in page.locator(".run").all()[2:])
    assert left["y"] == right["y"] and left["x"] + left["width"] <= right["x"]
    assert "<script>document.title" in page.locator(".run").last.inner_text()
    assert page.locator("script, img").count() == 0 and len(requests) == 1
    page.get_by_text("its folder").first.click()
    page.get_by_text("grading.json").wait_for()
