"""Bounds on what a run will spend, before it spends anything."""

from collections.abc import Mapping, Sequence

from optimizer.config import RunSpec
from optimizer.measure.controls import CONTROL_RUNS
from optimizer.measure.meter import SEARCH, Meter
from optimizer.model.observation import Provider
from optimizer.model.query import Query, QuerySet
from optimizer.model.result import Plan
from optimizer.search.confirm import repeats_for
from optimizer.search.fit import FREE_ROUNDS, PAID_ROUNDS
from optimizer.search.guard import MOST_RECHECKS, RECHECK_RUNS
from optimizer.search.judge import MOST_SIBLING_QUERIES, REPLACEMENT_ROUNDS, may_replace
from optimizer.search.room import counted_slots, is_over_budget
from optimizer.search.tune import entry_points
from optimizer.stats import attempt_level

_CALLS_PER_REWRITE = 2  # a reply may be repaired once


def plan_evaluation(meters: Sequence[Meter], queries: Sequence[Query], spec: RunSpec) -> Plan:
    """`meters` are the main setting and those compared with it."""
    least: dict[str, int] = dict.fromkeys(meters[0].hosts, 0)
    stored = 0
    for meter in meters:
        for host in meter.hosts:
            new, found = _first_pass(meter, host, queries)
            least[host] += new
            stored += found
    main = meters[0]
    most = {host: runs + CONTROL_RUNS * _is_real(main, host) for host, runs in least.items()}
    return _priced(main, spec, least, most, stored, None, 0)


def plan_search(
    meter: Meter, query_set: QuerySet, spec: RunSpec, rewriter: Provider | None
) -> Plan:
    """The upper bound is the worst case, in which nothing can be skipped.

    Runs that end in an error are asked again beyond it. Only a cap is a guarantee.
    """
    passes = {host: _first_pass(meter, host, query_set.queries) for host in meter.hosts}
    least = {host: new for host, (new, _) in passes.items()}
    skills = len({*query_set.targets, *entry_points(meter, query_set, spec)})
    if is_over_budget(meter.collection, spec):
        rounds = FREE_ROUNDS if meter.proxy else PAID_ROUNDS
        queries = len(query_set.queries) + len(query_set.sibling_queries)
        each = {
            h: 2 * meter.repeats(h) + RECHECK_RUNS * (meter.repeats(h) > 1) for h in meter.hosts
        }
        most = {host: queries * runs * (1 + rounds) for host, runs in each.items()}
        rewrites = len(counted_slots(meter.collection, spec)) * rounds
    else:
        most = {host: _most_runs(meter, host, query_set, spec, skills) for host in meter.hosts}
        rewrites = spec.rewrites * skills
    stored = sum(found for _, found in passes.values())
    return _priced(meter, spec, least, most, stored, rewriter, rewrites * _CALLS_PER_REWRITE)


def _is_real(meter: Meter, host: str) -> bool:
    return not meter.hosts[host].info.proxy


def _first_pass(meter: Meter, host: str, queries: Sequence[Query]) -> tuple[int, int]:
    """The runs of the original that are needed whatever happens: new ones, and stored ones."""
    info, scene = meter.hosts[host].info, meter.original.key(SEARCH)
    runs = {(q.text, repeat) for q in queries for repeat in range(meter.first_runs(host, q))}
    stored = sum(meter.runner.is_stored(info, scene, text, repeat) for text, repeat in runs)
    return len(runs) - stored, stored


def _most_runs(meter: Meter, host: str, query_set: QuerySet, spec: RunSpec, skills: int) -> int:
    queries, repeats, real = len(query_set.queries), meter.repeats(host), _is_real(meter, host)
    candidates = len(spec.candidates) + spec.rewrites * (spec.rewriter_spec != "none")
    siblings = len(query_set.sibling_queries)
    siblings = siblings if meter.proxy else min(siblings, MOST_SIBLING_QUERIES)
    if skills == 1:
        scenes, checks, checked = 1 + candidates, candidates, siblings
    else:
        # Each round may be asked again without its company; a router adds rounds of its own.
        routers = len(entry_points(meter, query_set, spec))
        scenes = 1 + 2 * candidates + routers * (candidates + 1)
        checks = 2 + REPLACEMENT_ROUNDS * may_replace(meter, skills, queries)
        checked = queries + siblings
    runs = repeats * (queries * (scenes + 2 * spec.draft_router) + siblings + checks * checked)
    if not real:
        return runs
    runs += 2 * CONTROL_RUNS + checks * 2 * RECHECK_RUNS * min(checked, MOST_RECHECKS)
    if spec.protocol == "race" and candidates:
        level, each = attempt_level(spec.error_rate, 2) / skills, -(-queries // skills)
        arm = max(
            changed * (spec.confirm_runs or repeats_for(changed, level, noisy=True))
            for changed in range(1, each + 1)
        )
        runs += skills * arm * (2 if skills == 1 else 3)
    return runs


def _priced(
    meter: Meter,
    spec: RunSpec,
    least: Mapping[str, int],
    most: Mapping[str, int],
    stored: int,
    rewriter: Provider | None,
    calls: int,
) -> Plan:
    hosts = {label: host.info for label, host in meter.hosts.items()}
    providers = [*hosts.values(), *filter(None, [rewriter])]

    def capped(runs: Mapping[str, int]) -> int:
        total = sum(runs.values())
        return total if spec.max_runs is None else min(total, spec.max_runs)

    def cost(runs: Mapping[str, int], calls: int) -> float | None:
        if any(provider.run_cost is None for provider in providers):
            return None
        share = capped(runs) / max(1, sum(runs.values()))
        total = share * sum(count * (hosts[host].run_cost or 0) for host, count in runs.items())
        total += calls * (rewriter.run_cost or 0) if rewriter else 0
        return total if spec.max_cost is None else min(total, spec.max_cost)

    return Plan(
        min_runs=capped(least),
        max_runs=capped(most),
        stored_runs=stored,
        max_model_calls=calls if rewriter else 0,
        min_cost=cost(least, 0),
        max_cost=cost(most, calls),
        routes={provider.label: provider.route for provider in providers},
        paid=any(provider.paid for provider in providers),
    )
