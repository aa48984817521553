"""The grid of queries by candidate and host, cut to a size that a browser opens at once."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from optimizer.core.result import (
    CandidateRecord,
    DraftedQueryRow,
    Outcome,
    QueryRow,
    Result,
    Trace,
    TracedRun,
)
from optimizer.report.collection_sections import Standing, standings

_MOST_CELLS = 6_000
_MOST_ROWS = 1_000
_MOST_SKILLS = 250
_MOST_CANDIDATES = 1_000
_MOST_COLUMNS = 24
_TRACE_CHARS = 600_000
_MOST_RUNS_A_TRACE = 6
_RUN_FRAME_CHARS = 400  # the markup and figures around one run
REPLY_CHARS = 600
EXCHANGE_CHARS = 1_500


class GridLine(NamedTuple):
    """One query on one host: the original's outcome, then each candidate's, if it was run."""

    original: QueryRow
    others: list[Outcome | None]


@dataclass
class GridRow:
    lines: list[GridLine]
    runs: list[TracedRun] = field(default_factory=list)
    """The part of its trace that the page holds."""

    @property
    def query(self) -> QueryRow:
        return self.lines[0].original

    @property
    def drafted(self) -> bool:
        return isinstance(self.query, DraftedQueryRow)

    @property
    def failing(self) -> bool:
        originals = [line.original for line in self.lines]
        after = [one.passed_after for one in originals if isinstance(one, DraftedQueryRow)]
        return False in (*(one.passed for one in originals), *after)

    @property
    def notable(self) -> bool:
        """Some text failed on it, or its runs disagreed or gave no answer."""
        outcomes = (found for line in self.lines for found in (line.original, *line.others))
        return self.failing or any(one and (not one.passed or one.flaky) for one in outcomes)


@dataclass
class Panel:
    """All about one skill."""

    standing: Standing
    candidates: list[CandidateRecord]
    columns: list[CandidateRecord]
    rows: list[GridRow]
    rows_left_out: int = 0
    candidates_left_out: int = 0


def panels(result: Result, traces: Mapping[str, Trace]) -> list[Panel]:
    """The weakest skill first. Where not all fits, failures are kept before passes."""
    queries: dict[str | None, list[QueryRow]] = defaultdict(list)
    for query in (*result.queries, *result.drafted):
        queries[query.skill].append(query)
    records: dict[str | None, list[CandidateRecord]] = defaultdict(list)
    for record in result.candidates:
        records[record.skill].append(record)
    shown = standings(result)[:_MOST_SKILLS]
    each = min(_MOST_CANDIDATES // max(len(shown), 1), _MOST_COLUMNS)
    found = [_panel(one, queries[one.skill], records[one.skill], each) for one in shown]
    _attach_traces(_keep_rows(found), traces)
    return found


def _panel(
    standing: Standing, queries: list[QueryRow], records: list[CandidateRecord], most: int
) -> Panel:
    ranked = sorted(records, key=lambda record: (record.status != "leader", not record.outcomes))
    kept = {record.id for record in ranked[:most]}
    candidates = [record for record in records if record.id in kept]
    columns = [record for record in candidates if record.outcomes]
    outcomes = [{(one.query_id, one.host): one for one in record.outcomes} for record in columns]
    lines: dict[str, list[GridLine]] = defaultdict(list)
    for query in queries:
        others = [found.get((query.query_id, query.host)) for found in outcomes]
        if isinstance(query, DraftedQueryRow):
            others = []
        lines[query.query_id].append(GridLine(query, others))
    rows = sorted(map(GridRow, lines.values()), key=_rank)
    return Panel(standing, candidates, columns, rows, 0, len(records) - len(candidates))


def _rank(row: GridRow) -> int:
    return 0 if row.failing else 1 if row.notable else 2


def _keep_rows(found: list[Panel]) -> list[GridRow]:
    """Skills take turns, so that each shows its first failures. Returns the rows in that order."""
    turns = sorted(
        (_rank(row), place, number)
        for number, panel in enumerate(found)
        for place, row in enumerate(panel.rows)
    )
    kept: list[GridRow] = []
    taken = [0] * len(found)
    cells = 0
    for _, place, number in turns[:_MOST_ROWS]:
        row = found[number].rows[place]
        cells += len(row.lines) * (1 + len(found[number].columns))
        if cells > _MOST_CELLS:
            break
        kept.append(row)
        taken[number] += 1
    for panel, count in zip(found, taken, strict=True):
        panel.rows, panel.rows_left_out = panel.rows[:count], len(panel.rows) - count
    return kept


def _attach_traces(rows: list[GridRow], traces: Mapping[str, Trace]) -> None:
    room = _TRACE_CHARS
    for row in rows:
        if (trace := traces.get(row.query.trace or "")) is None:
            continue
        # Runs that ended alike tell nothing new.
        distinct: dict[object, TracedRun] = {}
        for run in trace.runs:
            seen = run.observation
            distinct.setdefault((run.host, seen.loaded, bool(seen.error)), run)
        runs = list(distinct.values())[:_MOST_RUNS_A_TRACE]
        room -= sum(
            _RUN_FRAME_CHARS
            + min(len(run.observation.reply), REPLY_CHARS)
            + min(len(run.observation.trace), EXCHANGE_CHARS)
            for run in runs
        )
        if room < 0:
            return
        row.runs = runs
