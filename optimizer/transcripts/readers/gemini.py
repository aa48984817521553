"""Gemini CLI: `tmp/PROJECT/chats/session-*.jsonl`. A message is written again when it changes."""

from contextlib import suppress
from pathlib import Path

from optimizer.transcripts.readers.base import (
    Reader,
    Record,
    UnknownRecordError,
    text_of,
    time_of,
    user_folder,
)

_BOOKKEEPING = ("info", "warning", "error")
_AFTER_PROMPT = "--- Content from referenced files ---"


class GeminiReader(Reader):
    agent = "gemini"

    @staticmethod
    def folders(project: Path) -> list[Path]:
        return sorted((user_folder("GEMINI_CLI_HOME", "") / ".gemini" / "tmp").glob("*/chats"))

    @staticmethod
    def recognises(record: Record) -> bool:
        return "projectHash" in record

    def read(self, record: Record) -> None:
        if "projectHash" in record:
            self.conversation.is_subagent = record.get("kind") == "subagent"
            for folder in self.file.parents[1:3]:
                with suppress(OSError):
                    root = (folder / ".project_root").read_text(encoding="utf-8")
                    self.conversation.start_in(root.strip())
        elif any(key.startswith("$") for key in record):
            pass  # amends an earlier record
        elif record["type"] == "user":
            self._read_user(record)
        elif record["type"] == "gemini":
            self.conversation.answer()
            for call in record.get("toolCalls", ()):
                if call["name"] == "activate_skill" and call["status"] == "success":
                    self.conversation.load(call["args"]["name"], at=time_of(record))
        elif record["type"] not in _BOOKKEEPING:
            raise UnknownRecordError

    def _read_user(self, record: Record) -> None:
        text = text_of(record["content"]).partition(_AFTER_PROMPT)[0]
        is_typed = text and not text.startswith("<session_context>")
        if is_typed and record["id"] != self.conversation.turn.id:
            self.conversation.prompt(text, time_of(record), record["id"])
