"""`anthropic:` and `openai:`: a model that is offered the listing and a tool to load from it."""

import asyncio
import time
from contextlib import suppress

from optimizer.core.collection import Collection, Listed
from optimizer.core.errors import InputError
from optimizer.core.observation import Estimate, Observation, Usage
from optimizer.core.spec import RunSpec
from optimizer.hosts.base import Task
from optimizer.hosts.chat.conversation import Chat, Request, user_message
from optimizer.hosts.chat.files import FILE_TOOLS, SKILLS_FOLDER, FileTools
from optimizer.hosts.chat.prompt import TRIGGER_SETTING, WORDING, loading_tools, system_prompt
from optimizer.hosts.chat.run import TRIGGER_TOKENS, ChatRun, TaskSetup
from optimizer.hosts.chat.tokens import tokens_in
from optimizer.hosts.offer import Offers
from optimizer.hosts.staging import lay_out

_LIKELY_OUTPUT, _LIKELY_FRESH_INPUT, _MOST_STUB_TOKENS = 120, 150, 1_000  # tokens a turn
_SHORTEST_CACHED = 4_096  # tokens; some models cache less
_CACHE_MISSES = 0.1
_LONGEST_WARMING_SECONDS = 30
_CACHE_SECONDS = 270  # a cached prefix lasts five minutes from its last use


class ChatHost:
    def __init__(self, chat: Chat, spec: RunSpec) -> None:
        self._chat, self._max_turns = chat, spec.max_turns
        self._offers = Offers(spec)
        self._warmed: dict[str, tuple[asyncio.Event, float]] = {}
        options = WORDING, spec.listing, spec.listing_budget, spec.max_turns
        self.info = chat.describe(*options)

    def estimate(self, collection: Collection, prompt: str) -> Estimate | None:
        offer = self._offers.of(collection)
        system = system_prompt(collection, offer, TRIGGER_SETTING)
        tools = loading_tools(collection, offer)
        first = Request([user_message(prompt)], TRIGGER_TOKENS, system, tools).input_tokens()
        routers = (collection.by_name[name] for name in collection.routers)
        bodies = tokens_in("".join(router.body for router in routers))
        # A later turn sends again what the earlier ones wrote and loaded.
        growth = TRIGGER_TOKENS + _MOST_STUB_TOKENS
        inputs = [first.most + turn * growth + bodies.most for turn in range(1, self._max_turns)]
        costs = [self._chat.most(tokens, TRIGGER_TOKENS) for tokens in (first.most, *inputs)]
        shared = Request([], TRIGGER_TOKENS, system, tools).input_tokens().likely
        usage = self._likely_usage(collection, first.likely, shared, bodies.likely)
        likely = self._chat.cost(usage)
        if likely is None:
            return None
        return Estimate(likely=likely, most=sum(filter(None, costs)), first_request=costs[0])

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
        work = TaskSetup(FileTools(task.workspace, layout.files), layout.paths)
        setting = f"The working folder is {work.files.workspace}. You cannot run commands."
        return await ChatRun(self._chat, collection, offer, task.max_turns, work).observe(
            system_prompt(collection, offer, setting),
            [*loading_tools(collection, offer), *FILE_TOOLS],
            task.prompt,
        )

    async def close(self) -> None:
        await self._chat.api.close()

    def _likely_usage(
        self, collection: Collection, first_input: int, shared: int, bodies: int
    ) -> Usage:
        """About half of all prompts load a skill. With a choice of skills, a turn follows."""
        later_turns = 0.5 if len(collection.skills) > 1 and self._max_turns > 1 else 0
        turns = 1 + later_turns
        cached = shared if shared > _SHORTEST_CACHED else 0
        return Usage(
            input_tokens=round(first_input * turns + (_LIKELY_FRESH_INPUT + bodies) * later_turns),
            output_tokens=round(_LIKELY_OUTPUT * turns),
            cache_read_tokens=round(cached * turns * (1 - _CACHE_MISSES)),
            cache_write_tokens=round(cached * turns * _CACHE_MISSES),
        )

    async def _wait_for_cache(self, digest: str) -> asyncio.Event:
        """Let a collection's first request go alone: parallel ones would each miss the cache."""
        warm, last_use = self._warmed.get(digest, (None, 0.0))
        now = time.monotonic()
        if warm is None or now - last_use > _CACHE_SECONDS:
            warm = asyncio.Event()
            self._warmed[digest] = warm, now
        else:
            self._warmed[digest] = warm, now
            with suppress(TimeoutError):
                await asyncio.wait_for(warm.wait(), _LONGEST_WARMING_SECONDS)
        return warm
