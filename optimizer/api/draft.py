"""Draft queries for an author to review. No file is ever overwritten."""

import asyncio
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from optimizer.api.hooks import Hooks
from optimizer.config import RunSpec
from optimizer.errors import CapReachedError, HostError, InputError, OptimizerError
from optimizer.model.collection import Collection, Skill, Skipped
from optimizer.model.observation import Completion
from optimizer.model.result import Plan, Spend
from optimizer.queries import find
from optimizer.queries.names import bare_name
from optimizer.queries.place import shown
from optimizer.queries.read import asked_for, gather, spoken_of
from optimizer.queries.sources import Source, Sources
from optimizer.queries.write import Draft, template, write_drafts
from optimizer.redact import redact
from optimizer.rewriters.query_drafts import CALLS, Drafter
from optimizer.skills.discover import read_collection

Addition = Literal["test", "more"]


class Written(NamedTuple):
    skill: str
    file: Path
    positive: int
    negative: int


@dataclass
class Drafted:
    template: bool
    """No model was named, so the files hold placeholders."""
    written: list[Written] = field(default_factory=list)
    planned: list[Written] = field(default_factory=list)
    """What a dry run, or a plan that was declined, would have written."""
    skipped: list[Skipped] = field(default_factory=list)
    plan: Plan | None = None
    spend: Spend | None = None
    stopped: OptimizerError | None = None


class _Task(NamedTuple):
    skill: Skill
    path: Path
    """The new file or, for an addition, the set that it joins."""
    taken: list[str]
    addition: Addition | None

    def file(self) -> Path:
        return find.next_addition(self.path, self.addition) if self.addition else self.path


