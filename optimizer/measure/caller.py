"""The one path by which a host or a model is called: within its concurrency, and billed."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from optimizer.core.errors import HostError
from optimizer.core.observation import (
    Completion,
    Estimate,
    ModelTask,
    Observation,
    Provider,
    RunError,
    Usage,
)
from optimizer.hosts.billing import current_bill
from optimizer.hosts.text_model import TextModel
from optimizer.measure.limiter import Limiter
from optimizer.measure.shareable import shareable_reply
from optimizer.measure.spend import Spending

Pricing = Callable[[], Estimate | None]
"""Works out what a call costs. It is asked only when the call is about to be made."""
_Answer = TypeVar("_Answer", Observation, Completion)


class Caller:
    """`before_call` is awaited once a call has fitted under the caps."""

    def __init__(
        self,
        spending: Spending,
        concurrency: int | None,
        before_call: Callable[[], Awaitable[None]],
    ) -> None:
        self._spending, self._concurrency, self._before_call = spending, concurrency, before_call
        self._limiters: dict[str, Limiter] = {}
        self.halted: BaseException | None = None
        """Once set, it is raised in place of every further call."""
        self.failed_runs = 0
        """Those that raised HostError."""

    def concurrency(self, provider: Provider) -> int:
        return self._concurrency or provider.concurrency

    async def make(
        self,
        provider: Provider,
        call: Callable[[], Awaitable[_Answer]],
        pricing: Pricing,
        *,
        is_run: bool,
    ) -> _Answer:
        if provider.identity not in self._limiters:
            self._limiters[provider.identity] = Limiter(self.concurrency(provider))
        limiter, throttled = self._limiters[provider.identity], False
        mark = await limiter.enter()
        try:
            if self.halted:
                raise self.halted
            answer = await self._bill(provider, call, pricing(), is_run=is_run)
            throttled = isinstance(answer, Observation) and answer.throttled
            throttled |= answer.error is not None and answer.error.kind == "rate_limit"
            return answer
        finally:
            limiter.leave(mark, throttled=throttled)

    async def _bill(
        self,
        provider: Provider,
        call: Callable[[], Awaitable[_Answer]],
        estimate: Estimate | None,
        *,
        is_run: bool,
    ) -> _Answer:
        bill = await self._spending.start(provider, estimate, is_run=is_run)
        usage, error, token = Usage(), None, current_bill.set(bill)
        try:
            await self._before_call()
            answer = await call()
            usage, error = answer.usage, answer.error
            return answer
        except HostError as failure:
            self.halted, error = failure, RunError(kind="api", message=str(failure))
            if is_run:
                self.failed_runs += 1
            raise
        finally:
            current_bill.reset(token)
            await self._spending.end(bill, usage, error)


@dataclass(frozen=True)
class MeteredModel:
    model: TextModel
    caller: Caller
    is_run: bool

    @property
    def info(self) -> Provider:
        return self.model.info

    def estimate(self, prompt: str) -> Estimate | None:
        return self.model.estimate(prompt)

    async def complete(self, prompt: str, task: ModelTask) -> Completion:
        call, pricing = partial(self.model.complete, prompt, task), partial(self.estimate, prompt)
        reply = await self.caller.make(self.info, call, pricing, is_run=self.is_run)
        return shareable_reply(reply, prompt, task)

    async def close(self) -> None:
        await self.model.close()
