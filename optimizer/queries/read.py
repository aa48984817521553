"""Decide which skills a run works on, and with which queries."""

from collections.abc import Sequence
from pathlib import Path

from optimizer.errors import InputError, NoQueriesError
from optimizer.limits import MAX_QUERIES
from optimizer.model.collection import Collection, Skipped
from optimizer.model.query import Query, QueryFile, QuerySet
from optimizer.queries.balance import Balance
from optimizer.queries.documents import CASE_FILES
from optimizer.queries.labels import Placed, label_for
from optimizer.queries.names import Names
from optimizer.queries.place import quoted, shown
from optimizer.queries.pool import Pool
from optimizer.queries.rows import count, too_many
from optimizer.queries.sources import Source, Sources

_MANUAL = "its author switched automatic loading off, so no description can make an agent load it"


def read_queries(
    collection: Collection, file: Path | None, skills: Sequence[str], *, need_split: bool
) -> QuerySet:
    """The queries for `skills`, else for the collection's focus, else for every labelled skill.

    A fault that concerns one skill of several skips that skill; if none is left, it is raised.
    """
    reader = Sources(collection)
    asked = asked_for(collection, skills, reader.names)
    main, others = gather(collection, reader, file, asked)

    pool = Pool()
    for source in (*main, *others):
        try:
            pool.add(source.rows)
        except InputError as error:
            source.error, source.rows = error, []
    if len(pool.by_id) > MAX_QUERIES and sum(len(source.rows) for source in main) > MAX_QUERIES:
        raise too_many(file or collection.root)

    names = asked or [skill.name for skill in collection.skills]
    problems = _problems(collection, names, main, bool(asked), need_split)
    targets = [name for name in names if name not in problems]
    if not targets:
        raise _nothing_left(collection, problems, main)

    used = _rows_for(main, set(targets), problems)
    ids = dict.fromkeys(row.query.id for row in used)
    warnings = [warning for source in main for warning in _warnings(source)]
    warnings += [
        f"{source.home or 'The collection'}'s queries were left out. {source.error}"
        for source in (*main, *others)
        if source.error and source.home not in problems
    ]
    warnings += [f"{name}: {_MANUAL}." for name in targets if collection.by_name[name].manual_only]
    return QuerySet(
        targets=tuple(targets),
        queries=tuple(pool.by_id[id_].query for id_ in ids),
        sibling_queries=tuple(row.query for id_, row in pool.by_id.items() if id_ not in ids),
        files=_files(used, targets, collection),
        skipped=tuple(
            Skipped(name=name, reason=reason)
            for name, reason in problems.items()
            if asked or name not in collection.routers or not reason.startswith("no queries")
        ),
        warnings=tuple(warnings),
    )


def asked_for(collection: Collection, skills: Sequence[str], names: Names) -> list[str]:
    """The skills that the user named. Empty for a whole collection."""
    asked = []
    for name in skills:
        skill = names.resolve(name, "--skill")
        if skill is None or skill not in names.own:
            for skipped in collection.skipped:
                if skipped.name == name:
                    raise InputError(f"--skill {name}: {skipped.reason}")
            own = sorted(names.own)
            nearest = names.nearest(name)
            raise InputError(
                f"--skill: no skill named {quoted(name)} is in {shown(collection.root)}. "
                + (f"Did you mean {nearest}? " if nearest in own else "")
                + f"It has {', '.join(own[:10])}{', ...' * (len(own) > 10)}."
            )
        asked.append(skill)
    return list(dict.fromkeys(asked or filter(None, [collection.focus])))


def gather(
    collection: Collection, reader: Sources, file: Path | None, asked: list[str]
) -> tuple[list[Source], list[Source]]:
    """The sets that speak for the skills asked for, and those that only guard their siblings."""
    if file is not None:
        named = reader.named(file, asked[0] if len(asked) == 1 else None)
        if named.error:
            raise named.error
        covered = set(asked) or spoken_of([named])
        return [named], [reader.beside(s) for s in collection.skills if s.name not in covered]

    beside = [reader.beside(skill) for skill in collection.skills]
    roots = reader.at_roots()
    if not asked:
        return [*roots, *beside], []
    main = [source for source in beside if source.home in asked]
    lacking = {source.home for source in main if not source.rows and not source.error}
    others = [source for source in beside if source.home not in asked]
    lent = [
        source
        for source in others
        if any(not row.query.expected.isdisjoint(lacking) for row in source.rows)
    ]
    others = [source for source in others if all(source is not each for each in lent)]
    if lacking or (collection.focus is None and any(root.rows for root in roots)):
        return [*roots, *main, *lent], others
    return main, [*roots, *others]


