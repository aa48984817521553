"""Open what every paid command needs: the store, the hosts and the runner."""

import asyncio
import time
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass, field, replace

from optimizer.core.base import fingerprint
from optimizer.core.collection import Collection
from optimizer.core.errors import (
    CapReachedError,
    HostError,
    NoSignalError,
    StaleRunsError,
    UsageLimitError,
)
from optimizer.core.observation import Provider
from optimizer.core.plan import Ending, Plan, Spend, Status
from optimizer.core.redact import redact
from optimizer.core.spec import RunSpec
from optimizer.hosts.base import Host
from optimizer.hosts.factory import open_host, open_model
from optimizer.hosts.text_model import TextModel
from optimizer.measure.evaluator import Evaluator, Repeats
from optimizer.measure.runner import Runner
from optimizer.measure.spend import Spending
from optimizer.run.hooks import Hooks
from optimizer.run.progress import Tracker
from optimizer.store.records import Store

RESUME = "The same command goes on from the stored runs."
_PROGRESS_SECONDS = 0.2
_MOST_RESTARTS = 4


@dataclass
class Session:
    spec: RunSpec
    hooks: Hooks
    store: Store
    runner: Runner
    exits: AsyncExitStack
    hosts: list[Host] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    started: float = field(default_factory=time.monotonic)

    @property
    def resume(self) -> str:
        if self.spec.fresh and not self.hooks.fresh_token:
            return "The same command without --fresh goes on from the stored runs."
        return RESUME

    def warn(self, text: str) -> None:
        if text not in self.warnings:
            self.warnings.append(text)
            self.hooks.on_warning(text)

    def spend(self) -> Spend:
        return self.runner.spending.spend(round(time.monotonic() - self.started, 2))

    async def approve_and_run(
        self,
        plan: Plan,
        work: Callable[[], Awaitable[object]],
        stage: Callable[[], str],
    ) -> Ending:
        """Have the plan approved, then do the work until it ends or is stopped.

        `work` is called again, to start over, if a host's stored runs turn out to be stale.
        """
        if self.spec.dry_run or (plan.paid and not self.hooks.approve(plan)):
            return Ending(status="planned")
        reporting = asyncio.create_task(self._report_progress(plan, stage))
        try:
            await self._on_current_runs(work)
        except CapReachedError as cap:
            await self.runner.finish()
            return await self._end("capped", f"{cap} {self.resume}")
        except UsageLimitError as limit:
            return await self._end("host_failed", f"{limit} {self.resume}", limit)
        except HostError as failure:
            return await self._end("host_failed", str(failure), failure)
        except asyncio.CancelledError:
            return await self._end("interrupted", f"Interrupted. {self.resume}")
        finally:
            reporting.cancel()
        return await self._end("finished")

    async def _report_progress(self, plan: Plan, stage: Callable[[], str]) -> None:
        tracker, spending = Tracker(plan), self.runner.spending
        while show := self.hooks.on_progress:
            show(tracker.progress(stage(), self.runner.counts, spending.in_flight, spending.cost))
            await asyncio.sleep(_PROGRESS_SECONDS)

    async def _on_current_runs(self, work: Callable[[], Awaitable[object]]) -> None:
        for restarts in range(_MOST_RESTARTS + 1):
            try:
                await work()
                return
            except StaleRunsError as stale:
                if restarts == _MOST_RESTARTS:
                    raise HostError(f"{stale.host} keeps changing, so no runs compare.") from stale
                self.warn(str(stale))

    async def _end(
        self, status: Status, stopped: str | None = None, failure: HostError | None = None
    ) -> Ending:
        await self.runner.abort()
        return Ending(
            status=status,
            stopped=stopped and redact(stopped),
            usage_limit=isinstance(failure, UsageLimitError),
            resets_at=failure.resets_at if isinstance(failure, UsageLimitError) else None,
            no_signal=isinstance(failure, NoSignalError),
            runs=self.runner.counts,
            spend=self.spend(),
        )

    def evaluator(self, collection: Collection, repeats: Repeats | None = None) -> Evaluator:
        """By default it repeats queries as the spec's protocol does."""
        if repeats is None:
            repeats = "all" if self.spec.protocol == "fixed" else "until_settled"
        runs, threshold = self.spec.runs, self.spec.threshold
        return Evaluator(
            self.runner, self.hosts, collection, runs=runs, threshold=threshold, repeats=repeats
        )

    async def open_host(self, spec_text: str, *, real_loads: bool = False) -> Host:
        """It is closed with the session."""
        host = self.hooks.hosts.get(spec_text)
        host = host or await open_host(spec_text, self.spec, real_loads=real_loads)
        self.exits.push_async_callback(host.close)
        return host

    async def open_model(self, spec_text: str, *, is_run: bool = False) -> TextModel:
        """A rewriter's or grader's model, counted against the caps and closed with the session."""
        model = self.hooks.models.get(spec_text) or await open_model(spec_text, self.spec)
        self.exits.push_async_callback(model.close)
        self.admit(model.info)
        return self.runner.metered(model, is_run=is_run)

    def admit(self, provider: Provider) -> None:
        self.runner.spending.require_price(provider)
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
            Spending(spec.max_runs, spec.max_cost, hooks.gate),
            scope=fingerprint(sorted(skills)),
            fresh_token=(hooks.fresh_token or uuid.uuid4().hex) if spec.fresh else None,
            concurrency=spec.concurrency,
        )
        session = Session(spec, replace(hooks, store=store), store, runner, exits)
        if with_hosts:
            for spec_text in dict.fromkeys(spec.hosts):
                host = await session.open_host(spec_text, real_loads=real_loads)
                session.admit(host.info)
                session.hosts.append(host)
        try:
            yield session
        except CapReachedError:
            await runner.finish()
            raise
        finally:
            await runner.abort()
