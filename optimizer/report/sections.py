"""The sections of a report on one run, in reading order."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple

from optimizer.core.collection import Edit
from optimizer.core.result import Change, QueryRow, Result, Score
from optimizer.report import collection_sections, drafted, phrases
from optimizer.report.behavior_checks import behavior_checks
from optimizer.report.blocks import GAINS_SHOWN, TRACE, Block, Item, Section, first, table
from optimizer.report.certainty import on_audits
from optimizer.report.change import change_sections
from optimizer.report.confirmation import confirmation
from optimizer.report.rewrites import rewrites
from optimizer.report.tallies import shown_edits


class Room(NamedTuple):
    """How much of each long list a view shows."""

    edits: int
    items: int
    rows: int


def all_sections(result: Result, room: Room, *, folder: str = "") -> list[Section]:
    """`folder` goes before the path of each trace."""
    change = change_sections(result, room.rows, room.items)
    if result.change and not (result.gate or result.comparisons):
        return [*change, edits(result, room), spending(result)]
    return [
        *change,
        edits(result, room),
        collection_sections.fit(result),
        notes(result, room.rows),
        collection_sections.skills(result, room.rows),
        drafted.situations(result, room.rows),
        changes(result, room.items),
        failures(result, room, folder),
        unsteady(result, room.items),
        drafted.drafted_queries(result, room.items),
        scores(result),
        confirmation(result, room.items),
        rewrites(result, room.rows),
        behavior_checks(result, room.items),
        collection_sections.thefts(result, room.items),
        collection_sections.routing(result),
        comparisons(result, room.items),
        collection_sections.skipped(result, room.items),
        spending(result),
    ]


def edits_title(result: Result) -> str:
    return "Proposed" if result.edits else "Not confirmed, so not proposed"


def edits(result: Result, room: Room) -> Section:
    found = shown_edits(result)
    blocks: list[Block] = [*first(cautions(found), room.items), *found[: room.edits]]
    rest = [
        (
            edit.skill,
            phrases.SLOT_KINDS[edit.kind],
            f"{len(edit.before):,} to {len(edit.after):,}",
            "" if edit.measured else "unmeasured",
        )
        for edit in found[room.edits :]
    ]
    if rest:
        diff = "proposed.diff" if result.edits else "unconfirmed.diff"
        blocks.append(f"{diff} holds {phrases.count(len(rest), 'more edit')}:")
        blocks += table(("Skill", "Text", "Characters", ""), rest, room.rows)
    return Section(edits_title(result), blocks)


def cautions(found: Sequence[Edit]) -> list[Block]:
    """What the author must do besides applying the edits."""
    texts = dict.fromkeys(edit.caution for edit in found if edit.caution)
    return [Item(f"Warning: {text}", mark="x") for text in texts]


def has_leader(result: Result) -> bool:
    return bool(result.edits or result.unconfirmed_edits or result.gained or result.lost)


def score_groups(result: Result) -> list[tuple[str, list[tuple[str, Score]]]]:
    """Each host's name and its scores by split. The name is empty if there is only one."""
    groups = [
        (
            phrases.short_host(host.host) if len(result.hosts) > 1 else "",
            [*host.scores.items(), ("all", host.overall)]
            if len(host.scores) > 1 and result.command != "evaluate"
            else [("all", host.overall)],
        )
        for host in result.hosts
    ]
    measured = [
        (name, [(split, s) for split, s in found if s.before_rate and s.before_rate.total])
        for name, found in groups
    ]
    return [(name, found) for name, found in measured if found]


def scores(result: Result) -> Section:
    led = has_leader(result)
    rows = [
        (
            host,
            phrases.SPLITS[split],
            phrases.rate(score.before_rate),
            phrases.rate(score.after_rate) if led else "",
        )
        for host, found in score_groups(result)
        for split, score in found
    ]
    header = ("Host", "Queries", "Before" if led else "Passing", "After")
    return Section("Your queries that pass (95% interval)", table(header, rows, len(rows)))


def changes(result: Result, limit: int) -> Section:
    def describe(change: Change, gained: bool) -> str:
        loads = "now loads" if change.should_trigger == gained else "no longer loads"
        what = f"{change.skill} {loads}" if change.skill else f"a skill {loads}"
        return f"{phrases.quoted(change.query)} ({_place(result, change)}{what})"

    lost = [Item(f"Lost {describe(change, False)}", mark="x") for change in result.lost]
    gained = [Item(f"Gained {describe(change, True)}", mark="+") for change in result.gained]
    title = f"Your queries: {len(gained):,} gained, {len(lost):,} lost"
    return Section(title, first(lost, limit) + first(gained, min(limit, GAINS_SHOWN)))


def failures(result: Result, room: Room, folder: str) -> Section:
    gained = {(change.query, change.host) for change in result.gained}
    rows = [
        row
        for row in _one_row_a_query(result)
        if row.passed is False and (row.query, row.host) not in gained
    ]
    # Skills take turns, so that the first few are not all of one.
    turns: dict[str | None, Iterator[int]] = defaultdict(count)
    rows.sort(key=lambda row: next(turns[row.skill]))
    advised: set[str] = set()
    items = []
    for row in rows[: room.items]:
        details = [f"{_place(result, row)}{explain(row)}"]
        if row.advice and row.advice not in advised:
            advised.add(row.advice)
            details.append(row.advice)
        if row.trace:
            details.append(f"{TRACE}{folder}{row.trace}")
        items.append(Item(phrases.quoted(row.query), details, "x"))
    blocks: list[Block] = [*items]
    if len(rows) > room.items:
        causes = Counter(phrases.CAUSES[row.cause] for row in rows if row.cause).most_common()
        tally = ", ".join(f"{number:,} {cause}" for cause, number in causes)
        blocks.append(f"... and {len(rows) - room.items:,} more in report.html. In all: {tally}.")
    verb = "still failing" if has_leader(result) else "failing"
    return Section(f"Your queries: {len(rows):,} {verb}", blocks)


