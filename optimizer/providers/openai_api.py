"""Chat Completions on OpenAI or any compatible server, through the official SDK."""

import json
import os
from collections.abc import Sequence
from typing import Any

import openai
from pydantic import BaseModel, ConfigDict, Field
from pydantic_core import from_json

from optimizer.config import parse_spec
from optimizer.errors import InputError
from optimizer.model.observation import Usage
from optimizer.providers.chat import (
    End,
    Message,
    Request,
    ToolCall,
    ToolResult,
    Turn,
    checked_key,
    server_name,
)
from optimizer.providers.retry import CallError, status_error

_OFFICIAL_URL = "https://api.openai.com/v1"
_KEY = "OPENAI_API_KEY"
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


class _Cached(BaseModel):
    cached_tokens: int | None = None


class _Tokens(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    prompt_tokens_details: _Cached | None = None


class _Reply(BaseModel):
    """What we rely on. Compatible servers leave out much that the SDK's types promise."""

    choices: list[_Choice] = Field(min_length=1)
    model: str | None = None
    usage: _Tokens | None = None


class OpenAiApi:
    def __init__(self, spec_text: str) -> None:
        self._label, self._model = spec_text, parse_spec(spec_text).target
        key = checked_key(os.environ.get(_KEY, ""), _KEY)
        self.endpoint = os.environ.get("OPENAI_BASE_URL") or _OFFICIAL_URL
        server = server_name(self.endpoint, "OPENAI_BASE_URL")
        if server != server_name(_OFFICIAL_URL, ""):
            self.route = f"{_KEY} at {server}" if key else f"the server at {server}, with no key"
        elif key:
            self.route = _KEY
        else:
            raise InputError(
                f"openai: needs a key. Set {_KEY}, or OPENAI_BASE_URL for a server that needs "
                "none, or name codex in its place to use a ChatGPT login."
            )
        self._client = openai.AsyncOpenAI(
            api_key=key or "none",  # the SDK insists on one
            base_url=self.endpoint,
            max_retries=0,
            timeout=openai.Timeout(None, connect=10),
        )
        self._limit_name = "max_completion_tokens"

    async def send(self, request: Request) -> Turn:
        system = [{"role": "system", "content": request.system}] if request.system else []
        options: dict[str, Any] = {
            "model": self._model,
            "messages": [*system, *request.messages],
            self._limit_name: request.max_tokens,
        }
        if request.tools:
            functions = [
                {"name": tool.name, "description": tool.description, "parameters": tool.schema}
                for tool in request.tools
            ]
            options["tools"] = [{"type": "function", "function": f} for f in functions]
        try:
            raw = await self._client.chat.completions.with_raw_response.create(**options)
        except openai.APIStatusError as error:
            status, headers = error.status_code, error.response.headers
            named = "max_completion_tokens" in options and "max_completion_tokens" in str(
                error.body
            )
            if status in (400, 422) and named:
                self._limit_name = "max_tokens"
                raise CallError("api", "the server knows only max_tokens", wait=0) from error
            raise status_error(self._label, _KEY, status, headers, error.body) from error
        except openai.APIConnectionError as error:
            raise CallError(
                "api", f"cannot reach the server: {error.__cause__ or error}"
            ) from error
        reply = _Reply.model_validate_json(await raw.http_response.aread())
        return _turn(reply, len(request.messages))

    def answers(self, results: Sequence[ToolResult]) -> list[Message]:
        return [{"role": "tool", "tool_call_id": r.call.id, "content": r.text} for r in results]

    async def close(self) -> None:
        await self._client.close()


def _turn(reply: _Reply, position: int) -> Turn:
    choice, tokens = reply.choices[0], reply.usage or _Tokens()
    if choice.finish_reason == "error":
        raise CallError("api", "the server failed in mid-reply")
    content = choice.message.content or ""
    text = content if isinstance(content, str) else "".join(part.text for part in content)
    message: Message = {"role": "assistant", "content": text}
    if choice.message.reasoning_content:
        message["reasoning_content"] = choice.message.reasoning_content
    calls = []
    for index, sent in enumerate(choice.message.tool_calls or ()):
        call = ToolCall(
            sent.id or f"call_{position}_{index}", sent.function.name, _arguments(sent.function)
        )
        calls.append(call)
        # Written afresh, as servers refuse a history that holds their own malformed arguments.
        function = {"name": call.name, "arguments": json.dumps(call.input)}
        message.setdefault("tool_calls", []).append(
            {**(sent.model_extra or {}), "id": call.id, "type": "function", "function": function}
        )
    return Turn(
        text=text,
        calls=tuple(calls),
        end="refused" if choice.message.refusal else _ENDS.get(choice.finish_reason, "done"),
        message=message,
        usage=Usage(
            input_tokens=tokens.prompt_tokens,
            output_tokens=tokens.completion_tokens,
            cache_read_tokens=(tokens.prompt_tokens_details or _Cached()).cached_tokens,
        ),
        model=reply.model,
    )


def _arguments(function: _Function) -> dict[str, object]:
    arguments = function.arguments
    try:
        parsed = from_json(arguments) if isinstance(arguments, str) else arguments
    except ValueError:
        return {}
    return parsed if isinstance(parsed, dict) else {}
