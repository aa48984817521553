"""Open `anthropic:MODEL` or `openai:MODEL`."""

from optimizer.core.spec import RunSpec, parse_spec
from optimizer.hosts.base import Host
from optimizer.hosts.chat.conversation import Chat, ChatModel
from optimizer.hosts.chat.host import ChatHost
from optimizer.hosts.text_model import TextModel


async def open_host(spec_text: str, spec: RunSpec, *, real_loads: bool) -> Host:
    return ChatHost(_open_chat(spec_text, spec), spec)


async def open_model(spec_text: str, spec: RunSpec) -> TextModel:
    return ChatModel(_open_chat(spec_text, spec))


def _open_chat(spec_text: str, spec: RunSpec) -> Chat:
    # Each vendor's library is slow to import.
    if parse_spec(spec_text).kind == "anthropic":
        from optimizer.hosts.chat.anthropic_api import AnthropicApi

        return Chat(AnthropicApi(spec_text, spec), spec_text, spec)
    from optimizer.hosts.chat.openai_api import OpenAiApi

    return Chat(OpenAiApi(spec_text), spec_text, spec)
