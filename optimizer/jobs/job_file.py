"""Read a TOML file of jobs. All of it is checked before any job runs."""

import os
import re
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from croniter import croniter
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from optimizer.core.base import Frozen
from optimizer.core.config_file import build_spec, read_toml, read_values
from optimizer.core.errors import InputError
from optimizer.core.spec import RunSpec, parse_spec
from optimizer.core.state_folder import STATE_FOLDER

_Model = TypeVar("_Model", bound=BaseModel)

_OTHER_COMMANDS = ("fail_under", "baseline", "compare_clean", "description", "gate")
_COMMAND_LINE_ONLY = ("json", "yes")  # harmless in a table that was copied from a config file
_PLACES = {"path", "queries", "catalog", "catalogs", "router", "routers", "workspace", "cases"}
_PLACES |= {"local_model", "cwd", "out", "outbox"}
_SHELL_OPERATORS = {"|", "||", "&&", ";", "&", ">", ">>", "<", "2>&1"}


class FileSettings(Frozen):
    """The keys at the top of the file."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    daily_max_runs: int | None = Field(None, ge=0)
    daily_max_cost: float | None = Field(None, ge=0)
    jobs_per_worker: int = Field(2, ge=1, le=256)


class JobKeys(Frozen):
    """The keys of a job that are not options of a run."""

    model_config = ConfigDict(extra="forbid")

    name: str
    schedule: str | None = None
    timezone: str = "UTC"
    git: str | None = None
    ref: str = "HEAD"
    outbox: str = "proposals"
    hook: tuple[str, ...] | None = None
    canary_runs: int = Field(10, ge=0, le=1000)

    @field_validator("name")
    @classmethod
    def _one_line(cls, name: str) -> str:
        if not name.strip() or min(name) < " " or len(name) > 100:
            raise ValueError("write 1 to 100 characters, on one line")
        return name

    @field_validator("schedule")
    @classmethod
    def _cron(cls, schedule: str) -> str:
        try:
            croniter(schedule, datetime.now(UTC), second_at_beginning=True).get_next()
        except ValueError:
            raise ValueError(
                f"{schedule!r} is not a cron line that ever fires; write minute, hour, day, month "
                'and weekday, as in "0 3 * * 1"'
            ) from None
        # croniter reads a range of one value, such as 3-3, as every value.
        return re.sub(r"\b(\w+)-\1\b(/\d+)?", r"\1", schedule)

    @field_validator("timezone")
    @classmethod
    def _zone(cls, timezone: str) -> str:
        try:
            ZoneInfo(timezone)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise ValueError(
                f'{timezone!r} is not known; write a name such as "Europe/Berlin" or "UTC"'
            ) from None
        return timezone

    @field_validator("git")
    @classmethod
    def _url(cls, url: str) -> str:
        if not url.strip() or url.startswith("-") or not url.isprintable():
            raise ValueError("write a repository's URL or path")
        if re.match(r"\w+://[^/@]*:(?!\d+(/|$))[^/@\]]*/", url) and "@" in url:
            raise ValueError("write %2F for a / in the password")
        return url

    @field_validator("ref")
    @classmethod
    def _ref(cls, ref: str) -> str:
        if not re.fullmatch(r"[^-+\s:^~*?\[\\][^\s:^~*?\[\\]*", ref) or not ref.isprintable():
            raise ValueError(f"{ref!r} is not a branch, a tag or a commit's full hash")
        return ref

    @field_validator("hook", mode="before")
    @classmethod
    def _words(cls, hook: object) -> object:
        words = shlex.split(hook) if isinstance(hook, str) else hook
        if not isinstance(words, list) or not words or not words[0]:
            raise ValueError("write a command line, or a list of its words")
        if isinstance(hook, str) and (operators := _SHELL_OPERATORS.intersection(words)):
            raise ValueError(
                f"it runs without a shell, so {min(operators)} would do nothing; "
                "put the line in a script, which gets the folder as $1"
            )
        return tuple(words)


class Job(JobKeys):
    spec: RunSpec
    """For a git source, its paths are yet to be moved into the checkout."""
    base: Path
    """The jobs file's folder."""

    @property
    def slug(self) -> str:
        """The name, fit for a folder or a branch."""
        return re.sub(r"[^A-Za-z0-9_]+", "-", self.name).strip("-") or "job"

    @property
    def outbox_folder(self) -> Path:
        return self.base / self.outbox

    def locate(self, path: str) -> Path:
        # Unlike Path.expanduser, this leaves a name such as `~draft` alone.
        return self.base / os.path.expanduser(path)  # noqa: PTH111

    def next_tick(self, after: datetime) -> datetime | None:
        if self.schedule is None:
            return None
        tick = self._next_match(after)
        while self.is_repeat(tick):
            tick = self._next_match(tick)
        return tick

    def is_repeat(self, tick: datetime) -> bool:
        """When clocks go back an hour comes twice. Only a job for every hour fires in both."""
        local = tick.astimezone(UTC).astimezone(ZoneInfo(self.timezone))
        if self.schedule is None or not local.fold:
            return False
        hours = croniter.expand(self.schedule, second_at_beginning=True)[0][1]
        just_before = datetime.fromtimestamp(tick.timestamp() - 1, UTC)
        return hours != ["*"] and self._next_match(just_before).timestamp() == tick.timestamp()

    def _next_match(self, after: datetime) -> datetime:
        start = after.astimezone(ZoneInfo(self.timezone))
        return croniter(self.schedule or "", start, second_at_beginning=True).get_next(datetime)


