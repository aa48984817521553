"""Read a query that is written as chat messages, and tell when other turns come before it."""

from collections.abc import Mapping

from optimizer.queries.formats import spellings


def with_messages_read(fields: dict[str, object]) -> dict[str, object]:
    """The last user message becomes the query, and what comes before it the history."""
    for field in spellings.MESSAGES:
        turns = _turns(fields.get(field), of_strings=field != "input")
        asked = [at for at, (role, _) in enumerate(turns) if role in ("user", "human")]
        if not asked:
            continue
        others = {name: value for name, value in fields.items() if name != field}
        if texts := [text for name in spellings.TEXT if isinstance(text := others.get(name), str)]:
            return others | {"history": [turn for turn in turns if turn[1] not in texts]}
        return others | {"query": turns[asked[-1]][1], "history": turns[: asked[-1]]}
    return fields


def follows_earlier_turns(fields: Mapping[str, object]) -> bool:
    context = fields.get("context")
    nested = context.items() if isinstance(context, dict) else ()
    return bool(_turns(context, of_strings=False)) or any(
        value and spellings.key(name) in spellings.HISTORY
        for name, value in (*fields.items(), *nested)
    )


def _turns(messages: object, *, of_strings: bool) -> list[tuple[str, str]]:
    """`of_strings`: a plain string in this list is a turn of the user's, not a file or a note."""
    if not isinstance(messages, list):
        return []
    turns = []
    for message in messages:
        if isinstance(message, dict) and "role" in message:
            role = spellings.key(message["role"])
            if role not in ("system", "developer"):
                turns.append((role, _text_of(message.get("content", message.get("text")))))
        elif isinstance(message, str) and of_strings:
            turns.append(("user", message))
    return turns


def _text_of(content: object) -> str:
    """A message's content is text, or a list of parts of which some are files."""
    if not isinstance(content, list):
        return content if isinstance(content, str) else ""
    parts = [part for part in content if isinstance(part, dict) and part.get("type") == "text"]
    return "\n".join(str(part.get("text") or part.get("value") or "") for part in parts)
