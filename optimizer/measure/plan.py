"""Price the calls that a command expects to make, before it makes any."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from optimizer.core.observation import Estimate, Provider
from optimizer.core.plan import Plan
from optimizer.core.query import Query
from optimizer.core.spec import RunSpec
from optimizer.hosts.prices import cheaper_model
from optimizer.measure.evaluator import SEARCH, Evaluator


@dataclass(frozen=True, kw_only=True)
class Demand:
    """How many calls one host or model may get."""

    provider: Provider
    each: Estimate | None
    """The cost of one call; None if no price is known."""
    least: int
    likely: int
    most: int
    stored: int = 0
    """Calls that the state already answers. They are in none of the counts above."""
    repeats: int = 1
    """How many runs of each prompt are usually asked for together."""
    is_run: bool = True
    """False for a call that rewrites, drafts, labels, audits or grades."""


def run_demand(
    evaluator: Evaluator,
    host: str,
    queries: Sequence[Query],
    likely_times: float = 1,
    most: int | None = None,
    *,
    extra: int = 0,
) -> Demand:
    """A host's runs, of which the least are those that measure the original on `queries`.

    It likely takes `likely_times` as many; at most `most`, or else `extra` more than the least.
    """
    info, key = evaluator.hosts[host].info, evaluator.original.key(evaluator.hosts[host], SEARCH)
    first = {(q.text, repeat) for q in queries for repeat in range(evaluator.first_runs(host, q))}
    stored = sum(evaluator.runner.is_stored(info, key, text, repeat) for text, repeat in first)
    least = len(first) - stored
    if most is None:
        most = least if info.proxy else least + extra
    typical = sorted((query.text for query in queries), key=len)[len(queries) // 2 :]
    return Demand(
        provider=info,
        each=evaluator.estimate(host, typical[0] if typical else ""),
        least=least,
        likely=min(most, least + round(len(first) * (likely_times - 1))),
        most=most,
        stored=stored,
        repeats=max(1, round(len(first) / max(1, len(queries)))),
    )


def on_cap(evaluator: Evaluator, runs: Sequence[Demand], *, rigid: bool = False) -> list[str]:
    """A note where the caps stop a run short of a verdict. A `rigid` one does not plan for them."""
    return on_runs_left(evaluator.runs_left(), runs, rigid=rigid)


def on_runs_left(cap: int | None, runs: Sequence[Demand], *, rigid: bool = False) -> list[str]:
    least = sum(demand.least for demand in runs)
    likely = sum(demand.likely for demand in runs) if rigid else least
    if cap is None or cap >= max(least, likely):
        return []
    reach, needed = "cannot", f"at least {least:,} are needed"
    if cap >= least:
        reach, needed = "may not", f"a search likely takes {likely:,}"
    return [
        f"The cap {reach} reach a verdict: it allows about {cap:,} runs, and {needed}. The run "
        "stops at the cap, and the same command goes on from there."
    ]


def make_plan(demands: Sequence[Demand], spec: RunSpec, notes: Iterable[str] = ()) -> Plan:
    """Counts and costs are cut to the caps. `notes` say what a cap rules out."""
    runs = [demand for demand in demands if demand.is_run]
    least = _within_caps(demands, [demand.least for demand in demands], spec, worst=False)
    likely = _within_caps(demands, [demand.likely for demand in demands], spec, worst=False)
    most = _within_caps(demands, [demand.most for demand in demands], spec, worst=True)
    providers = [demand.provider for demand in demands]
    return Plan(
        min_runs=least.runs,
        likely_runs=likely.runs,
        max_runs=most.runs,
        stored_runs=sum(demand.stored for demand in runs),
        max_model_calls=_most_model_calls(demands, spec),
        min_cost=least.cost,
        likely_cost=likely.cost,
        max_cost=most.cost,
        routes={provider.label: provider.route for provider in providers},
        models={provider.label: provider.model for provider in providers if provider.model},
        paid=any(demand.provider.paid and demand.most for demand in demands),
        notes=(*notes, *_cheaper_models(runs, spec)),
    )


def _most_model_calls(demands: Sequence[Demand], spec: RunSpec) -> int:
    calls = [demand for demand in demands if not demand.is_run]
    paid = sum(demand.most for demand in calls if demand.provider.paid)
    free = sum(demand.most for demand in calls) - paid
    return free + (paid if spec.max_runs is None else min(paid, spec.max_runs))


def _cheaper_models(runs: Sequence[Demand], spec: RunSpec) -> list[str]:
    notes = {}
    for demand in runs:
        host, kind = demand.provider, demand.provider.label.partition(":")[0]
        if not (host.paid and host.model and demand.most):
            continue
        if cheaper := cheaper_model(host.model, spec.prices):
            saving = f"about {cheaper.share:.0%} of what" if cheaper.share else "much less than"
            notes[host.label] = (
                f"--host {kind}:{cheaper.model} would cost {saving} {host.model} does. It may "
                "choose skills differently, so confirm on the model that you use."
            )
    return list(notes.values())


@dataclass(frozen=True)
class _Total:
    runs: int
    cost: float | None


def _within_caps(
    demands: Sequence[Demand], counts: Sequence[int], spec: RunSpec, *, worst: bool
) -> _Total:
    wanted = sum(count for demand, count in zip(demands, counts, strict=True) if demand.is_run)
    runs = wanted if spec.max_runs is None else min(wanted, spec.max_runs)
    cost = 0.0
    for demand, count in zip(demands, counts, strict=True):
        if demand.each is None:
            return _Total(runs, None)
        share = runs / max(1, wanted) if demand.is_run else 1
        cost += (
            count * share * (demand.each.most if worst else _likely(demand.each, demand.repeats))
        )
    return _Total(runs, cost if spec.max_cost is None else min(cost, spec.max_cost))


def _likely(each: Estimate, repeats: int) -> float:
    if each.repeat is None:
        return each.likely
    return (each.likely + each.repeat * (repeats - 1)) / repeats
