"""The work of a run, set up and planned before anything is spent."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from optimizer.api.compare import comparisons, other_settings
from optimizer.api.session import Session
from optimizer.config import parse_spec
from optimizer.errors import InputError
from optimizer.hosts.factory import open_host
from optimizer.measure.budget import Budget
from optimizer.measure.controls import measure_original
from optimizer.measure.figures import Wanted
from optimizer.measure.meter import Meter
from optimizer.measure.runner import Runner
from optimizer.measure.tally import require_answers
from optimizer.model.collection import Candidate, Collection
from optimizer.model.query import QuerySet
from optimizer.model.result import Comparison, Plan
from optimizer.search.contest import Findings
from optimizer.search.fit import Fitter
from optimizer.search.plan import plan_evaluation, plan_search
from optimizer.search.room import counted_slots, is_over_budget, total_budget
from optimizer.search.tune import Search
from optimizer.search.writer import Writer


@dataclass
class Work:
    meters: list[Meter]
    """The main setting first."""
    plan: Plan
    start: Callable[[], Awaitable[None]]
    findings: Findings = field(default_factory=Findings)
    comparisons: list[Comparison] = field(default_factory=list)


def _meter(session: Session, collection: Collection, *, stop_early: bool) -> Meter:
    spec = session.spec
    return Meter(
        session.runner,
        session.hosts,
        collection,
        runs=spec.runs,
        threshold=spec.threshold,
        stop_early=stop_early,
    )


def evaluation(
    session: Session, collection: Collection, query_set: QuerySet, wanted: Wanted, scratch: Path
) -> Work:
    meter, queries = _meter(session, collection, stop_early=False), query_set.queries
    others = other_settings(session.spec, meter, wanted, scratch)
    found: list[Comparison] = []

    async def start() -> None:
        main = await measure_original(meter, queries)
        for label, other in others.items():
            meter.stage, other.original.label = f"Measuring {label}", label
            there = await other.settle_all(other.original, queries)
            require_answers(there.values())
            found.extend(comparisons(label, there, main))

    meters = [meter, *others.values()]
    return Work(meters, plan_evaluation(meters, queries, session.spec), start, comparisons=found)


async def search(
    session: Session, collection: Collection, query_set: QuerySet, router_draft: Candidate | None
) -> Work:
    spec, findings, declined = session.spec, Findings(), session.hooks.declined
    meter = _meter(session, collection, stop_early=spec.protocol == "race")
    fitting = is_over_budget(collection, spec)
    writer = await _open_writer(session, spec.rewriter_spec) if spec.rewrites or fitting else None
    plan = plan_search(meter, query_set, spec, session.models[0].info if session.models else None)
    budget = total_budget(collection, spec)
    if budget is not None and fitting:
        if spec.check_behavior:
            raise InputError(
                "--check-behavior does not cover fitting to --total-chars. Leave it out, apply the "
                "diff, and run `optimize-description behavior SKILL --baseline HEAD`."
            )
        editor, guide = await _open_writer(session, "local"), await _guide(session, meter)
        assert editor is not None
        fitter = Fitter(meter, query_set, spec, budget, writer, findings, editor, guide, declined)
        return Work([meter], plan, fitter.run, findings)
    if budget is not None:
        size = sum(len(slot.text) for slot in counted_slots(collection, spec))
        findings.notes.append(f"The descriptions already fit: {size:,} of {budget:,} characters.")
    hold_back = None
    if spec.check_behavior:
        from optimizer.api.behavior_check import plan_check, results_worsen

        plan = await plan_check(session, collection, query_set.targets, plan)
        hold_back = partial(results_worsen, session, collection)
    tuning = Search(meter, query_set, spec, writer, findings, declined, router_draft, hold_back)
    return Work([meter], plan, tuning.run, findings)


async def _open_writer(session: Session, spec_text: str) -> Writer | None:
    if spec_text == "none":
        return None
    if spec_text == "local":
        from optimizer.rewriters.local import LocalRewriter

        return Writer(LocalRewriter(), "local", session.store, None)
    from optimizer.rewriters.model import ModelRewriter

    model = await session.open_model(spec_text)
    key = session.runner.key(model.info)
    return Writer(ModelRewriter(model), model.info.label, session.store, key)


async def _guide(session: Session, meter: Meter) -> Meter | None:
    """The proxy, outside the caps, since it is free. A `command:` run loads no embedding model."""
    spec = session.spec
    if all(parse_spec(host).kind == "command" for host in spec.hosts):
        return None
    host = next((host for host in session.hosts if host.info.proxy), None)
    if host is None:
        try:
            host = await open_host("local", spec)
            await host.observe(meter.collection, "Is the model at hand?")
        except InputError as error:
            session.warn(f"The budget is shared out evenly, without a search on local. {error}")
            return None
        session.exits.push_async_callback(host.close)
    runner = Runner(session.store, Budget())
    return Meter(
        runner, [host], meter.collection, runs=1, threshold=spec.threshold, stop_early=True
    )
