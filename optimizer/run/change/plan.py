"""What `--gate no-worse` may spend."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from optimizer.change.confirm import MOST_PAIRS
from optimizer.change.judge import MOST_FOLLOWED, RUNS_TO_CONFIRM, Judge
from optimizer.change.selection import Selection
from optimizer.core.plan import Plan
from optimizer.core.query import QuerySet
from optimizer.core.spec import RunSpec
from optimizer.hosts.text_model import TextModel
from optimizer.measure.controls import CONTROL_RUNS
from optimizer.measure.evaluator import SEARCH
from optimizer.measure.plan import Demand, make_plan, on_cap
from optimizer.measure.staleness import MOST_RUNS, PROBES
from optimizer.run.change.drafts import Drafts
from optimizer.run.change.fix import MOST_PROBED, REWRITES
from optimizer.run.writers import model_demands
from optimizer.search.fresh.plan import Calls

_USUAL_RERUNS = 0.3  # of the first runs; a steady host takes fewer and a flaky one more


def plan_change(
    judge: Judge,
    selection: Selection,
    spec: RunSpec,
    *,
    model: TextModel | None,
    drafts: Drafts,
    fixes: bool,
    besides: Sequence[Demand],
) -> Plan:
    drafted = drafts.count * len(drafts.skills) if model else 0
    runs = [
        _runs(judge, selection, host, drafted, fixes=fixes)
        for host in judge.evaluator.deciding_hosts
    ]
    calls = list(_calls(judge, model, drafts, fixes=fixes)) if model else []
    demands = [*besides, *runs, *calls]
    return make_plan(demands, spec, on_cap(judge.evaluator, [*besides, *runs]) if runs else ())


def _runs(judge: Judge, selection: Selection, host: str, drafted: int, *, fixes: bool) -> Demand:
    evaluator, old, new = judge.evaluator, judge.versions.old, judge.versions.new
    agent, sampled = evaluator.hosts[host], [*selection.own, *selection.others]
    first = {(new.variant, query.text) for query in sampled}
    first |= {(old.variant, query.text) for query in selection.own if judge.can_get_worse(query)}
    stored = sum(
        evaluator.runner.is_stored(agent.info, variant.key(agent, SEARCH), text, 0)
        for variant, text in first
    )
    demand = Demand(
        provider=agent.info,
        each=evaluator.estimate(host, sampled[len(sampled) // 2].text if sampled else ""),
        least=len(first) - stored,
        likely=len(first) - stored + 2 * drafted,
        most=0,
        stored=stored,
    )
    if not (sampled or drafted):
        return demand
    queries, changed = len(sampled) + drafted, len(judge.difference.changed)
    followed = min(MOST_FOLLOWED, len(selection.unasked))
    confirming = 0 if agent.info.proxy else changed * RUNS_TO_CONFIRM + CONTROL_RUNS
    most = 2 * (queries + followed) - stored + confirming
    if fixes:
        most += queries + followed + confirming
        most += changed * (2 * REWRITES * MOST_PROBED + 4 * MOST_PAIRS)
    if agent.info.proxy:
        return replace(demand, most=most)
    probes = min(PROBES, stored)
    return replace(
        demand,
        least=demand.least + probes,
        likely=round(demand.likely * (1 + _USUAL_RERUNS)) + probes,
        most=most + 2 * MOST_RUNS * bool(stored),
    )


def _calls(judge: Judge, model: TextModel, drafts: Drafts, *, fixes: bool) -> Iterator[Demand]:
    for prompt in drafts.prompts(model):
        each = model.estimate(prompt)
        yield Demand(provider=model.info, each=each, least=0, likely=1, most=1, is_run=False)
    if fixes:
        collection, changed = judge.evaluator.collection, tuple(judge.difference.changed)
        query_set = QuerySet(targets=changed, queries=judge.labels.queries)
        rewrites = Calls(0, REWRITES * len(changed))
        yield from model_demands(model, collection, query_set, rewrites, Calls(0, 0))
