"""The Action's inputs, and what its steps hand on to each other."""

import os
from pathlib import Path
from typing import Literal

from optimizer.core.base import Frozen
from optimizer.core.errors import InputError
from optimizer.core.spec import RunSpec


class ActionInputs(Frozen):
    """Those of action.yml. One that was not given is empty."""

    path: str = ""
    host: str = ""
    rewriter: str = ""
    config: str = ""
    max_cost: str = ""
    max_runs: str = ""
    jobs: str = ""
    token: str = ""


class CheckTask(Frozen):
    kind: Literal["check"] = "check"
    spec: RunSpec
    notes: tuple[str, ...]
    """Each way in which the check differs from what the pull request asks for."""
    changes_config: bool
    stands_in_for: str | None
    """The agent whose listing `local` is shown, where it runs in that agent's place."""
    comment_on: int | None
    """The pull request's number; None where no comment can be written."""


class TuningTask(Frozen):
    kind: Literal["tuning"] = "tuning"
    file: Path
    base: str
    """The branch that pull requests go into."""
    branches: dict[str, str]
    """Each job that tunes this repository, and the branch of its pull request."""
    refused: dict[str, frozenset[str]]
    """For each of them, hashes of the texts in pull requests that a person closed."""


class ActionTask(Frozen):
    id: str
    """Tells this use of the Action from others in the repository: its comment, and its cache."""
    agents: tuple[str, ...]
    work: CheckTask | TuningTask


class TaskOutcome(Frozen):
    exit_code: int
    headline: str
    markdown: str
    is_news: bool = True
    """False where no skill changed and nothing is wrong."""


def path_within(root: Path, name: str, text: str) -> Path:
    """An input's path, from the repository's root. Links in it are not followed."""
    path = Path(os.path.normpath(root / text)) if text.isprintable() else None
    if path is None or not path.is_relative_to(root):
        raise InputError(f"The input `{name}` should be one path within the repository: {text!r}.")
    return path.relative_to(root)
