"""`--fail-under`: a gate passes only on current runs, and only if nothing unknown could fail it."""

from collections.abc import Sequence
from dataclasses import replace

from optimizer.core.change import ChangeReport
from optimizer.core.collection import Collection, Skipped
from optimizer.core.result import Gate
from optimizer.core.spec import RunSpec
from optimizer.measure.plan import Demand
from optimizer.measure.scores import Scores
from optimizer.measure.staleness import MOST_RUNS, PROBES, require_current
from optimizer.run.cautions import never_shown
from optimizer.run.inputs import Inputs
from optimizer.run.work import Measured
from optimizer.search.outcome import merged


def gate_demands(spec: RunSpec, runs: Sequence[Demand]) -> list[Demand]:
    """The fresh runs that check stored ones."""
    if spec.fail_under is None:
        return []
    return [
        replace(
            demand,
            least=min(PROBES, demand.stored),
            likely=PROBES,
            most=MOST_RUNS,
            stored=0,
            repeats=1,
        )
        for demand in runs
        if demand.stored and not demand.provider.proxy
    ]


async def check_stored_runs(spec: RunSpec, measured: Measured) -> None:
    """Raises StaleRunsError if a few fresh runs disagree with those that the gate would rest on."""
    if spec.fail_under is None or measured.change:  # that gate checks its own
        return
    evaluator = measured.evaluator
    await require_current(evaluator, evaluator.scores(evaluator.original).values())
    if measured.search and measured.search.proposed:
        variant = evaluator.variant(merged(measured.search.leaders), "leaders")
        await require_current(evaluator, evaluator.scores(variant).values(), variant)


def decide_gate(
    spec: RunSpec, inputs: Inputs, hosts: Sequence[str], shown: Collection, scores: Scores
) -> Gate | None:
    """On every host, with each unanswered query counted as if it had failed.

    `scores` were measured on `shown`: the collection, with any proposed texts in it.
    """
    if spec.fail_under is None:
        return None
    queries = inputs.queries.queries
    passing, unanswered = [], 0
    for host in hosts:
        outcomes = [scores[host, q.id].passed if (host, q.id) in scores else None for q in queries]
        passing.append(outcomes.count(True) / max(1, len(outcomes)))
        unanswered += outcomes.count(None)
    unreadable = tuple(skipped.name for skipped in unreadable_skills(spec, inputs))
    not_shown = unlisted_skills(spec, inputs, hosts, shown)
    return Gate(
        passed=min(passing) >= spec.fail_under and not unreadable and not not_shown,
        least=spec.fail_under,
        unanswered=unanswered,
        unreadable=unreadable,
        not_shown=not_shown,
    )


def passes(gate: Gate | None, change: ChangeReport | None) -> bool | None:
    """Whether all the gates that were asked for pass; None if there was none."""
    if gate is None and change is None:
        return None
    return (gate is None or gate.passed) and (change is None or not change.faults)


def unlisted_skills(
    spec: RunSpec, inputs: Inputs, hosts: Sequence[str], shown: Collection
) -> tuple[str, ...]:
    """Those that an agent does not list as written, but for manual ones that no query expects."""
    never = never_shown(shown, hosts, spec)
    expected = {name for query in inputs.queries.queries for name in query.expected}
    return tuple(
        name
        for name in inputs.queries.targets
        if name in never and (name in expected or not shown.by_name[name].manual_only)
    )


def unreadable_skills(spec: RunSpec, inputs: Inputs) -> list[Skipped]:
    """Those that the command was asked about. A sibling of the one skill named is not."""
    unreadable = [skipped for skipped in inputs.queries.skipped if skipped.unreadable]
    if inputs.collection.focus is None:
        unreadable += [skipped for skipped in inputs.collection.skipped if skipped.unreadable]
    return [skipped for skipped in unreadable if not spec.skills or skipped.name in spec.skills]
