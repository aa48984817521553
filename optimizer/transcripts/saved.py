"""Find the saved conversations, and stream their turns."""

import json
import os
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from optimizer.core.errors import InputError
from optimizer.hosts.folders import STAGE_PREFIX
from optimizer.skills.layout import repository_root
from optimizer.transcripts.conversation import Conversation, UserTurn
from optimizer.transcripts.readers import opencode
from optimizer.transcripts.readers.base import MALFORMED, Reader, Record
from optimizer.transcripts.readers.claude import ClaudeReader
from optimizer.transcripts.readers.codex import CodexReader
from optimizer.transcripts.readers.copilot import CopilotReader
from optimizer.transcripts.readers.gemini import GeminiReader

READERS: tuple[type[Reader], ...] = (
    CodexReader,
    GeminiReader,
    CopilotReader,
    opencode.OpencodeReader,
    ClaudeReader,  # last, as its records have the plainest names
)
_FILES = ("*.jsonl", "opencode*.db")
_OTHER_FORMATS = ("rollout-*.zst", "session-*.json")
_LONGEST_LINE = 16_000_000


@dataclass
class ReadCounts:
    """How much was read, and how much could not be."""

    conversations: Counter[str] = field(default_factory=Counter)
    """By agent."""
    skipped_lines: int = 0
    skipped_files: int = 0


def project_of(path: Path) -> Path:
    """The repository that holds the skills. Personal skills are used where the command is typed."""
    path = path.resolve()
    above_dot_folder = (folder.parent for folder in (path, *path.parents) if folder.name[:1] == ".")
    for folder in (repository_root(path), next(above_dot_folder, None)):
        if folder and not _holds_home(folder):
            return folder
    return repository_root(Path.cwd()) or Path.cwd()


class SavedConversations:
    """Those about one project, or with `source` all that are in that folder."""

    def __init__(self, project: Path, source: Path | None, since: float) -> None:
        if source is not None and not source.exists():
            raise InputError(
                f"{source}: no such folder. Give --from the folder in which an agent saves its "
                "conversations, such as ~/.claude/projects or ~/.codex/sessions."
            )
        self._project, self._source, self._since = project, source, since
        self.reading = ReadCounts()

    def __iter__(self) -> Iterator[Iterator[UserTurn]]:
        """Newest first. Each must be read to its end before the next is taken."""
        for file in self._files():
            if not any(map(file.match, _FILES)):
                self.reading.skipped_files += 1
            elif file.suffix == ".db":
                try:
                    for records in opencode.sessions_in(file):
                        yield self._turns(file, records)
                except sqlite3.Error:
                    self.reading.skipped_files += 1
            else:
                yield self._turns(file, _records_in(file))

    def _files(self) -> list[Path]:
        if self._source is None:
            places = [place for reader in READERS for place in reader.folders(self._project)]
        else:
            places = [self._source]
        changed = {}
        for place in places:
            for file in place.rglob("*") if place.is_dir() else [place]:
                if any(map(file.match, (*_FILES, *_OTHER_FORMATS))) and file.is_file():
                    changed[file] = file.stat().st_mtime
        # A database's newest rows are in its log, so its own date says nothing.
        recent = [file for file in changed if changed[file] >= self._since or file.suffix == ".db"]
        return sorted(recent, key=lambda file: (-changed[file], file))

    def _turns(self, file: Path, records: Iterable[Record | None]) -> Iterator[UserTurn]:
        conversation = Conversation()
        reader: Reader | None = None
        wanted: bool | None = None
        skipped = 0
        try:
            for record in records:
                reader = reader or _reader_for(record, file, conversation)
                if not _read(reader, record):
                    skipped += 1
                if wanted is None and conversation.folder is not None:
                    wanted = self._is_wanted(conversation.folder)
                    if not wanted:
                        return
                if wanted or self._source:
                    yield from conversation.take_finished()
        except (OSError, sqlite3.Error):
            self.reading.skipped_files += 1
        if wanted or self._source:
            conversation.end_turn()
            yield from conversation.take_finished()
            self.reading.skipped_lines += skipped
            if reader and not conversation.is_subagent:
                self.reading.conversations[reader.agent] += 1

    def _is_wanted(self, folder: str) -> bool:
        if any(part.startswith(STAGE_PREFIX) for part in Path(folder).parts):
            return False  # one of our own runs
        if self._source is not None:
            return True
        real = Path(os.path.realpath(folder.replace("\0", "")))
        if _holds_home(self._project):
            return real == self._project  # every project lies below it
        return real.is_relative_to(self._project)


def _holds_home(folder: Path) -> bool:
    return Path.home().resolve().is_relative_to(folder)


def _reader_for(record: Record | None, file: Path, conversation: Conversation) -> Reader | None:
    for reader in READERS:
        if record is not None and reader.recognises(record):
            return reader(file, conversation)
    return None


def _read(reader: Reader | None, record: Record | None) -> bool:
    if reader is None or record is None:
        return False
    try:
        reader.read(record)
    except MALFORMED:
        return False
    return True


def _records_in(file: Path) -> Iterator[Record | None]:
    """None stands for a line that is no JSON object."""
    with file.open("rb") as lines:
        while line := lines.readline(_LONGEST_LINE):
            if len(line) == _LONGEST_LINE:
                while line and not line.endswith(b"\n"):
                    line = lines.readline(_LONGEST_LINE)
                yield None
            elif not line.isspace():
                try:
                    record = json.loads(line)
                except (ValueError, RecursionError):
                    record = None
                yield record if isinstance(record, dict) else None
