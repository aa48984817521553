"""Small conversations of our own, in the shapes that the agents save."""

import json
from datetime import UTC, datetime, timedelta
from itertools import count

_ids = count()


def stamp(days_ago=0):
    return (datetime.now(UTC) - timedelta(days=days_ago)).isoformat()


def claude(kind, content, days_ago=0, **more):
    return {
        "type": kind,
        "uuid": f"row-{next(_ids)}",
        "timestamp": stamp(days_ago),
        "message": {"role": kind, "content": content},
        **more,
    }


def exchange(prompt, *loads, fails=False, **more):
    """A prompt to Claude Code, the skills that it loads, and its answer."""
    rows = [claude("user", prompt, **more)]
    for name in loads:
        call = f"call-{next(_ids)}"
        use = {"type": "tool_use", "id": call, "name": "Skill", "input": {"skill": name}}
        result = {"type": "tool_result", "tool_use_id": call, "content": "", "is_error": fails}
        rows += [claude("assistant", [use], **more), claude("user", [result], **more)]
        rows.append(claude("user", [{"type": "text", "text": "The body."}], isMeta=True, **more))
    return [*rows, claude("assistant", [{"type": "text", "text": "Done."}], **more)]


def slash(name, arguments=""):
    return (
        f"<command-message>{name}</command-message>\n<command-name>/{name}</command-name>\n"
        f"<command-args>{arguments}</command-args>"
    )


def codex(kind, **payload):
    return {"timestamp": stamp(), "type": kind, "payload": payload}


def save(file, rows):
    file.parent.mkdir(parents=True, exist_ok=True)
    lines = (row if isinstance(row, bytes) else json.dumps(row).encode() for row in rows)
    file.write_bytes(b"\n".join(lines) + b"\n")
    return file
