"""Decide which skills a run works on, and with which queries."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from optimizer.core.collection import Collection, Skipped
from optimizer.core.errors import InputError, NoQueriesError
from optimizer.core.limits import MAX_QUERIES
from optimizer.core.paths import shown
from optimizer.core.query import Query, QueryFile, QuerySet
from optimizer.queries.balance import Balance
from optimizer.queries.formats.documents import CASE_FILES
from optimizer.queries.formats.place import quoted
from optimizer.queries.labels import Placed, label_for
from optimizer.queries.names import Names
from optimizer.queries.pool import Pool
from optimizer.queries.rows import USE_LABELS, USE_ROWS, count, too_many
from optimizer.queries.sources import Source, Sources

_MOST_NAMED = 8
_NO_QUERIES = "no queries. `optimize-description draft-queries` writes some."
_MANUAL = "its author switched automatic loading off, so no description can make an agent load it"


def read_queries(
    collection: Collection,
    files: Sequence[Path],
    skills: Sequence[str],
    *,
    need_split: bool,
    drafts: bool = False,
) -> QuerySet:
    """The queries for `skills`, else for the collection's focus, else for every labelled skill.

    A fault that concerns one skill of several skips that skill; if none is left, it is raised.
    With `drafts`, a skill that has too few queries, or none, is worked on too.
    """
    reader = Sources(collection)
    asked = asked_for(collection, skills, reader.names)
    main, others = gather(collection, reader, files, asked)

    pool = _pooled(main, others, named=bool(files))
    if min(len(pool.by_id), _count_rows(main)) > MAX_QUERIES:
        raise too_many(files[0] if files else collection.root)

    names = asked or [skill.name for skill in collection.skills]
    problems = _problems(collection, names, main, bool(asked), need_split)
    draftable = _draftable(collection, problems, main, bool(asked), bool(files)) if drafts else []
    lacking = {name: problems.pop(name) for name in draftable}
    targets = [name for name in names if name not in problems]
    if not targets:
        raise _nothing_left(collection, problems, main)

    labelled = {name for name in targets if lacking.get(name) != _NO_QUERIES}
    used = _rows_for(main, labelled, problems) if labelled else []
    queries, sibling_queries = _used_and_rest(pool, used)
    warnings = _set_warnings(main, others, problems)
    warnings += _manual_warnings(collection, targets)
    if not labelled:
        warnings += _on_passed_over(main)
    return QuerySet(
        targets=tuple(targets),
        queries=queries,
        sibling_queries=sibling_queries,
        files=_files(used, targets, collection),
        skipped=tuple(_skipped(collection, problems, main, bool(asked))),
        warnings=tuple(dict.fromkeys(warnings)),
        lacking=tuple(Skipped(name=name, reason=why) for name, why in lacking.items()),
    )


def _count_rows(sources: list[Source]) -> int:
    return sum(len(source.rows) for source in sources)


def _manual_warnings(collection: Collection, targets: list[str]) -> list[str]:
    return [f"{name}: {_MANUAL}." for name in targets if collection.by_name[name].manual_only]


def _pooled(main: list[Source], others: list[Source], *, named: bool) -> Pool:
    """A set that contradicts an earlier one becomes an error."""
    pool = Pool()
    for number, source in enumerate((*main, *others)):
        try:
            pool.add(source.rows)
        except InputError as error:
            if named and number < len(main):
                raise
            source.error, source.rows = error, []
    return pool


def _used_and_rest(pool: Pool, used: list[Placed]) -> tuple[tuple[Query, ...], tuple[Query, ...]]:
    ids = dict.fromkeys(row.query.id for row in used)
    rest = (row.query for id_, row in pool.by_id.items() if id_ not in ids)
    return tuple(pool.by_id[id_].query for id_ in ids), tuple(rest)


def _set_warnings(main: list[Source], others: list[Source], problems: dict[str, str]) -> list[str]:
    warnings = [warning for source in main for warning in _warnings(source)]
    return warnings + [
        f"{source.home or 'The collection'}'s queries were left out. {source.error}"
        for source in (*main, *others)
        if source.error and source.home not in problems
    ]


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
    collection: Collection, reader: Sources, files: Sequence[Path], asked: list[str]
) -> tuple[list[Source], list[Source]]:
    """The sets that speak for the skills asked for, and those that only guard their siblings."""
    if files:
        return _named(collection, reader, files, asked)
    beside = [reader.beside(skill) for skill in collection.skills]
    roots = reader.at_roots()
    if not asked:
        return [*roots, *beside], []
    main = [source for source in beside if source.home in asked]
    lent, others = _lending_to(main, [source for source in beside if source.home not in asked])
    if _homes_without_queries(main) or (collection.focus is None and any(r.rows for r in roots)):
        return [*roots, *main, *lent], others
    return [*main, *filter(None, map(_files_of_negatives, roots))], [*roots, *others]


def _named(
    collection: Collection, reader: Sources, files: Sequence[Path], asked: list[str]
) -> tuple[list[Source], list[Source]]:
    subject = asked[0] if len(asked) == 1 else None
    named = [reader.named(file, subject) for file in dict.fromkeys(files)]
    for source in named:
        if source.error:
            raise source.error
    covered = set(asked) or spoken_of(named)
    return named, [reader.beside(s) for s in collection.skills if s.name not in covered]


def _homes_without_queries(sources: list[Source]) -> set[str | None]:
    return {source.home for source in sources if not source.rows and not source.error}


def _lending_to(main: list[Source], siblings: list[Source]) -> tuple[list[Source], list[Source]]:
    """The siblings' sets that expect a skill which has none of its own, and the rest."""
    lacking = _homes_without_queries(main)
    lent, rest = list[Source](), list[Source]()
    for source in siblings:
        lends = any(not row.query.expected.isdisjoint(lacking) for row in source.rows)
        (lent if lends else rest).append(source)
    return lent, rest


