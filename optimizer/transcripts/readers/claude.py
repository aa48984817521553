"""Claude Code: `projects/PROJECT/SESSION.jsonl`, with each subagent in a file below it."""

import re
from pathlib import Path

from optimizer.transcripts.readers.base import (
    Reader,
    Record,
    UnknownRecordError,
    text_of,
    time_of,
    user_folder,
)

_BOOKKEEPING = re.compile(
    r"api-request.*|file-history-.*|.*-(title|state|latch|name|setting|color|link|mode)|mode|tag"
    r"|system|summary|progress|queue-operation|call-started|tools-used|last-prompt"
)
_ADDED_CONTEXT = re.compile(r"\s*<(system-reminder|ide_\w+)>.*?</\1>", re.S)
_NOT_TYPED = re.compile(
    r"\s*(<(local-command|bash|task|teammate|user-memory|user-prompt-submit)-"
    r"|\[Request interrupted)"
)
_COMMAND = re.compile(r"<command-name>/?([^<]*)</command-name>")
_ARGUMENTS = re.compile(r"<command-args>(.*)</command-args>", re.S)
_LONGEST_FOLDER_NAME = 200  # past it, Claude Code cuts the name and adds a hash


class ClaudeReader(Reader):
    agent = "claude-code"

    @staticmethod
    def folders(project: Path) -> list[Path]:
        name = re.sub(r"[^a-zA-Z0-9]", "-", str(project))[:_LONGEST_FOLDER_NAME]
        return sorted((user_folder("CLAUDE_CONFIG_DIR", ".claude") / "projects").glob(f"{name}*"))

    @staticmethod
    def recognises(record: Record) -> bool:
        kind = str(record.get("type"))
        return kind in ("user", "assistant", "attachment") or bool(_BOOKKEEPING.fullmatch(kind))

    def read(self, record: Record) -> None:
        if self.conversation.folder is None and "cwd" in record:
            self.conversation.start_in(record["cwd"])
            self.conversation.is_subagent = bool(record.get("isSidechain"))
        kind = record["type"]
        if kind == "user":
            self._read_user(record)
        elif kind == "assistant":
            self._read_assistant(record)
        elif kind == "attachment":
            self._read_attachment(record)
        elif not _BOOKKEEPING.fullmatch(kind):
            raise UnknownRecordError

    def _read_user(self, record: Record) -> None:
        content = record["message"]["content"]
        if isinstance(content, list):
            results = [part for part in content if part["type"] == "tool_result"]
            for result in results:
                if result.get("is_error"):
                    self.conversation.fail(result["tool_use_id"])
            if results:
                return
        if record.get("isCompactSummary"):
            self.conversation.summarise()
        elif not record.get("isMeta"):
            self._read_typed(text_of(content), record)

    def _read_attachment(self, record: Record) -> None:
        attachment = record["attachment"]
        if attachment["type"] == "queued_command":  # typed while the agent worked
            self._read_typed(text_of(attachment["prompt"]), record)

    def _read_typed(self, text: str, record: Record) -> None:
        if record.get("isSidechain") or record.get("promptSource") == "system":
            return
        while context := _ADDED_CONTEXT.match(text):
            text = text[context.end() :]
        text = text.partition("<system-reminder>")[0].strip()
        if _NOT_TYPED.match(text):
            return
        at, turn_id = time_of(record), str(record.get("uuid", ""))
        if text.startswith("<command-") and (command := _COMMAND.search(text)):
            arguments = _ARGUMENTS.search(text)
            self.conversation.command(command[1], arguments[1] if arguments else "", at, turn_id)
        else:
            self.conversation.prompt(text, at, turn_id)

    def _read_assistant(self, record: Record) -> None:
        message = record["message"]
        if record.get("isApiErrorMessage") or message.get("model") == "<synthetic>":
            return
        self.conversation.answer()
        if isinstance(message["content"], str):
            return
        for part in message["content"]:
            if part["type"] == "tool_use" and part["name"] == "Skill":
                name = part["input"].get("skill") or part["input"]["command"]
                self.conversation.load(name, part.get("id"), time_of(record))
