"""What a job does when its turn comes: look, check the host, and tune only if there is a reason."""

import logging
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

from optimizer.api.hooks import Hooks
from optimizer.api.inputs import Inputs, read_inputs
from optimizer.api.run import run
from optimizer.api.session import open_session
from optimizer.config import RunSpec
from optimizer.measure.meter import Meter
from optimizer.model.base import fingerprint
from optimizer.model.result import Result
from optimizer.redact import redact
from optimizer.service import canary, proposals
from optimizer.service.job_file import Job, Settings
from optimizer.service.logs import log
from optimizer.service.sources import open_source
from optimizer.store.jobs import Hold
from optimizer.store.records import Store
from optimizer.store.spending import Caps, StoreGate

# Changing any of these is in itself no reason to tune again.
_INCIDENTAL = {
    *("path", "queries", "catalogs", "routers", "workspace", "cases", "local_model", "cwd", "out"),
    *("state", "concurrency", "timeout", "max_runs", "max_cost", "prices", "run_cost", "fresh"),
}


class Turn:
    """Each step is stored before the next, so a turn that was cut short can be taken again."""

    def __init__(self, job: Job, hold: Hold, store: Store, settings: Settings, out: Path) -> None:
        self._job, self._hold, self._out = job, hold, out
        self._daily = Caps(settings.daily_max_runs, settings.daily_max_cost)
        self._caps = Caps(job.spec.max_runs, job.spec.max_cost)
        gate = StoreGate(hold, self._caps, self._daily, free_runs=set(job.spec.hosts) == {"local"})
        self._hooks = Hooks(store=store, gate=gate)

    async def take(self) -> Result | None:
        """The tuning's result; None if the job could stay quiet."""
        hold = self._hold
        async with open_source(self._job) as (spec, commit, reword):
            self._hooks = replace(self._hooks, reword=reword)
            hold.record(commit=commit)
            if spec.dry_run:
                return await run(spec, "optimize", self._hooks)
            inputs = read_inputs(spec, need_split=False)
            proposals.review(hold, self._job, inputs.collection)
            async with self._meter(spec, inputs, inputs.queries.targets) as meter:
                await self._watch(meter, spec)
                state = _state_of(spec, inputs, meter)
            if hold.memory().settled == state:
                return None

            result = await self._tune(spec, inputs)
            if result.status == "finished":
                outcome = proposals.deliver(hold, self._job, inputs.collection, result)
                await self._settle(spec, inputs, result.skills, state)
                return result.model_copy(
                    update={"headline": f"{result.headline} {outcome}".strip()}
                )
            if _gave_no_signal(result):
                # Reusing these answers would hide the host's recovery for ever.
                hold.remember(fresh_token=f"after {hold.run.id}", watch=None)
            return result

    async def _watch(self, meter: Meter, spec: RunSpec) -> None:
        """This runs after other changes too, or a tuning would build on stale observations."""
        hold, memory = self._hold, self._hold.memory()
        size = min(self._job.canary_runs, spec.max_runs or self._job.canary_runs)
        watch = memory.watch
        if not (size and memory.settled and watch and watch.shown == canary.shown(meter)):
            return
        if hold.run.canary_rate is not None:  # it finished before the turn was cut short
            return
        finding = await canary.run_canary(meter, watch, size, spec.error_rate)
        if finding.drift:
            hold.record(drift=True)
            hold.note(finding.drift)
            hold.remember(settled=None, watch=None, fresh_token=f"drift {hold.run.id}")
            log("drift_confirmed", logging.WARNING, job=self._job.name, message=finding.drift)
        else:
            hold.remember(watch=finding.watch)
        unpriced = {"cost": None} if meter.runner.budget.cost is None else {}
        hold.record(canary_rate=finding.right_share, **unpriced)

    async def _tune(self, spec: RunSpec, inputs: Inputs) -> Result:
        hold = self._hold
        token = hold.memory().fresh_token or (hold.run.id if spec.fresh else None)
        hold.remember(settled=None, fresh_token=token)
        changes = {
            "out": self._out,
            "fresh": token is not None,
            "candidates": (*self._incumbent(spec, inputs), *spec.candidates),
        }
        hooks = replace(
            self._hooks,
            fresh_token=token,
            declined=proposals.declined_texts(hold.database, self._job),
            on_warning=lambda text: log("warning", logging.WARNING, job=hold.run.job, message=text),
        )
        before = hold.current().runs
        result = await run(self._within_caps(spec).model_copy(update=changes), "optimize", hooks)
        if result.status == "capped" and before:
            earlier = f"The job's caps also cover the {before} runs that came before this tuning."
            result = result.model_copy(update={"stopped": f"{result.stopped} {earlier}"})
        so_far = hold.current()
        rates = [host.overall.before for host in result.hosts if host.overall.before is not None]
        hold.record(
            verdict=result.verdict if result.status == "finished" else None,
            proxy=result.proxy,
            pass_rate=min(rates, default=None),
            runs=result.runs.launched,
            cost=None if result.spend.cost is None else so_far.cost,
            folder=result.folder,
            notes=tuple(dict.fromkeys(map(redact, (*so_far.notes, *result.notes)))),
        )
        return result

    def _incumbent(self, spec: RunSpec, inputs: Inputs) -> list[str]:
        """An open proposal enters again, so that only a better text replaces it."""
        return [
            edit.after
            for proposal in proposals.open_proposals(self._hold.database, self._job)
            for edit in proposal.edits
            if (edit.kind, (edit.skill,)) == ("description", inputs.queries.targets)
            and edit.after not in spec.candidates
            and spec.total_chars is None
        ]

    async def _settle(
        self, spec: RunSpec, inputs: Inputs, tuned: Iterable[str], state: str
    ) -> None:
        memory = self._hold.memory()
        watch = memory.watch
        if set(spec.hosts) != {"local"}:
            async with self._meter(spec, inputs, tuned) as meter:
                if memory.fresh_token or not watch or watch.shown != canary.shown(meter):
                    queries = inputs.queries.queries
                    watch = await canary.start_watch(meter, queries, self._hold.run.id)
        self._hold.remember(settled=state, fresh_token=None, watch=watch)

    @asynccontextmanager
    async def _meter(
        self, spec: RunSpec, inputs: Inputs, skills: Iterable[str]
    ) -> AsyncIterator[Meter]:
        async with open_session(
            self._within_caps(spec).model_copy(update={"fresh": False, "max_runs": None}),
            self._hooks,
            skills=skills,
            real_loads=bool(inputs.collection.routers or spec.draft_router or spec.check_behavior),
        ) as session:
            yield Meter(
                session.runner,
                session.hosts,
                inputs.collection,
                runs=spec.runs,
                threshold=spec.threshold,
                stop_early=spec.protocol == "race",
            )

    def _within_caps(self, spec: RunSpec) -> RunSpec:
        """The gate enforces the caps; the spec lets a run plan for them and insist on prices."""
        spent, caps = self._hold.current(), self._caps
        costs = [self._daily.cost, None if caps.cost is None else caps.cost - (spent.cost or 0)]
        return spec.model_copy(
            update={
                "max_runs": None if caps.runs is None else max(0, caps.runs - spent.runs),
                "max_cost": min((max(0, c) for c in costs if c is not None), default=None),
            }
        )


def _state_of(spec: RunSpec, inputs: Inputs, meter: Meter) -> str:
    """A hash of all that a tuning depends on. It holds no path, so any checkout gives the same."""
    queries = (*inputs.queries.queries, *inputs.queries.sibling_queries)
    return fingerprint(
        canary.shown(meter),
        sorted(inputs.collection.sources.values()),
        inputs.queries.targets,
        sorted((q.id, sorted(q.expected), sorted(q.forbidden), q.split or "") for q in queries),
        spec.model_dump(exclude=_INCIDENTAL, exclude_defaults=True),
    )


def _gave_no_signal(result: Result) -> bool:
    nothing_loaded = not any(row.loaded for row in result.queries)
    return result.status == "host_failed" and not result.runs.errors and nothing_loaded
