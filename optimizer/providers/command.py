"""The user's own program, given as `command:COMMAND LINE`."""

import hashlib
import os
import shlex
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from optimizer.config import RunSpec, parse_spec
from optimizer.errors import InputError
from optimizer.model.base import fingerprint
from optimizer.model.observation import Completion, Provider, RunError, Usage
from optimizer.providers.process import MAX_STDOUT_BYTES, Finished, find_program, run_process
from optimizer.redact import mask_values, redact, secrets_set_in

_TEXT_SECONDS = 300
_QUOTED_STDERR_CHARS = 500
_SHELL_OPERATORS = frozenset({"|", "||", "&&", ">", ">>", "<", "2>&1"})


class Command:
    """A command line, checked and versioned once: a file that it changes later does not count."""

    def __init__(self, spec_text: str, spec: RunSpec) -> None:
        line, label = parse_spec(spec_text).target, redact(spec_text)
        self._base = (spec.cwd or Path()).absolute()
        self._timeout = spec.timeout
        self._secrets = secrets_set_in(line)
        words = _split(line, label)
        self._argv = [self._find_program(words[0], label), *words[1:]]
        self._anchored_argv = [self._argv[0], *map(self._anchor, words[1:])]
        # A Python program would otherwise read and write in the locale's encoding.
        self._env = {"PYTHONIOENCODING": "utf-8", **os.environ}

        names = [self._argv[0], *words[1:], *(word.partition("=")[2] for word in words[1:])]
        identity = fingerprint("command", line, [_digest(self._base / name) for name in names])
        warnings = []
        if operators := sorted(_SHELL_OPERATORS.intersection(words)):
            warnings.append(
                f"{label} runs without a shell, so {operators[0]} reaches it as a plain argument. "
                "For a pipe or a redirection, write command:sh -c '...'."
            )
        self.usage = Usage(cost=spec.run_cost)
        self.info = Provider(
            label=label,
            identity=identity,
            version=identity[:12],
            route=f"whatever the command uses, at ${spec.run_cost:g} a call"
            if spec.run_cost
            else "whatever the command uses (counted as free; --run-cost sets a price)",
            paid=bool(spec.run_cost),
            run_cost=spec.run_cost,
            warnings=tuple(warnings),
        )

    async def run(
        self, stdin: str, usual_seconds: float, workspace: Path | None = None
    ) -> tuple[Finished, RunError | None]:
        """In a `workspace`, the names in the line still mean the files that they meant."""
        argv, env, seconds = self._argv, self._env, self._timeout or usual_seconds
        if workspace is not None:
            argv = self._anchored_argv
            if "-m" in argv:  # `python -m` looks in the working folder
                folders = filter(None, [str(self._base), env.get("PYTHONPATH")])
                env = {**env, "PYTHONPATH": os.pathsep.join(folders)}
        finished = await run_process(
            argv, stdin=stdin, cwd=workspace or self._base, env=env, timeout=seconds
        )
        # What we sent is no secret, and masking a skill's name would turn a load into a miss.
        secrets = [secret for secret in self._secrets if secret not in stdin]
        finished = replace(
            finished,
            stdout=mask_values(finished.stdout, secrets),
            stderr=mask_values(finished.stderr, secrets),
        )
        return finished, _error_in(finished, seconds)

    def _find_program(self, name: str, label: str) -> str:
        is_path = "/" in name or os.sep in name
        if found := find_program(str(self._base / name) if is_path else name):
            return found
        if _is_file(self._base / name):
            remedy = "make it executable" if is_path else f"write ./{name}"
            problem = f"cannot be run as it is; {remedy}, or put its interpreter before it"
        elif "=" in name:
            problem = "is not a program; to set a variable, begin the line with env"
        else:
            problem = f"was not found {f'from {self._base}' if is_path else 'on PATH'}"
            problem += "; check the name, or install it"
        raise InputError(f"{label}: {redact(name)} {problem}.")

    def _anchor(self, word: str) -> str:
        option, _, value = word.partition("=")
        for prefix, name in (("", word), (f"{option}=", value)):
            # A bare word that matches a folder is more likely a subcommand, as in `npm test`.
            with suppress(OSError):
                if (self._base / name).is_file() or ("/" in name and (self._base / name).is_dir()):
                    return prefix + str(self._base / name)
        return word


class CommandModel:
    """The prompt on stdin, the answer alone on stdout."""

    def __init__(self, command: Command) -> None:
        self._command = command
        self.info = command.info

    async def complete(self, prompt: str) -> Completion:
        finished, error = await self._command.run(prompt, _TEXT_SECONDS)
        text = "" if error else finished.stdout.strip()
        return Completion(text=text, error=error, usage=self._command.usage)

    async def close(self) -> None:
        pass


def _split(line: str, label: str) -> list[str]:
    try:
        # On Windows a backslash separates folders.
        words = shlex.split(line.replace("\\", "\\\\") if sys.platform == "win32" else line)
    except ValueError as error:
        raise InputError(f"{label}: {str(error).lower()}. Quote it as for a shell.") from error
    return [str(Path.home() / word[2:]) if word.startswith("~/") else word for word in words]


def _is_file(path: Path) -> bool:
    with suppress(OSError):  # an inline script is too long to be a file's name
        return path.is_file()
    return False


def _digest(path: Path) -> str | None:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    return None


def _error_in(finished: Finished, seconds: float) -> RunError | None:
    if finished.timed_out:
        message = f"the command took over {seconds:g} s; --timeout allows more"
        return RunError(kind="timeout", message=message)
    if finished.overflowed:
        return RunError(
            kind="format", message=f"the command printed over {MAX_STDOUT_BYTES:,} bytes"
        )
    if finished.returncode:
        said = redact(finished.stderr.strip() or finished.stdout.strip())[-_QUOTED_STDERR_CHARS:]
        message = f"the command exited with code {finished.returncode}"
        return RunError(kind="crash", message=f"{message}: {said}" if said else message)
    return None
