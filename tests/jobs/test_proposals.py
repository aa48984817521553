"""Proposals from delivery to their end, the hook, and git sources."""

import errno
import json
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from experiments.simulator.host import SimulatedHost
from optimizer.core.errors import InputError
from optimizer.run.apply import apply_run, read_result
from optimizer.run.hooks import Hooks
from optimizer.store.jobs import Hold
from tests.support.in_process import by_topic, rewriting
from tests.support.jobs import AGENT, BETTER, HOOK, ORIGINAL, KeywordHost
from tests.support.project import write_queries, write_skill
from tests.support.text_model import section


@pytest.fixture(autouse=True)
def host(project):
    return project.simulate(KeywordHost())


def statuses(project):
    (job,) = json.loads(project.command("jobs", "list", "--json").stdout)["jobs"]
    return [proposal["status"] for proposal in job["proposals"]]


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    return subprocess.check_output(["git", "-C", folder, *identity, *arguments], encoding="utf-8")


def start_repository(repository):
    git(repository, "init", "--quiet")
    git(repository, "add", ".")
    git(repository, "commit", "--quiet", "--message=First")


def test_an_applied_proposal_is_noticed_and_checked_on_new_runs(project, state):
    project.write_jobs(project.add_job(), state=state)
    folder = Path(project.run().proposal)
    assert ORIGINAL in project.skill_file().read_text(encoding="utf-8")
    assert json.loads((folder / "result.json").read_bytes())["folder"] == str(folder)
    apply_run(folder)
    checked = project.run()
    assert (checked.verdict, checked.pass_rate, checked.proposal) == ("unchanged", 1, None)
    assert checked.runs >= 40
    assert f"{folder.name} is applied" in checked.notes[0]
    assert project.run().status == "quiet"

    project.write_skill()  # the author takes it back
    assert "proposed before" in project.run().message
    project.write_skill(body="Keep the books well.")
    assert "taken back" in project.run().message
    assert statuses(project) == ["applied"]


def test_a_stale_proposal_is_withdrawn_and_one_that_applies_takes_its_place(project):
    project.write_jobs(project.add_job(hook=HOOK))
    old = Path(project.run().proposal)
    project.write_skill(description="Use it for invoice work.")
    new = project.run().proposal
    assert project.diffs() == [Path(new) / "proposed.diff"]
    assert (old / "withdrawn.diff").exists()
    assert project.hook_calls()[1:] == [("withdrawn", str(old)), ("proposal", new)]

    project.write_skill()
    assert project.run().proposal == str(old)
    assert project.diffs() == [old / "proposed.diff"]


def test_a_new_body_refreshes_the_diff_with_no_second_notice(project):
    project.write_jobs(project.add_job(hook=HOOK))
    folder = Path(project.run().proposal)
    project.write_skill(body="Keep the books well.")
    turn = project.run()
    assert (turn.runs, turn.proposal, project.diffs()) == (10, None, [folder / "proposed.diff"])
    assert "Keep the books well." in project.diffs()[0].read_text(encoding="utf-8")
    assert (project.run().status, project.hook_calls()) == ("quiet", [("proposal", str(folder))])
    apply_run(folder)
    assert BETTER in project.skill_file().read_text(encoding="utf-8")


@pytest.mark.parametrize("place", ["ledger/skills/ledger", "ledger/skills", "git"])
def test_a_deleted_skills_proposal_is_withdrawn_and_the_hook_is_told(project, place):
    job, repository = project.add_job(hook=HOOK, path=place), project.folder / "ledger"
    other = repository / "skills/travel/SKILL.md"
    other.parent.mkdir()
    other.write_text("---\nname: travel\ndescription: Book trips.\n---\n", encoding="utf-8")
    start_repository(repository)
    fetched = {"git": "ledger", "path": "skills/ledger"} if place == "git" else {}
    project.write_jobs(job | {"skills": ["ledger"]} | fetched)
    folder = project.run().proposal
    git(repository, "rm", "--quiet", "-r", "skills/ledger")
    git(repository, "commit", "--quiet", "--message=Delete")
    assert [project.run().exit_code for _ in range(2)] == [2, 2]
    assert (project.diffs(), Path(folder, "withdrawn.diff").exists()) == ([], True)
    assert [event for event, _ in project.hook_calls()] == ["proposal", "withdrawn", "failure"]


def test_a_source_that_cannot_be_fetched_leaves_its_proposal_open(project):
    job, repository = project.add_job(), project.folder / "ledger"
    start_repository(repository)
    project.write_jobs(job | {"git": "ledger", "path": "skills/ledger"})
    project.run()
    shutil.rmtree(repository / ".git")
    assert (project.run().exit_code, len(project.diffs())) == (2, 1)


