from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from optimizer.core.errors import InputError
from optimizer.jobs.job_file import read_job_file

JOB = '[[job]]\nname = "weekly"\npath = "skills/ledger"\n'


def read(text, state=None):
    file = Path("team/jobs.toml")
    file.parent.mkdir(exist_ok=True)
    file.write_bytes(text.encode())
    return read_job_file(file, state)


def test_paths_start_at_the_file_and_a_job_overrides_the_defaults(tmp_path):
    file = read(
        '\ufeffdaily-max-cost = "5"\r\n[defaults]\r\nhost = "codex"\r\nmax-runs = 9\r\n'
        f'hook = "notify \'two words\'"\n{JOB}Max_Runs = 3\n[[job]]\nname = "other"\npath = "."'
    )
    weekly, other = file.select([])
    team = tmp_path / "team"
    assert (weekly.spec.path, weekly.spec.cwd) == (team / "skills/ledger", team)
    assert (weekly.spec.max_runs, other.spec.max_runs, other.spec.hosts) == (3, 9, ("codex",))
    assert (weekly.outbox_folder, weekly.hook) == (team / "proposals", ("notify", "two words"))
    assert (file.state, file.settings.daily_max_cost) == (
        team / ".optimize-description/state.db",
        5,
    )


def test_a_default_ref_is_for_the_jobs_that_have_a_repository():
    file = read(f'[defaults]\nref = "main"\n{JOB}[[job]]\nname = "remote"\ngit = "r"')
    assert file.jobs["remote"].ref == "main"


def test_a_range_of_one_hour_fires_once_a_day():
    (job,) = read(JOB + 'schedule = "0 3-3 * * *"').select([])
    assert job.next_tick(datetime(2027, 3, 20, 4, tzinfo=UTC)).day == 21


def test_the_flag_for_the_state_wins_over_the_file(tmp_path):
    assert read(JOB + 'state = "a.db"').state == tmp_path / "team/a.db"
    assert read('state = "a.db"\n' + JOB, "b.db").state == "b.db"


def test_a_schedule_keeps_its_local_hour_across_a_change_of_clocks():
    (job,) = read(JOB + 'schedule = "0 9 * * mon"\ntimezone = "Europe/Berlin"').select([])
    winter = job.next_tick(datetime(2027, 3, 20, tzinfo=UTC))
    assert [tick.astimezone(UTC).hour for tick in (winter, job.next_tick(winter))] == [8, 7]


@pytest.mark.parametrize(
    ("lines", "key"),
    [
        ('schedule = "weekly"', "schedule"),
        ('schedule = "61 * * * *"', "schedule"),
        ('schedule = "0 0 30 2 *"', "schedule"),
        ("schedule = 3", "schedule"),
        ('shedule = "0 3 * * 1"', "Did you mean 'schedule'"),
        ('timezone = "Mars/Olympus"', "timezone"),
        ('timezone = "Europe"', "timezone"),
        ('hosts = ["local", "claude-code"]', "max_runs"),
        ('hosts = ["command:agent"]\nrun_cost = 0.1', "max_cost"),
        ('rewriter = "openai:writer"', "openai costs money"),
        ('check_behavior = true\ngrader = "anthropic:judge"', "anthropic costs money"),
        ('hosts = ["claud"]', "hosts"),
        ("max_runs = -1", "max_runs"),
        ("canary_runs = true", "canary_runs"),
        ("fail_under = 0.5", "fail_under"),
        ("daily_max_runs = 5", "daily_max_runs"),
        ('hook = ""', "hook"),
        ('hook = "it\'s"', "hook"),
        ('hook = [""]', "hook"),
        ('hook = "notify | mail"', "without a shell"),
        ('cron = "0 3 * * 1"', "schedule"),
        ('outbox = ""', "outbox"),
        ('outbox = "s3://bucket/proposals"', "outbox"),
        ('out = "proposals"', "outbox"),
        ('catalog = ["https://user:hunter2@git.invalid/r"]', "catalog"),
        ('queries = "git@git.invalid:r"', "queries"),
        ('ref = "main"', "ref"),
        ('git = "--version"', "git"),
        ('git = "repository"\nref = "--all"', "ref"),
        ('git = "repository"\nref = "main:other"', "ref"),
        ('git = "https://user:hunter2/x@git.invalid/r"', "%2F"),
        (JOB, "name"),
    ],
)
def test_an_error_names_the_job_and_the_key(lines, key):
    with pytest.raises(InputError) as caught:
        read(JOB + lines)
    assert "jobs.toml: job 'weekly'" in str(caught.value)
    assert key in str(caught.value)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "no jobs"),
        (JOB.replace("[[job]]", "[job]"), "doubled"),
        ('[[job]]\npath = "x"\n[[job]]\nname = "b"', "job 1: name is missing.\n.*'b': path"),
        ("max_runs = 3\n" + JOB, "belongs under"),
        ("daily_cap = 3\n" + JOB, "daily_max_runs"),
        ('[[job]]\nname = "a"\ngit = "r"\npath = "../x"', "inside the repository"),
        (f'{JOB}state = "a"\n[[job]]\nname = "b"\npath = "."\nstate = "b"', "differ in state"),
    ],
)
def test_a_file_of_the_wrong_shape_is_explained(text, said):
    with pytest.raises(InputError, match=said):
        read(text)


def test_an_unknown_job_is_refused():
    with pytest.raises(InputError, match=r"no job 'weakly'.*weekly"):
        read(JOB).select(["weakly"])


@pytest.mark.parametrize(
    ("schedule", "hours_utc"),
    [("30 1 * * *", [5, 30]), ("30 1,2 * * *", [5, 7]), ("30 * * * *", [5, 6])],
)
def test_a_fixed_hour_fires_once_when_clocks_go_back(project, schedule, hours_utc):
    project.write_jobs(project.add_job(schedule=schedule, timezone="America/New_York"))
    job = read_job_file(project.config).jobs["ledger"]
    midnight = datetime(2026, 11, 1, tzinfo=UTC)
    first = job.next_tick(midnight + timedelta(hours=5))
    ticks = [first, job.next_tick(first)]
    assert [(tick - midnight) // timedelta(hours=1) for tick in ticks] == hours_utc
    # `serve` gets its ticks from the queue, which fires in both hours.
    assert job.is_repeat(midnight + timedelta(hours=6.5)) is (6 not in hours_utc)
