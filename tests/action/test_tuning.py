"""The shipped workflow for tuning, with the manual's jobs file."""

import json
import re
from unittest import mock

import pytest

from optimizer.action.pull_requests import title
from optimizer.core.collection import Edit
from optimizer.core.evidence import Confirmation, Test
from optimizer.core.result import Result
from optimizer.measure.stats import wilson
from tests.support.github import TOKEN, git
from tests.support.jobs import BETTER, NEGATIVES, ORIGINAL, POSITIVES, KeywordHost
from tests.support.workflow import KEY, ROOT, shipped, using

pytestmark = pytest.mark.processes

TUNE = shipped("tune.yml")
SKILL = "skills/ledger/SKILL.md"
MANUALS_JOB = re.search(r"```toml\n(.*?)```", (ROOT / "docs/service.md").read_text("utf-8"), re.S)[
    1
]


def write_skill(github, description=ORIGINAL, body="Keep the books: invoice and payroll."):
    github.write(SKILL, f"---\nname: ledger\ndescription: {description}\n---\n{body}\n")


def write_job(github, text=BETTER, more=""):
    github.write("jobs.toml", f'{MANUALS_JOB}rewriter = "none"\ncandidates = ["{text}"]\n{more}')


@pytest.fixture(autouse=True)
def ledger(github):
    write_skill(github)
    rows = [{"query": text, "should_trigger": text in POSITIVES} for text in POSITIVES + NEGATIVES]
    github.write("queries/ledger.json", json.dumps(rows))


@pytest.fixture
def tune(github, runner):
    """Push the clone's files, and run the workflow on a host in this process."""
    write_job(github)

    def run(exit_code=0):
        github.push()
        with mock.patch("optimizer.run.session.open_host", return_value=KeywordHost()):
            done = runner.run(TUNE)
        assert done.exit_code == exit_code, done.log
        return done

    return run


def proposed(github, number=1):
    return git(github.origin, "show", f"{github.pulls[number - 1]['branch']}:{SKILL}")


def test_the_manuals_job_and_workflow_open_a_pull_request_and_close_it(github, runner):
    github.write("jobs.toml", MANUALS_JOB)
    base = github.push()
    run = runner.run(TUNE, in_process=False)
    assert run.exit_code == 0, run.log
    (pull,) = github.pulls
    assert pull["title"] == "Tune ledger: from 75% to 100% of queries passing"
    assert (pull["base"], git(github.origin, "rev-parse", f"{pull['branch']}^")) == ("main", base)
    assert git(github.origin, "diff", "--numstat", "main", pull["branch"]) == f"1\t1\t{SKILL}"
    assert BETTER in proposed(github) and BETTER in pull["body"]
    assert "Opened pull request 1" in run.summary
    assert git(runner.workspace, "status", "--porcelain", "--ignored") == ""

    pip, npm = runner.lines("installs")
    assert pip.endswith(f" {ROOT}") and "/_temp" in pip
    assert re.search(r"/_temp/\S+ @anthropic-ai/claude-code@\d", npm)
    seen = runner.lines("agent.log")
    assert all(KEY in line and TOKEN not in line and "GITHUB_OUTPUT" not in line for line in seen)

    write_skill(github, "Use for payroll, or for an invoice.")
    github.push()
    assert runner.run(TUNE).exit_code == 0
    assert [pull["state"] for pull in github.pulls] == ["closed"]
    assert "Withdrawn" in pull["body"]
    assert git(github.origin, "branch", "--format=%(refname:short)") == "main"


def test_no_trace_reaches_the_cache_which_a_fork_can_read(github, runner):
    class Talkative(KeywordHost):
        async def observe(self, collection, prompt):
            run = await super().observe(collection, prompt)
            return run.model_copy(update={"trace": "a raw exchange " * 1000})

    def holders(folder):
        files = (file for file in folder.rglob("*") if file.is_file())
        return {file.suffix for file in files if b"a raw exchange" in file.read_bytes()}

    write_job(github)
    github.push()
    with mock.patch("optimizer.run.session.open_host", return_value=Talkative()):
        run = runner.run(TUNE)
    assert run.exit_code == 0 and BETTER in proposed(github), run.log
    (cached,) = (folder for key, folder in runner.caches.items() if "tuning" in key)
    assert not holders(cached)
    assert holders(run.folder) == {".json", ".html"}


