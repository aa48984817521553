"""The user's own program, given as `command:COMMAND LINE`."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from optimizer.core.base import fingerprint
from optimizer.core.errors import InputError
from optimizer.core.labels import label_of, secrets_in_line, split_line
from optimizer.core.observation import Completion, Estimate, ModelTask, Provider, RunError, Usage
from optimizer.core.redact import MASK, holds_credential, mask_output
from optimizer.core.spec import RunSpec, parse_spec
from optimizer.hosts.process import MAX_STDOUT_BYTES, Finished, find_program, run_process

TASK_VARIABLE = "OPTIMIZE_DESCRIPTION_TASK"
_TEXT_SECONDS = 300
_QUOTED_STDERR_CHARS = 500
_SHELL_OPERATORS = frozenset({"|", "||", "&&", ">", ">>", "<", "2>&1"})


class Command:
    """A command line, checked and versioned once: a file that it changes later does not count."""

    def __init__(self, spec_text: str, spec: RunSpec) -> None:
        line, label = parse_spec(spec_text).target, label_of(spec_text)
        self._base = (spec.cwd or Path()).absolute()
        self._timeout = spec.timeout
        self.secrets = secrets_in_line(line, self._base)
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
        price = spec.run_cost
        self.usage = Usage(cost=price)
        self.estimate = None if price is None else Estimate(likely=price, most=price)
        self.info = Provider(
            label=label,
            identity=identity,
            version=identity[:12],
            route=f"whatever the command uses, at ${spec.run_cost:g} a call"
            if spec.run_cost
            else "whatever the command uses (counted as free; --run-cost sets a price)",
            paid=bool(spec.run_cost),
            priced=price is not None,
            warnings=tuple(warnings),
        )

    async def run(
        self,
        stdin: str,
        usual_seconds: float,
        workspace: Path | None = None,
        task: ModelTask | None = None,
    ) -> tuple[Finished, RunError | None]:
        """In a `workspace`, the names in the line still mean the files that they meant."""
        argv, env, seconds = self._argv, self._env, self._timeout or usual_seconds
        if task is not None:
            env = {**env, TASK_VARIABLE: task}
        if workspace is not None:
            argv = self._anchored_argv
            if "-m" in argv:  # `python -m` looks in the working folder
                folders = filter(None, [str(self._base), env.get("PYTHONPATH")])
                env = {**env, "PYTHONPATH": os.pathsep.join(folders)}
        finished = await run_process(
            argv, stdin=stdin, cwd=workspace or self._base, env=env, timeout=seconds
        )
        return finished, self._error_in(finished, seconds, stdin)

    def masked(self, printed: str, stdin: str) -> str:
        """Cut to size, and without the environment or the arguments that the program was given."""
        return mask_output(printed, sent=stdin, given=self.secrets)

    def _error_in(self, finished: Finished, seconds: float, stdin: str) -> RunError | None:
        if finished.timed_out:
            message = f"the command took over {seconds:g} s; --timeout allows more"
            return RunError(kind="timeout", message=message)
        if finished.overflowed:
            message = f"the command printed over {MAX_STDOUT_BYTES:,} bytes"
            return RunError(kind="format", message=message)
        if finished.returncode:
            printed = finished.stderr.strip() or finished.stdout.strip()
            said = self.masked(printed, stdin)[-_QUOTED_STDERR_CHARS:]
            message = f"the command exited with code {finished.returncode}"
            return RunError(kind="crash", message=f"{message}: {said}" if said else message)
        return None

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
        shown = "its first word" if "=" in name or "://" in name else name
        raise InputError(f"{label}: {shown} {problem}.")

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

    def estimate(self, prompt: str) -> Estimate | None:
        return self._command.estimate

    async def complete(self, prompt: str, task: ModelTask) -> Completion:
        finished, error = await self._command.run(prompt, _TEXT_SECONDS, task=task)
        if not error and holds_credential(finished.stdout, self._command.secrets, sent=prompt):
            message = "the reply held a secret from the command line, and was dropped"
            error = RunError(kind="format", message=message)
        text = "" if error else finished.stdout.strip()
        return Completion(text=text, error=error, usage=self._command.usage)

    async def close(self) -> None:
        pass


def _split(line: str, label: str) -> list[str]:
    if MASK in line:
        raise InputError(f"{label}: put your own arguments back in place of {MASK}.")
    try:
        words = split_line(line)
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
