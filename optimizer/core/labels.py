"""How a SPEC is named in what is stored or shown. A command's arguments may hold any secret."""

import re
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from optimizer.core.base import fingerprint
from optimizer.core.redact import MASK, redact, secrets_set_in
from optimizer.core.secrets import Secrets, exists, looks_like_a_token, pieces_of
from optimizer.core.spec import RunSpec

_COMMAND = re.compile(r"\s*command\s*:\s*(.*?)\s*", re.IGNORECASE | re.DOTALL)
_OPTION = re.compile(r"-[A-Za-z]{1,3}|--[a-z][a-z_-]*")
_PLAIN_WORD = re.compile(r"[a-z]{1,12}\d?|\d{1,4}(\.\d{1,4})?")
_TAKES_A_SECRET = re.compile(r"-[pPuUktH]|-.*(key|token|secret|pass|auth|user|cred).*")
_SPEC_FIELDS = ("hosts", "rewriter", "grader")


def label_of(spec_text: str) -> str:
    """The SPEC itself; for a command with arguments, its program and a digest of the line."""
    if not (command := _COMMAND.fullmatch(spec_text)):
        return redact(spec_text, {})
    line = command[1]
    program, *arguments = _words(line) or [""]
    if not arguments and "=" not in program and "://" not in program:
        return redact(f"command:{line}", {})
    name = re.split(r"[/\\]", program)[-1]
    if "=" in program or not re.fullmatch(r"[\w.+-]+", name):
        name = ""
    return f"command:{redact(name, {})}#{fingerprint(line)[:8]}"


def retypable(spec_text: str) -> str:
    """The SPEC for a command that the user is told to type, with only its harmless arguments."""
    if not (command := _COMMAND.fullmatch(spec_text)):
        return spec_text
    words = list(_judged_words(command[1], Path()))
    if all(harmless for _, harmless in words):
        return spec_text
    return "command:" + " ".join(shlex.quote(w) if harmless else MASK for w, harmless in words)


def secrets_in_line(line: str, folder: Path) -> Secrets:
    """What a command that runs in `folder` must not repeat of its own arguments."""
    words = {word for word, harmless in _judged_words(line, folder) if not harmless}
    private = words | pieces_of(words)
    tokens = {piece for piece in pieces_of(words) if looks_like_a_token(piece)}
    return Secrets(frozenset(tokens | secrets_set_in(line)), frozenset(private))


def public_settings(spec: RunSpec) -> dict[str, Any]:
    """A run's options, as its result records them."""

    def shown(name: str, value: Any) -> Any:
        if isinstance(value, list):
            return [shown(name, item) for item in value]
        if not isinstance(value, str):
            return value
        return label_of(value) if name in _SPEC_FIELDS else redact(value)

    return {name: shown(name, value) for name, value in spec.model_dump(mode="json").items()}


def split_line(line: str) -> list[str]:
    """Raises ValueError for a quote that is not closed."""
    # On Windows a backslash separates folders.
    return shlex.split(line.replace("\\", "\\\\") if sys.platform == "win32" else line)


def _words(line: str) -> list[str]:
    try:
        return split_line(line)
    except ValueError:
        return line.split()


def _judged_words(line: str, folder: Path) -> Iterator[tuple[str, bool]]:
    """Each word, and whether it is harmless: the program, a file, an option or a subcommand."""
    previous = None
    for word in _words(line):
        path = Path.home() / word[2:] if word.startswith("~/") else folder / word
        if previous is None:
            harmless = "=" not in word and "://" not in word
        elif exists(path) or _OPTION.fullmatch(word):
            harmless = True
        elif previous in ("-m", "--model"):
            harmless = bool(re.fullmatch(r"[a-z][\w./-]*", word))
        else:
            harmless = not _TAKES_A_SECRET.fullmatch(previous) and bool(_PLAIN_WORD.fullmatch(word))
        yield word, harmless
        previous = word