def test_one_pull_request_is_kept_up_to_date(github, tune):
    github.write(".gitattributes", "*.md text eol=crlf\n")
    tune()
    (pull,) = github.pulls
    first = pull["head"]["sha"]
    github.write("README.md", "Something else has changed.")
    assert "quiet" in tune().summary
    assert git(github.origin, "rev-parse", pull["branch"]) == first
    assert len(github.writes()) == 1

    write_skill(github, body="A new body.")
    assert "Updated pull request 1" in tune().summary
    assert [pull["state"] for pull in github.pulls] == ["open"]
    assert git(github.origin, "diff", "--numstat", "main", pull["branch"]) == f"1\t1\t{SKILL}"
    assert BETTER in proposed(github)

    write_skill(github, "Use for any invoice.")
    write_job(github, "Use for any invoice or payroll task.")
    assert "Updated pull request 1" in tune().summary
    assert "payroll task" in proposed(github) and "payroll task" in pull["body"]


def test_one_that_a_person_closed_stays_closed_even_without_the_cache(github, runner, tune):
    tune()
    github.pulls[0]["state"] = "closed"
    for _ in range(2):
        tune()
        assert list(runner.temp.glob("*/state/proposals/*/declined.diff"))
        runner.caches.clear()
    assert len(github.writes()) == 1

    write_job(github, "Use for any invoice or payroll task.")
    tune()
    assert [pull["state"] for pull in github.pulls] == ["closed", "open"]


def test_one_that_a_person_reopened_stays_open(github, tune):
    tune()
    for state in ("closed", "open"):
        github.pulls[0]["state"] = state
        tune()
    assert len(github.writes()) == 1


def test_a_withdrawn_proposal_may_come_back(github, tune):
    tune()
    write_skill(github, "Use for payroll, or for an invoice.")
    tune()
    write_skill(github)
    tune()
    assert [pull["state"] for pull in github.pulls] == ["closed", "open"]


def test_without_the_cache_only_a_finished_tuning_closes_one(github, runner, tune):
    tune()
    runner.caches.clear()
    write_job(github, more="max_runs = 5")
    assert "capped" in tune().summary
    assert len(github.writes()) == 1
    write_job(github)
    write_skill(github, "Use for payroll, or for an invoice.")
    assert "Closed pull request 1" in tune().summary


def test_a_persons_commit_is_never_overwritten(github, tune):
    tune()
    branch = github.pulls[0]["branch"]
    theirs = git(github.origin, "commit-tree", f"{branch}^{{tree}}", "-p", branch, "-m", "Mine")
    git(github.origin, "update-ref", f"refs/heads/{branch}", theirs)
    for change in ({"body": "A new body."}, {"description": "Use for payroll, or an invoice."}):
        write_skill(github, **change)
        assert "has a person's commit" in tune().summary
    assert git(github.origin, "rev-parse", branch) == theirs
    assert len(github.writes()) == 1


def test_a_refused_pull_request_names_the_setting_and_is_opened_next_time(github, tune):
    github.read_only = True
    assert "allow GitHub Actions to create pull requests" in tune(exit_code=2).commands[-1]
    github.read_only = False
    assert "quiet" in tune().summary
    assert BETTER in proposed(github)


def test_a_title_gives_the_gain_on_unseen_queries_or_the_characters_saved():
    edits = [
        Edit(skill=f"s{n}", kind="description", file="a", before="x" * 400, after="x" * 100)
        for n in range(5)
    ]
    shorter = Result(command="optimize", proxy=False, verdict="shorter", edits=edits)
    assert title(shorter) == "Shorten s0, s1, s2 and 2 more: 1,500 characters fewer"
    rates = {"before": wilson(12, 30), "after": wilson(27, 30)}
    test = Test(claim="unseen_queries", queries=30, p_value=0, level=0.05, passed=True, **rates)
    sealed = Confirmation(error_rate=0.05, attempt=1, tests=[test])
    tuned = Result(command="optimize", proxy=False, edits=edits[:1], confirmation=sealed)
    assert title(tuned) == "Tune s0: from 40% to 90% of unseen queries passing"


def test_a_pull_request_cannot_run_a_jobs_file(github, runner):
    github.push()
    write_job(github, more='hook = ["touch", "hooked"]')
    run = runner.run(using(jobs="jobs.toml"), github.pull_request())
    assert run.exit_code == 2 and "not for pull_request" in run.summary
    assert not runner.caches and not (runner.workspace / "hooked").exists()
