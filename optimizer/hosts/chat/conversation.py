"""A conversation with a model behind an HTTP API, whichever vendor's it is."""

import asyncio
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Protocol
from urllib.parse import urlsplit

from pydantic import ValidationError

from optimizer.core.base import fingerprint
from optimizer.core.errors import HostError, InputError
from optimizer.core.labels import label_of
from optimizer.core.observation import Completion, Estimate, ModelTask, Provider, RunError, Usage
from optimizer.core.spec import RunSpec, parse_spec
from optimizer.hosts.billing import current_bill
from optimizer.hosts.chat.tokens import Tokens, tokens_in
from optimizer.hosts.prices import cost_of
from optimizer.hosts.retry import TRIES_IF_BILLED, CallError, Retrier

Message = dict[str, Any]
"""In the vendor's own shape."""
End = Literal["done", "cut", "refused"]

_TEXT_TOKENS, _TEXT_SECONDS = 8_000, 300
_LIKELY_TEXT_TOKENS = 800
# What the vendor adds: its own words on how to use tools, and the marks between messages.
_FRAME = Tokens(likely=20, most=100)
_FRAME_WITH_TOOLS = Tokens(likely=350, most=1_000)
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

    def input_tokens(self) -> Tokens:
        tools = [(tool.name, tool.description, tool.schema) for tool in self.tools]
        own = tokens_in(self.system + json.dumps([tools, self.messages], ensure_ascii=False))
        frame = _FRAME_WITH_TOOLS if tools else _FRAME
        return Tokens(own.likely + frame.likely, own.most + frame.most)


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

    def describe(self, *options: object) -> Provider:
        return Provider(
            label=label_of(self._spec_text),
            model=self._model,
            identity=fingerprint(self._spec_text, self.api.endpoint, *options),
            route=self.api.route,
            priced=self.most(1, 1) is not None,
            concurrency=_CONCURRENCY,
            retries=True,
        )

    def cost(self, usage: Usage) -> float | None:
        return cost_of(self._model, usage, self._spec.prices)

    def most(self, input_tokens: int, output_tokens: int) -> float | None:
        """At worst nothing is read from the cache, and all is written to it."""
        plain = Usage(input_tokens=input_tokens, output_tokens=output_tokens)
        written = plain.model_copy(update={"cache_write_tokens": input_tokens})
        costs = [cost for cost in (self.cost(plain), self.cost(written)) if cost is not None]
        return max(costs, default=None)

    async def ask(
        self,
        request: Request,
        usual_seconds: float,
        on_retry: Callable[[RunError], None] = lambda error: None,
    ) -> Turn | RunError:
        seconds = self._spec.timeout or usual_seconds
        try:
            return await self._retrier.call(lambda: self._send_billed(request, seconds), on_retry)
        except CallError as failure:
            return failure.error

    async def _send_billed(self, request: Request, seconds: float) -> Turn:
        """One try. It starts only if its worst case fits, and counts as that unless told less."""
        bill, cost = current_bill.get(), None
        await bill.allow(self.most(request.input_tokens().most, request.max_tokens) or 0)
        try:
            turn = await self._send(request, seconds)
            cost = self.cost(turn.usage)
        except CallError as failure:
            cost = None if failure.billed else 0
            raise
        except HostError:
            cost = 0
            raise
        finally:
            await bill.charge(cost)
        return replace(turn, usage=turn.usage.model_copy(update={"cost": cost}))

    async def _send(self, request: Request, seconds: float) -> Turn:
        try:
            async with asyncio.timeout(seconds):
                return await self.api.send(request)
        except TimeoutError as error:
            message = f"no reply within {seconds:g} s; --timeout allows more"
            raise CallError("timeout", message, tries=TRIES_IF_BILLED, billed=True) from error
        except ValidationError as error:
            first = error.errors()[0]
            message = f"the server's reply has an unknown shape ({first['msg']}): {first['input']}"
            raise CallError("format", message, tries=TRIES_IF_BILLED, billed=True) from error


class ChatModel:
    """An API as a text model."""

    def __init__(self, chat: Chat) -> None:
        self._chat = chat
        self.info = chat.describe()

    def estimate(self, prompt: str) -> Estimate | None:
        tokens = Request([user_message(prompt)], _TEXT_TOKENS).input_tokens()
        usual = Usage(input_tokens=tokens.likely, output_tokens=_LIKELY_TEXT_TOKENS)
        likely, most = self._chat.cost(usual), self._chat.most(tokens.most, _TEXT_TOKENS)
        if likely is None or most is None:
            return None
        return Estimate(likely=likely, most=most)

    async def complete(self, prompt: str, task: ModelTask) -> Completion:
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
