"""From a SPEC to a text model. Only what is named gets imported."""

import asyncio

from optimizer.config import AGENTS, RunSpec, parse_spec
from optimizer.errors import InputError
from optimizer.providers.base import TextModel
from optimizer.providers.chat import Chat, ChatModel
from optimizer.providers.command import Command, CommandModel


async def open_model(spec_text: str, spec: RunSpec) -> TextModel:
    """Checks the set-up and spends nothing. The caller closes the model."""
    kind = parse_spec(spec_text).kind
    if kind == "local":
        raise InputError(
            "local cannot write text. Name a model, such as claude-code, anthropic:MODEL, "
            "openai:MODEL or command:COMMAND LINE."
        )
    if kind in AGENTS:
        from optimizer.providers.agents.model import open_agent_model

        return await open_agent_model(spec_text, spec)
    if kind == "command":
        return CommandModel(await asyncio.to_thread(Command, spec_text, spec))
    return ChatModel(open_chat(spec_text, spec))


def open_chat(spec_text: str, spec: RunSpec) -> Chat:
    if parse_spec(spec_text).kind == "anthropic":
        from optimizer.providers.anthropic_api import AnthropicApi

        return Chat(AnthropicApi(spec_text, spec), spec_text, spec)
    from optimizer.providers.openai_api import OpenAiApi

    return Chat(OpenAiApi(spec_text), spec_text, spec)
