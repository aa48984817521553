"""Put a job's skills on disk: where they are, or fetched afresh from git."""

import os
import re
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import NamedTuple

from optimizer.core.errors import InputError
from optimizer.core.paths import shown, shown_from
from optimizer.core.redact import MASK, redact
from optimizer.core.spec import RunSpec
from optimizer.core.text import one_line
from optimizer.hosts.process import run_process
from optimizer.jobs.job_file import Job
from optimizer.skills.layout import find_files

_FETCH_SECONDS = 600
# Set inside a git hook, these would point our commands at the user's own repository.
_REPOSITORY_VARIABLES = re.compile("GIT_(DIR|WORK_TREE|INDEX_FILE|OBJECT_DIRECTORY|COMMON_DIR)")
# Wider than `redact` dares to be in free text: a password may hold an @, a quote or a space.
_CREDENTIALS = re.compile(r"(?<=://)[^/]*(?=@)")
_REMOTE = re.compile(r"[^/]*:")  # as for git, a colon after a slash is part of a path


class SkillsGoneError(InputError):
    """A job's `path` is not there, or holds no skill."""


class JobSource(NamedTuple):
    spec: RunSpec
    commit: str | None = None


@asynccontextmanager
async def open_source(job: Job) -> AsyncIterator[JobSource]:
    if job.git is None:
        yield JobSource(_with_skills(job.spec))
        return
    url = job.git if _REMOTE.match(job.git) else str(job.locate(job.git))
    with tempfile.TemporaryDirectory(prefix="optimize-description-") as folder:
        # A skill at a repository's root takes its folder's name, which must not vary.
        checkout = Path(folder).resolve() / _repository_name(job.git)
        checkout.mkdir()
        await _git(job, checkout, "init", "--quiet")
        await _git(job, checkout, "fetch", "--quiet", "--depth=1", "--no-tags", "--", url, job.ref)
        await _git(job, checkout, "-c", "core.autocrlf=false", "checkout", "--quiet", "FETCH_HEAD")
        commit = await _git(job, checkout, "rev-parse", "HEAD")
        with shown_from(checkout):
            yield JobSource(_with_skills(_moved_into(checkout, job)), commit.strip())


def missing_path(spec: RunSpec) -> str | None:
    """A message that names the first key whose file or folder is not there."""
    for key in ("path", "queries", "catalogs", "routers", "workspace", "cases"):
        value = getattr(spec, key) or ()
        for place in value if isinstance(value, tuple) else (value,):
            if place.is_absolute() and not place.exists():  # a relative one is a keyword
                return f"{key}: {place} does not exist. Paths start at the jobs file's folder."
    return None


def require_paths(spec: RunSpec) -> None:
    if problem := missing_path(spec):
        raise InputError(problem)


def _with_skills(spec: RunSpec) -> RunSpec:
    if not spec.path.exists():
        raise SkillsGoneError(missing_path(spec))
    if spec.path.is_dir() and not find_files(spec.path):
        raise SkillsGoneError(
            f"path: {shown(spec.path)} holds no SKILL.md. Name a skill's folder, or one of skills."
        )
    return spec


def _repository_name(url: str) -> str:
    last = re.split(r"[/\\:@]", url.partition("?")[0].rstrip("/\\"))[-1]
    return re.sub(r"[^\w-]", "-", last.removesuffix(".git")) or "repository"


def _moved_into(checkout: Path, job: Job) -> RunSpec:
    """`path` is in the repository. Other paths are if it has them, and else beside the file."""
    spec = job.spec
    path = checkout / spec.path.relative_to(job.base)
    if not path.exists() or not path.resolve().is_relative_to(checkout):
        raise SkillsGoneError(
            f"path: the repository has no {path.relative_to(checkout)} at {job.ref}. "
            "Give the path from the repository's root."
        )

    def moved(place: Path) -> Path:
        if not place.is_relative_to(job.base):
            return place
        inside = checkout / place.relative_to(job.base)
        return inside if inside.exists() else place

    return spec.model_copy(
        update={
            "path": path,
            "queries": tuple(map(moved, spec.queries)),
            "workspace": spec.workspace and moved(spec.workspace),
            "cases": spec.cases and moved(spec.cases),
            "catalogs": tuple(map(moved, spec.catalogs)),
            "routers": spec.routers and tuple(map(moved, spec.routers)),
        }
    )


async def _git(job: Job, checkout: Path, *arguments: str) -> str:
    env = {k: v for k, v in os.environ.items() if not _REPOSITORY_VARIABLES.fullmatch(k)}
    done = await run_process(
        ["git", *arguments],
        stdin="",
        cwd=checkout,
        env=env | {"GIT_TERMINAL_PROMPT": "0"},
        timeout=_FETCH_SECONDS,
    )
    if done.returncode == 0:
        return done.stdout
    cause = "it timed out" if done.timed_out else one_line(done.stderr)
    url, cause = (_CREDENTIALS.sub(MASK, text) for text in (job.git or "", cause))
    raise InputError(
        redact(
            f"git: cannot fetch {job.ref} of {url} ({cause}). "
            "Check the URL, the ref and this machine's access."
        )
    )
