"""Requests and replies of Chat Completions, which many servers besides OpenAI's speak."""

import json
from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel, ConfigDict, Field
from pydantic_core import from_json

from optimizer.core.observation import Usage
from optimizer.hosts.chat.conversation import End, Message, Request, ToolCall, ToolResult, Turn
from optimizer.hosts.retry import TRIES_IF_BILLED, CallError

_ENDS: dict[str | None, End] = {"length": "cut", "content_filter": "refused"}


class _Function(BaseModel):
    name: str
    arguments: str | dict[str, object] | None = None


class _Call(BaseModel):
    model_config = ConfigDict(extra="allow")  # some servers want their signatures back

    id: str | None = None
    function: _Function


class _Part(BaseModel):
    text: str = ""


class _Message(BaseModel):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    reasoning_content: str | None = None
    tool_calls: list[_Call] | None = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class CacheUse(BaseModel):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None


class _Tokens(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    prompt_tokens_details: CacheUse | None = None


class _Reply(BaseModel):
    """What we rely on. Compatible servers leave out much that the SDK's types promise."""

    choices: list[_Choice] = Field(min_length=1)
    model: str | None = None
    usage: _Tokens | None = None


def options_for(request: Request, limit_name: str) -> dict[str, Any]:
    system = [{"role": "system", "content": request.system}] if request.system else []
    options = {"messages": [*system, *request.messages], limit_name: request.max_tokens}
    if request.tools:
        functions = [
            {"name": tool.name, "description": tool.description, "parameters": tool.schema}
            for tool in request.tools
        ]
        options["tools"] = [{"type": "function", "function": f} for f in functions]
    return options


def answers(results: Sequence[ToolResult]) -> list[Message]:
    return [{"role": "tool", "tool_call_id": r.call.id, "content": r.text} for r in results]


def read_turn(body: bytes, position: int) -> Turn:
    reply = _Reply.model_validate_json(body)
    choice, tokens = reply.choices[0], reply.usage or _Tokens()
    if choice.finish_reason == "error":
        raise CallError("api", "the server failed in mid-reply", tries=TRIES_IF_BILLED, billed=True)
    content = choice.message.content or ""
    text = content if isinstance(content, str) else "".join(part.text for part in content)
    message: Message = {"role": "assistant", "content": text}
    if choice.message.reasoning_content:
        message["reasoning_content"] = choice.message.reasoning_content
    calls = []
    for index, sent in enumerate(choice.message.tool_calls or ()):
        call = ToolCall(
            sent.id or f"call_{position}_{index}",
            sent.function.name,
            arguments_in(sent.function.arguments),
        )
        calls.append(call)
        # Written afresh, as servers refuse a history that holds their own malformed arguments.
        function = {"name": call.name, "arguments": json.dumps(call.input)}
        message.setdefault("tool_calls", []).append(
            {**(sent.model_extra or {}), "id": call.id, "type": "function", "function": function}
        )
    cache = tokens.prompt_tokens_details or CacheUse()
    return Turn(
        text=text,
        calls=tuple(calls),
        end="refused" if choice.message.refusal else _ENDS.get(choice.finish_reason, "done"),
        message=message,
        usage=Usage(
            input_tokens=tokens.prompt_tokens,
            output_tokens=_output_tokens(tokens),
            cache_read_tokens=cache.cached_tokens,
            cache_write_tokens=cache.cache_write_tokens,
        ),
        model=reply.model,
    )


def _output_tokens(tokens: _Tokens) -> int | None:
    """Some servers bill thinking, and count it only in the total."""
    if tokens.total_tokens is None or tokens.prompt_tokens is None:
        return tokens.completion_tokens
    return max(tokens.completion_tokens or 0, tokens.total_tokens - tokens.prompt_tokens)


def arguments_in(arguments: str | dict[str, object] | None) -> dict[str, object]:
    try:
        parsed = from_json(arguments) if isinstance(arguments, str) else arguments
    except ValueError:
        return {}
    return parsed if isinstance(parsed, dict) else {}
