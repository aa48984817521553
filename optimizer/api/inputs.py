"""Read the skills and queries that a spec names."""

from typing import NamedTuple

from optimizer.config import RunSpec
from optimizer.errors import NoQueriesError
from optimizer.model.base import fingerprint
from optimizer.model.collection import Collection
from optimizer.model.query import QuerySet
from optimizer.queries.read import read_queries
from optimizer.queries.split import split_queries
from optimizer.search.room import counted_slots, is_over_budget
from optimizer.skills.discover import read_collection
from optimizer.store.records import Store


class Inputs(NamedTuple):
    collection: Collection
    queries: QuerySet


def read_inputs(spec: RunSpec, *, need_split: bool) -> Inputs:
    """The queries are as read; `with_split` gives each its side."""
    collection = read_collection(
        spec.path, catalogs=spec.catalogs, routers=spec.routers, workspace=spec.workspace
    )
    if collection.focus in collection.routers and not (spec.candidates or spec.description):
        collection = _as_entry_point(collection, spec)
    try:
        queries = read_queries(collection, spec.queries, spec.skills, need_split=need_split)
    except NoQueriesError:
        if spec.queries or spec.skills or not is_over_budget(collection, spec):
            raise
        # Shortening can do without queries. Its edits are then marked as unmeasured.
        names = tuple(slot.skill for slot in counted_slots(collection, spec))
        queries = QuerySet(targets=names, queries=())
    return Inputs(collection, queries)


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
