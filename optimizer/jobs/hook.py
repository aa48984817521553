"""Run a job's own command on each proposal, withdrawal and lasting failure."""

import asyncio
import logging
import os
import shlex
from pathlib import Path
from typing import Literal

from optimizer.core.base import fingerprint
from optimizer.core.errors import InputError
from optimizer.core.job import Proposal
from optimizer.core.labels import secrets_in_line
from optimizer.core.redact import mask_output
from optimizer.hosts.process import find_program, run_process
from optimizer.jobs.job_file import Job
from optimizer.jobs.logs import log
from optimizer.jobs.proposals import folder_of, open_proposals
from optimizer.store.jobs import Hold, proposals_of

Event = Literal["proposal", "withdrawn", "failure"]

TIMEOUT_SECONDS = 300
_QUOTED_CHARS = 500


def announce_proposals(hold: Hold, job: Job) -> str | None:
    """Returns what went wrong, if anything. A hook runs again until it is seen to succeed."""
    if not job.hook:
        return None
    problem = None
    for proposal in open_proposals(hold.database, job):
        if proposal.hook == "started":  # its worker died, perhaps after the work was done
            log("hook_unconfirmed", logging.WARNING, job=job.name, folder=proposal.folder)
        if proposal.hook in ("due", "started"):
            hold.mark_hook(proposal, "started")
            failed = _tell(job, "proposal", proposal)
            hold.mark_hook(proposal, "due" if failed else "done")
            problem = problem or failed
    return problem


def announce_withdrawals(hold: Hold, job: Job) -> str | None:
    if not job.hook:
        return None
    problem = None
    for proposal in proposals_of(hold.database, job.name):
        if (proposal.status, proposal.hook) == ("withdrawn", "withdrawal_due"):
            if failed := _tell(job, "withdrawn", proposal):
                problem = failed
            else:
                hold.mark_hook(proposal, "done")
    return problem


def announce_failure(hold: Hold, job: Job, folder: Path, exit_code: int) -> None:
    """Once for a row of failures of one kind, so that a broken job does not nag."""
    is_news = job.hook and hold.memory().reported_failure != exit_code
    if is_news and _run_hook(job, "failure", hold.turn.id, folder) is None:
        hold.remember(reported_failure=exit_code)


def _tell(job: Job, event: Event, proposal: Proposal) -> str | None:
    event_id = fingerprint(event, proposal.id, proposal.delivered_at.timestamp())[:12]
    return _run_hook(job, event, event_id, folder_of(job, proposal))


def _run_hook(job: Job, event: Event, event_id: str, folder: Path) -> str | None:
    program, *arguments = job.hook or ()
    if Path(program).name != program or not find_program(program):
        program = str(job.locate(program))
    arguments = [str(job.locate(word)) if word.startswith("~/") else word for word in arguments]
    env = {
        **os.environ,
        "OPTIMIZE_DESCRIPTION_EVENT": event,
        "OPTIMIZE_DESCRIPTION_EVENT_ID": event_id,
        "OPTIMIZE_DESCRIPTION_JOB": job.name,
    }
    argv = [program, *arguments, str(folder)]
    try:
        done = asyncio.run(
            run_process(argv, stdin="", cwd=job.base, env=env, timeout=TIMEOUT_SECONDS)
        )
    except (InputError, ValueError) as error:  # ValueError: a NUL in a word
        problem = f"The hook failed: {error}"
    else:
        if done.returncode == 0:
            log("hook_ran", job=job.name, on=event, folder=folder)
            return None
        how = "timed out" if done.timed_out else f"exited with {done.returncode}"
        given = secrets_in_line(shlex.join([program, *arguments]), job.base)
        said = mask_output(done.stderr.strip() or done.stdout.strip(), given=given)[-_QUOTED_CHARS:]
        problem = f"The hook {how}. {said}".strip()
    log("hook_failed", logging.ERROR, job=job.name, on=event, message=problem)
    return problem
