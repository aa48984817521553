"""Codex: `sessions/YEAR/MONTH/DAY/rollout-*.jsonl`.

It has no tool for skills. The agent loads one by reading its SKILL.md in a shell, and `$name` makes
Codex add the file as a message.
"""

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

_BOOKKEEPING = ("turn_context", "world_state", "token_usage_record", "inter_agent_")
_SKILL_FILE = re.compile(r"([^\s/\\'\"]{1,200})[/\\]+SKILL\.md", re.I)
_READING = re.compile(r"\b(?:cat|sed|head|nl|bat|less|more|type|Get-Content)\s[^;&|\n]*")
_ADDED_SKILL = re.compile(r"\s*<skill>\s*<name>([^<]*)</name>")
_AFTER_EDITOR_CONTEXT = "## My request for Codex:"
_CALLS = ("function_call", "custom_tool_call")


class CodexReader(Reader):
    agent = "codex"
    _logs_commands = False
    """Newer versions log each command with its exit code; older ones, only the model's call."""

    @staticmethod
    def folders(project: Path) -> list[Path]:
        home = user_folder("CODEX_HOME", ".codex")
        return [home / "sessions", home / "archived_sessions"]

    @staticmethod
    def recognises(record: Record) -> bool:
        return "payload" in record and "type" in record

    def read(self, record: Record) -> None:
        kind, payload = record["type"], record["payload"]
        if kind == "session_meta":
            self.conversation.start_in(payload["cwd"])
            source = payload.get("source")
            self.conversation.is_subagent |= isinstance(source, dict) and "subagent" in source
            self._logs_commands |= payload.get("history_mode") == "paginated"
        elif kind == "event_msg":
            self._read_event(payload, record)
        elif kind == "response_item":
            self._read_response(payload, record)
        elif kind == "compacted":
            self.conversation.summarise()
        elif not kind.startswith(_BOOKKEEPING):
            raise UnknownRecordError

    def _read_event(self, event: Record, record: Record) -> None:
        if event["type"] == "user_message":
            self._read_prompt(event["message"], record)
        elif event["type"] == "agent_message":
            self.conversation.answer()
        elif event["type"] == "item_completed":
            item = event["item"]
            if item["type"] == "UserMessage":
                self._read_prompt(text_of(item["content"]), record, item["id"])
            elif item["type"] == "CommandExecution" and item.get("exit_code") == 0:
                self._read_command(" ".join(item["command"]), item["id"], record)
            elif item["type"] == "FileChange":
                self.conversation.turn.edited.update(_skills_in(" ".join(item["changes"])))

    def _read_prompt(self, text: str, record: Record, turn_id: str = "") -> None:
        typed = text.rpartition(_AFTER_EDITOR_CONTEXT)[2]
        self.conversation.prompt(typed, time_of(record), turn_id)

    def _read_response(self, item: Record, record: Record) -> None:
        kind = item["type"]
        if kind == "message" and item["role"] == "user":
            added = _ADDED_SKILL.match(text_of(item["content"]))
            if added and not self.conversation.is_subagent:
                self.conversation.turn.invoked.add(added[1])
        elif kind in _CALLS or item.get("role") == "assistant":
            self.conversation.answer()
        if not self._logs_commands:
            self._read_call(item, record)

    def _read_call(self, item: Record, record: Record) -> None:
        if item["type"] in _CALLS:
            arguments = item.get("arguments") or item.get("input") or ""
            if "*** Begin Patch" in arguments:
                self.conversation.turn.edited.update(_skills_in(arguments))
            else:
                self._read_command(arguments, item["call_id"], record)
        elif item["type"].endswith("_output") and "SKILL.md: No such file" in str(item["output"]):
            for name in _skills_in(str(item["output"])):
                self.conversation.fail((item["call_id"], name))

    def _read_command(self, command: str, call: str, record: Record) -> None:
        for reading in _READING.findall(command):
            names = _skills_in(reading)
            if re.search(r" -i\b|(?<!\d)>", reading):
                self.conversation.turn.edited.update(names)
            for name in names:
                self.conversation.load(name, (call, name), time_of(record))


def _skills_in(text: str) -> list[str]:
    """The folders of the SKILL.md files that a text names."""
    return _SKILL_FILE.findall(text) if "skill.md" in text.lower() else []
