"""Anthropic's Messages API, through the official SDK."""

from collections.abc import Sequence
from typing import Any

import anthropic
from pydantic import BaseModel

from optimizer.core.errors import HostError
from optimizer.core.observation import Usage
from optimizer.core.spec import RunSpec, parse_spec
from optimizer.hosts.chat.anthropic_clients import connect
from optimizer.hosts.chat.conversation import End, Message, Request, ToolCall, ToolResult, Turn
from optimizer.hosts.chat.statuses import connection_error, status_error

_ENDS: dict[str | None, End] = {
    "max_tokens": "cut",
    "model_context_window_exceeded": "cut",
    "refusal": "refused",
}


class _Text(BaseModel):
    text: str


class _ToolUse(BaseModel):
    id: str
    name: str
    input: dict[str, object]


class _Tokens(BaseModel):
    input_tokens: int
    output_tokens: int
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None


class _Reply(BaseModel):
    """What we rely on. The SDK's own types accept any JSON, which a gateway may well send."""

    content: list[dict[str, Any]]
    stop_reason: str | None = None
    model: str | None = None
    usage: _Tokens | None = None


class AnthropicApi:
    def __init__(self, spec_text: str, spec: RunSpec) -> None:
        self._label, self._model = spec_text, parse_spec(spec_text).target
        self._connection = connect(spec.anthropic_client)
        self.route = self._connection.route
        self.endpoint = str(self._connection.client.base_url)

    async def send(self, request: Request) -> Turn:
        options: dict[str, Any] = {"messages": request.messages, "max_tokens": request.max_tokens}
        if request.system:
            cached = {"cache_control": {"type": "ephemeral"}}
            options["system"] = [{"type": "text", "text": request.system, **cached}]
        if request.tools:
            options["tools"] = [
                {"name": tool.name, "description": tool.description, "input_schema": tool.schema}
                for tool in request.tools
            ]
        client, key = self._connection.client, self._connection.key
        try:
            raw = await client.messages.with_raw_response.create(model=self._model, **options)
        except anthropic.APIStatusError as error:
            status, headers = error.status_code, error.response.headers
            raise status_error(self._label, key, status, headers, error.body) from error
        except (anthropic.APIConnectionError, anthropic.RetryableError) as error:
            raise connection_error(error) from error
        except self._connection.login_errors as error:
            raise HostError(f"{self._label}: cannot sign in ({error}). Check {key}.") from error
        return _turn(_Reply.model_validate_json(await raw.http_response.aread()))

    def answers(self, results: Sequence[ToolResult]) -> list[Message]:
        blocks = [
            {
                "type": "tool_result",
                "tool_use_id": result.call.id,
                "content": result.text,
                "is_error": result.failed,
            }
            for result in results
        ]
        return [{"role": "user", "content": blocks}]

    async def close(self) -> None:
        await self._connection.client.close()


def _turn(reply: _Reply) -> Turn:
    # Thinking blocks must go back unchanged; an empty text block is refused.
    blocks = [b for b in reply.content if b.get("type") != "text" or b.get("text")]
    texts = [_Text.model_validate(b).text for b in blocks if b.get("type") == "text"]
    uses = [_ToolUse.model_validate(b) for b in blocks if b.get("type") == "tool_use"]
    usage = Usage()
    if tokens := reply.usage:
        read, written = tokens.cache_read_input_tokens, tokens.cache_creation_input_tokens
        usage = Usage(
            input_tokens=tokens.input_tokens + (read or 0) + (written or 0),
            output_tokens=tokens.output_tokens,
            cache_read_tokens=read,
            cache_write_tokens=written,
        )
    return Turn(
        text="".join(texts),
        calls=tuple(ToolCall(use.id, use.name, use.input) for use in uses),
        end=_ENDS.get(reply.stop_reason, "done"),
        message={"role": "assistant", "content": blocks},
        usage=usage,
        model=reply.model,
    )
