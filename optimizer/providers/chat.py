"""A conversation with a model behind an HTTP API, whichever vendor's it is."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Protocol
from urllib.parse import urlsplit

from pydantic import ValidationError

from optimizer.config import RunSpec, parse_spec
from optimizer.errors import InputError
from optimizer.model.base import fingerprint
from optimizer.model.observation import Completion, Provider, RunError, Usage
from optimizer.providers.prices import cost_of
from optimizer.providers.retry import TRIES_IF_BILLED, CallError, Retrier
from optimizer.redact import redact

Message = dict[str, Any]
"""In the vendor's own shape."""
End = Literal["done", "cut", "refused"]

_TEXT_TOKENS, _TEXT_SECONDS = 8_000, 300
_GENEROUS_TEXT_CALL = Usage(input_tokens=8_000, output_tokens=2_000)
_CONCURRENCY = 8


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    required: Mapping[str, str]
    """Parameter to its description. All are strings."""
    optional: Mapping[str, str] | None = None

    @property
    def schema(self) -> dict[str, object]:
        parameters = {**self.required, **(self.optional or {})}
        return {
            "type": "object",
            "properties": {n: {"type": "string", "description": d} for n, d in parameters.items()},
            "required": list(self.required),
        }


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    input: Mapping[str, object]


@dataclass(frozen=True)
class ToolResult:
    call: ToolCall
    text: str
    failed: bool = False


@dataclass(frozen=True)
class Request:
    messages: Sequence[Message]
    max_tokens: int
    system: str = ""
    """With the tools, the part that many requests share, and that is cached."""
    tools: Sequence[Tool] = ()


@dataclass(frozen=True)
class Turn:
    """One reply of the model."""

    text: str
    calls: tuple[ToolCall, ...]
    end: End
    message: Message
    """The reply as it is sent back in the next request."""
    usage: Usage
    model: str | None

    @property
    def problem(self) -> RunError | None:
        """Why this is not a whole reply."""
        if self.end == "cut":
            message = "the model reached its limit of tokens before it finished"
        elif self.end == "refused":
            message = "the model refused"
        elif not (self.text.strip() or self.calls):
            message = "the model's reply was empty"
        else:
            return None
        return RunError(kind="no_decision", message=message)


class ChatApi(Protocol):
    """One vendor's SDK, with its own retries and timeouts switched off."""

    route: str
    endpoint: str

    async def send(self, request: Request) -> Turn:
        """Raises CallError, HostError, or ValidationError for a reply of the wrong shape."""
        ...

    def answers(self, results: Sequence[ToolResult]) -> list[Message]: ...

    async def close(self) -> None: ...


class Chat:
    """An API with retries, a time limit and prices."""

    def __init__(self, api: ChatApi, spec_text: str, spec: RunSpec) -> None:
        self.api = api
        self._spec_text, self._spec = spec_text, spec
        self._model = parse_spec(spec_text).target
        self._retrier = Retrier()

    def describe(self, generous_run: Usage, *options: object) -> Provider:
        return Provider(
            label=redact(self._spec_text),
            identity=fingerprint(self._spec_text, self.api.endpoint, *options),
            route=self.api.route,
            run_cost=cost_of(self._model, generous_run, self._spec.prices),
            concurrency=_CONCURRENCY,
            retries=True,
        )

    async def ask(
        self,
        request: Request,
        usual_seconds: float,
        on_retry: Callable[[RunError], None] = lambda error: None,
    ) -> Turn | RunError:
        seconds = self._spec.timeout or usual_seconds
        try:
            turn = await self._retrier.call(lambda: self._send(request, seconds), on_retry)
        except CallError as failure:
            return failure.error
        cost = cost_of(self._model, turn.usage, self._spec.prices)
        return replace(turn, usage=turn.usage.model_copy(update={"cost": cost}))

    async def _send(self, request: Request, seconds: float) -> Turn:
        try:
            async with asyncio.timeout(seconds):
                return await self.api.send(request)
        except TimeoutError as error:
            message = f"no reply within {seconds:g} s; --timeout allows more"
            raise CallError("timeout", message, tries=TRIES_IF_BILLED) from error
        except ValidationError as error:
            first = error.errors()[0]
            message = f"the server's reply has an unknown shape ({first['msg']}): {first['input']}"
            raise CallError("format", message, tries=TRIES_IF_BILLED) from error


class ChatModel:
    """An API as a text model."""

    def __init__(self, chat: Chat) -> None:
        self._chat = chat
        self.info = chat.describe(_GENEROUS_TEXT_CALL)

    async def complete(self, prompt: str) -> Completion:
        turn = await self._chat.ask(Request([user_message(prompt)], _TEXT_TOKENS), _TEXT_SECONDS)
        if isinstance(turn, RunError):
            return Completion(error=turn)
        text = "" if turn.problem else turn.text
        return Completion(text=text, error=turn.problem, usage=turn.usage)

    async def close(self) -> None:
        await self._chat.api.close()


def user_message(text: str) -> Message:
    return {"role": "user", "content": text}


def server_name(base_url: str, variable: str) -> str:
    """The host and port of a base URL, which may hold secrets elsewhere."""
    try:
        parts = urlsplit(base_url)
        if parts.scheme in ("http", "https") and parts.hostname:
            return f"{parts.hostname}:{parts.port}" if parts.port else parts.hostname
    except ValueError:
        pass
    raise InputError(f"{variable} is not a URL. Write it as http://HOST:PORT/... or https://...")


def checked_key(key: str, variable: str) -> str:
    """A key that cannot go in a header would otherwise be quoted in the error."""
    if not (key.strip().isascii() and key.strip().isprintable()):
        raise InputError(f"{variable} holds characters that no key has. Copy the key again.")
    return key.strip()
