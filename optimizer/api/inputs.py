"""Read the skills and queries that a spec names."""

from typing import NamedTuple

from optimizer.config import RunSpec
from optimizer.model.base import fingerprint
from optimizer.model.collection import Collection
from optimizer.model.query import QuerySet
from optimizer.queries.read import read_queries
from optimizer.queries.split import split_queries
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
    queries = read_queries(collection, spec.queries, spec.skills, need_split=need_split)
    return Inputs(collection, queries)


def with_split(queries: QuerySet, spec: RunSpec, store: Store) -> QuerySet:
    """Split the queries, keeping every assignment that an earlier run stored."""
    scope = fingerprint(spec.seed, spec.validation)
    stored = store.splits(scope)
    split = split_queries(queries, stored, validation=spec.validation, seed=spec.seed)
    new = {q.id: q.split for q in split.queries if q.split and q.id not in stored}
    if new and not spec.dry_run:
        store.add_splits(scope, new)
    return split
