"""One run of the main job or of `evaluate`, from its spec to its folder."""

import json
import tempfile
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from optimizer.api import wording
from optimizer.api.cautions import cautions
from optimizer.api.folders import new_run_folder
from optimizer.api.hooks import Hooks
from optimizer.api.inputs import Inputs, read_inputs, with_split
from optimizer.api.record import Recorder
from optimizer.api.rows import traces
from optimizer.api.session import Session, open_session, open_store
from optimizer.api.work import Work, evaluation, search
from optimizer.config import RunSpec
from optimizer.errors import InputError
from optimizer.measure.figures import wanted_by_text
from optimizer.model.collection import Collection, Skipped
from optimizer.model.result import Result
from optimizer.redact import redact
from optimizer.report.evidence import diff_header
from optimizer.report.folder import write_folder
from optimizer.search.room import DESCRIPTION_KINDS
from optimizer.skills.diff import render_diff
from optimizer.skills.edit import with_candidate
from optimizer.skills.new_router import draft_router

_USUAL_TOTAL = 2.5  # a search's runs, as a multiple of measuring the original


async def run(
    spec: RunSpec, command: Literal["optimize", "evaluate"], hooks: Hooks | None = None
) -> Result:
    """InputError, and HostError before the first run, are raised.

    A cap, a host's failure, cancellation and a declined plan come back as the result's `status`.
    """
    hooks, started = hooks or Hooks(), datetime.now(UTC)
    collection, query_set = _read(spec, command, hooks)
    with open_store(spec, hooks) as store:
        hooks = replace(hooks, store=store)
        try:
            query_set = with_split(query_set, spec, store)
        except InputError:
            if _needs_split(spec, command):
                raise
        draft = None
        if spec.draft_router and command == "optimize":
            collection, draft = draft_router(collection)
        wanted = wanted_by_text(query_set)
        real_loads = bool(collection.routers or draft or spec.check_behavior)
        scope = query_set.targets
        async with open_session(spec, hooks, skills=scope, real_loads=real_loads) as session:
            for warning in (*collection.warnings, *query_set.warnings):
                session.warn(warning)
            with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
                if command == "evaluate":
                    work = evaluation(session, collection, query_set, wanted, Path(scratch))
                else:
                    work = await search(session, collection, query_set, draft)
                meter = work.meters[0]
                for warning in cautions(meter, scope, spec):
                    session.warn(warning)
                for host, route in work.plan.routes.items() if work.plan.paid else ():
                    hooks.on_notice(f"{host} is paid through: {route}")
                result = Result(
                    command=command,
                    status="planned",
                    headline="Nothing was run.",
                    proxy=meter.proxy,
                    skills={name: collection.by_name[name].description for name in scope},
                    warnings=tuple(session.warnings),
                    skipped=tuple(
                        Skipped(name=left.name, reason=hooks.reword(left.reason))
                        for left in (*collection.skipped, *query_set.skipped)
                    ),
                    query_files=query_set.files,
                    plan=work.plan,
                    settings=_settings(spec),
                    started_at=started,
                )
                if spec.dry_run or (work.plan.paid and not hooks.approve(work.plan)):
                    return result
                folder = new_run_folder(spec.out, scope[0] if len(scope) == 1 else "collection")
                ending = await _carry_out(session, work, command)
            result = result.model_copy(update={**ending, "folder": str(folder)})
            result = Recorder(meter, query_set, wanted, work.findings).complete(result)
    write_folder(result, folder, traces(work.meters), _diffs(result, collection))
    return result


def _needs_split(spec: RunSpec, command: str) -> bool:
    return command == "optimize" and spec.validation > 0 and spec.total_chars is None


def _read(spec: RunSpec, command: str, hooks: Hooks) -> Inputs:
    if command == "optimize" and (spec.baseline or spec.compare_clean or spec.description):
        raise InputError(
            "baseline, compare_clean and description belong to `evaluate`. Leave them out, or "
            "enter a text of your own with --candidate."
        )
    collection, query_set = read_inputs(spec, need_split=_needs_split(spec, command))
    for read in query_set.files:
        hooks.on_notice(
            f"Read {read.file}: {read.positive:,} should trigger, {read.negative:,} should not"
        )
    if (spec.candidates or spec.description) and len(query_set.targets) != 1:
        raise InputError(
            f"{spec.path} holds several skills, and a text of your own is for one. "
            "Name it with --skill."
        )
    if spec.description:
        own = [s for s in collection.slots if s.kind in DESCRIPTION_KINDS]
        texts = {slot.id: spec.description for slot in own if slot.skill in query_set.targets}
        collection = with_candidate(collection, texts)
    return Inputs(collection, query_set)


def _settings(spec: RunSpec) -> dict[str, Any]:
    def masked(value: Any) -> Any:
        if isinstance(value, list):
            return [masked(item) for item in value]
        return redact(value) if isinstance(value, str) else value

    return {name: masked(value) for name, value in json.loads(spec.model_dump_json()).items()}


async def _carry_out(session: Session, work: Work, command: str) -> dict[str, Any]:
    """Do the work. Returns the result's fields that say how it ended."""
    runner, meter = session.runner, work.meters[0]
    usual = int(work.plan.min_runs * (_USUAL_TOTAL if command == "optimize" else 1))
    usual = min(usual, work.plan.max_runs)
    runner.on_run = lambda: session.report_progress(meter.stage, usual - runner.budget.launched)
    ending = await session.carry_out(work.start())
    if ending["status"] == "finished" and (later := work.findings.left_for_later):
        stopped = f"{wording.stopped_early(later)} {session.resume}"
        ending |= {"status": "capped", "stopped": stopped}
    for each in work.meters:
        each.take_leftovers()
    for warning in work.findings.warnings:
        session.warn(warning)
    for host in meter.hosts:
        stored, launched = runner.stored_models[host], runner.launched_models[host]
        if stored and launched and stored.isdisjoint(launched):
            session.warn(
                f"{host} now answers with {min(launched)}, but its stored runs came from "
                f"{min(stored)}. Run again with --fresh."
            )
    return ending | {
        "warnings": tuple(session.warnings),
        "comparisons": tuple(work.comparisons),
    }


def _diffs(result: Result, collection: Collection) -> dict[str, str]:
    kinds = (("proposed.diff", result.edits), ("unconfirmed.diff", result.unconfirmed_edits))
    return {
        name: render_diff(
            collection,
            edits,
            Path(result.root),
            diff_header(result, confirmed=edits is result.edits),
        )
        for name, edits in kinds
        if edits
    }
