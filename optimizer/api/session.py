"""Open what every paid job needs: the store, the hosts and the runner."""

import asyncio
import time
import uuid
from collections.abc import AsyncIterator, Awaitable, Iterable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from optimizer.api.hooks import Hooks
from optimizer.config import RunSpec
from optimizer.errors import CapReachedError, HostError, InputError, UsageLimitError
from optimizer.hosts.base import Host
from optimizer.hosts.factory import open_host
from optimizer.measure.budget import Budget
from optimizer.measure.runner import Runner
from optimizer.model.base import fingerprint
from optimizer.model.observation import Provider
from optimizer.model.result import Progress, Spend
from optimizer.providers.base import TextModel
from optimizer.providers.factory import open_model
from optimizer.redact import redact
from optimizer.store.records import Store

RESUME = "The same command goes on from the stored runs."
_PROGRESS_SECONDS = 0.1
_RUNS_FOR_A_PACE = 5


@dataclass
class Session:
    spec: RunSpec
    hooks: Hooks
    store: Store
    runner: Runner
    exits: AsyncExitStack
    hosts: list[Host] = field(default_factory=list)
    models: list[TextModel] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    started: float = field(default_factory=time.monotonic)
    _reported: float = 0
    _first_run: float = 0

    @property
    def resume(self) -> str:
        if self.spec.fresh and not self.hooks.fresh_token:
            return "The same command without --fresh goes on from the stored runs."
        return RESUME

    def warn(self, text: str) -> None:
        if (text := self.hooks.reword(text)) not in self.warnings:
            self.warnings.append(text)
            self.hooks.on_warning(text)

    def spend(self) -> Spend:
        return self.runner.budget.spend(round(time.monotonic() - self.started, 2))

    def report_progress(self, stage: str, runs_left: int = 0) -> None:
        """Tell the watcher where the job stands. `runs_left` may add to the runs now waiting."""
        now = time.monotonic()
        self._first_run = self._first_run or now
        if self.hooks.on_progress is None or now - self._reported < _PROGRESS_SECONDS:
            return
        self._reported, counts = now, self.runner.counts
        left = max(runs_left, self.runner.waiting)
        paced = counts.launched - self.runner.budget.in_flight - 1
        seconds = (now - self._first_run) / paced * left if paced >= _RUNS_FOR_A_PACE else None
        cost = self.runner.budget.cost
        self.hooks.on_progress(
            Progress(stage=stage, cost=cost, seconds_left=seconds, **counts.model_dump())
        )

    async def carry_out(self, work: Awaitable[object]) -> dict[str, Any]:
        """Do the work until it ends or is stopped. Returns the result's fields that say how."""
        ending: dict[str, Any] = {"status": "finished"}
        try:
            await work
        except CapReachedError as cap:
            ending = {"status": "capped", "stopped": f"{cap} {self.resume}"}
            await self.runner.finish()
        except UsageLimitError as limit:
            ending = {"status": "host_failed", "stopped": redact(f"{limit} {self.resume}")}
            ending |= {"usage_limit": True, "resets_at": limit.resets_at}
        except HostError as failure:
            ending = {"status": "host_failed", "stopped": redact(str(failure))}
        except asyncio.CancelledError:
            ending = {"status": "interrupted", "stopped": f"Interrupted. {self.resume}"}
        await self.runner.abort()
        return ending | {"runs": self.runner.counts, "spend": self.spend()}

    async def open_model(self, spec_text: str) -> TextModel:
        """A rewriter's or grader's model, counted against the caps and closed with the session."""
        model = await open_model(spec_text, self.spec)
        self.exits.push_async_callback(model.close)
        self.admit(model.info)
        self.models.append(model)
        return self.runner.metered(model)

    def admit(self, provider: Provider) -> None:
        if self.spec.max_cost is not None and provider.run_cost is None:
            raise InputError(
                f"--max-cost cannot be kept, as no price is known for {provider.label}. Give one "
                "(--price MODEL=INPUT,OUTPUT in dollars per million tokens, or --run-cost for a "
                "command), or cap with --max-runs."
            )
        for warning in provider.warnings:
            self.warn(warning)


@contextmanager
def open_store(spec: RunSpec, hooks: Hooks) -> Iterator[Store]:
    store = hooks.store or Store.open(spec.state)
    try:
        yield store
    finally:
        if store is not hooks.store:
            store.close()


@asynccontextmanager
async def open_session(
    spec: RunSpec,
    hooks: Hooks,
    *,
    skills: Iterable[str] = (),
    real_loads: bool = False,
    with_hosts: bool = True,
) -> AsyncIterator[Session]:
    """`skills` are those worked on: `--fresh` retires the stored runs of these alone.

    On the way out, runs in flight are finished and stored after a cap, and otherwise ended.
    """
    async with AsyncExitStack() as exits:
        store = exits.enter_context(open_store(spec, hooks))
        runner = Runner(
            store,
            Budget(spec.max_runs, spec.max_cost, hooks.gate),
            scope=fingerprint(sorted(skills)),
            fresh_token=(hooks.fresh_token or uuid.uuid4().hex) if spec.fresh else None,
            concurrency=spec.concurrency,
        )
        session = Session(spec, replace(hooks, store=store), store, runner, exits)
        for spec_text in dict.fromkeys(spec.hosts) if with_hosts else ():
            host = await open_host(spec_text, spec, real_loads=real_loads)
            exits.push_async_callback(host.close)
            if any(other.info.label == host.info.label for other in session.hosts):
                raise InputError(
                    f"Two hosts are both {host.info.label} once secrets are masked, so their "
                    "results could not be told apart. Make them differ in something else."
                )
            session.admit(host.info)
            session.hosts.append(host)
        try:
            yield session
        except CapReachedError:
            await runner.finish()
            raise
        finally:
            await runner.abort()
