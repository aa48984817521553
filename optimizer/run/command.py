"""The main job and `evaluate`, from a spec to a result: read, open the work, and carry it out."""

import tempfile
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from optimizer.core.result import Result
from optimizer.core.spec import RunSpec
from optimizer.report.folder import refuse_other_content
from optimizer.run.change.gate import ChangeGate
from optimizer.run.change.inputs import measures_everything, read_change
from optimizer.run.cycle import carry_out
from optimizer.run.evaluation import Measurement
from optimizer.run.hooks import Hooks
from optimizer.run.inputs import Command, read_for, split_for
from optimizer.run.main_job.choose import MainJob, open_main_job
from optimizer.run.main_job.review import Reviewing, open_review
from optimizer.run.session import open_session, open_store
from optimizer.skills.maps.new_router import draft_router


async def run(spec: RunSpec, command: Command, hooks: Hooks | None = None) -> Result:
    """InputError, and HostError before the first run, are raised.

    A cap, a host's failure, cancellation and a declined plan come back as the result's `status`.
    """
    hooks, started = hooks or Hooks(), datetime.now(UTC)
    if command == "evaluate" and spec.junit:
        refuse_other_content(spec.junit, "testsuite", "--junit")
    if command == "evaluate" and spec.gate:
        return await _judge_change(spec, hooks, started)
    inputs = read_for(spec, command, hooks)
    with open_store(spec, hooks) as store, tempfile.TemporaryDirectory() as scratch:
        inputs = split_for(inputs, spec, command, store)
        router_draft = None
        if spec.draft_router and command == "optimize":
            collection, router_draft = draft_router(inputs.collection)
            inputs = inputs._replace(collection=collection)
        real_loads = bool(inputs.collection.routers or router_draft or spec.check_behavior)
        hooks, skills = replace(hooks, store=store), inputs.queries.targets
        async with open_session(spec, hooks, skills=skills, real_loads=real_loads) as session:
            for warning in (*inputs.collection.warnings, *inputs.queries.warnings):
                session.warn(warning)
            work: Measurement | MainJob | Reviewing
            if command == "evaluate":
                work = Measurement(session, inputs, Path(scratch))
            elif reviewing := await open_review(session, inputs, router_draft):
                work = reviewing
            else:
                work = await open_main_job(session, inputs, router_draft)
            return await carry_out(session, inputs, work, work.plan, started)


async def _judge_change(spec: RunSpec, hooks: Hooks, started: datetime) -> Result:
    """If no text has changed, no host is opened."""
    whole = read_for(spec, "evaluate", hooks) if measures_everything(spec) else None
    agents = tuple(host for host in spec.hosts if host != "local")
    if agents and agents != spec.hosts and not whole:
        hooks.on_notice("local is not run: beside another host it has no say in this gate.")
        spec = spec.model_copy(update={"hosts": agents})
    with tempfile.TemporaryDirectory() as scratch:
        change = read_change(spec, Path(scratch), whole)
        difference, inputs = change.difference, change.inputs
        async with open_session(
            spec,
            hooks,
            skills=inputs.queries.targets,
            real_loads=bool(difference.old.routers or difference.new.routers),
            with_hosts=bool(whole or difference.changed),
        ) as session:
            work = ChangeGate(session, change, Path(scratch))
            plan = await work.prepare()
            return await carry_out(session, change.to_report(whole), work, plan, started)