@dataclass(frozen=True)
class JobFile:
    path: Path
    jobs: Mapping[str, Job]
    settings: FileSettings
    state: str | Path

    def select(self, names: Iterable[str]) -> list[Job]:
        """The named jobs; all of them if none is named."""
        wanted = list(dict.fromkeys(names))
        for name in wanted:
            if name not in self.jobs:
                close = get_close_matches(name, self.jobs) or list(self.jobs)[:10]
                raise InputError(f"{self.path} has no job {name!r}. It has {', '.join(close)}.")
        return [self.jobs[name] for name in wanted or self.jobs]


def read_job_file(path: Path, state: str | None = None) -> JobFile:
    """`state` is the flag, which wins over the file."""
    top = _normalised(read_toml(path), str(path))
    tables = top.pop("job", None)
    if not (isinstance(tables, list) and tables and all(isinstance(t, dict) for t in tables)):
        raise InputError(f"{path} has no jobs. Start each with a [[job]] line, brackets doubled.")
    defaults = top.pop("defaults", {})
    if not isinstance(defaults, dict):
        raise InputError(f"{path}: defaults should be a table; start it with a [defaults] line.")
    if "state" in top:
        defaults = {"state": top.pop("state"), **defaults}
    settings = _validate(FileSettings, top, str(path))

    base = path.resolve().parent
    shared = _read_table(defaults, base, f"{path}: [defaults]")
    jobs: dict[str, Job] = {}
    problems = []
    for number, table in enumerate(tables, 1):
        where = f"{path}: job {table.get('name', number)!r}"
        try:
            own = _read_table(table, base, where)
            if "ref" in own and "git" not in shared | own:
                raise InputError(f"{where}: ref needs git, the repository's URL.")
            job = _build_job(shared | own, base, where)
            if jobs.setdefault(job.name, job) is not job:
                raise InputError(f"{where}: name is used twice. Give each job its own.")
        except InputError as problem:
            problems.append(str(problem))
    if problems:
        raise InputError("\n".join(problems[:20]))
    return JobFile(path, jobs, settings, state or _shared_state(jobs.values(), path, base))


def _normalised(table: Mapping[str, Any], where: str) -> dict[str, Any]:
    plain = {"_".join(key.lower().replace("-", " ").split()): value for key, value in table.items()}
    if len(plain) < len(table):
        raise InputError(f"{where}: one key is there in two spellings; keep one.")
    return plain


