"""opencode: a SQLite database, whose tables differ between versions 1 and 2."""

import json
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from optimizer.transcripts.readers.base import Reader, Record, user_folder

_MESSAGES_BY_SESSION_TABLE = {
    "session": """
        SELECT json_extract(message.data, '$.role'), message.id, message.time_created, part.data
        FROM message JOIN part ON part.message_id = message.id
        WHERE message.session_id = ? ORDER BY message.time_created, part.id""",
    "session_v2": """
        SELECT type, id, time_created, data
        FROM session_message WHERE session_id = ? ORDER BY seq""",
}
# `/name` in the terminal's interface sends the skill's body, which ends with this line.
_EXPANDED_SKILL = re.compile(r"^Base directory for this skill: .*[/\\]([^/\\\n]+)$", re.M)


def sessions_in(database: Path) -> Iterator[Iterator[Record]]:
    """Each session's records. Only the tables of sessions and messages are read."""
    address = f"{database.absolute().as_uri()}?mode=ro"
    with closing(sqlite3.connect(address, uri=True)) as connection:
        tables = {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}
        seen = set()
        # An upgrade copies the sessions into the new tables.
        for table in sorted(tables & _MESSAGES_BY_SESSION_TABLE.keys(), reverse=True):
            query = f"SELECT id, directory, parent_id FROM {table} ORDER BY time_created DESC"
            for session, folder, parent in connection.execute(query).fetchall():
                if session not in seen:
                    seen.add(session)
                    rows = connection.execute(_MESSAGES_BY_SESSION_TABLE[table], [session])
                    yield _records(folder, parent, rows)


def _records(folder: str, parent: str | None, rows: sqlite3.Cursor) -> Iterator[Record]:
    yield {"opencode_folder": folder, "parent": parent}
    for role, message, milliseconds, data in rows:
        yield {"role": role, "id": message, "milliseconds": milliseconds, "data": data}


class OpencodeReader(Reader):
    agent = "opencode"

    @staticmethod
    def folders(project: Path) -> list[Path]:
        return sorted((user_folder("XDG_DATA_HOME", ".local/share") / "opencode").glob("*.db"))

    @staticmethod
    def recognises(record: Record) -> bool:
        return "opencode_folder" in record

    def read(self, record: Record) -> None:
        if "opencode_folder" in record:
            self.conversation.start_in(record["opencode_folder"])
            self.conversation.is_subagent = record["parent"] is not None
            return
        data, at = json.loads(record["data"]), record["milliseconds"] / 1000
        if record["role"] == "assistant":
            for part in data.get("content", [data]):
                self._read_part(part, at)
        elif record["role"] == "user" and "text" in data and not data.get("synthetic"):
            self._read_prompt(data["text"], at, record["id"])

    def _read_prompt(self, text: str, at: float, message: str) -> None:
        if message == self.conversation.turn.id:
            return
        if skill := _EXPANDED_SKILL.search(text):
            self.conversation.command(skill[1], "", at, message)
            return
        if len(text) > 1 and text[0] == text[-1] == '"':  # as `opencode run` quotes its argument
            text = text[1:-1].replace('\\"', '"')
        self.conversation.prompt(text, at, message)

    def _read_part(self, part: Record, at: float) -> None:
        if part["type"] not in ("text", "tool"):
            return
        self.conversation.answer()
        if part.get("tool", part.get("name")) == "skill" and part["state"]["status"] == "completed":
            given = part["state"]["input"]
            self.conversation.load(given.get("name") or given["id"], at=at)
