"""Query sets that cannot be read, or that are too weak to judge a description by."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from optimizer.core.collection import Collection, Skill
from optimizer.core.errors import InputError
from optimizer.core.paths import shown
from optimizer.core.query import QueryFile
from optimizer.core.spec import RunSpec
from optimizer.queries.balance import Balance
from optimizer.queries.formats.documents import CASE_FILES
from optimizer.queries.formats.place import quoted
from optimizer.queries.labels import Placed
from optimizer.queries.names import bare_name, names_skill
from optimizer.queries.pool import Pool
from optimizer.queries.read import gather
from optimizer.queries.sources import Source, Sources
from optimizer.skills.finding import Finding, Severity

_FEWEST_OF_A_LABEL = 5
_LOPSIDED = 4
_ADD_MORE = "Aim for about 10 of each; `optimize-description draft-queries` writes more."
_LOCATED = re.compile(r"(?:Passed over )?(.+?)(?::(\d+)(?: \([^)]*\))?)?: (.*)", re.DOTALL)
_LAST_SENTENCE = re.compile(r"(.*\.) ([A-Z].*)", re.DOTALL)


def query_findings(
    collection: Collection, spec: RunSpec, skills: Sequence[Skill]
) -> tuple[list[QueryFile], list[Finding]]:
    """What was read for these skills, and its weaknesses. Having no queries is not one."""
    names = [skill.name for skill in skills]
    asked = names if collection.focus or spec.skills else []
    try:
        sources, _ = gather(collection, Sources(collection), spec.queries, asked)
    except InputError as error:
        if not spec.queries or not all(path.exists() for path in spec.queries):
            raise
        sources = [Source(spec.queries[0].absolute(), error=error)]

    pool, findings = Pool(), list[Finding]()
    for source in sources:
        try:
            pool.add(source.rows)
        except InputError as error:
            source.error, source.rows = error, []
        findings += _source_findings(source)
    rows = list(pool.by_id.values())
    findings += _balance_findings(collection, rows, names)
    findings += _naming_findings(rows, {skill.name: skill for skill in skills})
    return [file for source in sources for file in _tally(source)], findings


def _tally(source: Source) -> Iterator[QueryFile]:
    """One for each file. A folder of cases counts as one."""
    labels = defaultdict[Path, list[bool]](list)
    for row in source.rows:
        file = row.place.file
        labels[file.parents[1] if file.name in CASE_FILES else file].append(
            bool(row.query.expected)
        )
    for file, read in labels.items():
        yield QueryFile(file=str(shown(file)), positive=sum(read), negative=read.count(False))


def _source_findings(source: Source) -> Iterator[Finding]:
    if source.error:
        yield _located(str(source.error), source, "error", "unreadable-queries")
    for warning in source.warnings:
        yield _located(warning, source, "warning", "query-file")
    for again, first in source.repeats:
        message = f"{quoted(again.query.text)} is a duplicate of {first.place}."
        yield _at(again, "duplicate-query", message, "Delete one, or reword it.")


def _located(text: str, source: Source, severity: Severity, rule: str) -> Finding:
    """Take apart a reader's message, which runs `FILE:LINE: cause. Remedy.`"""
    file, line = source.path, 1
    if (found := _LOCATED.fullmatch(text)) and found[1].isprintable():
        named = Path(found[1]).absolute()
        if named.suffix and (found[2] or os.path.isfile(named)):  # noqa: PTH113 (never raises)
            file, line, text = named, int(found[2] or 1), found[3]
    parts = _LAST_SENTENCE.fullmatch(text)
    message, remedy = parts.groups() if parts else (text, "Correct the file, if that is not meant.")
    if message.partition(" ")[0].isalpha():  # a path keeps its case
        message = message[0].upper() + message[1:]
    return Finding(file, line, severity, rule, message, remedy)


def _balance_findings(
    collection: Collection, rows: list[Placed], names: Sequence[str]
) -> Iterator[Finding]:
    balance = Balance((row.query for row in rows), collection)
    first: dict[str, Placed] = {}
    for row in rows:
        for name in (*row.query.expected, *filter(None, [row.query.owner])):
            first.setdefault(name, row)
    for name in filter(first.__contains__, names):
        yes, no = (balance.sides(name, label).total() for label in (True, False))
        counts = f"{yes} should trigger it and {no} should not"
        if not yes or not no or yes > _LOPSIDED * no:
            message = f"The queries for `{name}` are one-sided: {counts}."
            yield _at(first[name], "one-sided-queries", message, _ADD_MORE)
        elif min(yes, no) < _FEWEST_OF_A_LABEL:
            message = f"Too few queries to judge `{name}` by: {counts}."
            yield _at(first[name], "few-queries", message, _ADD_MORE)
        elif problem := balance.problem(name):
            message, _, remedy = problem.partition(". ")
            yield _at(first[name], "query-split", f"For `{name}`, {message}.", remedy)


def _naming_findings(rows: list[Placed], skills: dict[str, Skill]) -> Iterator[Finding]:
    positives = defaultdict[str, list[Placed]](list)
    for row in rows:
        for name in row.query.expected & skills.keys():
            positives[name].append(row)
    for name, its_rows in positives.items():
        bare = bare_name(skills[name])
        for row in its_rows:
            if bare.lower() in row.query.text.lower() and names_skill(row.query.text, bare):
                message = (
                    f"{quoted(row.query.text)} names the skill `{bare}`, "
                    "so it tests obedience, not discovery."
                )
                yield _at(row, "query-names-skill", message, "Ask for the task, without the name.")


def _at(row: Placed, rule: str, message: str, remedy: str) -> Finding:
    return Finding(row.place.file, row.place.line, "warning", rule, message, remedy)
