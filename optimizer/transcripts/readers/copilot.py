"""GitHub Copilot CLI: `session-state/SESSION/events.jsonl`."""

from pathlib import Path

from optimizer.transcripts.readers.base import (
    Reader,
    Record,
    UnknownRecordError,
    time_of,
    user_folder,
)

_FAMILIES = ("session", "system", "assistant", "tool", "skill", "subagent", "hook", "permission")


class CopilotReader(Reader):
    agent = "copilot"

    @staticmethod
    def folders(project: Path) -> list[Path]:
        return [user_folder("COPILOT_HOME", ".copilot") / "session-state"]

    @staticmethod
    def recognises(record: Record) -> bool:
        return "parentId" in record and "data" in record

    def read(self, record: Record) -> None:
        kind, data = record["type"], record["data"]
        if kind == "session.start":
            self.conversation.start_in(data["context"]["cwd"])
        elif kind == "user.message":
            # Copilot's own messages name a source, and a subagent's name the agent.
            if data.get("source") in (None, "user") and not record.get("agentId"):
                self.conversation.prompt(data["content"], time_of(record), record["id"])
        elif kind == "assistant.message":
            self.conversation.answer()
        elif kind == "skill.invoked" and data.get("trigger") == "user-invoked":
            self.conversation.command(str(data["name"]), "", time_of(record), record["id"])
        elif kind == "skill.invoked" and data.get("trigger", "agent-invoked") == "agent-invoked":
            self.conversation.load(data["name"], at=time_of(record))
        elif kind.partition(".")[0] not in (*_FAMILIES, "abort"):
            raise UnknownRecordError