@pytest.mark.parametrize("fetched", [False, True])
def test_a_proposal_follows_a_skill_that_is_moved(project, fetched):
    job, repository = project.add_job(path="ledger"), project.folder / "ledger"
    project.write_jobs(job | ({"git": "ledger", "path": "."} if fetched else {}))
    start_repository(repository)
    old = project.run().proposal
    git(repository, "mv", "skills", "finance")
    git(repository, "commit", "--quiet", "--message=Move")
    assert project.run().proposal not in (None, old)
    assert project.run().status == "quiet"
    (diff,) = project.diffs()
    git(repository, "apply", diff)


def test_a_proposal_that_no_longer_helps_is_withdrawn(project, host):
    project.write_jobs(project.add_job())
    project.run()
    host.keywords, host.info = ["invoice"], host.info.model_copy(update={"identity": "v2"})
    assert project.run().verdict == "unchanged"
    assert project.diffs() == []


def test_an_open_proposal_is_not_replaced_by_one_that_is_no_better(project):
    job = project.add_job()
    project.write_jobs(job)
    first = project.run()
    project.write_jobs(job | {"candidates": ["Use for payroll or invoice work."]})
    assert project.run().proposal is None
    assert project.diffs() == [Path(first.proposal) / "proposed.diff"]


@pytest.mark.parametrize("by_folder", [False, True])
def test_a_declined_text_is_never_proposed_again(project, by_folder):
    job = project.add_job()
    project.write_jobs(job)
    folder = project.run().proposal
    assert project.command("jobs", "decline", folder if by_folder else "ledger").returncode == 0
    assert project.run().status == "quiet"
    project.write_skill(description="Use it for invoice work.")
    assert (project.run().verdict, project.diffs()) == ("unchanged", [])
    project.write_jobs(job | {"candidates": [BETTER, "Use for payroll or invoice work."]})
    assert project.run().proposal


def test_declining_an_older_folder_also_ends_the_open_proposal_of_its_text(project):
    project.write_jobs(project.add_job())
    old = Path(project.run().proposal)
    project.write_skill(description="Use it for invoice work.")
    new = Path(project.run().proposal)
    assert str(new) in project.command("jobs", "decline", old).stdout
    assert statuses(project) == ["declined", "declined"]
    assert [diff.name for diff in project.folder.glob("proposals/*/*.diff")] == [
        "declined.diff"
    ] * 2
    assert "had been declined" in apply_run(new).warnings[0]


@pytest.fixture
def tune_collection(project):
    """Two skills that each miss a topic. It returns the open proposal's folder and texts."""
    for name, topics in {"books": ["invoice", "payroll"], "trips": ["flight", "hotel"]}.items():
        skill = write_skill("skills", name, f"Handles {topics[0]} work.", f"Also {topics[1]}.")
        write_queries(skill / "queries.json", topics, [f"un{name}"])

    def rewrite(prompt, number):
        books = "payroll" in section(prompt, "failures")
        return f"Handles {'invoice and payroll' if books else 'flight and hotel'} work."

    def tune(status="tuned", **keys):
        job = {"name": "ledger", "path": "skills", "hosts": [AGENT], "rewriter": "command:m"}
        project.write_jobs(job | {"grow": 0, "rewrites": 1, "runs": 1, "hook": HOOK} | keys)
        assert project.run().status == status
        (diff,) = project.diffs()
        return diff.parent, {edit.after for edit in read_result(diff).edits}

    project.hooks = Hooks(
        hosts={AGENT: SimulatedHost(by_topic)}, models={"command:m": rewriting(rewrite)}
    )
    return tune


def test_an_open_proposal_that_shares_a_declined_text_is_withdrawn(project, tune_collection):
    old, declined = tune_collection(skills=["books"])
    assert tune_collection()[1] > declined
    project.command("jobs", "decline", old)
    assert tune_collection()[1].isdisjoint(declined)


def test_a_capped_collection_delivers_what_is_confirmed_and_loses_no_open_edit(
    project, tune_collection
):
    first, part = tune_collection("capped", max_runs=55)
    assert (len(part), project.hook_calls()) == (1, [("proposal", str(first))])
    whole = tune_collection()
    assert whole[1] > part
    project.hooks.hosts[AGENT] = SimulatedHost(by_topic, "another agent")
    assert tune_collection("capped", max_runs=55) == whole


