"""Write the commands that follow a run, with its options, so that they can be pasted."""

import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from optimizer.core.labels import retypable
from optimizer.core.options import OPTIONS
from optimizer.core.paths import shown
from optimizer.core.redact import MASK, redact
from optimizer.core.result import Result
from optimizer.core.spec import HOSTS, SPENDING, RunSpec

PROGRAM = "optimize-description"
COMMAND_NAMES = {
    *("optimize", "evaluate", "check", "draft-queries", "transcripts", "try", "verify"),
    *("apply", "behavior", "jobs", "serve"),
}
_FLAGS = {name: option.flag for name, option in OPTIONS.items() if option.declared.section}
_FLAGS["config"] = "--config"
_SPECS = ("hosts", "rewriter", "grader")
_FOR_ONE_RUN = ("fresh", "dry_run", "out")
_NOT_FOR_A_SEARCH = {"fail_under", "description"} | {
    name for name, option in OPTIONS.items() if option.declared.only == "evaluate"
}
_FOR_DRAFTING = ("path", "queries", "skills", "hosts", "rewriter", "config")
_FOR_VERIFYING = {
    "queries",
    "rewriter",
    "grow",
    "runs",
    "confirm_runs",
    "error_rate",
    "state",
    "out",
} | {name for name, option in OPTIONS.items() if option.declared.section in (HOSTS, SPENDING)}


class Commands:
    """A change of None leaves an option out."""

    def __init__(
        self, result: Result, typed: Mapping[str, Any] | None = None, program: str = PROGRAM
    ) -> None:
        """Without the options as `typed`, they are read from the result's settings."""
        self._result, self._program = result, program
        recorded = _differing(result.settings)
        self._path = recorded.get("path", ".")
        self.given = dict(recorded if typed is None else typed)
        if result.verifies:
            self._of_verify = {n: v for n, v in self.given.items() if typed or n in _FOR_VERIFYING}
            self.given = {**recorded, **self.given, "path": self._path, "candidates": None}

    def again(self, **changes: object) -> str:
        if self._result.verifies:
            words = ["verify", _near(self._result.verifies)]
            return self._line(words, {**_kept(self._of_verify), **changes, "path": None})
        words = ["evaluate"] if self._result.command == "evaluate" else []
        return self._line(words, _kept(self.given) | changes)

    def search(self, **changes: object) -> str:
        """The main job on the same skills."""
        evaluated = self._result.command == "evaluate"
        left_out = dict.fromkeys(_NOT_FOR_A_SEARCH if evaluated else ())
        return self._line([], _kept(self.given) | left_out | changes)

    def draft_test_queries(self) -> str:
        kept = {name: self.given.get(name) for name in _FOR_DRAFTING}
        return f"{self._line(['draft-queries'], kept)} --test"

    def on_skills(self, command: str) -> str:
        return self._line([command], {"path": self._path})

    def on_run(self, command: str, **options: object) -> str:
        return self._line([command, _near(self._result.folder or ".")], options)

    def _line(self, words: list[str], options: Mapping[str, object]) -> str:
        return _line(self._program, words, options)


def command_for(words: list[str], spec: RunSpec, **changes: object) -> str:
    """The command with a spec's options, for a message from before there is any result."""
    return _line(PROGRAM, words, _differing(spec.model_dump(mode="json")) | changes)


def _line(program: str, words: list[str], options: Mapping[str, object]) -> str:
    line = [program, *words]
    if (path := options.get("path")) is not None:
        mistakable = str(path) in COMMAND_NAMES or str(path).startswith("-")
        line.append(f"./{path}" if mistakable else str(path))
    for name, flag in _FLAGS.items():
        value = options.get(name)
        for item in value if isinstance(value, list) else [value]:
            if item is True:
                line.append(flag)
            elif item is not None and item is not False:
                line += [flag, retypable(str(item)) if name in _SPECS else str(item)]
    return shlex.join(map(redact, line))


def _kept(options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name not in _FOR_ONE_RUN}


def _near(path: str) -> str:
    return str(shown(Path(path)))


def _differing(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that are not the default, as flags take them."""
    defaults = RunSpec(path=Path()).model_dump(mode="json")
    found = {}
    for name, value in settings.items():
        if name in defaults and (name == "path" or value != defaults[name]):
            values = list(_as_flag_values(name, value))
            found[name] = values if OPTIONS[name].repeatable else values[0]
    return found


def _as_flag_values(name: str, value: Any) -> Iterator[Any]:
    if name == "prices":
        yield from (f"{model}={p['input']:g},{p['output']:g}" for model, p in value.items())
        return
    for item in (value or ["none"]) if isinstance(value, list) else [value]:
        if name in _SPECS and str(item).startswith("command:") and "#" in item:
            yield f"command:{MASK}"  # its arguments are never stored
        else:
            yield _near(item) if OPTIONS[name].is_path and "://" not in item else item
