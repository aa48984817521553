"""Read the skills and queries that a spec names."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from optimizer.core.base import fingerprint
from optimizer.core.collection import Collection
from optimizer.core.errors import InputError, NoQueriesError
from optimizer.core.labels import label_of
from optimizer.core.query import QuerySet
from optimizer.core.spec import RunSpec
from optimizer.queries.read import read_queries
from optimizer.queries.split import split_queries
from optimizer.run.hooks import Hooks
from optimizer.run.needs_model import how_to_draft, how_to_tune
from optimizer.run.writers import can_draft
from optimizer.search.char_budget import DESCRIPTION_KINDS, counted_slots, is_over_budget, too_long
from optimizer.skills.discover import read_collection
from optimizer.skills.edit import with_candidate
from optimizer.skills.layout import one_skill
from optimizer.store.database import StoreError
from optimizer.store.records import Store

Command = Literal["optimize", "evaluate"]


class Inputs(NamedTuple):
    collection: Collection
    queries: QuerySet


def read_inputs(spec: RunSpec, *, need_split: bool, drafts: bool = False) -> Inputs:
    """The queries are as read; `with_split` gives each its side.

    `drafts` says that a model will write queries for the skills that lack them.
    """
    has_text = (spec.candidates or spec.description) and not spec.skills
    path = one_skill(spec.path) if has_text else spec.path
    collection = read_collection(
        path, catalogs=spec.catalogs, routers=spec.routers, workspace=spec.workspace
    )
    if collection.focus in collection.routers and not (spec.candidates or spec.description):
        collection = _as_entry_point(collection, spec)
    try:
        queries = read_queries(
            collection, spec.queries, spec.skills, need_split=need_split, drafts=drafts
        )
    except NoQueriesError:
        names = _skills_to_shorten(collection, spec)
        if drafts or spec.queries or not names or not (need_split or spec.total_chars):
            raise
        # Shortening can do without queries. Its edits are then marked as unmeasured.
        queries = QuerySet(targets=names, queries=())
    return Inputs(collection, queries)


def _skills_to_shorten(collection: Collection, spec: RunSpec) -> tuple[str, ...]:
    slots = too_long(collection, spec, spec.skills)
    if is_over_budget(collection, spec) and not spec.skills:
        slots = counted_slots(collection, spec)
    return tuple(slot.skill for slot in slots)


def _with_remedy(error: InputError, spec: RunSpec, remedy: str) -> InputError:
    """The error of a run with no model, with `remedy` if drafted queries would cure it."""
    try:
        read_inputs(spec, need_split=True, drafts=True)
    except InputError:
        return error
    if isinstance(error, NoQueriesError):
        own = "If you have a file of them, name it with --queries."
        return NoQueriesError(error.finding, f"{remedy} {own}", error.seen)
    return InputError(f"{error} {remedy}")


def _as_entry_point(collection: Collection, spec: RunSpec) -> Collection:
    """A router with no labels of its own is scored by where it leads. Only its file is edited."""
    assert collection.focus is not None
    try:
        own = read_queries(collection, spec.queries, spec.skills, need_split=False).queries
    except NoQueriesError:
        own = ()
    if own and all(query.owner for query in own):
        return collection
    file = collection.by_name[collection.focus].path
    slots = tuple(slot for slot in collection.slots if slot.file == file)
    return collection.model_copy(update={"focus": None, "slots": slots})


def with_split(queries: QuerySet, spec: RunSpec, store: Store) -> QuerySet:
    """Split the queries, keeping every assignment that an earlier run stored."""
    if not queries.queries:
        return queries
    scope = fingerprint(spec.seed, spec.validation)
    stored = store.splits(scope)
    split = split_queries(queries, stored, validation=spec.validation, seed=spec.seed)
    new = {q.id: q.split for q in split.queries if q.split and q.id not in stored}
    if new and not spec.dry_run:
        store.add_splits(scope, new)
    return split


def _needs_split(spec: RunSpec, command: Command) -> bool:
    return command == "optimize" and spec.validation > 0 and spec.total_chars is None


def read_for(spec: RunSpec, command: Command, hooks: Hooks) -> Inputs:
    """As `read_inputs`, with the command's own checks. It tells the user what was read."""
    if command == "optimize" and (spec.baseline or spec.compare_clean or spec.description):
        raise InputError(
            "baseline, compare_clean and description belong to `evaluate`. Leave them out, or "
            "enter a text of your own with --candidate."
        )
    drafts = command == "optimize" and can_draft(spec)
    try:
        collection, query_set = read_inputs(
            spec, need_split=_needs_split(spec, command), drafts=drafts
        )
    except InputError as error:
        if drafts:
            raise
        remedy = how_to_tune(spec) if command == "optimize" else how_to_draft(spec)
        raise _with_remedy(error, spec, remedy) from None
    for notice in _on_queries(query_set, spec):
        hooks.on_notice(notice)
    if (spec.candidates or spec.description) and len(query_set.targets) != 1:
        raise InputError(
            f"{spec.path} holds several skills, and a text of your own is for one. "
            "Name it with --skill."
        )
    if spec.description:
        collection = _with_description(collection, query_set.targets[0], spec.description)
    return Inputs(collection, query_set)


def _on_queries(query_set: QuerySet, spec: RunSpec) -> Iterator[str]:
    for read in query_set.files:
        yield f"Read {read.file}: {read.positive:,} should trigger, {read.negative:,} should not"
    if query_set.lacking:
        first, *others = query_set.lacking
        who = f"{len(others) + 1} skills have" if others else f"{first.name} has"
        amount = "too few queries" if query_set.queries else "no queries"
        yield f"{who} {amount}, so {label_of(spec.rewriter_spec)} will draft some."


def _with_description(collection: Collection, skill: str, text: str) -> Collection:
    slots = [s for s in collection.slots if s.skill == skill and s.kind in DESCRIPTION_KINDS]
    return with_candidate(collection, {slot.id: text for slot in slots})


def split_for(inputs: Inputs, spec: RunSpec, command: Command, store: Store) -> Inputs:
    """Too few queries to split are still enough to measure."""
    try:
        return inputs._replace(queries=with_split(inputs.queries, spec, store))
    except StoreError:
        raise
    except InputError:
        if _needs_split(spec, command):
            raise
        return inputs