@pytest.mark.parametrize("agent_agrees", [True, False])
def test_a_proxys_proposal_says_so_and_stands_only_until_an_agent_decides(
    project, host, agent_agrees
):
    agent = host.info
    host.info = agent.model_copy(update={"proxy": True, "identity": "proxy"})
    project.write_jobs(project.add_job(hook=HOOK))
    turn = project.run()
    folder = Path(turn.proposal)
    assert "no agent has confirmed it" in turn.message
    for name in ("summary.md", "proposed.diff"):
        assert "proxy" in (folder / name).read_text(encoding="utf-8")
    assert f"{folder.name}(proxy)" in "".join(project.command("jobs", "list").stdout.split())

    host.info = agent
    project.write_jobs(project.add_job(hook=HOOK, protocol="race" if agent_agrees else "fixed"))
    assert project.run().verdict == ("improved" if agent_agrees else "inconclusive")
    assert [read_result(diff).proxy for diff in project.diffs()] == [False] * agent_agrees
    assert project.hook_calls()[1:] == [("proposal" if agent_agrees else "withdrawn", str(folder))]


def test_an_open_proposal_that_loses_new_test_queries_is_withdrawn(project):
    job = project.add_job()
    project.write_jobs(job)
    project.run()
    file = project.folder / job["queries"]
    row = {"query": "Tell a joke about payroll clerks", "should_trigger": False, "split": "test"}
    file.write_text(json.dumps([*json.loads(file.read_bytes()), row]), encoding="utf-8")
    assert (project.run().verdict, project.diffs()) == ("inconclusive", [])


@pytest.mark.parametrize("step", ["add_proposal", "mark_hook"])
def test_a_crash_during_delivery_still_delivers_once(project, monkeypatch, host, step):
    def die(*_):
        raise SystemExit

    project.write_jobs(project.add_job(hook=HOOK))
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Hold, step, die)
        project.run()
    run = project.run()
    assert run.runs == host.calls
    assert project.hook_calls() == [("proposal", run.proposal)]
    assert list(project.folder.glob("proposals/*")) == [Path(run.proposal)]


def test_a_hook_whose_worker_died_runs_again_with_the_same_id(project, monkeypatch):
    mark_hook = Hold.mark_hook

    def die_before_it_is_seen_to_end(hold, proposal, status):
        if status == "done":
            raise SystemExit
        mark_hook(hold, proposal, status)

    hook = ["sh", "-c", 'echo "$OPTIMIZE_DESCRIPTION_EVENT_ID $0" >> hook.log']
    project.write_jobs(project.add_job(hook=hook))
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Hold, "mark_hook", die_before_it_is_seen_to_end)
        project.run()
    assert [project.run().exit_code for _ in range(2)] == [0, 0]
    first, repeat = project.hook_calls()
    assert first == repeat and first[0]
    project.skill_file().unlink()
    project.run()
    assert len({event_id for event_id, _ in project.hook_calls()}) == 3


def test_an_outbox_on_another_disk_gets_the_whole_folder(project, monkeypatch):
    rename = Path.rename

    def within_one_folder(source, target):
        if source.parent != target.parent:
            raise OSError(errno.EXDEV, "Invalid cross-device link")
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", within_one_folder)
    project.write_jobs(project.add_job())
    project.run()
    (folder,) = (project.folder / "proposals").iterdir()
    assert {"proposed.diff", "result.json", "traces"} <= {file.name for file in folder.iterdir()}


def test_a_blocked_outbox_loses_nothing(project):
    project.write_jobs(project.add_job())
    (project.folder / "proposals").touch()
    assert "outbox" in project.run().message
    (project.folder / "proposals").unlink()
    run = project.run()
    assert (run.runs, len(project.diffs())) == (0, 1)


def test_a_hook_that_failed_runs_again(project):
    job = project.add_job()
    project.write_jobs(job | {"hook": [sys.executable, "-c", "exit('no network')"]})
    failed = project.run()
    assert (failed.exit_code, len(project.diffs())) == (1, 1)
    assert "no network" in failed.message
    project.write_jobs(job | {"hook": HOOK})
    assert [project.run().status for _ in range(2)] == ["quiet", "quiet"]
    assert project.hook_calls() == [("proposal", failed.proposal)]


@pytest.mark.parametrize("hook", ["notify", "./notify", "~/notify", "sh ~/notify"])
def test_a_hook_is_found_however_its_path_is_written(project, monkeypatch, hook):
    monkeypatch.setenv("HOME", str(project.folder))
    script = project.folder / "notify"
    script.write_text('#!/bin/sh\necho "failure $1" >> hook.log\n', encoding="utf-8")
    script.chmod(0o755)
    project.write_jobs(project.add_job(hook=hook, queries="gone.json"))
    failed = project.run()
    assert failed.message.startswith("queries: ")
    assert project.hook_calls() == [("failure", failed.folder)]


def test_the_end_of_a_secret_in_a_hooks_long_output_is_not_shown(project, monkeypatch):
    monkeypatch.setenv("CHAT_TOKEN", "long-" * 200 + "hunter2")
    project.write_jobs(project.add_job(hook=["sh", "-c", "echo $CHAT_TOKEN >&2; exit 1"]))
    assert project.run().message.endswith("exited with 1. [redacted]")


