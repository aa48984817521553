"""A few runs that watch for a host that changed behind its name."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import zip_longest
from typing import NamedTuple, TypeVar

from optimizer.errors import HostError
from optimizer.measure.meter import SEARCH, Meter
from optimizer.measure.tally import require_answers
from optimizer.measure.together import together
from optimizer.model.base import fingerprint
from optimizer.model.job import Probe, Watch
from optimizer.model.observation import Observation
from optimizer.model.query import Query
from optimizer.service.drift import Sample, change_test, contradicts, is_suspicious, level

_T = TypeVar("_T")

PANEL = 20
"""Queries watched on each host."""
_LOOKS = (4, 8)  # fresh runs a query; the second look is for flaky hosts
_HOPELESS = 0.1
_MOST_EARLIER_RUNS, _RECENT_RUNS = 50, 3


class Finding(NamedTuple):
    watch: Watch
    right_share: float
    drift: str | None = None
    """What changed, if fresh runs confirmed it."""


def shown(meter: Meter) -> str:
    """A watch holds for as long as this stays the same."""
    hosts = [(name, host.info.identity) for name, host in meter.hosts.items()]
    return fingerprint(meter.collection.digest, hosts)


async def start_watch(meter: Meter, queries: Iterable[Query], watch_id: str) -> Watch | None:
    """Take the tuning's own runs as the reference, at no cost. A proxy cannot drift."""
    ordered = sorted(queries, key=lambda query: query.id)
    # Racing always takes these runs, so whether they exist does not depend on how they came out.
    first_runs = min([2, *(meter.first_runs(name, q) for name in meter.judges for q in ordered)])
    scene, panels, models = meter.original, [], {}
    for name, host in meter.hosts.items():
        if host.info.proxy:
            continue
        stored = [
            query
            for query in ordered
            if all(
                meter.runner.is_stored(host.info, scene.key(SEARCH), query.text, repeat)
                for repeat in range(first_runs)
            )
        ]
        panel = _in_turns([q for q in stored if q.expected], [q for q in stored if not q.expected])
        tallies = [await meter.sample(name, scene, q, first_runs) for q in panel[:PANEL]]
        models[name] = _models(run for tally in tallies for run in tally.answered)
        # Loads can be lost or gained, so any few probes in a row should be able to show either.
        loading = [tally for tally in tallies if tally.answered[0].loaded]
        panels.append(
            [
                Probe(host=name, query=t.query, outcomes=_outcomes(meter, t.query, t.answered))
                for t in _spread(loading, [tally for tally in tallies if tally not in loading])
            ]
        )
    probes = tuple(_spread(*panels))
    if not probes:
        return None
    return Watch(
        id=watch_id, shown=shown(meter), probes=probes, first_runs=first_runs, models=models
    )


async def run_canary(meter: Meter, watch: Watch, runs: int, error_rate: float) -> Finding:
    """Ask the next few probes. If that is cut short, the same watch reuses what was answered."""
    total = len(watch.probes)
    turn = [(watch.asked + step) % total for step in range(min(runs, total))]
    phase = f"canary {watch.id} {watch.canaries + 1}"
    observed = await together(_ask_once(meter, watch.probes[at], phase) for at in turn)
    errors = [run.error for run in observed if run.error]
    if len(errors) > len(observed) / 2:
        raise HostError(
            f"{len(errors)} of the canary's {len(observed)} runs were not answered. "
            f"One error ({errors[0].kind}): {errors[0].message}"
        )

    probes, today = list(watch.probes), ""
    for at, run in zip(turn, observed, strict=True):
        today += _outcomes(meter, probes[at].query, [run])
        every = probes[at].outcomes + today[-1]
        outcomes = every[:_MOST_EARLIER_RUNS] + every[_MOST_EARLIER_RUNS:][-_RECENT_RUNS:]
        probes[at] = probes[at].model_copy(update={"outcomes": outcomes})
    counts = {"asked": watch.asked + len(turn), "canaries": watch.canaries + 1}
    watch = watch.model_copy(update={"probes": tuple(probes), **counts})
    finding = Finding(watch, today.count("1") / (len(observed) - len(errors)))

    for host, known in watch.models.items():
        asked = {at: run for at, run in zip(turn, observed, strict=True) if probes[at].host == host}
        named = _models(asked.values())
        if known and named and not known & named:
            return finding._replace(drift=f"{host} now answers as {min(named)}, not {min(known)}.")
        latest = {at: _latest(watch, p) for at, p in enumerate(probes) if p.host == host}
        if any(contradicts(latest[at]) for at in asked) and is_suspicious([*latest.values()]):
            allowed = level(error_rate / len(watch.models), watch.canaries)
            if drift := await _confirm(meter, watch, host, f"confirm {phase}", allowed):
                return finding._replace(drift=drift)
    return finding


async def _confirm(meter: Meter, watch: Watch, host: str, phase: str, allowed: float) -> str | None:
    """Test the whole panel on new runs. Testing only the suspects would favour a false alarm."""
    probes = [probe for probe in watch.probes if probe.host == host]
    for runs in _LOOKS:
        tallies = await together(
            meter.sample(host, meter.original, probe.query, runs, phase) for probe in probes
        )
        require_answers(tallies)
        samples = [
            Sample(_latest(watch, probe).earlier, _outcomes(meter, probe.query, tally.answered))
            for probe, tally in zip(probes, tallies, strict=True)
        ]
        p_value = change_test(samples)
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


async def _ask_once(meter: Meter, probe: Probe, phase: str) -> Observation:
    host, scene, prompt = meter.hosts[probe.host], meter.original, probe.query.text
    # The runner asks again after an error, unless told not to, and the canary's size is a promise.
    once = host.info.model_copy(update={"retries": True})
    observe = partial(host.observe, scene.collection, prompt)
    return await meter.runner.run(once, scene.key(phase), prompt, 0, observe)


def _outcomes(meter: Meter, query: Query, runs: Sequence[Observation]) -> str:
    return "".join("-" if r.error else str(int(meter.rule.is_right(query, r.loaded))) for r in runs)


def _models(runs: Iterable[Observation]) -> frozenset[str]:
    return frozenset(run.model for run in runs if run.model and not run.error)


def _in_turns(*groups: Sequence[_T]) -> list[_T]:
    return [item for items in zip_longest(*groups) for item in items if item is not None]


def _spread(*groups: Sequence[_T]) -> list[_T]:
    """Every stretch of the result has its share of each group, however small that is."""
    places = [(at / len(group), item) for group in groups for at, item in enumerate(group)]
    return [item for _, item in sorted(places, key=lambda place: place[0])]
