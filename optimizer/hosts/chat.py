"""`anthropic:` and `openai:`: a model that is offered the listing and a tool to load from it."""

import asyncio
import time

from optimizer.config import RunSpec
from optimizer.errors import InputError
from optimizer.hosts.base import Task
from optimizer.hosts.chat_files import FILE_TOOLS, SKILLS_FOLDER, FileTools
from optimizer.hosts.chat_prompt import TRIGGER_SETTING, WORDING, loading_tools, system_prompt
from optimizer.hosts.chat_run import ChatRun, Work
from optimizer.hosts.offer import Offers
from optimizer.hosts.staging import lay_out
from optimizer.model.collection import Collection, Listed
from optimizer.model.observation import Observation, Usage
from optimizer.providers.chat import Chat

_GENEROUS_INPUT, _GENEROUS_OUTPUT = 4_000, 500  # tokens a turn
_CACHE_SECONDS = 270  # a cached prefix lasts five minutes from its last use


class ChatHost:
    def __init__(self, chat: Chat, spec: RunSpec) -> None:
        self._chat, self._max_turns = chat, spec.max_turns
        self._offers = Offers(spec)
        self._warmed: dict[str, tuple[asyncio.Event, float]] = {}
        generous = Usage(
            input_tokens=_GENEROUS_INPUT * spec.max_turns,
            output_tokens=_GENEROUS_OUTPUT * spec.max_turns,
        )
        options = WORDING, spec.listing, spec.listing_budget, spec.max_turns
        self.info = chat.describe(generous, *options)

    def listing(self, collection: Collection) -> tuple[Listed, ...]:
        return self._offers.of(collection).listing

    async def observe(self, collection: Collection, prompt: str) -> Observation:
        offer = self._offers.of(collection)
        warm = await self._wait_for_cache(collection.digest)
        try:
            return await ChatRun(self._chat, collection, offer, self._max_turns).observe(
                system_prompt(collection, offer, TRIGGER_SETTING),
                loading_tools(collection, offer),
                prompt,
                on_turn=warm.set,
            )
        finally:
            warm.set()

    async def perform(self, collection: Collection, task: Task) -> Observation:
        if task.allow_shell:
            raise InputError(
                f"{self.info.label} has no sandbox to run a shell in. Leave shell access off, or "
                "name an agent such as claude-code or codex as the host."
            )
        offer = self._offers.of(collection)
        layout = await asyncio.to_thread(lay_out, collection, SKILLS_FOLDER, real_bodies=True)
        work = Work(FileTools(task.workspace, layout.files), layout.paths)
        setting = f"The working folder is {work.files.workspace}. You cannot run commands."
        return await ChatRun(self._chat, collection, offer, task.max_turns, work).observe(
            system_prompt(collection, offer, setting),
            [*loading_tools(collection, offer), *FILE_TOOLS],
            task.prompt,
        )

    async def close(self) -> None:
        await self._chat.api.close()

    async def _wait_for_cache(self, digest: str) -> asyncio.Event:
        """Let a collection's first request go alone: parallel ones would each miss the cache."""
        warm, last_use = self._warmed.get(digest, (None, 0.0))
        now = time.monotonic()
        if warm is None or now - last_use > _CACHE_SECONDS:
            warm = asyncio.Event()
            self._warmed[digest] = warm, now
        else:
            self._warmed[digest] = warm, now
            await warm.wait()
        return warm
