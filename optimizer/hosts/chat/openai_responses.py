"""Requests and replies of OpenAI's Responses API. Nothing is kept on the server."""

import json
from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel

from optimizer.core.observation import Usage
from optimizer.hosts.chat.conversation import End, Message, Request, ToolCall, ToolResult, Turn
from optimizer.hosts.chat.openai_completions import CacheUse, arguments_in
from optimizer.hosts.retry import TRIES_IF_BILLED, CallError


class _Part(BaseModel):
    text: str = ""
    refusal: str | None = None


class _Text(BaseModel):
    content: list[_Part]
    phase: str | None = None


class _Call(BaseModel):
    call_id: str
    name: str
    arguments: str | dict[str, object] | None = None


class _Incomplete(BaseModel):
    reason: str | None = None


class _Tokens(BaseModel):
    input_tokens: int | None = None
    output_tokens: int | None = None
    input_tokens_details: CacheUse | None = None


class _Reply(BaseModel):
    output: list[dict[str, Any]]
    status: str | None = None
    incomplete_details: _Incomplete | None = None
    model: str | None = None
    usage: _Tokens | None = None


def options_for(request: Request) -> dict[str, Any]:
    items = [item for message in request.messages for item in message.get("items", [message])]
    options = {"input": items, "max_output_tokens": request.max_tokens, "store": False}
    if request.system:
        options["instructions"] = request.system
    if request.tools:
        # Strict is the default here, and would make every optional parameter a required one.
        options["tools"] = [
            {
                "type": "function",
                "name": tool.name,
                "description": tool.description,
                "parameters": tool.schema,
                "strict": False,
            }
            for tool in request.tools
        ]
    return options


def answers(results: Sequence[ToolResult]) -> list[Message]:
    return [
        {"type": "function_call_output", "call_id": result.call.id, "output": result.text}
        for result in results
    ]


def read_turn(body: bytes) -> Turn:
    reply = _Reply.model_validate_json(body)
    if reply.status == "failed":
        raise CallError("api", "the server failed in mid-reply", tries=TRIES_IF_BILLED, billed=True)
    items: list[Message] = []
    texts, calls, refused = [], [], False
    for item in reply.output:
        if item.get("type") == "reasoning" and item.get("encrypted_content"):
            items.append({name: value for name, value in item.items() if name != "status"})
        elif item.get("type") == "message":
            said = _Text.model_validate(item)
            texts.append("".join(part.text for part in said.content))
            refused |= any(part.refusal for part in said.content)
            phase = {"phase": said.phase} if said.phase else {}
            items.append({"role": "assistant", "content": texts[-1], **phase})
        elif item.get("type") == "function_call":
            sent = _Call.model_validate(item)
            calls.append(ToolCall(sent.call_id, sent.name, arguments_in(sent.arguments)))
            call = {**sent.model_dump(), "arguments": json.dumps(calls[-1].input)}
            items.append({"type": "function_call", **call})
    return Turn(
        text="\n\n".join(texts),
        calls=tuple(calls),
        end="refused" if refused else _end_of(reply),
        message={"role": "assistant", "items": items},
        usage=_usage(reply.usage or _Tokens()),
        model=reply.model,
    )


def _end_of(reply: _Reply) -> End:
    if reply.status != "incomplete":
        return "done"
    reason = (reply.incomplete_details or _Incomplete()).reason
    return "refused" if reason == "content_filter" else "cut"


def _usage(tokens: _Tokens) -> Usage:
    cache = tokens.input_tokens_details or CacheUse()
    return Usage(
        input_tokens=tokens.input_tokens,
        output_tokens=tokens.output_tokens,
        cache_read_tokens=cache.cached_tokens,
        cache_write_tokens=cache.cache_write_tokens,
    )
