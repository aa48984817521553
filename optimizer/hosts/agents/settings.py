"""The user's environment and settings: what is passed on to an agent, and what is secret."""

import json
import os
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import json5

from optimizer.core.backends import AGENTS
from optimizer.core.errors import InputError
from optimizer.core.files import read_text
from optimizer.core.spec import RunSpec, parse_spec
from optimizer.hosts.agents.layout import layout_of

Settings = dict[str, Any]

# They would turn a run to the user's own repository or folder.
_NOT_PASSED_ON = (
    "GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|OBJECT_DIRECTORY|PREFIX)",
    "OLDPWD",
    "INIT_CWD",
)
_SECRET_NAME = re.compile(r"key|token|secret|password|credential|headers|^access$|^refresh$", re.I)
_NAMES_A_VARIABLE = ("env_key", "env_http_headers", "env_key_instructions")
_SHORTEST_SECRET = 8


def passed_on(environment: Mapping[str, str] = os.environ) -> dict[str, str]:
    theirs = (pattern for agent in AGENTS for pattern in layout_of(agent).session_variables)
    dropped = re.compile("|".join([*_NOT_PASSED_ON, *theirs]))
    return {name: text for name, text in environment.items() if not dropped.fullmatch(name)}


def read_settings(path: Path, *, comments: bool = False) -> Settings:
    """An agent's TOML or JSON file; nothing if there is none."""
    return parse_settings(read_text(path), path, comments=comments) if path.is_file() else {}


def parse_settings(text: str, source: Path | str, *, comments: bool) -> Settings:
    try:
        if str(source).endswith(".toml"):
            return tomllib.loads(text)
        settings = (json5.loads if comments else json.loads)(text.strip() or "{}")
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source}: cannot be read: {error}. Correct it and run again.") from error
    if not isinstance(settings, dict):
        raise InputError(f"{source}: expected an object of settings. Correct it and run again.")
    return settings


def section(settings: Settings, *path: str) -> Settings:
    for key in path:
        inner = settings.get(key)
        settings = inner if isinstance(inner, dict) else {}
    return settings


def only(settings: Settings, keys: Iterable[str]) -> Settings:
    return {key: settings[key] for key in keys if key in settings}


def merged(base: Settings, over: Settings) -> Settings:
    nested = {
        key: merged(section(base, key), value)
        for key, value in over.items()
        if isinstance(value, dict)
    }
    return {**base, **over, **nested}


def secrets_in(value: object, secret: bool = False) -> Iterator[str]:
    """The values, at any depth, whose keys say that they are credentials."""
    if isinstance(value, dict):
        for key, inner in value.items():
            if key not in _NAMES_A_VARIABLE:
                yield from secrets_in(inner, secret or bool(_SECRET_NAME.search(key)))
    elif secret and isinstance(value, str) and len(value) >= _SHORTEST_SECRET:
        yield value


def also_used(spec: RunSpec, api: str) -> bool:
    """Whether the run calls this vendor's API itself, so that a key may be meant for that alone."""
    named = [*spec.hosts, *({spec.rewriter, spec.grader} - {None, "none"})]
    return any(parse_spec(str(text)).kind == api for text in named)
