"""Draft queries for an author to review. No file is ever overwritten."""

import asyncio
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from optimizer.core.collection import Collection, Skipped
from optimizer.core.errors import CapReachedError, HostError, InputError, OptimizerError
from optimizer.core.plan import Plan, Spend
from optimizer.core.spec import RunSpec
from optimizer.draft.drafter import Drafter
from optimizer.draft.sets import DraftSet
from optimizer.measure.plan import make_plan
from optimizer.queries.write import Draft, template, write_drafts
from optimizer.run.draft_files import Addition, NewFile, choose_files
from optimizer.run.hooks import Hooks
from optimizer.run.needs_model import how_to_draft
from optimizer.run.session import open_session
from optimizer.run.writers import is_model, set_demands
from optimizer.skills.discover import read_collection


class FileCounts(NamedTuple):
    skill: str
    file: Path
    positive: int
    negative: int


@dataclass
class DraftOutcome:
    template: bool
    """No model was named, so the files hold placeholders."""
    written: list[FileCounts] = field(default_factory=list)
    planned: list[FileCounts] = field(default_factory=list)
    """What a dry run, or a plan that was declined, would have written."""
    skipped: list[Skipped] = field(default_factory=list)
    plan: Plan | None = None
    spend: Spend | None = None
    stopped: OptimizerError | None = None


async def draft_queries(
    spec: RunSpec, count: int, addition: Addition | None, hooks: Hooks
) -> DraftOutcome:
    collection = read_collection(spec.path, catalogs=spec.catalogs, routers=spec.routers)
    files, skipped, for_one_skill = choose_files(collection, spec, addition)
    drafted = DraftOutcome(template=not is_model(spec.rewriter_spec), skipped=skipped)
    drafted.planned = [FileCounts(f.skill, f.name(), count - count // 2, count // 2) for f in files]
    if not drafted.template:
        await _draft_all(collection, files, drafted, spec, hooks)
    elif not for_one_skill:
        flags = [] if count == default_count(addition) else ["--count", str(count)]
        flags += [f"--{addition}"] if addition else []
        raise InputError(
            "Nothing was written: drafting for several skills takes a model. "
            f"{how_to_draft(spec, flags, queries=list(spec.queries), out=spec.out)} For a template "
            "to fill in yourself, choose one skill with --skill."
        )
    elif not spec.dry_run:
        drafted.planned, drafted.written = [], [_write(files[0], template(count), None)]
    return drafted


def default_count(addition: Addition | None) -> int:
    return 10 if addition == "test" else 20


async def _draft_all(
    collection: Collection, files: list[NewFile], drafted: DraftOutcome, spec: RunSpec, hooks: Hooks
) -> None:
    sets = [
        DraftSet(file.skill, size.positive, size.negative, size.file.name, file.taken)
        for file, size in zip(files, drafted.planned, strict=True)
    ]
    async with open_session(spec, hooks, with_hosts=False) as session:
        # Each call counts as a run, so that --max-runs caps this command too.
        model = await session.open_model(spec.rewriter_spec, is_run=True)
        drafter = Drafter(model, collection)
        demands = set_demands(model, drafter, sets, is_run=True)
        drafted.plan = make_plan(demands, spec)
        # Near a cap, skills take turns: else all would pay for drafts, and none get its labels.
        uncapped = make_plan(demands, spec.model_copy(update={"max_runs": None, "max_cost": None}))
        at_once = session.runner.concurrency(model.info) if uncapped == drafted.plan else 1
        turns = asyncio.Semaphore(at_once)

        async def in_turn(file: NewFile, drafts: DraftSet) -> None:
            async with turns:
                await _draft(drafter, file, drafts, drafted, hooks)

        ending = await session.approve_and_run(
            drafted.plan, lambda: asyncio.gather(*map(in_turn, files, sets)), lambda: "Drafting"
        )
    if ending.status == "interrupted":
        raise asyncio.CancelledError
    if ending.status != "planned":
        drafted.planned, drafted.spend = [], ending.spend
        drafted.written.sort()


async def _draft(
    drafter: Drafter, file: NewFile, drafts: DraftSet, drafted: DraftOutcome, hooks: Hooks
) -> None:
    """Each file is written as soon as it is ready, so a cap or a failure loses none."""
    try:
        await drafts.fill(drafter)
    except (CapReachedError, HostError) as failure:
        drafted.stopped, drafts.failure = failure, "stopped before it was done"
    kept, wanted = len(drafts.queries), drafts.positives + drafts.near_misses
    if min(drafts.count(True), drafts.count(False)) < (1 if file.addition else 2):
        why = drafts.failure or f"its replies held only {kept} usable queries, too few"
        drafted.skipped.append(Skipped(name=file.skill, reason=f"{why}."))
        drafted.stopped = drafted.stopped or HostError(
            f"The model drafted no set for {file.skill}: {why}. Run the command again, or name "
            "another model with --rewriter."
        )
        return
    if kept < wanted * 0.8:
        hooks.on_warning(f"{file.skill}: only {kept} of {wanted} drafted queries were usable.")
    rows = [Draft(query.text, bool(query.expected)) for query in drafts.queries]
    try:
        drafted.written.append(_write(file, rows, "model"))
    except InputError as failure:
        drafted.stopped = failure


def _write(file: NewFile, rows: list[Draft], labelled_by: str | None) -> FileCounts:
    name = file.name()
    write_drafts(
        name,
        rows,
        skill=file.skill if file.addition else None,
        split="test" if file.addition == "test" else None,
        labelled_by=labelled_by,
    )
    positive = sum(row.should_trigger for row in rows)
    return FileCounts(file.skill, name, positive, len(rows) - positive)
