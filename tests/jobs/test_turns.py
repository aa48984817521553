"""A job over several turns: quietness, drift, caps and usage limits."""

import json
from datetime import UTC, datetime, timedelta
from itertools import count

import pytest

from optimizer.core.errors import UsageLimitError
from tests.support.jobs import BETTER, HOOK, NEGATIVES, POSITIVES, KeywordHost

pytestmark = pytest.mark.processes


@pytest.fixture
def host(project):
    return project.simulate(KeywordHost(cost=0.01))


def test_an_unchanged_job_leaves_one_diff_and_spends_only_a_canary(project, host, state):
    project.write_jobs(project.add_job(hook=HOOK), state=state)
    first = project.run()
    assert (first.status, first.verdict, first.pass_rate) == ("tuned", "improved", 0.75)
    assert (first.runs, first.cost) == (host.calls, pytest.approx(host.calls / 100))
    for _ in range(3):
        before = host.calls
        again = project.run()
        assert (again.status, again.runs, host.calls - before) == ("quiet", 10, 10)
    (diff,) = project.diffs()
    assert BETTER in diff.read_text(encoding="utf-8")
    assert project.hook_calls() == [("proposal", str(diff.parent))]


@pytest.mark.parametrize("quiet_turns", [0, 7])
def test_a_host_that_changes_behind_its_name_is_caught_and_tuned_for(project, host, quiet_turns):
    rescue = "Use for invoice and payroll work, and the bakery."
    project.write_jobs(project.add_job(candidates=[rescue]))
    project.write_skill(description=BETTER)
    assert project.run().pass_rate == 1
    assert all(project.run().status == "quiet" for _ in range(quiet_turns))
    host.keywords = ["invoice"]
    caught = next(run for run in (project.run() for _ in range(2)) if run.drift)
    assert (caught.status, caught.pass_rate) == ("tuned", 0.75)
    assert "has changed" in caught.notes[0]
    assert project.run().status == "quiet"


@pytest.mark.parametrize("quiet_turns", [0, 1])
def test_every_canary_watches_the_few_queries_that_load(project, host, quiet_turns):
    project.write_jobs(project.add_job())
    for _ in range(1 + quiet_turns):
        project.run()
    host.keywords = []
    assert project.run().drift


def test_a_bad_day_that_fresh_runs_do_not_confirm_is_no_drift(project, host):
    project.write_jobs(project.add_job())
    project.run()
    end = host.calls + 10
    host.before_call = lambda: setattr(host, "keywords", ["invoice"] * (host.calls >= end))
    run = project.run()
    assert (run.status, run.drift, run.runs) == ("quiet", False, 90)


def test_a_host_that_names_another_model_is_tuned_for_afresh(project, host):
    project.write_jobs(project.add_job())
    host.model = "model-1"
    first = project.run()
    host.model = "model-2"
    second = project.run()
    assert second.drift
    assert second.runs >= first.runs + 10
    assert len(project.diffs()) == 1


def test_errors_neither_enlarge_the_canary_nor_count_as_drift(project, host):
    project.write_jobs(project.add_job())
    project.run()
    host.fails = lambda: host.calls % 3 == 0
    assert [(run.status, run.runs) for run in (project.run(), project.run())] == [("quiet", 10)] * 2
    host.fails = lambda: True
    down = project.run()
    assert (down.status, down.exit_code, down.drift, down.runs) == ("failed", 3, False, 10)


def test_new_queries_or_a_new_version_start_a_tuning_and_a_new_cap_does_not(project, host):
    job = project.add_job()
    project.write_jobs(job)
    first = project.run()
    project.write_jobs(job | {"max_runs": 500, "concurrency": 1})
    assert project.run().status == "quiet"

    file = project.folder / job["queries"]
    rows = json.loads(file.read_bytes())
    rows.append({"query": "Water the plants", "should_trigger": False})
    file.write_text(json.dumps(rows), encoding="utf-8")
    grown = project.run()
    assert grown.status == "tuned"
    assert 10 < grown.runs < 20

    host.info = host.info.model_copy(update={"identity": "v2"})
    assert project.run().runs > first.runs
    assert len(project.diffs()) == len(list(project.folder.glob("proposals/*"))) == 1


def test_a_host_that_went_dead_is_seen_to_recover(project, host):
    project.write_jobs(project.add_job(hook=HOOK))
    host.keywords = []
    assert [project.run().exit_code for _ in range(2)] == [3, 3]
    host.keywords = ["invoice", "payroll"]
    assert project.run().verdict == "improved"
    assert [event for event, _ in project.hook_calls()] == ["failure", "proposal"]


