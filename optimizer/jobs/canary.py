"""A few runs that watch for a host that changed behind its name."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import zip_longest
from typing import NamedTuple, TypeVar

from optimizer.core.base import fingerprint
from optimizer.core.errors import HostError
from optimizer.core.job import Probe, Watch
from optimizer.core.observation import Observation
from optimizer.core.query import Query
from optimizer.core.result import DraftedQueryRow
from optimizer.jobs.drift import Sample, contradicts, drift_p_value, is_suspicious, level
from optimizer.measure.evaluator import SEARCH, Evaluator
from optimizer.measure.scores import QueryScore, require_answers
from optimizer.measure.together import together

_T = TypeVar("_T")

PANEL = 20
"""Queries watched on each host."""
_LOOKS = (4, 8)  # fresh runs a query; the second look is for flaky hosts
_HOPELESS = 0.1
_MOST_FIRST_RUNS, _FLAKY_PROBES = 2, 2
_MOST_EARLIER_RUNS, _RECENT_RUNS = 50, 3


class CanaryOutcome(NamedTuple):
    watch: Watch
    right_share: float | None
    drift: str | None = None
    """What changed, if fresh runs confirmed it."""


def shown(evaluator: Evaluator) -> str:
    """A watch holds for as long as this stays the same."""
    hosts = [(name, host.info.identity) for name, host in evaluator.hosts.items()]
    digests = {evaluator.original.digest(host) for host in evaluator.hosts.values()}
    return fingerprint(*sorted(digests), hosts)


async def start_watch(
    evaluator: Evaluator,
    queries: Iterable[Query],
    drafted: Iterable[DraftedQueryRow],
    watch_id: str,
) -> Watch | None:
    """Take the tuning's own runs as the reference, at no cost. A proxy cannot drift.

    Drafted queries fill the places that the author's leave.
    """
    pools = [queries, {_as_query(row) for row in drafted if row.split == "train"}]
    ordered = [sorted(pool, key=lambda query: query.id) for pool in pools]
    real = [name for name, host in evaluator.hosts.items() if not host.info.proxy]
    panels = {name: _panel(evaluator, name, ordered) for name in real}
    stored = [_stored_runs(evaluator, name, q) for name, panel in panels.items() for q in panel]
    if not stored:
        return None
    # Whether a query has further runs depends on how these came out, so they are no fair sample.
    first_runs = min(_MOST_FIRST_RUNS, *stored)
    probes, models, flaky = [], {}, set()
    for name, panel in panels.items():
        scores = [
            await evaluator.sample(name, evaluator.original, q, _stored_runs(evaluator, name, q))
            for q in panel
        ]
        models[name] = _models(run for score in scores for run in score.answered)
        if sum(score.flaky for score in scores) >= _FLAKY_PROBES:
            flaky.add(name)
        probes.append(_probes(evaluator, scores, first_runs))
    return Watch(
        id=watch_id,
        shown=shown(evaluator),
        probes=tuple(_spread(*probes)),
        first_runs=first_runs,
        models=models,
        flaky=frozenset(flaky),
    )


def _as_query(row: DraftedQueryRow) -> Query:
    skill = frozenset(filter(None, [row.skill]))
    label = {"expected" if row.should_trigger else "forbidden": skill}
    facts = {"text": row.query, "owner": row.skill, "labelled_by": "model"}
    return Query.model_validate({"id": fingerprint(row.query, row.skill), **facts, **label})


def _panel(evaluator: Evaluator, host: str, pools: Iterable[Sequence[Query]]) -> list[Query]:
    """Of the queries that the tuning ran, positives and negatives in turn, pool by pool."""
    panel: list[Query] = []
    for pool in pools:
        ran = [query for query in pool if _stored_runs(evaluator, host, query)]
        panel += _in_turns([q for q in ran if q.expected], [q for q in ran if not q.expected])
    return panel[:PANEL]


def _stored_runs(evaluator: Evaluator, name: str, query: Query) -> int:
    host, runs = evaluator.hosts[name], 0
    key = evaluator.original.key(host, SEARCH)
    while evaluator.runner.is_stored(host.info, key, query.text, runs):
        runs += 1
    return runs


def _probes(evaluator: Evaluator, scores: Sequence[QueryScore], runs: int) -> list[Probe]:
    """Loads can be lost or gained, so any few probes in a row should be able to show either."""
    loading = [score for score in scores if score.answered[0].loaded]
    return [
        Probe(host=s.host, query=s.query, outcomes=_outcomes(evaluator, s.query, s.answered[:runs]))
        for s in _spread(loading, [score for score in scores if score not in loading])
    ]


async def run_canary(
    evaluator: Evaluator, watch: Watch, runs: int, error_rate: float
) -> CanaryOutcome:
    """Ask the next few probes. If that is cut short, the same watch reuses what was answered."""
    total = len(watch.probes)
    positions = [(watch.asked + step) % total for step in range(min(runs, total))]
    phase = f"canary {watch.id} {watch.canaries + 1}"
    observed = await together(_ask_once(evaluator, watch.probes[at], phase) for at in positions)
    errors = [run.error for run in observed if run.error]
    if len(errors) > len(observed) / 2:
        raise HostError(
            f"{len(errors)} of the canary's {len(observed)} runs were not answered. "
            f"One error ({errors[0].kind}): {errors[0].message}"
        )

    probes, today = list(watch.probes), ""
    for at, run in zip(positions, observed, strict=True):
        today += _outcomes(evaluator, probes[at].query, [run])
        every = probes[at].outcomes + today[-1]
        outcomes = every[:_MOST_EARLIER_RUNS] + every[_MOST_EARLIER_RUNS:][-_RECENT_RUNS:]
        probes[at] = probes[at].model_copy(update={"outcomes": outcomes})
    counts = {"asked": watch.asked + len(positions), "canaries": watch.canaries + 1}
    watch = watch.model_copy(update={"probes": tuple(probes), **counts})
    asked = dict(zip(positions, observed, strict=True))
    drift = await _find_drift(evaluator, watch, asked, phase, error_rate)
    return CanaryOutcome(watch, today.count("1") / (len(observed) - len(errors)), drift)


async def _find_drift(
    evaluator: Evaluator, watch: Watch, asked: dict[int, Observation], phase: str, error_rate: float
) -> str | None:
    """`asked` has today's runs, by their probe's position."""
    for host, known in watch.models.items():
        latest = {at: _latest(watch, p) for at, p in enumerate(watch.probes) if p.host == host}
        today = asked.keys() & latest.keys()
        named = _models(asked[at] for at in today)
        if known and named and not known & named:
            return f"{host} now answers as {min(named)}, not {min(known)}."
        surprised = any(contradicts(latest[at]) for at in today)
        if surprised and is_suspicious([*latest.values()], flaky=host in watch.flaky):
            allowed = level(error_rate / len(watch.models), watch.canaries)
            if drift := await _confirm(evaluator, watch, host, f"confirm {phase}", allowed):
                return drift
    return None


async def _confirm(
    evaluator: Evaluator, watch: Watch, host: str, phase: str, allowed: float
) -> str | None:
    """Test the whole panel on new runs. Testing only the suspects would favour a false alarm."""
    probes = [probe for probe in watch.probes if probe.host == host]
    for runs in _LOOKS:
        scores = await together(
            evaluator.sample(host, evaluator.original, probe.query, runs, phase) for probe in probes
        )
        require_answers(scores)
        samples = [
            Sample(_latest(watch, probe).earlier, _outcomes(evaluator, probe.query, score.answered))
            for probe, score in zip(probes, scores, strict=True)
        ]
        p_value = drift_p_value(samples)
        if p_value <= allowed / len(_LOOKS):
            return _describe(host, samples, p_value)
        if p_value > _HOPELESS:
            break
    return None


def _describe(host: str, samples: Sequence[Sample], p_value: float) -> str:
    before, after = ("".join(runs).replace("-", "") for runs in zip(*samples, strict=True))
    return (
        f"{host} has changed: {after.count('1')} of {len(after)} fresh runs were right, against "
        f"{before.count('1')} of {len(before)} before (p = {p_value:.1g}, query by query)."
    )


def _latest(watch: Watch, probe: Probe) -> Sample:
    """A canary's run joins the reference some rounds later, so a change cannot hide in it."""
    rounds = watch.asked // len(watch.probes)
    joined = max(rounds // 2, rounds - _RECENT_RUNS)
    earlier = min(watch.first_runs + joined, _MOST_EARLIER_RUNS)
    return Sample(probe.outcomes[:earlier], probe.outcomes[earlier:][-_RECENT_RUNS:])


async def _ask_once(evaluator: Evaluator, probe: Probe, phase: str) -> Observation:
    host, variant, prompt = evaluator.hosts[probe.host], evaluator.original, probe.query.text
    observe = partial(host.observe, variant.collection, prompt)
    pricing = partial(host.estimate, variant.collection, prompt)
    # An error is not asked again, as the canary's size is a promise.
    key = variant.key(host, phase)
    return await evaluator.runner.run(host.info, key, prompt, 0, observe, pricing, once=True)


def _outcomes(evaluator: Evaluator, query: Query, runs: Sequence[Observation]) -> str:
    return "".join(
        "-" if r.error else str(int(evaluator.rule.is_right(query, r.loaded))) for r in runs
    )


def _models(runs: Iterable[Observation]) -> frozenset[str]:
    return frozenset(run.model for run in runs if run.model and not run.error)


def _in_turns(*groups: Sequence[_T]) -> list[_T]:
    return [item for items in zip_longest(*groups) for item in items if item is not None]


def _spread(*groups: Sequence[_T]) -> list[_T]:
    """Every stretch of the result has its share of each group, however small that is."""
    places = [(at / len(group), item) for group in groups for at, item in enumerate(group)]
    return [item for _, item in sorted(places, key=lambda place: place[0])]
