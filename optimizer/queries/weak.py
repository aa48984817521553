"""What `check` says of query sets: unreadable, too few, one-sided, repeated, or giving the name."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from optimizer.errors import InputError
from optimizer.model.collection import Collection, Skill
from optimizer.queries.balance import Balance
from optimizer.queries.names import bare_name
from optimizer.queries.place import quoted, shown
from optimizer.queries.read import asked_for, gather, spoken_of
from optimizer.queries.sources import Source, Sources

_ENOUGH = 5  # of each label: fewer leave one query in validation


class Weakness(NamedTuple):
    file: Path
    line: int
    severity: Literal["error", "warning"]
    rule: str
    message: str
    remedy: str


def find_weaknesses(collection: Collection, file: Path | None = None) -> list[Weakness]:
    """For the focus, or else every skill. A skill with no queries has no weakness."""
    reader = Sources(collection)
    asked = asked_for(collection, (), reader.names)
    if file is None:
        sources = gather(collection, reader, None, asked)[0]
    else:
        sources = [reader.named(file, collection.focus)]
    queries = {row.query.id: row.query for source in sources for row in source.rows}
    balance = Balance(queries.values(), collection)

    found: list[Weakness] = []
    counted: set[str] = set()
    for source in sources:
        if source.error:
            found.append(_unreadable(source, source.error))
        found += _rows(source, collection)
        own = spoken_of([source]) & (set(asked) or reader.names.own)
        for name in sorted(own - counted - collection.routers):
            found += _counts(name, balance, source.rows[0].place.file)
        counted |= own
    return found


def names_the_skill(text: str, skill: Skill) -> bool:
    """A one-word name, such as `pdf`, is also the topic: it counts only if used as a name."""
    for name in filter(None, (bare_name(skill), skill.folder)):
        spelled = re.escape(name)
        forms = [rf"(?<!\S)[/$@]([\w-]+:)?{spelled}", rf"{spelled}[`'\"]? skill", f"`{spelled}`"]
        forms += [spelled] * bool(re.search(r"\w[-_]\w", name))
        if re.search(rf"(?<![\w-])(?:{'|'.join(forms)})(?![\w/-])", text, re.IGNORECASE):
            return True
    return False


def _unreadable(source: Source, error: InputError) -> Weakness:
    """The reader's message starts with the file and line, and ends with the remedy."""
    file, line, text = source.path, 1, str(error)
    start = re.match(r"(.+?)(?::(\d+)(?: \([^)]*\))?)?: ", text)
    if start and (start[2] or start[1] == str(shown(source.path))):
        file, line, text = Path(start[1]).absolute(), int(start[2] or 1), text[start.end() :]
    cause, _, remedy = text.rpartition(". ")
    return Weakness(file, line, "error", "queries-unreadable", f"{cause}.", remedy)


def _rows(source: Source, collection: Collection) -> Iterator[Weakness]:
    for again, first in source.repeats:
        yield Weakness(
            *again.place[:2],
            "warning",
            "duplicate-query",
            f"{quoted(again.query.text)} is a duplicate of {first.place}, and counts once.",
            "Delete it, or word it differently.",
        )
    for row in source.rows:
        for name in sorted(row.query.expected):
            concerned = collection.focus in (None, name)
            if concerned and names_the_skill(row.query.text, collection.by_name[name]):
                yield Weakness(
                    *row.place[:2],
                    "warning",
                    "query-names-skill",
                    f"{quoted(row.query.text)} names the skill {name}, so it tests obedience, "
                    "not discovery.",
                    "Describe the task as someone would who has never heard of the skill.",
                )


def _counts(name: str, balance: Balance, file: Path) -> Iterator[Weakness]:
    yes, no = (balance.sides(name, label).total() for label in (True, False))
    counts = f"{yes} should trigger {name} and {no} should not"
    if not yes or not no:
        missing = "near-misses that should not trigger" if yes else "queries that should trigger"
        message = f"The queries are one-sided: {counts}."
        yield Weakness(file, 1, "warning", "one-sided-queries", message, f"Add {missing} it.")
    elif min(yes, no) < _ENOUGH:
        yield Weakness(
            *(file, 1, "warning", "few-queries"),
            f"Too few queries to tell a better description from luck: {counts}.",
            "Write about 10 of each.",
        )