def _read_table(table: Mapping[str, Any], base: Path, where: str) -> dict[str, Any]:
    values = _normalised(table, where)
    if misplaced := values.keys() & FileSettings.model_fields.keys():
        raise InputError(f"{where}: {min(misplaced)} belongs at the very top of the file.")
    for key in sorted(values.keys() & _PLACES):
        # Not quoted, since it may hold a password.
        if re.search(r"\w\w://|^\w+@[\w.-]+:", str(values[key])):
            raise InputError(
                f"{where}: {key} takes a path, not a URL. A repository's URL goes in git, and "
                "path then starts at its root."
            )
    extra_keys = (*JobKeys.model_fields, *_COMMAND_LINE_ONLY)
    try:
        fields = read_values(values, base=base, where=where, extra_keys=extra_keys)
    except InputError as problem:
        also = f" A job also takes {', '.join(JobKeys.model_fields)}."
        raise InputError(f"{problem}{also if '--help' in str(problem) else ''}") from None
    if "cwd" not in values:
        del fields["cwd"]  # or a job's would hide that of the defaults
    return {key: value for key, value in fields.items() if key not in _COMMAND_LINE_ONLY}


def _build_job(values: dict[str, Any], base: Path, where: str) -> Job:
    own = {key: values.pop(key) for key in JobKeys.model_fields if key in values}
    keys = _validate(JobKeys, own, where)
    if keys.git:
        values.setdefault("path", base)
    spec = build_spec(values, base=base, where=where)
    if keys.git and not spec.path.is_relative_to(base):
        raise InputError(f"{where}: path should be relative, and inside the repository.")
    if unused := spec.model_fields_set.intersection(_OTHER_COMMANDS):
        raise InputError(f"{where}: {min(unused)} is no option of the main job. Remove it.")
    paid = [name for name in _called_by(spec) if _is_paid(name, spec)]
    if paid and spec.max_runs is None and spec.max_cost is None:
        raise InputError(
            f"{where}: {parse_spec(paid[0]).kind} costs money or quota, so the job needs a cap. "
            "Set max_runs or max_cost."
        )
    outbox = read_values({"out": keys.outbox}, base=base, where=f"{where}: outbox")["out"]
    if spec.out and spec.out.is_relative_to(outbox) and outbox != base:
        raise InputError(f"{where}: out is in the outbox, which is for proposals alone. Move it.")
    return Job.model_validate(own | {"outbox": str(outbox), "spec": spec, "base": base})


def _called_by(spec: RunSpec) -> list[str]:
    """The SPECs of the hosts, the rewriter and the grader."""
    grader = spec.grader if spec.check_behavior else None
    return [name for name in (*spec.hosts, spec.rewriter, grader) if name and name != "none"]


def _is_paid(name: str, spec: RunSpec) -> bool:
    kind = parse_spec(name).kind
    return bool(spec.run_cost) if kind == "command" else kind != "local"


def _shared_state(jobs: Iterable[Job], path: Path, base: Path) -> str | Path:
    named = {job.spec.state: job.name for job in jobs if "state" in job.spec.model_fields_set}
    if len(named) > 1:
        first, second, *_ = named.values()
        raise InputError(
            f"{path}: jobs {first!r} and {second!r} differ in state. All jobs share one, so that "
            "the daily cap can hold: set it once, at the top."
        )
    return next(iter(named), base / STATE_FOLDER / "state.db")


def _validate(model: type[_Model], values: Mapping[str, Any], where: str) -> _Model:
    for key, value in values.items():
        if isinstance(value, bool):  # pydantic would read true as 1
            raise InputError(f"{where}: {key} cannot be {str(value).lower()}. Give it a value.")
    try:
        return model.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        key = str(first["loc"][0])
        if first["type"] == "missing":
            raise InputError(f"{where}: {key} is missing.") from None
        if first["type"] == "extra_forbidden":
            known = ", ".join(["state", *model.model_fields])
            raise InputError(
                f"{where}: unknown key {key!r}. The top takes {known}; "
                "anything else belongs under [[job]] or [defaults]."
            ) from None
        cause = first["msg"].removeprefix("Value error, ").removeprefix("Input ")
        raise InputError(f"{where}: {key}: {cause}.") from None
