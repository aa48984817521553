"""Jobs and their runs, for the terminal."""

from collections.abc import Sequence
from datetime import UTC, datetime

from optimizer.cli import console
from optimizer.model.job import JobRun
from optimizer.model.result import Verdict
from optimizer.report import phrases
from optimizer.report.blocks import Block, Item, Section, Table
from optimizer.report.terminal import Layout
from optimizer.service.overview import Standing
from optimizer.store.spending import Spent

_PROXY = "(proxy): measured on `local`, not on a real agent; `hosts` names one."


def show_run(run: JobRun) -> None:
    console.say(f"{run.job}: {run.status}, {_spend(run.runs, run.cost)}. {run.message}")
    for note in run.notes:
        console.say(f"  {note}")
    if run.resumes_at:
        console.say(f"  Resumes after {_time(run.resumes_at)} UTC.")
    if run.folder:
        console.say(f"  {'Proposal' if run.proposal else 'Folder'}: {run.folder}")


def show_standings(standings: Sequence[Standing], today: Spent) -> None:
    rows = [
        (
            job.name,
            _time(job.last_run.started_at if job.last_run else None),
            job.last_run.status if job.last_run else "-",
            _time(job.next_run),
            _verdict(job.verdict, job.proxy),
            _rate(job.pass_rate),
            _spend(job.runs, job.cost),
        )
        for job in standings
    ]
    header = ("Job", "Last run", "Status", "Next run", "Verdict", "Pass rate", "Spent in all")
    blocks: list[Block] = [Table(header, rows), f"Toward today's cap: {_spend(*today)}."]
    if any(job.proxy for job in standings):
        blocks.append(_PROXY)
    waiting = [
        Item(f"{job.name}: {proposal.folder}")
        for job in standings
        for proposal in job.proposals
        if proposal.status == "open"
    ]
    stopped = [
        Item(f"{job.name}: {job.last_run.message}", mark="x")
        for job in standings
        if job.last_run and job.last_run.exit_code
    ]
    _show(
        Section("Jobs (times in UTC)", blocks),
        Section("Open proposals", waiting),
        Section("Stopped", stopped),
    )


def show_history(runs: Sequence[JobRun]) -> None:
    if not runs:
        console.say("No job has run yet.")
        return
    rows = [
        (
            _time(run.started_at),
            run.job,
            run.status + (" after drift" if run.drift else ""),
            _verdict(run.verdict, run.proxy),
            _rate(run.pass_rate),
            _rate(run.canary_rate),
            _spend(run.runs, run.cost),
            "delivered" if run.proposal else "-",
        )
        for run in runs
    ]
    header = ("Started", "Job", "Status", "Verdict", "Pass rate", "Canary", "Spent", "Proposal")
    notes = [_PROXY] if any(run.proxy for run in runs) else []
    _show(Section("Runs (times in UTC)", [Table(header, rows), *notes]))


def _show(*sections: Section) -> None:
    console.show(list(Layout(console.stdout).sections(sections))[1:])


def _time(moment: datetime | None) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M}" if moment else "-"


def _rate(share: float | None) -> str:
    return "-" if share is None else phrases.percent(share)


def _verdict(verdict: Verdict | None, proxy: bool) -> str:
    return f"{verdict} (proxy)" if verdict and proxy else verdict or "-"


def _spend(runs: int, cost: float | None) -> str:
    return phrases.count(runs, "run") + (f", {phrases.money(cost)}" if cost else "")
