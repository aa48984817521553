"""Turn scores into a result's rows, candidates and traces."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from optimizer.core.base import fingerprint
from optimizer.core.evidence import Rate
from optimizer.core.query import Query, QuerySet, Split
from optimizer.core.result import (
    CandidateRecord,
    Cause,
    Change,
    Outcome,
    QueryRow,
    Trace,
    TracedRun,
)
from optimizer.measure.causes import NOT_WORDING, diagnose
from optimizer.measure.evaluator import Evaluator, Variant
from optimizer.measure.scores import QueryScore, Scores
from optimizer.measure.stats import wilson
from optimizer.measure.theft import Wanted
from optimizer.report.headline import objection
from optimizer.search.outcome import Attempt

_ADVICE: dict[Cause, str] = {
    **NOT_WORDING,
    "out_of_turns": "The agent was still at work when its run was ended. --max-turns allows more.",
    "description_cut": (
        "This host shows only the start of the description. Put purpose and trigger situations "
        "first, or shorten the collection with --total-chars."
    ),
}


def trace_path(text: str) -> str:
    return f"traces/{fingerprint(text)[:16]}.json"


def pass_rate(scores: Iterable[QueryScore]) -> Rate:
    passes = [score.passed for score in scores if score.passed is not None]
    return wilson(sum(passes), len(passes))


@dataclass
class Rows:
    evaluator: Evaluator
    query_set: QuerySet
    wanted: Wanted

    def __post_init__(self) -> None:
        self.ids = {query.id for query in self.query_set.queries}
        self._labelled = self.ids | {query.id for query in self.query_set.sibling_queries}

    def skills_of(self, query: Query) -> list[str | None]:
        """The skills that a query's labels speak of."""
        targets = self.query_set.targets
        named: list[str | None] = [*sorted(query.expected), *sorted(query.forbidden)]
        return named or [targets[0] if len(targets) == 1 else None]

    def queries(self, before: Scores) -> Iterator[QueryRow]:
        for query in self.query_set.queries:
            for host in self.evaluator.hosts:
                score = before.get((host, query.id)) or self.evaluator.rule.score(
                    host, query, (), ()
                )
                for skill in self.skills_of(query):
                    yield self.row(score, skill)

    def row(self, score: QueryScore, skill: str | None) -> QueryRow:
        query, outcome = score.query, self._outcome(self.evaluator.original, score, skill)
        rival, relation = self._rival(query, skill, outcome.loaded)
        return QueryRow(
            **outcome.model_dump(),
            query=query.text,
            skill=skill,
            should_trigger=skill in query.expected,
            split=query.split,
            labelled_by=query.labelled_by,
            rival=rival,
            relation=relation,
            advice=_ADVICE.get(outcome.cause) if outcome.cause else None,
        )

    def _rival(
        self, query: Query, skill: str | None, loaded: tuple[str, ...]
    ) -> tuple[str | None, Literal["overlap", "delegation"] | None]:
        if skill is None or skill in loaded:
            return None, None
        for name in loaded:
            if name in self.evaluator.rule.routers:
                continue
            rightful = name in self.wanted[query.text]
            if skill in query.expected and not rightful:
                return name, "overlap"
            if skill not in query.expected and rightful:
                return name, "delegation"
        return None, None

    def _outcome(self, variant: Variant, score: QueryScore, skill: str | None) -> Outcome:
        found, typical = diagnose(self.evaluator, variant, score), score.typical()
        return Outcome(
            query_id=score.query.id,
            host=score.host,
            triggers=len(score.wrong) if skill is None else score.triggers(skill),
            runs=len(score.answered),
            errors=len(score.errors),
            passed=score.passed,
            cause=found.cause if found else None,
            loaded=typical.loaded if typical else (),
            flaky=score.flaky,
            trace=trace_path(score.query.text) if score.answered or score.errors else None,
        )

    def changes(self, before: Scores, after: Scores, *, gained: bool) -> Iterator[Change]:
        for cell, now in after.items():
            if cell[1] not in self._labelled:
                continue
            if cell in before and (before[cell].passed, now.passed) == (not gained, gained):
                query, wrong = now.query, (before[cell] if gained else now).wrong[0].loaded
                blamed = [*sorted(query.missing(wrong))]
                blamed += self.evaluator.rule.unwanted(query, wrong)
                yield Change(
                    query=query.text,
                    skill=blamed[0],
                    host=now.host,
                    split=query.split,
                    should_trigger=blamed[0] in query.expected,
                )

    def candidate(self, attempt: Attempt, scores: Scores) -> CandidateRecord:
        evaluator = self.evaluator
        variant = attempt.variant or evaluator.known_variant(attempt.texts) or evaluator.original
        own = [score for score in scores.values() if score.query.id in self.ids]
        settled = [score for score in own if evaluator.is_settled(score)]

        def rate(split: Split) -> Rate | None:
            found = pass_rate(score for score in settled if score.query.split == split)
            return found if found.total else None

        refusal = attempt.refusal
        return CandidateRecord(
            id=attempt.id,
            skill=attempt.skill,
            origin=attempt.origin,
            texts=dict(attempt.texts),
            status=attempt.status,
            reason=objection(refusal.reason, refusal.detail) if refusal else attempt.reason,
            settings=dict(attempt.settings),
            train=rate("train"),
            validation=rate("validation"),
            runs=sum(len(score.answered) for score in scores.values()),
            overfits=attempt.overfits,
            audited=attempt.audited,
            outcomes=tuple(self._outcome(variant, score, attempt.skill) for score in own),
        )


def traces(evaluators: Iterable[Evaluator]) -> dict[str, Trace]:
    runs: dict[str, dict[int, TracedRun]] = defaultdict(dict)
    for evaluator in evaluators:
        for variant, phase, scores in evaluator.all_scores():
            for score in scores.values():
                for run in (*score.answered, *score.errors):
                    runs[score.query.text][id(run)] = TracedRun(
                        candidate=variant.label,
                        host=score.host,
                        phase=phase.partition("-")[0],
                        observation=run,
                    )
    return {trace_path(t): Trace(query=t, runs=tuple(own.values())) for t, own in runs.items()}