def explain(row: QueryRow) -> str:
    """How a query fared, why, and what loaded."""
    if row.passed is None:
        return f"no answer, {phrases.count(row.errors, 'error')}"
    cause = phrases.CAUSES[row.cause] if row.cause else "passes" if row.passed else "fails"
    if row.rival:
        taken, rightly = row.cause == "taken_by_other", row.relation == "delegation"
        other = f"{cause}; {row.rival} loaded" + ", as it should" * rightly
        cause = f"taken by {row.rival}" if taken else other
    if not row.passed and not _at_fault(row):
        cause = f"fails because of another skill ({cause})"
    told = row.loaded in ((), (row.skill,), (row.rival,))
    order = "" if told else f"; load order: {phrases.load_order(row.loaded)}"
    return f"{cause}; {_loads(row)}{order}"


def _loads(row: QueryRow) -> str:
    name = row.skill or "a skill"
    if row.runs == 1:
        return f"{name} {'loaded' if row.triggers else 'did not load'}"
    return f"{name} loaded in {row.triggers} of {row.runs} runs"


def _at_fault(row: QueryRow) -> bool:
    return row.skill is None or (row.skill in row.loaded) != row.should_trigger


def _one_row_a_query(result: Result) -> list[QueryRow]:
    """A query has a row for each skill that its labels name. Keep the one that explains it."""
    rows: dict[tuple[str, str], QueryRow] = {}
    for row in result.queries:
        kept = rows.setdefault((row.query_id, row.host), row)
        if _at_fault(row) and not _at_fault(kept):
            rows[row.query_id, row.host] = row
    return list(rows.values())


def unsteady(result: Result, limit: int) -> Section:
    rows = _one_row_a_query(result)
    flaky = [
        Item(f"Varies {phrases.quoted(row.query)} ({_place(result, row)}{_loads(row)})")
        for row in rows
        if row.flaky
    ]
    unanswered = [
        Item(
            f"Unanswered {phrases.quoted(row.query)} ({_place(result, row)}"
            f"{phrases.count(row.errors, 'error')}, not counted as a miss)"
        )
        for row in rows
        if row.passed is None and row.errors
    ]
    return Section(
        "Unanswered, or not the same on every run", first(flaky, limit) + first(unanswered, limit)
    )


def comparisons(result: Result, limit: int) -> Section:
    now = {host.host: host.overall.before_rate for host in result.hosts}
    rows = [
        (
            found.label,
            phrases.short_host(found.host) if len(now) > 1 else "",
            phrases.rate(found.rate),
            phrases.rate(now.get(found.host)),
            f"{len(found.gained):,}",
            f"{len(found.lost):,}",
        )
        for found in result.comparisons
    ]
    lost = [
        Item(f"Passes {_setting(found.label)}, fails here: {phrases.quoted(query)}", mark="x")
        for found in result.comparisons
        for query in found.lost
    ]
    gained = [
        Item(f"Fails {_setting(found.label)}, passes here: {phrases.quoted(query)}", mark="+")
        for found in result.comparisons
        for query in found.gained
    ]
    header = ("Compared with", "Host", "There", "Here", "Gained", "Lost")
    blocks = table(header, rows, len(rows)) + first(lost, limit) + first(gained, limit)
    return Section("Side by side", blocks)


def _setting(label: str) -> str:
    return label if label.startswith("at ") else "without the catalog"


def notes(result: Result, limit: int) -> Section:
    said = set(on_audits(result))  # with how sure the result is
    return Section("Notes", first([Item(note) for note in result.notes if note not in said], limit))


def warnings(result: Result, limit: int) -> Section:
    beside_edits = {edit.caution for edit in shown_edits(result)}
    items = [Item(warning) for warning in result.warnings if warning not in beside_edits]
    return Section("Warnings", first(items, limit))


def spending(result: Result) -> Section:
    runs, spend = result.runs, result.spend
    parts = [f"{phrases.count(runs.launched, 'run')} launched", f"{runs.reused:,} reused"]
    parts.append(phrases.count(runs.errors, "error"))
    if spend.model_calls:
        parts.append(phrases.count(spend.model_calls, "model call"))
    parts.append("cost unknown" if spend.cost is None else phrases.money(spend.cost))
    blocks: list[Block] = [f"{', '.join(parts)}, {phrases.duration(spend.seconds)}."]
    if spend.input_tokens:
        cached = phrases.percent(spend.cache_read_tokens / spend.input_tokens)
        blocks.append(
            f"Tokens: {spend.input_tokens:,} in, {spend.output_tokens:,} out. "
            f"Cache hits: {spend.cache_read_tokens:,} tokens, {cached} of the input."
        )
    blocks += [f"Host: {phrases.host_line(host)}" for host in result.hosts if not result.proxy]
    return Section("Runs and money", blocks)


def _place(result: Result, row: QueryRow | Change) -> str:
    return f"{phrases.short_host(row.host)}; " if len(result.hosts) > 1 else ""
