"""The one path by which anything is paid for: reuse, caps, concurrency and asking again."""

import asyncio
import uuid
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Protocol, TypeVar

from tenacity import AsyncRetrying, RetryCallState, retry_if_result

from optimizer.errors import HostError
from optimizer.limits import MAX_TRACE_CHARS
from optimizer.measure.budget import Budget
from optimizer.measure.limiter import Limiter
from optimizer.measure.tally import MOST_UNANSWERED
from optimizer.model.base import fingerprint
from optimizer.model.observation import Completion, Observation, Provider, RunError, Usage
from optimizer.model.result import Runs
from optimizer.providers.base import TextModel
from optimizer.redact import redact

_TRIES = {"timeout": 2}
_USUAL_TRIES = 3
_RATE_LIMIT_WAIT = 2.0
# So many runs in a row, over so many prompts, are an outage rather than a few bad queries.
_OUTAGE_RUNS, _OUTAGE_PROMPTS, _MOST_OUTAGE_PROMPTS = 12, 5, 21

Call = Callable[[], Awaitable[Observation]]
_Answer = TypeVar("_Answer", Observation, Completion)
_prompt_key = lru_cache(maxsize=1 << 14)(fingerprint)


class Records(Protocol):
    """The part of the store that measuring and searching use."""

    def observations(self, scene: str) -> dict[tuple[str, int], Observation]: ...
    def add_observation(
        self, scene: str, prompt: str, repeat: int, observation: Observation
    ) -> None: ...
    def reply(self, key: str) -> str | None: ...
    def add_reply(self, key: str, text: str) -> None: ...
    def generation(self, scope: str) -> str: ...
    def renew(self, scope: str, token: str) -> None: ...
    def ordinal(self, key: str, series: Sequence[str]) -> int: ...


@dataclass
class _Sheet:
    """The runs of one host in one scene."""

    key: str
    stored: dict[tuple[str, int], Observation]
    runs: dict[tuple[str, int], "Observation | asyncio.Task[Observation]"] = field(
        default_factory=dict
    )
    errors: dict[str, list[Observation]] = field(default_factory=dict)