@pytest.mark.parametrize("cap", [{"max_runs": 30}, {"max_cost": 0.3}])
def test_a_capped_job_goes_on_at_its_next_run_and_pays_for_nothing_twice(project, host, cap):
    project.write_jobs(project.add_job("free", outbox="elsewhere"), project.add_job(**cap))
    whole = project.run("free").runs
    runs = [project.run()]
    while runs[-1].status == "capped":
        assert (runs[-1].exit_code, runs[-1].runs, project.diffs()) == (4, 30, [])
        runs.append(project.run())
    assert sum(run.runs for run in runs) == whole > 60
    assert len(project.diffs()) == 1


def test_a_drift_test_that_meets_the_cap_goes_on_too(project, host):
    job = project.add_job()
    project.write_jobs(job)
    project.run()
    project.write_jobs(job | {"max_runs": 50})
    host.keywords = ["payroll"]
    assert [project.run().drift for _ in range(2)] == [False, True]


@pytest.mark.parametrize("cap", [{"daily_max_runs": 150}, {"daily_max_cost": 1.5}])
def test_the_daily_cap_holds_over_all_jobs_until_the_next_day(
    project, host, state, cap, monkeypatch
):
    project.write_jobs(*(project.add_job(name) for name in "abc"), state=state, **cap)
    monkeypatch.setattr("optimizer.store.spending._today", lambda: "2030-01-01")
    runs = [project.run(name) for name in "abc"]
    assert [run.status for run in runs] == ["tuned", "capped", "capped"]
    assert "daily cap" in runs[2].message
    assert host.calls == 150
    monkeypatch.setattr("optimizer.store.spending._today", lambda: "2030-01-02")
    assert project.run("b").status == "tuned"


def test_a_daily_cap_on_money_refuses_a_host_with_no_price(project):
    project.write_jobs(project.add_job(), daily_max_cost=5)
    run = project.run()
    assert (run.exit_code, project.calls()) == (2, [])
    assert run.message.startswith("daily_max_cost cannot be kept, as no price")


@pytest.mark.parametrize(("own", "named"), [(0.1, "(max_cost)"), (5, "(daily_max_cost)")])
def test_the_cap_on_money_that_stopped_a_job_is_named(project, host, own, named):
    project.write_jobs(project.add_job(max_cost=own), daily_max_cost=0.2)
    assert named in project.run().message


@pytest.mark.parametrize("hours", [3, None])
def test_a_usage_limit_is_waited_for_and_renews_no_cap(project, host, hours):
    project.write_jobs(project.add_job(max_runs=40, hook=HOOK))
    now, attempts = datetime.now(UTC), count(1)

    def limit():
        if next(attempts) == 25:
            raise UsageLimitError("Used up.", hours and now + timedelta(hours=hours))

    host.before_call = limit
    stopped = project.run()
    assert stopped.status == "waiting"
    assert abs(stopped.resumes_at - now - timedelta(hours=hours or 1)) < timedelta(minutes=5)
    calls = host.calls
    assert (project.run().status, host.calls) == ("skipped", calls)
    resumed = project.run(wait=False)
    assert (resumed.id, resumed.status, resumed.runs) == (stopped.id, "capped", 40)
    assert project.hook_calls() == []


def test_ticks_that_fell_due_before_the_last_run_ended_are_dropped(project, host):
    project.write_jobs(project.add_job())
    start = datetime.now(UTC)
    ticks = [start - timedelta(days=days) for days in (3, 2, 1)]
    assert [project.run(tick=tick).status for tick in ticks] == ["tuned", "skipped", "skipped"]
    assert project.run(tick=datetime.now(UTC)).status == "quiet"


def test_a_quarter_on_a_flaky_host_raises_no_alarm(project):
    project.write_jobs(project.add_job(candidates=["Use this for invoice work."]))
    project.simulate(KeywordHost(slips=dict.fromkeys(POSITIVES + NEGATIVES, 0.2)))
    weeks = [project.run() for _ in range(14)]
    assert {run.status for run in weeks[1:]} == {"quiet"}
    assert sum(run.runs > 10 for run in weeks[1:]) <= 3
    assert project.diffs() == []


def test_a_dry_run_spends_nothing(project, host):
    project.write_jobs(project.add_job(dry_run=True))
    assert (project.run().status, host.calls) == ("planned", 0)
