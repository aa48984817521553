"""Hosts' runs: reuse those that are stored, ask again after an error, and store the rest."""

import asyncio
import uuid
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import NoReturn

from optimizer.core.base import fingerprint
from optimizer.core.errors import HostError, StaleRunsError
from optimizer.core.observation import (
    Estimate,
    Observation,
    Provider,
    RunError,
)
from optimizer.core.plan import Runs
from optimizer.hosts.retry import TRIES_IF_BILLED, CallError, Retrier
from optimizer.hosts.text_model import TextModel
from optimizer.measure.caller import Caller, MeteredModel, Pricing
from optimizer.measure.records import Records
from optimizer.measure.repeats import RepeatQueue
from optimizer.measure.scores import MOST_UNANSWERED
from optimizer.measure.shareable import shareable_run
from optimizer.measure.spend import Spending
from optimizer.store.waiting import unblocked

_USUAL_TRIES = 3
_RATE_LIMIT_WAIT = 2.0
# So many runs in a row, over so many prompts, are an outage rather than a few bad queries.
_OUTAGE_RUNS, _OUTAGE_PROMPTS, _MOST_OUTAGE_PROMPTS = 12, 5, 21

Call = Callable[[], Awaitable[Observation]]
_prompt_key = lru_cache(maxsize=1 << 14)(fingerprint)


@dataclass
class _Sheet:
    """The runs of one host in one variant."""

    key: str
    stored: dict[tuple[str, int], Observation]
    runs: dict[tuple[str, int], "Observation | asyncio.Task[Observation]"] = field(
        default_factory=dict
    )
    errors: dict[str, list[Observation]] = field(default_factory=dict)
    reused: int = 0
    stale: StaleRunsError | None = None
    """Set once these runs are retired."""