async def draft_queries(
    spec: RunSpec, count: int, addition: Addition | None, hooks: Hooks
) -> Drafted:
    """A new set for each skill that has none or, with `addition`, more for each that has one."""
    collection = read_collection(spec.path, catalogs=spec.catalogs, routers=spec.routers)
    drafted = Drafted(template=spec.rewriter_spec in ("local", "none"))
    tasks = _tasks(collection, spec, addition, drafted.skipped)
    planned = [Written(t.skill.name, t.file(), count - count // 2, count // 2) for t in tasks]
    if drafted.template:
        drafted.planned = planned if spec.dry_run else []
        for task in [] if spec.dry_run else tasks:
            drafted.written.append(_write(task, template(count), labelled_by=None))
        return drafted

    from optimizer.api.session import open_session

    async with open_session(spec, hooks, with_hosts=False) as session:
        await session.open_model(spec.rewriter_spec)
        [model] = session.models
        price = model.info.run_cost
        drafted.plan = Plan(
            min_runs=len(tasks),
            max_runs=len(tasks) * CALLS,
            min_cost=price and price * len(tasks),
            max_cost=price and price * len(tasks) * CALLS,
            routes={model.info.label: model.info.route},
            paid=model.info.paid,
        )
        if spec.dry_run or (model.info.paid and not hooks.approve(drafted.plan)):
            drafted.planned = planned
            return drafted

        async def ask(prompt: str) -> Completion:
            # Each call counts as a run, so that --max-runs caps this command too.
            reply = await session.runner.pay(
                model.info, lambda: model.complete(prompt), is_run=True
            )
            session.report_progress("Drafting", len(tasks) - len(drafted.written))
            return reply

        drafter = Drafter(collection, ask)
        await asyncio.gather(*(_draft(drafter, task, count, drafted, hooks) for task in tasks))
        drafted.written.sort()
        drafted.spend = session.spend()
    return drafted


async def _draft(drafter: Drafter, task: _Task, count: int, drafted: Drafted, hooks: Hooks) -> None:
    """Each file is written as soon as it is ready, so a cap or a failure loses none."""
    name, kept = task.skill.name, list[Draft]()
    try:
        error = await drafter.draft(task.skill, count, task.taken, kept)
    except (CapReachedError, HostError) as failure:
        drafted.stopped, error = failure, "stopped before it was done"
    positive = sum(draft.should_trigger for draft in kept)
    if min(positive, len(kept) - positive) < (1 if task.addition else 2):
        why = redact(error or f"its replies held only {len(kept)} usable queries, too few")
        drafted.skipped.append(Skipped(name=name, reason=f"{why}."))
        drafted.stopped = drafted.stopped or HostError(
            f"The model drafted no set for {name}: {why}. Run the command again, or name "
            "another model with --rewriter."
        )
        return
    if len(kept) < count * 0.8:
        hooks.on_warning(f"{name}: only {len(kept)} of {count} drafted queries were usable.")
    try:
        drafted.written.append(_write(task, kept, labelled_by="model"))
    except InputError as failure:
        drafted.stopped = failure


def _write(task: _Task, drafts: list[Draft], labelled_by: str | None) -> Written:
    file = task.file()
    write_drafts(
        file,
        sorted(drafts, key=lambda draft: not draft.should_trigger),
        skill=task.skill.name if task.addition else None,
        split="test" if task.addition == "test" else None,
        labelled_by=labelled_by,
    )
    positive = sum(draft.should_trigger for draft in drafts)
    return Written(task.skill.name, file, positive, len(drafts) - positive)


def _tasks(
    collection: Collection, spec: RunSpec, addition: Addition | None, skipped: list[Skipped]
) -> list[_Task]:
    reader = Sources(collection)
    asked = asked_for(collection, spec.skills, reader.names)
    names = asked or [skill.name for skill in collection.skills]
    if spec.queries and not addition:
        return [_task_for_file(collection, names, spec.queries)]
    if spec.out and addition:
        raise InputError(f"--{addition} writes beside the set that it joins. Leave out --out.")
    if spec.out:
        stems = {name: bare_name(collection.by_name[name]) for name in names}
        stems = stems if len(stems) > 1 else dict.fromkeys(names, "queries")
        return [
            _task_for_file(collection, [name], spec.out / f"{stem}.json")
            for name, stem in stems.items()
            if asked or not _needs_none(collection, name)
        ]

    sources, others = gather(collection, reader, spec.queries, asked)
    taken = [row.query.text for source in (*sources, *others) for row in source.rows]
    sets: dict[str | None, Source] = {}
    for source in sources:
        sets |= dict.fromkeys(spoken_of([source]) - sets.keys(), source)
    sets |= {source.home: source for source in sources if source.rows or source.error}

    tasks = []
    for skill in map(collection.by_name.__getitem__, names):
        own = sets.get(skill.name)
        if not asked and _needs_none(collection, skill.name):
            why = "it is manual-only." if skill.manual_only else "a router needs none of its own."
        elif own and own.error:
            why = f"its query file needs correcting or deleting first. {own.error}"
        elif own and addition:
            tasks.append(_Task(skill, own.path, taken, addition))
            continue
        elif own:
            why = (
                f"it already has queries, in {shown(own.path)}, which is never overwritten. "
                "--more adds to them, and --test adds fresh test queries."
            )
        elif addition:
            why = f"it has no queries to add to. Leave out --{addition} to draft its first."
        elif os.path.lexists(file := find.usual_file(skill)):
            why = f"{shown(file)} exists, and is never overwritten. Name a new file with --queries."
        else:
            tasks.append(_Task(skill, file, [], None))
            continue
        skipped.append(Skipped(name=skill.name, reason=why))
    if not tasks:
        more = f" {len(skipped) - 1} more skills were passed over too." * (len(skipped) > 1)
        raise InputError(f"Nothing was drafted for {skipped[0].name}: {skipped[0].reason}{more}")
    return tasks


def _needs_none(collection: Collection, name: str) -> bool:
    return collection.by_name[name].manual_only or name in collection.routers


def _task_for_file(collection: Collection, names: list[str], file: Path) -> _Task:
    if os.path.lexists(file):
        raise InputError(
            f"{file}: it exists, and is never overwritten. Name a new file, or add to this one "
            "with --more or --test."
        )
    if file.suffix.lower() != ".json":
        raise InputError(f"{file}: drafts are written as JSON. End the name with .json.")
    if len(names) > 1:
        raise InputError(
            f"{file}: one file takes one skill's drafts. Choose it with --skill, or leave out "
            "--queries to write a file beside each skill."
        )
    return _Task(collection.by_name[names[0]], file.absolute(), [], None)