class Runner:
    """Launches runs. A run that is stored, or already under way, is never launched again.

    `scope` names the skills worked on. `fresh_token` retires what was stored for them, but not
    before the first call is paid for: a plan that is only read, or declined, loses nothing.
    """

    def __init__(
        self,
        records: Records,
        budget: Budget,
        *,
        scope: str = "",
        fresh_token: str | None = None,
        concurrency: int | None = None,
        on_run: Callable[[], None] = lambda: None,
    ) -> None:
        self.records, self.budget, self.on_run = records, budget, on_run
        self._scope, self._fresh_token, self._concurrency = scope, fresh_token, concurrency
        self._reused = self._errors = 0
        self._keys: dict[str, str] = {}
        self._to_renew: list[str] = []
        self._outage_prompts = _OUTAGE_PROMPTS
        self._sheets: dict[tuple[str, str], _Sheet] = {}
        self._limiters: dict[str, Limiter] = {}
        self._tasks: set[asyncio.Task[Observation]] = set()
        self._failing: dict[str, list[str]] = defaultdict(list)
        self._halted: BaseException | None = None
        self.stored_models: dict[str, set[str]] = defaultdict(set)
        self.launched_models: dict[str, set[str]] = defaultdict(set)

    @property
    def counts(self) -> Runs:
        return Runs(launched=self.budget.launched, reused=self._reused, errors=self._errors)

    @property
    def waiting(self) -> int:
        """Runs that were asked for and have not finished."""
        return len(self._tasks)

    def concurrency(self, provider: Provider) -> int:
        return self._concurrency or provider.concurrency

    def key(self, provider: Provider) -> str:
        """Stands for the provider in every stored key; it changes with `--fresh`."""
        if provider.identity not in self._keys:
            scope = fingerprint(self._scope, provider.identity)
            self._to_renew.append(scope)
            generation = self._fresh_token or self.records.generation(scope)
            self._keys[provider.identity] = fingerprint(provider.identity, generation)
        return self._keys[provider.identity]

    def retire(self, host: Provider) -> None:
        """Keep later jobs from reusing the runs that are stored for this host."""
        self.records.renew(fingerprint(self._scope, host.identity), uuid.uuid4().hex)

    def expect(self, queries: int) -> None:
        """Allow for as many bad queries in a row as a set of this size may leave unanswered."""
        allowed = min(int(queries * MOST_UNANSWERED) + 1, _MOST_OUTAGE_PROMPTS)
        self._outage_prompts = max(self._outage_prompts, allowed)

    def is_stored(self, host: Provider, scene: str, prompt: str, repeat: int) -> bool:
        return (_prompt_key(prompt), repeat) in self._sheet(host, scene).stored

    def reread(self, host: Provider, scene: str) -> None:
        """Where another command stored the same run first, take its answer in place of ours."""
        sheet = self._sheet(host, scene)
        stored = self.records.observations(sheet.key)
        sheet.runs.update((key, stored[key]) for key in sheet.runs.keys() & stored.keys())

    def finished(self, host: Provider, scene: str, prompt: str, runs: int) -> list[Observation]:
        """Those of a prompt's first `runs` runs that have ended."""
        sheet = self._sheet(host, scene)
        found = (sheet.runs.get((_prompt_key(prompt), repeat)) for repeat in range(runs))
        return [run for run in found if isinstance(run, Observation)]

    def errors(self, host: Provider, scene: str, prompt: str) -> Sequence[Observation]:
        """Every failed try at this prompt, including those that were asked again."""
        return self._sheet(host, scene).errors.get(prompt, ())

    async def run(
        self, host: Provider, scene: str, prompt: str, repeat: int, call: Call
    ) -> Observation:
        """The answer to one run, or its last error.

        `scene` must cover the phase and all that the host can see besides the prompt.
        """
        sheet, key = self._sheet(host, scene), (_prompt_key(prompt), repeat)
        run = sheet.runs.get(key)
        if run is None and (run := sheet.stored.get(key)) is not None:
            self._reused += 1
            sheet.runs[key] = run
            if run.model:
                self.stored_models[host.label].add(run.model)
        if isinstance(run, Observation):
            return run
        if run is None:
            run = asyncio.create_task(self._ask(host, sheet, prompt, repeat, call))
            sheet.runs[key] = run
            self._tasks.add(run)
            run.add_done_callback(self._forget)
        # Shielded, so that a run that is paid for is stored even if its asker has given up.
        return await asyncio.shield(run)

    def metered(self, model: TextModel) -> TextModel:
        """The model, with its calls counted against the caps."""
        return _MeteredModel(model, self)

    async def pay(
        self, provider: Provider, call: Callable[[], Awaitable[_Answer]], *, is_run: bool
    ) -> _Answer:
        if provider.identity not in self._limiters:
            self._limiters[provider.identity] = Limiter(self.concurrency(provider))
        limiter, throttled = self._limiters[provider.identity], False
        mark = await limiter.enter()
        try:
            if self._halted:
                raise self._halted
            reservation = await self.budget.reserve(provider, is_run=is_run)
            usage, error = Usage(), None
            try:
                while self._fresh_token and self._to_renew:
                    self.records.renew(self._to_renew.pop(), self._fresh_token)
                answer = await call()
                usage, error = answer.usage, answer.error
            except HostError as failure:
                self._halted, error = failure, RunError(kind="api", message=str(failure))
                self._errors += is_run
                raise
            finally:
                self.budget.settle(reservation, usage, error)
            throttled = isinstance(answer, Observation) and answer.throttled
            throttled |= error is not None and error.kind == "rate_limit"
            return answer
        finally:
            limiter.leave(mark, throttled=throttled)

    async def finish(self) -> None:
        """Start nothing more, and wait until the runs in flight are stored."""
        self._halted = self._halted or asyncio.CancelledError()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def abort(self) -> None:
        """End the runs in flight."""
        for task in self._tasks:
            task.cancel()
        await self.finish()

    def _sheet(self, host: Provider, scene: str) -> _Sheet:
        if (sheet := self._sheets.get((host.identity, scene))) is None:
            key = fingerprint(self.key(host), scene)
            sheet = self._sheets[host.identity, scene] = _Sheet(key, self.records.observations(key))
        return sheet

    def _forget(self, task: "asyncio.Task[Observation]") -> None:
        self._tasks.discard(task)
        if not task.cancelled():
            task.exception()  # its asker reports it, or has already stopped for the same reason

    async def _ask(
        self, host: Provider, sheet: _Sheet, prompt: str, repeat: int, call: Call
    ) -> Observation:
        async def launch() -> Observation:
            observation = _without_secrets(await self.pay(host, call, is_run=True))
            self.records.add_observation(sheet.key, _prompt_key(prompt), repeat, observation)
            if observation.error:
                self._errors += 1
                sheet.errors.setdefault(prompt, []).append(observation)
            else:
                self._failing.pop(host.identity, None)
                if observation.model:
                    self.launched_models[host.label].add(observation.model)
            self.on_run()
            return observation

        run = await launch()
        if run.error:
            self._watch_for_outage(host, prompt, run.error)
            if not (host.retries or host.proxy):
                run = await _ask_again(launch, run.error)
        sheet.runs[_prompt_key(prompt), repeat] = run
        return run

    def _watch_for_outage(self, host: Provider, prompt: str, error: RunError) -> None:
        failing = self._failing[host.identity]
        failing.append(prompt)
        if len(failing) >= _OUTAGE_RUNS and len(set(failing)) >= self._outage_prompts:
            self._halted = HostError(
                f"{host.label} failed {len(failing)} runs in a row. The last error "
                f"({error.kind}): {error.message}"
            )
            raise self._halted


async def _ask_again(launch: Call, error: RunError) -> Observation:
    pause = _RATE_LIMIT_WAIT if error.kind == "rate_limit" else 0
    more_tries = _TRIES.get(error.kind, _USUAL_TRIES) - 1

    def last_error(state: RetryCallState) -> Observation:
        assert state.outcome is not None
        observation: Observation = state.outcome.result()
        return observation

    await asyncio.sleep(pause)
    retrying = AsyncRetrying(
        retry=retry_if_result(lambda observation: observation.error is not None),
        stop=lambda state: state.attempt_number >= more_tries,
        wait=lambda state: pause * 2**state.attempt_number,
        retry_error_callback=last_error,
    )
    return await retrying(launch)


def _without_secrets(observation: Observation) -> Observation:
    changes: dict[str, object] = {}
    for name in ("reply", "trace"):
        if text := getattr(observation, name):
            changes[name] = redact(text)
    if len(trace := str(changes.get("trace", ""))) > MAX_TRACE_CHARS:
        half = MAX_TRACE_CHARS // 2
        changes["trace"] = f"{trace[:half]}\n[the middle is left out]\n{trace[-half:]}"
    if error := observation.error:
        changes["error"] = RunError(kind=error.kind, message=redact(error.message))
    return observation.model_copy(update=changes) if changes else observation


@dataclass(frozen=True)
class _MeteredModel:
    model: TextModel
    runner: Runner

    @property
    def info(self) -> Provider:
        return self.model.info

    async def complete(self, prompt: str) -> Completion:
        return await self.runner.pay(self.info, lambda: self.model.complete(prompt), is_run=False)

    async def close(self) -> None:
        await self.model.close()
