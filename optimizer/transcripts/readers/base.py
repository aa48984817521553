"""What every reader provides."""

import os
from abc import ABC, abstractmethod
from datetime import datetime
from pathlib import Path
from typing import Any, ClassVar

from optimizer.transcripts.conversation import Conversation

Record = dict[str, Any]


class UnknownRecordError(ValueError):
    """A record of a kind that the reader does not know."""


MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)
"""What a record of an unexpected shape raises. Readers index freely, and the caller counts."""


class Reader(ABC):
    """Reads the records of one conversation."""

    agent: ClassVar[str]
    """As `--host` names it."""

    def __init__(self, file: Path, conversation: Conversation) -> None:
        self.file = file
        self.conversation = conversation

    @staticmethod
    @abstractmethod
    def folders(project: Path) -> list[Path]:
        """The fewest folders that hold all of the agent's conversations about a project."""

    @staticmethod
    @abstractmethod
    def recognises(record: Record) -> bool:
        """Whether this agent writes such a record."""

    @abstractmethod
    def read(self, record: Record) -> None: ...


def user_folder(variable: str, below_home: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / below_home)


def time_of(record: Record) -> float | None:
    try:
        return datetime.fromisoformat(record["timestamp"]).timestamp()
    except (KeyError, TypeError, ValueError):
        return None


def text_of(content: str | list[Record]) -> str:
    """A message's text, without its images and tool results."""
    if isinstance(content, str):
        return content
    return "\n".join(part["text"] for part in content if "text" in part)
