"""What a job does when its turn comes: look, check the host, and tune only if there is a reason."""

import logging
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from optimizer.core.base import fingerprint
from optimizer.core.errors import InputError, StaleRunsError
from optimizer.core.query import Query
from optimizer.core.redact import redact
from optimizer.core.result import Result
from optimizer.core.spec import RunSpec
from optimizer.jobs import canary, proposals
from optimizer.jobs.ending import QUIET, TurnEnding, ending_of
from optimizer.jobs.job_file import FileSettings, Job
from optimizer.jobs.logs import log
from optimizer.jobs.sources import SkillsGoneError, open_source, require_paths
from optimizer.measure.evaluator import Evaluator
from optimizer.run.command import run
from optimizer.run.hooks import Hooks
from optimizer.run.inputs import Inputs, read_inputs
from optimizer.run.session import open_session
from optimizer.run.writers import can_draft
from optimizer.skills.discover import read_collection
from optimizer.store.jobs import Hold
from optimizer.store.spending import Caps, StoreGate

# Changing any of these is in itself no reason to tune again.
_INCIDENTAL = {
    *("path", "queries", "catalogs", "routers", "workspace", "cases", "local_model", "cwd", "out"),
    *("state", "concurrency", "timeout", "max_runs", "max_cost", "prices", "run_cost", "fresh"),
}


