"""Which hosts have a key in this workflow, and installing the agent programs."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path

from optimizer.core.backends import AGENTS
from optimizer.core.errors import InputError
from optimizer.core.spec import RunSpec, parse_spec
from optimizer.hosts.factory import agent_class
from optimizer.hosts.key_variables import API_KEYS


def missing_key(spec_text: str) -> str | None:
    """The variable to set, if this host or model has no way to pay."""
    kind = parse_spec(spec_text).kind
    keys = agent_class(kind).keys if kind in AGENTS else API_KEYS.get(kind)
    if keys is None:
        return None
    usual, others = keys
    given = (name for name, value in os.environ.items() if value.strip())
    return None if any(name == usual or re.fullmatch(others, name) for name in given) else usual


def called_by(spec: RunSpec) -> list[str]:
    """The SPECs of the hosts and the models."""
    return [name for name in (*spec.hosts, spec.rewriter, spec.grader) if name and name != "none"]


def agents_of(specs: Iterable[RunSpec]) -> tuple[str, ...]:
    kinds = {parse_spec(name).kind for spec in specs for name in called_by(spec)}
    return tuple(sorted(kinds & AGENTS.keys()))


def install(kinds: Iterable[str], folder: Path) -> None:
    """The tested version of each, with no install script but the agent's own."""
    npm = shutil.which("npm")
    if npm is None:
        raise InputError("Installing an agent needs npm, with Node 20+. Add it to this runner.")
    folder.mkdir(exist_ok=True)
    for agent in map(agent_class, kinds):
        pinned = f"{agent.package}@{agent.tested_versions[0]}"
        quietly = ("--ignore-scripts", "--no-audit", "--no-fund")
        # Claude Code and opencode link their native program in that script.
        script = ("run", "postinstall", "--if-present")
        for arguments, where in (
            (("install", "--prefix", str(folder), *quietly, pinned), folder),
            (script, folder / "node_modules" / agent.package),
        ):
            if subprocess.run([npm, *arguments], cwd=where, stdin=subprocess.DEVNULL).returncode:
                raise InputError(f"npm could not install {pinned}. Its message is in the log.")


def put_on_path(folder: Path) -> None:
    os.environ["PATH"] = os.pathsep.join([str(folder / "node_modules/.bin"), os.environ["PATH"]])
