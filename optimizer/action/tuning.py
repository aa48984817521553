"""Give each job of a jobs file one turn, and keep a pull request open for each proposal."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path

from optimizer.action.checkout import CiCheckout
from optimizer.action.pull_requests import PullRequests, text_hashes
from optimizer.action.runner import CiRunner, page
from optimizer.action.tasks import ActionInputs, TaskOutcome, TuningTask, path_within
from optimizer.cli import console
from optimizer.cli.job_views import show_turn
from optimizer.core.base import fingerprint
from optimizer.core.errors import CapReachedError, InputError, OptimizerError
from optimizer.core.job import JobTurn
from optimizer.core.redact import redact
from optimizer.jobs import proposals
from optimizer.jobs.job_file import Job, JobFile, read_job_file
from optimizer.jobs.logs import log_warnings_to
from optimizer.jobs.overview import standing
from optimizer.jobs.worker import open_worker, stop_on_signals
from optimizer.report.text import markdown_text, visible_line
from optimizer.store.database import Database
from optimizer.store.jobs import proposals_of
from optimizer.store.records import Store

# A jobs file names commands, so only events that run a branch of the repository may use one.
_EVENTS = ("schedule", "workflow_dispatch", "repository_dispatch", "push")


def prepare_tuning(runner: CiRunner, inputs: ActionInputs) -> TuningTask:
    if runner.event_name not in _EVENTS:
        raise InputError(
            f"The input `jobs` is for {', '.join(_EVENTS)}, not for {runner.event_name}. "
            "Check pull requests in a workflow of their own."
        )
    if others := sorted(inputs.model_fields_set - {"jobs", "token"}):
        raise InputError(
            f"With `jobs`, the input `{others[0].replace('_', '-')}` is not used. Remove it, and "
            "set the option in the jobs file."
        )
    if not (base := CiCheckout(runner).branch()):
        raise InputError(
            "The checkout is on no branch for pull requests to go into. Check one out."
        )
    name = path_within(runner.workspace, "jobs", inputs.jobs)
    branches = {
        job.name: f"descriptions/{job.slug}-{fingerprint(name, job.name, base)[:6]}"
        for job in read_jobs(runner, runner.workspace / name).select([])
        if job.git is None
    }
    refused = {
        job: PullRequests(runner, branch, base).refused_texts() for job, branch in branches.items()
    }
    return TuningTask(file=runner.workspace / name, base=base, branches=branches, refused=refused)


def read_jobs(runner: CiRunner, path: Path) -> JobFile:
    """With the state and the outbox in the cached folder, wherever the file puts them."""
    file = read_job_file(path, str(runner.state / "state.db"))

    def moved(job: Job) -> Job:
        spec = job.spec.model_copy(update={"out": runner.home / "out"})
        return job.model_copy(update={"outbox": str(runner.state / "proposals"), "spec": spec})

    return replace(file, jobs={name: moved(job) for name, job in file.jobs.items()})


def measure(runner: CiRunner, task: TuningTask) -> TaskOutcome:
    file, turns = read_jobs(runner, task.file), list[JobTurn]()
    log_warnings_to(console.warn)
    with open_worker(file) as worker:
        stop_on_signals(worker)
        for job in file.select([]):
            if worker.stopping.is_set():
                break
            refused = task.refused.get(job.name, frozenset())
            _decline(worker.store.database, file, job, refused)
            turns.append(worker.run_job(job))
            show_turn(turns[-1])
            # A state that was lost with its cache may have proposed them again.
            _decline(worker.store.database, file, job, refused)
    # A job that stopped at its cap goes on next time.
    failed = [turn for turn in turns if turn.exit_code not in (0, CapReachedError.exit_code)]
    lines = [visible_line(f"{turn.job}: {turn.status}. {turn.message}", 600) for turn in turns]
    return TaskOutcome(
        exit_code=max((turn.exit_code for turn in failed), default=0),
        headline=" ".join(f"{turn.job}: {turn.message}" for turn in failed),
        markdown=page(["## Tuning", *map(markdown_text, lines)]),
    )


def report(runner: CiRunner, task: TuningTask, outcome: TaskOutcome) -> TaskOutcome:
    file, lines, failures = read_jobs(runner, task.file), [], []
    with closing(Store.open(file.state)) as store:
        for job in file.select([]):
            try:
                done = _publish(runner, task, store.database, job)
            except OptimizerError as failure:
                done = redact(str(failure))
                failures.append(f"{job.name}: {done}")
            if done:
                lines.append(f"{job.name}: {done}")
                console.say(lines[-1])
    return TaskOutcome(
        exit_code=outcome.exit_code or (OptimizerError.exit_code if failures else 0),
        headline=" ".join([outcome.headline, *failures]).strip(),
        markdown=page([outcome.markdown, *map(markdown_text, lines)]),
    )


def _decline(database: Database, file: JobFile, job: Job, refused: frozenset[str]) -> None:
    for proposal in proposals.open_proposals(database, job):
        if refused & text_hashes(proposal.edits):
            proposals.decline(database, file, proposal.folder)


def _publish(runner: CiRunner, task: TuningTask, database: Database, job: Job) -> str:
    """Returns a sentence on what it did, if anything."""
    waiting = proposals.open_proposals(database, job)
    if job.name not in task.branches:
        return "It has `git`, so its proposal gets no pull request here." if waiting else ""
    pulls = PullRequests(runner, task.branches[job.name], task.base)
    if waiting:
        return pulls.offer(proposals.folder_of(job, waiting[-1]))
    return pulls.withdraw() if _is_withdrawn(database, job, pulls.open_texts) else ""


def _is_withdrawn(database: Database, job: Job, texts: frozenset[str]) -> bool:
    known = [
        found for found in proposals_of(database, job.name) if text_hashes(found.edits) == texts
    ]
    if known:
        return known[-1].status != "declined"  # a person closed it, and has reopened it
    # The state was lost with its cache, and only a finished tuning can find the texts wanting.
    now = standing(database, job)
    return bool(now.last_run and not now.last_run.exit_code and now.verdict == "unchanged")
