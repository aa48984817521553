"""The `jobs` commands and `serve`."""

import json
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from optimizer.cli import console
from optimizer.cli.options import typed_text
from optimizer.core.errors import InputError

if TYPE_CHECKING:
    from optimizer.jobs.job_file import JobFile
    from optimizer.jobs.worker import Worker
    from optimizer.store.records import Store

jobs = typer.Typer(
    help="Run tuning jobs once, and look after their proposals.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

Config = Annotated[Path, typer.Option("--config", metavar="FILE", help="The TOML file of jobs.")]
State = Annotated[
    str | None,
    typer.Option(
        "--state",
        metavar="PATH_OR_URL",
        help="SQLite file or Postgres URL; by default .optimize-description/state.db by FILE.",
    ),
]
Names = Annotated[
    list[str] | None, typer.Argument(metavar="[NAME]...", help="Jobs; by default all of them.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else, on stdout.")]

_DEFAULT_FILE = Path("jobs.toml")
_WORST_FIRST = (130, 2, 3, 1, 4)


@jobs.command()
def run(
    names: Names = None,
    config: Config = _DEFAULT_FILE,
    state: State = None,
    as_json: AsJson = False,
    now: Annotated[
        bool, typer.Option("--now", help="Do not wait for a usage limit's reset.")
    ] = False,
) -> None:
    """Give each job one turn, then exit.

    With --json, logs go to stderr as JSON lines, unless that is a terminal.

    \b
    Examples:
      optimize-description jobs run --config jobs.toml
      optimize-description jobs run --config jobs.toml weekly --json
    """
    from optimizer.cli.job_views import show_turn

    file = _read(config, state)
    chosen = file.select(map(typed_text, names or ()))
    turns = []
    with _working(file, json_logs=as_json and not sys.stderr.isatty()) as worker:
        for job in chosen:
            if worker.stopping.is_set():
                break
            turns.append(worker.run_job(job, wait=not now))
            if not as_json:
                show_turn(turns[-1])
    if as_json:
        _print_json(runs=[found.model_dump(mode="json") for found in turns])
    codes = {130} if len(turns) < len(chosen) else {found.exit_code for found in turns}
    raise typer.Exit(next((code for code in _WORST_FIRST if code in codes), 0))


@jobs.command("list")
def list_jobs(
    names: Names = None,
    config: Config = _DEFAULT_FILE,
    state: State = None,
    as_json: AsJson = False,
) -> None:
    """Show each job's last and next turn, verdict and spend."""
    from optimizer.cli.job_views import show_standings
    from optimizer.jobs.overview import standing
    from optimizer.store.spending import spent_today

    with _reading(config, state) as (file, store):
        chosen = file.select(map(typed_text, names or ()))
        standings = [standing(store.database, job) for job in chosen]
        today = spent_today(store.database)
    if as_json:
        found = [job.model_dump(mode="json") for job in standings]
        _print_json(jobs=found, today={"runs": today.runs, "cost": round(today.cost, 6)})
    else:
        show_standings(standings, today)


@jobs.command()
def history(
    names: Names = None,
    config: Config = _DEFAULT_FILE,
    state: State = None,
    as_json: AsJson = False,
    limit: Annotated[
        int, typer.Option(min=1, max=10**9, metavar="N", help="The latest turns of each job.")
    ] = 100,
) -> None:
    """Show jobs' turns over time, oldest first."""
    from optimizer.cli.job_views import show_history
    from optimizer.store.jobs import history as turns_of

    with _reading(config, state) as (file, store):
        chosen = file.select(map(typed_text, names or ()))
        turns = [found for job in chosen for found in turns_of(store.database, job.name, limit)]
    turns.sort(key=lambda found: found.started_at)
    if as_json:
        _print_json(runs=[found.model_dump(mode="json") for found in turns])
    else:
        show_history(turns)


@jobs.command()
def decline(
    target: Annotated[
        str,
        typer.Argument(
            metavar="NAME_OR_FOLDER", help="A job, for its open proposal, or a proposal's folder."
        ),
    ],
    config: Config = _DEFAULT_FILE,
    state: State = None,
) -> None:
    """Turn a proposal down. Its job never proposes those texts again."""
    from optimizer.jobs.proposals import decline as decline_proposal

    with _reading(config, state) as (file, store):
        for proposal in decline_proposal(store.database, file, typed_text(target)):
            console.say(f"Declined {proposal.folder}")


@jobs.command()
def prune(
    config: Config = _DEFAULT_FILE,
    state: State = None,
    days: Annotated[
        int, typer.Option(min=0, max=36_500, metavar="N", help="Keep what is younger than this.")
    ] = 90,
) -> None:
    """Delete old traces and run folders. Proposals, history and stored answers stay."""
    from optimizer.jobs.run_folders import prune as prune_old

    with _reading(config, state) as (file, store):
        pruned = prune_old(file, store, days)
    console.say(f"Pruned {pruned.traces:,} stored traces and {pruned.folders:,} run folders.")


def serve(config: Config = _DEFAULT_FILE, state: State = None) -> None:
    """Run tuning jobs on their schedules, until stopped. Logs go to stderr, as JSON lines.

    \b
    Examples:
      optimize-description serve --config jobs.toml
      optimize-description serve --config jobs.toml --state postgresql://db.example/tuning
    """
    from optimizer.store.location import INSTALL_SERVICE

    file = _read(config, state)
    if not find_spec("dbos"):
        raise InputError(f"`serve` needs an extra; `jobs run` does not. Run: {INSTALL_SERVICE}")
    from optimizer.jobs.serve import serve as serve_jobs

    with _working(file, json_logs=True) as worker:
        serve_jobs(worker)


def _read(config: Path, state: str | None) -> "JobFile":
    from optimizer.jobs.job_file import read_job_file

    return read_job_file(config, state)


@contextmanager
def _reading(config: Path, state: str | None) -> Iterator[tuple["JobFile", "Store"]]:
    from optimizer.store.records import Store

    file = _read(config, state)
    with closing(Store.open(file.state)) as store:
        yield file, store


@contextmanager
def _working(file: "JobFile", *, json_logs: bool) -> Iterator["Worker"]:
    from optimizer.jobs.logs import log_to_stderr, log_warnings_to
    from optimizer.jobs.worker import open_worker, stop_on_signals

    with open_worker(file) as worker:
        if json_logs:
            log_to_stderr()
        else:
            log_warnings_to(console.warn)
        stop_on_signals(worker)
        yield worker


def _print_json(**fields: object) -> None:
    console.print_json(json.dumps({"format_version": 1, **fields}, indent=2))
