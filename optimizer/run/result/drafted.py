"""The drafted queries that were run, as a result's rows and as rates for each situation."""

from collections import defaultdict
from collections.abc import Sequence

from optimizer.core.query import Query, QuerySet
from optimizer.core.result import DraftedQueryRow, SituationRate
from optimizer.measure.evaluator import SEALED, SEARCH
from optimizer.measure.scores import Scores
from optimizer.measure.stats import wilson
from optimizer.run.result.rows import Rows
from optimizer.run.work import Measured


class DraftedScores:
    """A query's outcomes are those without its own skill's edit, and with that skill's leader."""

    def __init__(self, measured: Measured, query_set: QuerySet) -> None:
        evaluator, search = measured.evaluator, measured.search
        leaders = [*search.leaders, *search.set_aside] if search else []
        authors = {query.id for query in (*query_set.queries, *query_set.sibling_queries)}
        leading = {attempt.skill: attempt.texts for attempt in leaders}
        slots = evaluator.collection.slot_by_id
        self._before: Scores = {}
        self._after: Scores = {}
        for variant, phase, scores in evaluator.all_scores():
            if phase.partition("-")[0] not in (SEARCH, SEALED):
                continue
            edits: dict[str | None, dict[str, str]] = defaultdict(dict)
            for slot, text in variant.edits.items():
                edits[slots[slot].skill][slot] = text
            for cell, score in scores.items():
                owner = score.query.owner
                if score.query.labelled_by == "author" or cell[1] in authors or owner is None:
                    continue
                if not edits[owner]:
                    self._before.setdefault(cell, score)
                elif edits[owner] == leading.get(owner):
                    self._after[cell] = score

    @property
    def queries(self) -> list[Query]:
        """Each speaks of the skill that it was drafted for, and of no other."""
        found = {score.query.id: score.query for score in self._before.values()}
        return [_for_its_owner(query) for query in found.values()]

    def rows(self, rows: Rows) -> tuple[DraftedQueryRow, ...]:
        return tuple(
            DraftedQueryRow(
                **rows.row(score, score.query.owner).model_dump(),
                situation=score.query.situation,
                passed_after=self._after[cell].passed if cell in self._after else None,
            )
            for cell, score in self._before.items()
        )


def situation_rates(rows: Sequence[DraftedQueryRow]) -> tuple[SituationRate, ...]:
    """From a skill's sealed queries where it has any: training ones flatter a rewrite."""
    sealed = {row.skill for row in rows if row.split == "test" and row.passed_after is not None}
    groups: dict[tuple[str, str, bool], list[DraftedQueryRow]] = defaultdict(list)
    for row in rows:
        counts = row.passed_after is not None and row.split == "test"
        if row.skill and row.passed is not None and (counts or row.skill not in sealed):
            groups[row.skill, row.situation, row.should_trigger].append(row)
    rates = [
        SituationRate(
            skill=skill,
            situation=situation,
            should_trigger=should_trigger,
            before=wilson(sum(bool(row.passed) for row in own), len(own)),
            after=wilson(sum(bool(row.passed_after) for row in own), len(own))
            if skill in sealed
            else None,
        )
        for (skill, situation, should_trigger), own in groups.items()
    ]
    return tuple(
        sorted(rates, key=lambda rate: (rate.skill, rate.before.value, -rate.before.total))
    )


def _for_its_owner(query: Query) -> Query:
    if not query.expected_any:
        return query
    expected = frozenset({str(query.owner)})
    return query.model_copy(update={"expected": expected, "expected_any": frozenset()})
