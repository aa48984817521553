"""Read the skills and the queries as they were at a git ref."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from optimizer.core.collection import Collection
from optimizer.core.errors import InputError, NoQueriesError
from optimizer.core.paths import shown_from
from optimizer.core.query import Query, QuerySet
from optimizer.core.spec import RunSpec
from optimizer.queries.read import read_queries
from optimizer.queries.walk import is_data_file
from optimizer.skills import layout
from optimizer.skills.checkout import Checkout
from optimizer.skills.discover import Scope, find_scope, survey


class Baseline(NamedTuple):
    commit: str
    collection: Collection
    """Empty if there was no skill then."""
    queries: tuple[Query, ...]
    warnings: tuple[str, ...]


def read_baseline(spec: RunSpec, today: Collection, then: Checkout) -> Baseline:
    named = {file.name for file in (*spec.queries, *(spec.routers or ()))}
    then.write(lambda file: is_data_file(file.name) or file.name in named)
    then.copy_ignored(skill.path for skill in today.skills)
    with shown_from(then.root):
        old = _collection(spec, today, then)
        queries, faults = _queries(spec, old, then)
    warnings = (
        f"Some queries at {then.ref} cannot be read, so today's stand in. {f}" for f in faults
    )
    return Baseline(then.commit, old, queries, tuple(warnings))


def all_queries(collection: Collection, files: Sequence[Path], skills: Sequence[str]) -> QuerySet:
    """As `read_queries`, but skills with no queries still get those of their siblings."""
    try:
        return read_queries(collection, files, skills, need_split=False)
    except NoQueriesError:
        if not (skills or collection.focus):
            return QuerySet(targets=(), queries=())
    siblings = all_queries(collection.model_copy(update={"focus": None}), files, ())
    return QuerySet(
        targets=(), queries=(), sibling_queries=(*siblings.queries, *siblings.sibling_queries)
    )


def _collection(spec: RunSpec, today: Collection, then: Checkout) -> Collection:
    """In today's company: only the author's own skills are compared."""
    scope = _scope(spec.path, today, then)
    routers = spec.routers
    if routers:
        named = (then.find(file) or then.find(today.root / file) for file in routers)
        routers = tuple(filter(None, named))
    workspace = spec.workspace and (then.find(spec.workspace) or spec.workspace)
    try:
        old = survey(scope, routers=routers, workspace=workspace).collection
    except InputError:
        if not routers:
            raise
        old = survey(scope, workspace=workspace).collection  # the named file had no map yet
    catalog = tuple(skill for skill in today.catalog if skill.name not in old.by_name)
    return old.model_copy(update={"catalog": catalog})


def _scope(path: Path, today: Collection, then: Checkout) -> Scope:
    if earlier := then.find(path):
        try:
            return find_scope(earlier)
        except InputError:
            pass  # the folder held no skill yet
    if (root := then.find(today.root)) and (files := layout.find_files(root)):
        return Scope(root, tuple(files), None)
    # The folder is new, or was renamed. Skills that have left their places may have moved here.
    gone = (file for file in layout.find_files(then.root) if not then.today(file).exists())
    return Scope(then.root, tuple(gone), None)


def _queries(spec: RunSpec, old: Collection, then: Checkout) -> tuple[tuple[Query, ...], list[str]]:
    files = [file for file in map(then.find, spec.queries) if file]
    if not old.skills or (spec.queries and not files):
        return (), []
    skills = [name for name in spec.skills if name in old.by_name]
    try:
        found = all_queries(old, files, skills)
    except InputError as error:
        return (), [str(error)]
    faults = [skipped.reason for skipped in found.skipped if skipped.unreadable]
    return (*found.queries, *found.sibling_queries), faults