def spoken_of(sources: list[Source]) -> set[str]:
    queries = [row.query for source in sources for row in source.rows]
    return {name for query in queries for name in query.expected | query.forbidden}


def _problems(
    collection: Collection, names: list[str], main: list[Source], asked: bool, need_split: bool
) -> dict[str, str]:
    """Why each skill that cannot be worked on cannot."""
    queries = {row.query.id: row.query for source in main for row in source.rows}
    balance = Balance(queries.values(), collection)
    spoken = spoken_of(main)
    homes = {source.home: source for source in main}
    problems = {}
    for name in names:
        source = homes.get(name)
        if source is None or not (source.rows or source.error):
            source = next((each for each in main if each.rows or each.error), source)
        if source and source.home == name and source.error:
            problems[name] = str(source.error)
        elif name not in spoken and not (asked and balance.sides(name, True)):
            problems[name] = "no queries. `optimize-description draft-queries` writes some."
        elif collection.by_name[name].manual_only and (len(names) > 1 or not asked):
            problems[name] = f"{_MANUAL}."
        elif need_split and (problem := balance.problem(name)):
            problems[name] = f"{shown(source.path)}: {problem}" if source else problem
    return problems


def _nothing_left(
    collection: Collection, problems: dict[str, str], main: list[Source]
) -> InputError:
    faults = {name: why for name, why in problems.items() if not why.startswith("no queries")}
    shared = next((s.error for s in main if s.error and s.home not in problems), None)
    if len(faults) == 1 and (len(problems) == 1 or not shared):
        [(name, why)] = faults.items()
        return InputError(why if len(problems) == 1 else f"No skill is left. {name}: {why}")
    if shared:
        return shared
    if faults:
        listed = [f"\n  {name}: {why}" for name, why in list(faults.items())[:10]]
        more = f"\n  and {len(faults) - 10} more" * (len(faults) > 10)
        return InputError(f"No skill is left to work on.{''.join(listed)}{more}")

    first = collection.by_name[next(iter(problems))] if len(problems) == 1 else None
    where = shown(first.path.parent if first and first.kind == "skill" else collection.root)
    seen = [f" {shown(source.path)} speaks of other skills only." for source in main if source.rows]
    seen += [f" Passed over {why}" for source in main for why in source.passed_over]
    return NoQueriesError(
        f"{where}: found no labelled queries{f' for {first.name}' if first else ''}. Write some "
        f"with `optimize-description draft-queries {where}`, or name your file with --queries."
        + "".join(seen[:3])
    )


def _rows_for(main: list[Source], targets: set[str], problems: dict[str, str]) -> list[Placed]:
    def bears_on_a_target(query: Query, source: Source) -> bool:
        if query.owner is not None:
            return query.owner in targets
        return source.home not in problems or not targets.isdisjoint(query.expected)

    return [row for source in main for row in source.rows if bears_on_a_target(row.query, source)]


def _warnings(source: Source) -> list[str]:
    if not source.repeats:
        return source.warnings
    again, first = source.repeats[0]
    return [
        *source.warnings,
        f"{again.place}: {quoted(again.query.text)} is a duplicate of {first.place}. Merged "
        f"{count(len(source.repeats), 'duplicate')}, so that each query counts once.",
    ]


def _files(rows: list[Placed], targets: list[str], collection: Collection) -> tuple[QueryFile, ...]:
    """For one target, its labels; for several or a router, whether a row expects any skill."""
    alone = len(targets) == 1 and targets[0] not in collection.routers
    labels: dict[Path, list[bool | None]] = {}
    for row in rows:
        file = row.place.file
        file = file.parents[1] if file.name in CASE_FILES else file
        label = label_for(row.query, targets[0]) if alone else bool(row.query.expected)
        labels.setdefault(file, []).append(label)
    return tuple(
        QueryFile(file=str(shown(file)), positive=read.count(True), negative=read.count(False))
        for file, read in labels.items()
    )
