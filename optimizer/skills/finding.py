"""Something wrong at one line of an author's file."""

from pathlib import Path
from typing import Literal, NamedTuple

from optimizer.core.errors import InputError
from optimizer.core.paths import shown

Severity = Literal["error", "warning"]


class Finding(NamedTuple):
    file: Path
    line: int
    severity: Severity
    rule: str
    message: str
    remedy: str

    def __str__(self) -> str:
        return f"{shown(self.file)}:{self.line}: {self.message} {self.remedy}"


class UnreadableError(InputError):
    """A file from which no skill can be read."""

    def __init__(self, file: Path, line: int, rule: str, message: str, remedy: str) -> None:
        self.finding = Finding(file, line, "error", rule, message, remedy)
        super().__init__(str(self.finding))