def _files_of_negatives(shared: Source) -> Source | None:
    """A file that holds only negatives for the whole collection belongs to every skill's set."""
    mixed = {row.place.file for row in shared.rows if row.query.expected or row.query.owner}
    rows = [row for row in shared.rows if row.place.file not in mixed]
    return Source(rows[0].place.file, rows=rows) if rows else None


def spoken_of(sources: list[Source]) -> set[str]:
    queries = [row.query for source in sources for row in source.rows]
    return {name for query in queries for name in query.expected | query.forbidden}


def _problems(
    collection: Collection, names: list[str], main: list[Source], asked: bool, need_split: bool
) -> dict[str, str]:
    """Why each skill that cannot be worked on cannot."""
    balance = Balance(_distinct(main), collection)
    spoken = spoken_of(main)
    sets = _not_empty(main)
    homes = {source.home: source for source in sets}
    problems = {}
    for name in names:
        if name in homes and homes[name].error:
            problems[name] = str(homes[name].error)
        elif name not in spoken and not (asked and balance.sides(name, True)):
            problems[name] = _NO_QUERIES
        elif collection.by_name[name].manual_only and (len(names) > 1 or not asked):
            problems[name] = f"{_MANUAL}."
        elif need_split and (problem := balance.problem(name)):
            problems[name] = f"{shown(homes.get(name, sets[0]).path)}: {problem}"
    return problems


def _draftable(
    collection: Collection, problems: dict[str, str], main: list[Source], asked: bool, named: bool
) -> list[str]:
    """The skills whose only problem is a lack of queries.

    Drafts never stand in for a file that was named or cannot be read.
    """
    faulty = {s.home for s in main if s.error or (s.unusable and not s.rows)}
    closed = named or None in faulty or bool(faulty and not _count_rows(main))
    names = []
    for name, why in problems.items():
        is_entry_point = name in collection.routers and not asked
        if why == _NO_QUERIES and (closed or is_entry_point):
            continue
        if name not in faulty and not collection.by_name[name].manual_only:
            names.append(name)
    return names


def _distinct(sources: list[Source]) -> Iterable[Query]:
    return {row.query.id: row.query for source in sources for row in source.rows}.values()


def _not_empty(sources: list[Source]) -> list[Source]:
    return [source for source in sources if source.rows or source.error]


def _skipped(
    collection: Collection, problems: dict[str, str], main: list[Source], asked: bool
) -> Iterator[Skipped]:
    faults = {source.home: source.error or source.unusable for source in main if not source.rows}
    for name, reason in problems.items():
        if fault := faults.get(name):
            yield Skipped(name=name, reason=str(fault), unreadable=True)
        elif asked or name not in collection.routers or not reason.startswith("no queries"):
            yield Skipped(name=name, reason=reason)
    for source in main:
        if source.error and source.home is None:  # it may hold the queries of any skill
            yield Skipped(name="shared queries", reason=str(source.error), unreadable=True)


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
    return _none_found(collection, problems, main)


def _none_found(collection: Collection, problems: dict[str, str], main: list[Source]) -> InputError:
    first = collection.by_name[next(iter(problems))] if len(problems) == 1 else None
    if first and first.manual_only:
        return NoQueriesError(f"{first.name}: {_MANUAL}.", "It needs no queries.")
    where = shown(first.path.parent if first and first.kind == "skill" else collection.root)
    seen = [f" {shown(source.path)} {_why_no_use(source)}." for source in main if source.rows]
    seen += _passed_over(main)
    remedy = f"Write some with `optimize-description draft-queries {where}`"
    if any(source.unusable for source in main):
        remedy = "Correct or delete the file below"
    folder = where if where.name else where.absolute()  # "." is lost before a colon
    return NoQueriesError(
        f"{folder}: found no labelled queries{f' for {first.name}' if first else ''}.",
        f"{remedy}, or name your file with --queries.",
        "".join(seen),
    )


def _why_no_use(source: Source) -> str:
    expects_any = any(row.query.expected for row in source.rows)
    return "speaks of other skills only" if expects_any else "has no query that should trigger"


def _passed_over(main: list[Source]) -> list[str]:
    """A line for each of the likeliest files. Those with no labels share one remedy."""
    reasons = [why for source in main for why in source.passed_over]
    reasons.sort(key=lambda why: why.endswith((USE_LABELS, USE_ROWS)))
    causes = [why.removesuffix(USE_LABELS).removesuffix(USE_ROWS) for why in reasons[:_MOST_NAMED]]
    lines = [f"\n  Passed over {cause.rstrip()}" for cause in causes]
    if len(reasons) > _MOST_NAMED:
        lines.append(f"\n  and {count(len(reasons) - _MOST_NAMED, 'more file')}.")
    if causes != reasons[:_MOST_NAMED]:
        lines.append(f"\n{USE_ROWS}")
    return lines


def _on_passed_over(main: list[Source]) -> list[str]:
    """One warning, as many skills keep cases that are no queries."""
    more = sum(len(source.passed_over) for source in main) - 1
    rest = f" So {'were' if more > 1 else 'was'} {count(more, 'more file')}." if more else ""
    return [f"{line.strip()}{rest}" for line in _passed_over(main)[:1]]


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