def test_a_lasting_failure_is_told_once_until_the_job_has_worked_again(project):
    project.write_jobs(project.add_job(hook=HOOK, candidates=[]))
    for told in (1, 2):
        project.skill_file().unlink()
        assert [project.run().exit_code for _ in range(2)] == [2, 2]
        assert len(project.hook_calls()) == told
        project.write_skill()
        assert project.run().exit_code == 0
    event, folder = project.hook_calls()[0]
    assert event == "failure"
    assert "ledger" in (Path(folder) / "failure.txt").read_text(encoding="utf-8")


def test_a_git_source_is_fetched_afresh_and_its_diff_applies_to_the_repository(
    project, monkeypatch
):
    job, repository = project.add_job(), project.folder / "ledger"
    git(repository, "init", "--quiet", "--initial-branch=trunk")
    git(repository, "add", "skills")
    git(repository, "commit", "--quiet", "--message=First")
    project.write_jobs(job | {"git": repository.as_uri(), "ref": "trunk", "path": "skills/ledger"})
    first = project.run()
    assert first.commit == git(repository, "rev-parse", "HEAD").strip()
    git(repository, "apply", project.diffs()[0])
    assert project.run().status == "quiet"
    git(repository, "commit", "--quiet", "--all", "--message=Take it")
    assert project.run().pass_rate == 1

    monkeypatch.setenv("HOME", str(project.folder))
    project.write_jobs(job | {"git": "~/ledger", "ref": first.commit, "path": "skills/ledger"})
    assert project.run().pass_rate == 0.75
    for wrong, named in (({"ref": "gone"}, "gone"), ({"path": "skills/gone"}, "skills/gone")):
        project.write_jobs(job | {"git": "ledger", "path": "skills/ledger"} | wrong)
        run = project.run()
        assert (run.exit_code, named in run.message) == (2, True)


@pytest.mark.parametrize("working_folder", [".", "/"])
def test_a_fault_in_a_fetched_file_is_named_from_the_repositorys_root(
    project, monkeypatch, working_folder
):
    monkeypatch.chdir(working_folder)
    job, repository = project.add_job(), project.folder / "ledger"
    (repository / "queries.json").write_text("[", encoding="utf-8")
    start_repository(repository)
    git(project.folder, "clone", "--quiet", "--bare", "ledger", "./at 12:00.git")
    places = {"git": "./at 12:00.git", "path": "skills/ledger", "queries": "queries.json"}
    project.write_jobs(job | places)
    assert project.run().message.startswith("queries.json:1: ")


def test_a_fetched_skills_proposal_never_points_at_the_deleted_checkout(project):
    job, repository = project.add_job(), project.folder / "ledger"
    file = project.skill_file()
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes())
    start_repository(repository)
    project.write_jobs(
        job | {"git": "./ledger", "path": "skills/ledger", "queries": "queries.json"}
    )
    proposal = Path(project.run().proposal)
    summary = (proposal / "summary.md").read_text(encoding="utf-8").replace("\\", "")
    assert "Warnings" in summary
    assert json.loads((proposal / "result.json").read_bytes())["root"] not in summary
    with pytest.raises(InputError, match="in a clone"):
        apply_run(proposal)


@pytest.mark.parametrize("mark", ["@", "'", '"', " ", "@'"])
def test_a_password_in_a_git_url_is_masked_whatever_it_holds(project, mark):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        place = f"127.0.0.1:{deaf.getsockname()[1]}/skills.git"
        project.write_jobs({"name": "ledger", "git": f"http://user:hunter{mark}hunter@{place}"})
        message = project.run().message
    assert place in message
    assert "hunter" not in message


def test_pruning_leaves_a_folder_that_was_moved_and_linked(project):
    project.write_jobs(project.add_job(candidates=[]))
    folder = Path(project.run().folder)
    folder.symlink_to(folder.rename(project.folder / "kept"))
    assert " 0 run folders" in project.command("jobs", "prune", "--days", "0").stdout
    assert (folder / "result.json").exists()


def test_pruning_spares_proposals_and_stored_answers(project):
    project.write_jobs(project.add_job(), project.add_job("plain", candidates=[]))
    proposal, plain = Path(project.run().proposal), Path(project.run("plain").folder)
    kept = {file: file.read_bytes() for file in proposal.glob("traces/*")}
    assert "0 stored traces and 0 run folders" in project.command("jobs", "prune").stdout
    assert " 1 run folders" in project.command("jobs", "prune", "--days", "0").stdout
    assert not plain.exists()
    assert kept
    assert kept == {file: file.read_bytes() for file in proposal.glob("traces/*")}
    project.write_skill("plain", body="Another body.")
    assert project.run("plain").runs == 10
