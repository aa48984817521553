"""Run a job's own command on each proposal and lasting failure."""

import asyncio
import logging
import os
from pathlib import Path
from typing import Literal

from optimizer.errors import InputError
from optimizer.providers.process import find_program, run_process
from optimizer.redact import redact
from optimizer.service.job_file import Job
from optimizer.service.logs import log
from optimizer.service.proposals import folder_of, open_proposals
from optimizer.store.jobs import Hold

TIMEOUT_SECONDS = 300
_QUOTED_CHARS = 500


def announce_proposals(hold: Hold, job: Job) -> str | None:
    """Returns what went wrong, if anything. A hook that failed runs again at the job's next run."""
    problem = None
    for proposal in open_proposals(hold.database, job) if job.hook else ():
        if proposal.hook == "started":
            # It outlives its worker, and has usually done its work: running it again would repeat.
            log("hook_unconfirmed", logging.WARNING, job=job.name, folder=proposal.folder)
            hold.mark_hook(proposal, "done")
        elif proposal.hook == "due":
            hold.mark_hook(proposal, "started")
            problem = _run_hook(job, "proposal", folder_of(job, proposal))
            hold.mark_hook(proposal, "due" if problem else "done")
    return problem


def announce_failure(hold: Hold, job: Job, folder: Path, exit_code: int) -> None:
    """Once for a row of failures of one kind, so that a broken job does not nag."""
    is_news = job.hook and hold.memory().reported_failure != exit_code
    if is_news and _run_hook(job, "failure", folder) is None:
        hold.remember(reported_failure=exit_code)


def _run_hook(job: Job, event: Literal["proposal", "failure"], folder: Path) -> str | None:
    program, *arguments = job.hook or ()
    if Path(program).name != program or not find_program(program):
        program = str(job.locate(program))
    arguments = [str(job.locate(word)) if word.startswith("~/") else word for word in arguments]
    env = {**os.environ, "OPTIMIZE_DESCRIPTION_EVENT": event, "OPTIMIZE_DESCRIPTION_JOB": job.name}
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
        # Masked before it is cut, since the rest of a secret would not be recognised.
        said = redact(done.stderr.strip() or done.stdout.strip())[-_QUOTED_CHARS:]
        problem = f"The hook {how}. {said}".strip()
    log("hook_failed", logging.ERROR, job=job.name, on=event, message=problem)
    return problem
