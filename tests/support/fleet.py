"""Real `serve` processes on one state, and the ordeal that they must come through."""

import json
import random
import subprocess
import time
from collections import Counter
from datetime import UTC, datetime

import psutil
from dbos import DBOSClient, DBOSPortableJSONSerializer

from optimizer.jobs.job_file import read_job_file
from optimizer.jobs.serve import queue_url
from optimizer.store.jobs import claim, history
from optimizer.store.records import Store
from optimizer.store.spending import spent_today
from tests.support.jobs import COMMAND, HOOK

NEVER = "0 0 29 2 *"  # near enough: the tests fire the ticks themselves
RUNS_AT_ONCE = 2


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.1)
    return value


class Fleet:
    def __init__(self, project):
        self.project = project
        self.file = read_job_file(project.config)
        self.store = Store.open(self.file.state)
        self.workers = []
        self._log = project.folder / "workers.log"
        self._log.touch()
        self._started = 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for worker in self.workers:
            worker.kill()
            worker.wait()
        self.store.close()

    def start(self, count=1):
        argv = [*COMMAND, "serve", "--config", self.project.config]
        with self._log.open("ab") as log:
            for _ in range(count):
                self.workers.append(subprocess.Popen(argv, cwd=self.project.folder, stderr=log))
        self._started += count

        def serving():
            assert all(worker.poll() is None for worker in self.workers), self.log_text()
            return len(self.events("serving")) == self._started

        wait_for(serving)

    def busy_worker(self):
        def busy():
            return [w for w in self.workers if psutil.Process(w.pid).children()]

        return random.choice(wait_for(busy))

    def pause_a_busy_worker(self):
        """To the others it looks like a machine that lost its network, and later has it back."""
        victim, before = psutil.Process(self.busy_worker().pid), self.events("work_taken_over")
        victim.suspend()
        wait_for(lambda: self.events("work_taken_over") != before, 300)
        time.sleep(2)
        victim.resume()

    def kill_a_busy_worker(self):
        victim = self.busy_worker()
        victim.kill()
        victim.wait()
        self.workers.remove(victim)

    def tick(self):
        """Fire every job's schedule once."""
        client = DBOSClient(
            system_database_url=queue_url(self.store.database),
            serializer=DBOSPortableJSONSerializer(),
        )
        for name in self.file.jobs:
            client.trigger_schedule(name)
        client.destroy()

    def leave_run(self, name, **fields):
        """Put a run in the history, as an earlier worker would have."""
        long_ago = datetime(2000, 1, 1, tzinfo=UTC)
        claim(self.store.database, name, "earlier", tick=long_ago).record(**fields)

    def runs(self):
        return [run for name in self.file.jobs for run in history(self.store.database, name)]

    def finished(self):
        return [run for run in self.runs() if run.finished_at]

    def wait_until_all_finish(self, seconds=120):
        for name in self.file.jobs:
            wait_for(lambda name=name: self._has_finished(name), seconds)

    def log_text(self):
        return self._log.read_text(encoding="utf-8")

    def events(self, name):
        lines = map(json.loads, self.log_text().split("\n")[:-1])
        return [line for line in lines if line["event"] == name]

    def _has_finished(self, name):
        return any(run.finished_at for run in history(self.store.database, name))


def chaos(
    project, postgres, *, jobs, workers, kills, restarts, pauses=0, daily_cap=None, patience=120
):
    """Run every job once while workers are killed and Postgres crashes. Returns the counts."""
    options = {"schedule": NEVER, "concurrency": RUNS_AT_ONCE, "runs": 1}
    project.write_jobs(project.add_job("alone", outbox="elsewhere", **options))
    undisturbed = project.run("alone").runs

    tables = [project.add_job(f"skill-{number}", hook=HOOK, **options) for number in range(jobs)]
    caps = {"daily_max_runs": daily_cap} if daily_cap else {}
    project.write_jobs(*tables, state=postgres.new_database(), jobs_per_worker=1, **caps)
    blows = ["kill"] * kills + ["restart"] * restarts + ["pause"] * pauses
    random.Random(0).shuffle(blows)
    expected = min(daily_cap or jobs * undisturbed, jobs * undisturbed)
    (project.folder / "calls.log").unlink()
    project.set_agent(seconds=0.03)  # so that a worker can be caught with runs in flight

    with Fleet(project) as fleet:
        fleet.start(workers)
        fleet.tick()
        for number, blow in enumerate(blows, 1):
            due = 0.6 * expected * number / len(blows)
            wait_for(lambda due=due: len(project.calls()) >= due, patience)
            if blow == "kill":
                fleet.kill_a_busy_worker()
                if number < len(blows):  # the last one's work must go to the survivors
                    fleet.start()
            elif blow == "pause":
                fleet.pause_a_busy_worker()
            else:
                postgres.stop()
                time.sleep(1)
                postgres.start()
        fleet.wait_until_all_finish(patience)
        runs = fleet.runs()
        return {
            "statuses": dict(Counter(run.status for run in runs)),
            "most_runs_of_a_job": max(Counter(run.job for run in runs).values()),
            "diffs": len(project.diffs()),
            "hook_calls": len(project.hook_calls()),
            "distinct_hook_calls": len(set(project.hook_calls())),
            "hooks_cut_short": len(fleet.events("hook_unconfirmed")),
            "takeovers": len(fleet.events("work_taken_over")),
            "host_calls": len(project.calls()),
            "host_calls_undisturbed": jobs * undisturbed,
            "counted_against_the_cap": spent_today(fleet.store.database).runs,
            "log": fleet.log_text(),
        }
