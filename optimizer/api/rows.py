"""Turn tallies into a result's rows, candidates and traces."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from optimizer.measure.causes import NOT_WORDING, diagnose
from optimizer.measure.figures import Wanted
from optimizer.measure.meter import Meter, Scene
from optimizer.measure.tally import Tallies, Tally
from optimizer.model.base import fingerprint
from optimizer.model.query import Query, QuerySet, Split
from optimizer.model.result import (
    CandidateRecord,
    Cause,
    Change,
    Outcome,
    QueryRow,
    Rate,
    Trace,
    TracedRun,
)
from optimizer.search.contest import Entry
from optimizer.stats import wilson

_ADVICE: dict[Cause, str] = {
    **NOT_WORDING,
    "description_cut": (
        "This host shows only the start of the description. Put purpose and trigger situations "
        "first, or shorten the collection with --total-chars."
    ),
}


def trace_path(text: str) -> str:
    return f"traces/{fingerprint(text)[:16]}.json"


def pass_rate(tallies: Iterable[Tally]) -> Rate:
    passes = [tally.passed for tally in tallies if tally.passed is not None]
    return wilson(sum(passes), len(passes))


@dataclass
class Rows:
    meter: Meter
    query_set: QuerySet
    wanted: Wanted

    def skills_of(self, query: Query) -> list[str | None]:
        """The skills that a query's labels speak of."""
        targets = self.query_set.targets
        named: list[str | None] = [*sorted(query.expected), *sorted(query.forbidden)]
        return named or [targets[0] if len(targets) == 1 else None]

    def queries(self, before: Tallies) -> Iterator[QueryRow]:
        for query in self.query_set.queries:
            for host in self.meter.hosts:
                tally = before.get((host, query.id)) or self.meter.rule.tally(host, query, (), ())
                for skill in self.skills_of(query):
                    yield self._row(tally, skill)

    def _row(self, tally: Tally, skill: str | None) -> QueryRow:
        query, fields = tally.query, self._outcome(self.meter.original, tally, skill)
        others = [n for n in fields["loaded"] if n != skill and n not in self.meter.rule.routers]
        rightful = [name for name in others if name in self.wanted[query.text]]
        wrongful = [name for name in others if name not in rightful]
        rival = relation = None
        if skill not in fields["loaded"] and skill is not None:
            if skill in query.expected and wrongful:
                rival, relation = wrongful[0], "overlap"
            elif rightful and skill not in query.expected:
                rival, relation = rightful[0], "delegation"
        return QueryRow(
            **fields,
            query=query.text,
            skill=skill,
            should_trigger=skill in query.expected,
            split=query.split,
            rival=rival,
            relation=relation,
            advice=_ADVICE.get(fields["cause"]),
        )

    def _outcome(self, scene: Scene, tally: Tally, skill: str | None) -> dict[str, Any]:
        found, typical = diagnose(self.meter, scene, tally), tally.typical()
        return {
            "query_id": tally.query.id,
            "host": tally.host,
            "triggers": len(tally.wrong) if skill is None else tally.triggers(skill),
            "runs": len(tally.answered),
            "errors": len(tally.errors),
            "passed": tally.passed,
            "cause": found.cause if found else None,
            "loaded": typical.loaded if typical else (),
            "flaky": tally.flaky,
            "trace": trace_path(tally.query.text) if tally.answered or tally.errors else None,
        }

    def changes(self, before: Tallies, after: Tallies, *, gained: bool) -> Iterator[Change]:
        for cell, now in after.items():
            if cell in before and (before[cell].passed, now.passed) == (not gained, gained):
                query, wrong = now.query, (before[cell] if gained else now).wrong[0].loaded
                blamed = [*sorted(query.expected.difference(wrong))]
                blamed += self.meter.rule.unwanted(query, wrong)
                yield Change(
                    query=query.text,
                    skill=blamed[0],
                    host=now.host,
                    split=query.split,
                    should_trigger=blamed[0] in query.expected,
                )

    def candidate(self, entry: Entry) -> CandidateRecord:
        tallies, scene = entry.tallies.values(), entry.scene or self.meter.original

        def rate(split: Split) -> Rate | None:
            found = pass_rate(
                tally
                for tally in tallies
                if tally.query.split == split and self.meter.is_settled(tally)
            )
            return found if found.total else None

        return CandidateRecord(
            id=entry.id,
            skill=entry.skill,
            origin=entry.origin,
            texts=dict(entry.texts),
            status=entry.status,
            reason=entry.reason,
            settings=entry.settings,
            train=rate("train"),
            validation=rate("validation"),
            runs=sum(len(tally.answered) for tally in tallies),
            overfits=entry.overfits,
            outcomes=tuple(Outcome(**self._outcome(scene, t, entry.skill)) for t in tallies),
        )


def traces(meters: Iterable[Meter]) -> dict[str, Trace]:
    runs: dict[str, dict[int, TracedRun]] = defaultdict(dict)
    for meter in meters:
        for (scene, phase), tallies in meter.taken.items():
            for tally in tallies.values():
                for run in (*tally.answered, *tally.errors):
                    runs[tally.query.text][id(run)] = TracedRun(
                        candidate=scene.label,
                        host=tally.host,
                        phase=phase.partition("-")[0],
                        observation=run,
                    )
    return {trace_path(t): Trace(query=t, runs=tuple(own.values())) for t, own in runs.items()}
