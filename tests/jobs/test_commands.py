"""`jobs` and `serve` as real processes, on a real `command:` host."""

import json
import signal
import socket
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psutil
import pytest

from tests.support.fleet import NEVER, RUNS_AT_ONCE, Fleet, chaos, wait_for
from tests.support.jobs import COMMAND, HOOK
from tests.support.postgres import PASSWORD

pytestmark = pytest.mark.processes

WITHOUT_THE_EXTRA = [
    *(sys.executable, "-c"),
    "import sys; sys.modules.update(dbos=None, psycopg=None); " + COMMAND[-1],
]


def start_run(project):
    # Under nohup, the tests would hand on their own deafness to SIGHUP.
    script = f"import signal; signal.signal(signal.SIGHUP, signal.SIG_DFL); {COMMAND[-1]}"
    argv = [*COMMAND[:-1], script, "jobs", "run", "--config", project.config]
    return subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def test_one_failure_stops_no_other_job_and_no_secret_is_logged(project):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://user:hunter2@127.0.0.1:{deaf.getsockname()[1]}/skills.git"
        good = project.add_job(schedule="0 3 * * 1", timezone="Asia/Tokyo", runs=1)
        project.write_jobs({"name": "remote", "git": url, "hook": HOOK}, good)
        argv = [*WITHOUT_THE_EXTRA, "jobs", "run", "--json", "--state", "elsewhere/jobs.db"]
        done = subprocess.run(argv, capture_output=True, encoding="utf-8")
    assert done.returncode == 2
    failed, tuned = json.loads(done.stdout)["runs"]
    assert (failed["status"], tuned["verdict"]) == ("failed", "improved")
    assert tuned["runs"] == len(project.calls())
    events = [json.loads(line)["event"] for line in done.stderr.splitlines()]
    assert events.count("job_ended") == 2
    failure = (Path(failed["folder"]) / "failure.txt").read_text(encoding="utf-8")
    assert "hunter2" not in done.stdout + done.stderr + failure

    def shown(*arguments):
        return project.command("jobs", *arguments, "--state", "elsewhere/jobs.db").stdout

    argv = [*COMMAND, "jobs", "run", "--state", "elsewhere/jobs.db", "ledger"]
    by_hand = subprocess.run(argv, capture_output=True, encoding="utf-8")
    assert "ledger: quiet, 10 runs" in by_hand.stdout and not by_hand.stderr
    (job,) = json.loads(shown("list", "ledger", "--json"))["jobs"]
    assert (job["verdict"], job["pass_rate"], job["runs"]) == ("improved", 0.75, tuned["runs"] + 10)
    assert job["next_run"].endswith("T03:00:00+09:00")
    history = json.loads(shown("history", "--json"))["runs"]
    assert [run["status"] for run in history] == ["failed", "tuned", "quiet"]
    assert tuned["proposal"] in shown("list")
    assert "75%" in shown("history")

    serving = subprocess.run([*WITHOUT_THE_EXTRA, "serve"], capture_output=True, encoding="utf-8")
    assert serving.returncode == 2
    assert "description-optimizer[service]" in serving.stderr


def test_a_job_never_overlaps_itself_and_its_cap_survives_a_kill(project):
    project.write_jobs(project.add_job(max_runs=30, concurrency=RUNS_AT_ONCE))
    project.set_agent(seconds=0.05)
    first = start_run(project)
    wait_for(lambda: len(project.calls()) >= 10)
    first.send_signal(signal.SIGSTOP)
    assert project.run().status == "skipped"
    first.kill()
    first.wait()
    assert "interrupted" in project.command("jobs", "list").stdout
    resumed = project.run()
    assert (resumed.status, resumed.runs) == ("capped", 30)
    assert 30 - RUNS_AT_ONCE <= len(project.calls()) <= 30


def test_a_signal_ends_a_run_and_its_agents(project):
    project.write_jobs(project.add_job(), project.add_job("later"))
    project.set_agent(seconds=60)
    running = start_run(project)
    wait_for(project.calls)
    agents = psutil.Process(running.pid).children()
    running.send_signal(signal.SIGHUP)  # the tests of `serve` send SIGTERM
    assert running.wait(30) == 130
    assert not any(agent.is_running() for agent in agents)
    assert set(project.calls()) == {"ledger"}


def test_serve_follows_the_schedule_and_hands_its_job_on_after_sigterm(project, state):
    project.write_jobs(project.add_job(schedule="* * * * * *", hook=HOOK, runs=1), state=state)
    project.set_agent(seconds=60)
    with Fleet(project) as fleet:
        fleet.start()
        wait_for(project.calls)
        worker = fleet.workers.pop()
        sockets = psutil.Process(worker.pid).net_connections()
        worker.terminate()
        assert worker.wait(60) == 0
        assert psutil.CONN_LISTEN not in {found.status for found in sockets}
        (cut_short,) = fleet.runs()
        assert cut_short.status == "interrupted"

        project.set_agent()
        fleet.start()
        wait_for(lambda: len(fleet.finished()) >= 2)
        *_, second, first = fleet.finished()
        assert (first.id, first.status, second.status) == (cut_short.id, "tuned", "quiet")
        assert second.due_at > first.finished_at
        assert len(project.diffs()) == len(project.hook_calls()) == 1


@pytest.mark.parametrize("serving", [False, True])
def test_sigterm_does_not_wait_for_a_database_that_is_down(project, postgres, serving):
    jobs = project.add_job(schedule=NEVER), project.add_job("lost", schedule=NEVER, path="gone")
    project.write_jobs(*jobs, state=postgres.new_database())
    project.set_agent(seconds=60)
    with Fleet(project) as fleet:
        if serving:
            fleet.start()
            assert [line["job"] for line in fleet.events("job_not_ready")] == ["lost"]
            fleet.tick()
        else:
            fleet.workers.append(start_run(project))
        wait_for(project.calls)
        (worker,) = fleet.workers
        agents = psutil.Process(worker.pid).children()
        postgres.stop()
        try:
            worker.terminate()
            assert worker.wait(30) == (0 if serving else 2)
        finally:
            postgres.start()
        assert not any(agent.is_running() for agent in agents)


def test_serve_makes_up_for_an_outage_once_and_wakes_when_a_usage_limit_resets(project):
    project.write_jobs(*(project.add_job(name, schedule=NEVER, max_runs=1) for name in "ab"))
    with Fleet(project) as fleet:
        fleet.leave_run("a", status="quiet", finished_at=datetime(2000, 1, 1, tzinfo=UTC))
        reset = datetime.now(UTC) + timedelta(seconds=5)
        fleet.leave_run("b", status="waiting", resumes_at=reset)
        fleet.start()
        wait_for(lambda: len(fleet.events("job_ended")) == 2)
        assert [run.job for run in fleet.runs()] == ["a", "a", "b"]
        assert fleet.runs()[2].finished_at > reset


def test_every_job_finishes_once_through_kills_and_a_crash_of_postgres(project, postgres):
    found = chaos(project, postgres, jobs=4, workers=2, kills=1, restarts=1)
    assert (found["statuses"], found["diffs"]) == ({"tuned": 4}, 4)
    assert found["takeovers"] >= 1
    assert found["distinct_hook_calls"] == 4 >= found["hook_calls"] - found["hooks_cut_short"]
    assert 0 <= found["host_calls"] - found["host_calls_undisturbed"] <= RUNS_AT_ONCE
    assert found["counted_against_the_cap"] >= found["host_calls"]
    assert PASSWORD not in found["log"]
