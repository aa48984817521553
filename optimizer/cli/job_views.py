"""Jobs and their turns, for the terminal."""

from collections.abc import Sequence
from datetime import UTC, datetime

from optimizer.cli import console
from optimizer.core.job import JobTurn
from optimizer.core.result import Verdict
from optimizer.jobs.overview import JobStanding
from optimizer.report import phrases
from optimizer.report.blocks import Block, Item, Section, Table
from optimizer.report.terminal import TerminalLayout
from optimizer.store.spending import Spent

_PROXY = "(proxy): measured on `local`, not on a real agent; `hosts` names one."


def show_turn(turn: JobTurn) -> None:
    console.say(f"{turn.job}: {turn.status}, {_spend(turn.runs, turn.cost)}. {turn.message}")
    for note in turn.notes:
        console.say(f"  {note}")
    if turn.resumes_at:
        console.say(f"  Resumes after {_time(turn.resumes_at)} UTC.")
    if turn.folder:
        console.say(f"  {'Proposal' if turn.proposal else 'Folder'}: {turn.folder}")


def show_standings(standings: Sequence[JobStanding], today: Spent) -> None:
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
    header = ("Job", "Last turn", "Status", "Next turn", "Verdict", "Pass rate", "Spent in all")
    blocks: list[Block] = [Table(header, rows), f"Toward today's cap: {_spend(*today)}."]
    if any(job.proxy for job in standings):
        blocks.append(_PROXY)
    waiting = [
        Item(f"{job.name}: {proposal.folder}" + " (proxy)" * proposal.proxy)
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


def show_history(turns: Sequence[JobTurn]) -> None:
    if not turns:
        console.say("No job has run yet.")
        return
    rows = [
        (
            _time(turn.started_at),
            turn.job,
            turn.status + (" after drift" if turn.drift else ""),
            _verdict(turn.verdict, turn.proxy),
            _rate(turn.pass_rate),
            _rate(turn.canary_rate),
            _spend(turn.runs, turn.cost),
            "delivered" if turn.proposal else "-",
        )
        for turn in turns
    ]
    header = ("Started", "Job", "Status", "Verdict", "Pass rate", "Canary", "Spent", "Proposal")
    notes = [_PROXY] if any(turn.proxy for turn in turns) else []
    _show(Section("Turns (times in UTC)", [Table(header, rows), *notes]))


def _show(*sections: Section) -> None:
    console.show(list(TerminalLayout(console.stdout).sections(sections))[1:])


def _time(moment: datetime | None) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M}" if moment else "-"


def _rate(share: float | None) -> str:
    return "-" if share is None else phrases.percent(share)


def _verdict(verdict: Verdict | None, proxy: bool) -> str:
    return f"{verdict} (proxy)" if verdict and proxy else verdict or "-"


def _spend(runs: int, cost: float | None) -> str:
    return phrases.count(runs, "run") + (f", {phrases.money(cost)}" if cost else "")