class TurnSteps:
    """Each step is stored before the next, so a turn that was cut short can be taken again."""

    def __init__(
        self, job: Job, hold: Hold, hooks: Hooks, settings: FileSettings, out: Path
    ) -> None:
        self._job, self._hold, self._out = job, hold, out
        self._daily = Caps(settings.daily_max_runs, settings.daily_max_cost)
        caps = Caps(job.spec.max_runs, job.spec.max_cost)
        gate = StoreGate(hold, caps, self._daily, free_runs=set(job.spec.hosts) == {"local"})
        self._hooks = replace(hooks, gate=gate)

    async def take(self) -> TurnEnding:
        try:
            async with open_source(self._job) as (spec, commit):
                self._hold.record(commit=commit)
                return await self._work_on(spec)
        except SkillsGoneError:
            if not self._job.spec.dry_run:
                proposals.withdraw_all(self._hold, self._job, "its skill is gone")
            raise

    async def _work_on(self, spec: RunSpec) -> TurnEnding:
        hold = self._hold
        if spec.dry_run:
            require_paths(spec)
            return ending_of(await run(spec, "optimize", self._hooks))
        spec = self._with_caps(spec)
        inputs = self._read_and_review(spec)
        async with self._evaluator(spec, inputs, inputs.queries.targets) as evaluator:
            await self._watch(evaluator, spec)
            state = _state_of(spec, inputs, evaluator)
        settled = hold.memory().settled
        if settled in (state, _under_caps(state, spec)):
            return QUIET

        earlier_runs = hold.current().runs
        result = await self._tune(spec, inputs)
        remark = ""
        if result.status == "finished":
            remark = proposals.deliver(hold, self._job, inputs.collection, result)
            await self._settle(spec, inputs, result, _settled_as(state, spec, result, settled))
        elif result.status == "capped" and proposals.is_worth_delivering(hold, self._job, result):
            remark = proposals.deliver(hold, self._job, inputs.collection, result)
        elif result.status == "capped" and earlier_runs:
            remark = f"The job's caps also cover the {earlier_runs} runs before this tuning."
        elif result.no_signal:
            # Reusing these answers would hide the host's recovery for ever.
            hold.remember(fresh_token=f"after {hold.turn.id}", watch=None)
        return ending_of(result, remark)

    def _read_and_review(self, spec: RunSpec) -> Inputs:
        try:
            require_paths(spec)
            inputs = read_inputs(spec, need_split=False, drafts=can_draft(spec))
        except InputError:
            # A deleted skill takes its queries with it, or leaves some that name it.
            with suppress(InputError):
                skills = read_collection(spec.path, routers=spec.routers)
                proposals.review(self._hold, self._job, skills)
            raise
        proposals.review(self._hold, self._job, inputs.collection)
        return inputs

    async def _watch(self, evaluator: Evaluator, spec: RunSpec) -> None:
        """This runs after other changes too, or a tuning would build on stale observations."""
        hold, memory = self._hold, self._hold.memory()
        size = min(self._job.canary_runs, spec.max_runs or self._job.canary_runs)
        watch = memory.watch
        if not (size and memory.settled and watch and watch.shown == canary.shown(evaluator)):
            return
        if hold.turn.canary_rate is not None:  # it finished before the turn was cut short
            return
        try:
            outcome = await canary.run_canary(evaluator, watch, size, spec.error_rate)
        except StaleRunsError as change:
            outcome = canary.CanaryOutcome(watch, None, str(change))
        if outcome.drift:
            hold.record(drift=True)
            hold.note(outcome.drift)
            hold.remember(settled=None, watch=None, fresh_token=f"drift {hold.turn.id}")
            log("drift_confirmed", logging.WARNING, job=self._job.name, message=outcome.drift)
        else:
            hold.remember(watch=outcome.watch)
        unpriced = {"cost": None} if evaluator.runner.spending.cost is None else {}
        hold.record(canary_rate=outcome.right_share, **unpriced)

    async def _tune(self, spec: RunSpec, inputs: Inputs) -> Result:
        hold = self._hold
        token = hold.memory().fresh_token or (hold.turn.id if spec.fresh else None)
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
            on_warning=lambda text: log(
                "warning", logging.WARNING, job=hold.turn.job, message=text
            ),
        )
        result = await run(spec.model_copy(update=changes), "optimize", hooks)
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

    async def _settle(self, spec: RunSpec, inputs: Inputs, result: Result, state: str) -> None:
        memory = self._hold.memory()
        watch = memory.watch
        if set(spec.hosts) != {"local"}:
            async with self._evaluator(spec, inputs, result.skills) as evaluator:
                if memory.fresh_token or not watch or watch.shown != canary.shown(evaluator):
                    queries, turn = inputs.queries.queries, self._hold.turn.id
                    watch = await canary.start_watch(evaluator, queries, result.drafted, turn)
        self._hold.remember(settled=state, fresh_token=None, watch=watch)

    @asynccontextmanager
    async def _evaluator(
        self, spec: RunSpec, inputs: Inputs, skills: Iterable[str]
    ) -> AsyncIterator[Evaluator]:
        async with open_session(
            spec.model_copy(update={"fresh": False, "max_runs": None}),
            self._hooks,
            skills=skills,
            real_loads=bool(inputs.collection.routers or spec.draft_router or spec.check_behavior),
        ) as session:
            yield session.evaluator(inputs.collection)

    def _with_caps(self, spec: RunSpec) -> RunSpec:
        """A run plans for the whole caps, and the gate stops it where this turn's share ends.

        Planning for what a canary or an interruption has left would change the method halfway.
        """
        costs = [cost for cost in (self._daily.cost, spec.max_cost) if cost is not None]
        return spec.model_copy(update={"max_cost": min(costs, default=None)})


def _under_caps(state: str, spec: RunSpec) -> str:
    return fingerprint(state, spec.max_runs, spec.max_cost)


def _settled_as(state: str, spec: RunSpec, result: Result, before: str | None) -> str:
    """A tuning that proposed nothing is taken up again where that may have had another cause."""
    if result.edits:
        return state
    if result.spend.model_errors and before != f"retry {state}":
        return f"retry {state}"
    return _under_caps(state, spec) if can_draft(spec) else state


def _state_of(spec: RunSpec, inputs: Inputs, evaluator: Evaluator) -> str:
    """A hash of all that a tuning depends on. It holds no path, so any checkout gives the same."""
    queries = (*inputs.queries.queries, *inputs.queries.sibling_queries)
    return fingerprint(
        canary.shown(evaluator),
        sorted(inputs.collection.sources.values()),
        inputs.queries.targets,
        sorted(map(_label_of, queries)),
        spec.model_dump(exclude=_INCIDENTAL, exclude_defaults=True),
    )


def _label_of(query: Query) -> list[Any]:
    label = [query.id, sorted(query.expected), sorted(query.forbidden), query.split or ""]
    return [*label, sorted(query.expected_any)] if query.expected_any else label