class Runner:
    """Launches runs. A run that is stored, or already under way, is never launched again.

    `scope` names the skills worked on. `fresh_token` retires what was stored for them, but not
    before the first call is paid for: a plan that is only read, or declined, loses nothing.
    """

    def __init__(
        self,
        records: Records,
        spending: Spending,
        *,
        scope: str = "",
        fresh_token: str | None = None,
        concurrency: int | None = None,
    ) -> None:
        self.records, self.spending = records, spending
        self._scope, self._fresh_token = scope, fresh_token
        self._caller = Caller(spending, concurrency, self._renew_if_fresh)
        self._errors = 0
        self._keys: dict[str, str] = {}
        self._to_renew: list[str] = []
        self._outage_prompts = _OUTAGE_PROMPTS
        self._sheets: dict[tuple[str, str], _Sheet] = {}
        self._repeat_queues: dict[str, RepeatQueue] = {}
        self._tasks: set[asyncio.Task[Observation]] = set()
        self._failing: dict[str, list[str]] = defaultdict(list)
        self._retriers: dict[str, Retrier] = defaultdict(Retrier)
        self._started_over: set[str] = set()
        self._reading = asyncio.Lock()
        self.stored_models: dict[str, set[str]] = defaultdict(set)
        self.launched_models: dict[str, set[str]] = defaultdict(set)

    @property
    def counts(self) -> Runs:
        reused = sum(sheet.reused for sheet in self._sheets.values())
        errors = self._errors + self._caller.failed_runs
        return Runs(launched=self.spending.launched, reused=reused, errors=errors)

    def concurrency(self, provider: Provider) -> int:
        return self._caller.concurrency(provider)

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

    def start_over(self, host: Provider, change: str) -> NoReturn:
        """Retire the host's runs, this command's too. `change` completes "HOST ..."."""
        stale, token = StaleRunsError(host.label, change), uuid.uuid4().hex
        scope = fingerprint(self._scope, host.identity)
        self.records.renew(scope, token)
        self._to_renew = [other for other in self._to_renew if other != scope]
        self._keys[host.identity] = fingerprint(host.identity, token)
        for identity, variant in list(self._sheets):
            if identity == host.identity:
                self._sheets.pop((identity, variant)).stale = stale
        self.stored_models[host.label].clear()
        self.launched_models[host.label].clear()
        self._started_over.add(host.identity)
        raise stale

    def expect(self, queries: int) -> None:
        """Allow for as many bad queries in a row as a set of this size may leave unanswered."""
        allowed = min(int(queries * MOST_UNANSWERED) + 1, _MOST_OUTAGE_PROMPTS)
        self._outage_prompts = max(self._outage_prompts, allowed)

    def is_stored(self, host: Provider, variant: str, prompt: str, repeat: int) -> bool:
        return (_prompt_key(prompt), repeat) in self._sheet(host, variant).stored

    def reread(self, host: Provider, variant: str) -> None:
        """Where another command stored the same run first, take its answer in place of ours."""
        sheet = self._sheet(host, variant)
        stored = self.records.observations(sheet.key)
        sheet.runs.update((key, stored[key]) for key in sheet.runs.keys() & stored.keys())

    def finished(self, host: Provider, variant: str, prompt: str, runs: int) -> list[Observation]:
        """Those of a prompt's first `runs` runs that have ended."""
        sheet = self._sheet(host, variant)
        found = (sheet.runs.get((_prompt_key(prompt), repeat)) for repeat in range(runs))
        return [run for run in found if isinstance(run, Observation)]

    def errors(self, host: Provider, variant: str, prompt: str) -> Sequence[Observation]:
        """Every failed try at this prompt, including those that were asked again."""
        return self._sheet(host, variant).errors.get(prompt, ())

    async def run(
        self,
        host: Provider,
        variant: str,
        prompt: str,
        repeat: int,
        call: Call,
        pricing: Pricing,
        *,
        once: bool = False,
    ) -> Observation:
        """The answer to one run, or its last error. With `once`, an error is not asked again.

        `variant` must cover the phase and all that the host can see besides the prompt. Raises
        StaleRunsError if the run is from another model than those before it.
        """
        sheet, key = await self._open_sheet(host, variant), (_prompt_key(prompt), repeat)
        run = sheet.runs.get(key)
        if run is None and (run := sheet.stored.get(key)) is not None:
            self._note_model(host, run.model, self.stored_models[host.label])
            sheet.reused += 1
            sheet.runs[key] = run
        if isinstance(run, Observation):
            return run
        if run is None:
            launch = partial(self._launch, host, sheet, prompt, repeat, call, pricing)
            once = once or host.retries or host.proxy
            run = asyncio.create_task(self._ask(host, sheet, prompt, repeat, launch, once=once))
            sheet.runs[key] = run
            self._tasks.add(run)
            run.add_done_callback(self._forget)
        # Shielded, so that a run that is paid for is stored even if its asker has given up.
        return await asyncio.shield(run)

    def metered(self, model: TextModel, *, is_run: bool = False) -> TextModel:
        """The model, with its calls counted against the caps and no secret in its replies.

        With `is_run`, the cap on runs counts them too.
        """
        return MeteredModel(model, self._caller, is_run)

    async def finish(self) -> None:
        """Start nothing more, and wait until the runs in flight are stored."""
        self._caller.halted = self._caller.halted or asyncio.CancelledError()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def abort(self) -> None:
        """End the runs in flight."""
        for task in self._tasks:
            task.cancel()
        await self.finish()

    async def _renew_if_fresh(self) -> None:
        while self._fresh_token and self._to_renew:
            await unblocked(self.records.renew, self._to_renew.pop(), self._fresh_token)

    def _sheet(self, host: Provider, variant: str) -> _Sheet:
        if (host.identity, variant) not in self._sheets:
            key = fingerprint(self.key(host), variant)
            self._sheets[host.identity, variant] = _Sheet(key, self.records.observations(key))
        return self._sheets[host.identity, variant]

    async def _open_sheet(self, host: Provider, variant: str) -> _Sheet:
        """As `_sheet`, while other runs go on."""
        while (host.identity, variant) not in self._sheets:
            async with self._reading:
                if (host.identity, variant) in self._sheets:
                    break
                key = fingerprint(self.key(host), variant)
                stored = await unblocked(self.records.observations, key)
                if key == fingerprint(self.key(host), variant):  # not retired meanwhile
                    self._sheets.setdefault((host.identity, variant), _Sheet(key, stored))
        return self._sheets[host.identity, variant]

    def _note_model(self, host: Provider, model: str | None, among: set[str]) -> None:
        """A second model means that the host has changed.

        If one turns up again after starting over, the host picks a model for each prompt. That
        mixture is then what is measured, and is recorded for later commands.
        """
        if model is None or model in among:
            return
        others = self.stored_models[host.label] | self.launched_models[host.label]
        if others and model not in others:
            keys = [f"mixture {self.key(host)} {name}" for name in (model, *others)]
            if host.identity in self._started_over:
                for key in keys:
                    self.records.add_reply(key, "")
            elif any(self.records.reply(key) is None for key in keys):
                self.start_over(host, f"answered as {min(others)} and then as {model}")
        among.add(model)

    def _forget(self, task: "asyncio.Task[Observation]") -> None:
        self._tasks.discard(task)
        if not task.cancelled():
            task.exception()  # its asker reports it, or has already stopped for the same reason

    async def _ask(
        self, host: Provider, sheet: _Sheet, prompt: str, repeat: int, launch: Call, *, once: bool
    ) -> Observation:
        tries: list[Observation] = []

        async def attempt() -> None:
            tries.append(await launch())
            if error := tries[-1].error:
                if len(tries) == 1:
                    self._watch_for_outage(host, prompt, error)
                most = TRIES_IF_BILLED if error.kind == "timeout" else _USUAL_TRIES
                wait = _RATE_LIMIT_WAIT * len(tries) if error.kind == "rate_limit" else 0
                raise CallError(error.kind, "", tries=1 if once else most, wait=wait)

        with suppress(CallError):
            async with self._turn(host, sheet, prompt):
                await self._retriers[host.identity].call(attempt)
        sheet.runs[_prompt_key(prompt), repeat] = tries[-1]
        return tries[-1]

    def _turn(
        self, host: Provider, sheet: _Sheet, prompt: str
    ) -> AbstractAsyncContextManager[None]:
        if not host.repeats_in_turn:
            return nullcontext()
        if host.identity not in self._repeat_queues:
            self._repeat_queues[host.identity] = RepeatQueue(self.concurrency(host))
        return self._repeat_queues[host.identity].turn((sheet.key, prompt))

    async def _launch(
        self,
        host: Provider,
        sheet: _Sheet,
        prompt: str,
        repeat: int,
        call: Call,
        pricing: Pricing,
    ) -> Observation:
        def price_unless_stale() -> Estimate | None:
            if sheet.stale:
                raise sheet.stale
            return pricing()

        run = await self._caller.make(host, call, price_unless_stale, is_run=True)
        run = shareable_run(run, prompt)
        if run.error:
            self._errors += 1
            sheet.errors.setdefault(prompt, []).append(run)
        elif not sheet.stale:
            self._failing.pop(host.identity, None)
            self._note_model(host, run.model, self.launched_models[host.label])
        if sheet.stale:
            raise sheet.stale
        await unblocked(self.records.add_observation, sheet.key, _prompt_key(prompt), repeat, run)
        return run

    def _watch_for_outage(self, host: Provider, prompt: str, error: RunError) -> None:
        failing = self._failing[host.identity]
        failing.append(prompt)
        if len(failing) >= _OUTAGE_RUNS and len(set(failing)) >= self._outage_prompts:
            self._caller.halted = HostError(
                f"{host.label} failed {len(failing)} runs in a row. The last error "
                f"({error.kind}): {error.message}"
            )
            raise self._caller.halted
