"""OpenAI or any compatible server, through the official SDK."""

import os
from collections.abc import Sequence

import openai

from optimizer.core.errors import HostError, InputError
from optimizer.core.spec import parse_spec
from optimizer.hosts.chat import openai_completions, openai_responses
from optimizer.hosts.chat.conversation import (
    Message,
    Request,
    ToolResult,
    Turn,
    checked_key,
    server_name,
)
from optimizer.hosts.chat.statuses import connection_error, status_error
from optimizer.hosts.retry import CallError

_OFFICIAL_URL = "https://api.openai.com/v1"
_KEY = "OPENAI_API_KEY"


class OpenAiApi:
    """OpenAI's current models take tools only on the Responses API, which few other servers have.

    So those get Chat Completions, unless they pass on OpenAI's refusal of it.
    """

    def __init__(self, spec_text: str) -> None:
        self._label, self._model = spec_text, parse_spec(spec_text).target
        key = checked_key(os.environ.get(_KEY, ""), _KEY)
        self.endpoint = os.environ.get("OPENAI_BASE_URL") or _OFFICIAL_URL
        server = server_name(self.endpoint, "OPENAI_BASE_URL")
        is_official = server.endswith(server_name(_OFFICIAL_URL, ""))  # or a region of it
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
        self._on_responses = is_official
        self._limit_name = "max_completion_tokens"

    async def send(self, request: Request) -> Turn:
        on_responses, limit_name = self._on_responses, self._limit_name
        try:
            if on_responses:
                return await self._send_to_responses(request)
            return await self._send_to_completions(request)
        except openai.APIStatusError as error:
            raise self._meaning_of(error, on_responses, limit_name) from error
        except openai.APIConnectionError as error:
            raise connection_error(error) from error

    def answers(self, results: Sequence[ToolResult]) -> list[Message]:
        if self._on_responses:
            return openai_responses.answers(results)
        return openai_completions.answers(results)

    async def close(self) -> None:
        await self._client.close()

    async def _send_to_responses(self, request: Request) -> Turn:
        options = openai_responses.options_for(request)
        raw = await self._client.responses.with_raw_response.create(model=self._model, **options)
        return openai_responses.read_turn(await raw.http_response.aread())

    async def _send_to_completions(self, request: Request) -> Turn:
        options = openai_completions.options_for(request, self._limit_name)
        completions = self._client.chat.completions
        raw = await completions.with_raw_response.create(model=self._model, **options)
        return openai_completions.read_turn(await raw.http_response.aread(), len(request.messages))

    def _meaning_of(
        self, error: openai.APIStatusError, on_responses: bool, limit_name: str
    ) -> CallError | HostError:
        """A refusal of the request's form changes the form of all later ones."""
        status, said = error.status_code, str(error.body)
        if status in (400, 404, 422) and not on_responses:
            if "/responses" in said or "Responses API" in said:
                self._on_responses = True
                return CallError("api", "the model needs the Responses API", wait=0)
            if limit_name == "max_completion_tokens" and limit_name in said:
                self._limit_name = "max_tokens"
                return CallError("api", "the server knows only max_tokens", wait=0)
        return status_error(self._label, _KEY, status, error.response.headers, error.body)
