"""How many runs and model calls a search on the author's queries may take.

The most is the worst case, in which nothing can be skipped. Runs that end in an error are asked
again beyond it, so only a cap is a guarantee.
"""

from collections.abc import Sequence

from optimizer.core.query import QuerySet
from optimizer.core.spec import RunSpec
from optimizer.measure.controls import CONTROL_RUNS
from optimizer.measure.evaluator import Evaluator
from optimizer.measure.plan import Demand, run_demand
from optimizer.measure.regressions import MOST_RECHECKS, RECHECK_LOOKS
from optimizer.measure.stats import attempt_level
from optimizer.search.authors.confirm import repeats_for
from optimizer.search.authors.method import MOST_SIBLING_QUERIES
from optimizer.search.driver import REPLACEMENT_ROUNDS
from optimizer.search.skill_search import Subject

# As a multiple of measuring the original: about 1 if nothing can be won, and else 2 to 2.5.
_LIKELY_TOTAL = 1.6


def plan_runs(
    evaluator: Evaluator, query_set: QuerySet, spec: RunSpec, routers: Sequence[Subject]
) -> list[Demand]:
    skills = len({*query_set.targets, *(router.skill for router in routers)})
    demands = []
    for host in evaluator.hosts:
        most = _most_runs(evaluator, host, query_set, spec, skills, len(routers))
        demands.append(run_demand(evaluator, host, query_set.queries, _LIKELY_TOTAL, most))
    return demands


def _most_runs(
    evaluator: Evaluator, host: str, query_set: QuerySet, spec: RunSpec, skills: int, routers: int
) -> int:
    queries, siblings = len(query_set.queries), len(query_set.sibling_queries)
    if not evaluator.proxy:
        siblings = min(siblings, MOST_SIBLING_QUERIES)
    candidates = len(spec.candidates)
    if spec.rewriter_spec != "none":
        candidates += spec.rewrites
    if skills == 1:
        variants, checks, checked = 1 + candidates, candidates, siblings
    else:
        # Each round may be asked again for each candidate alone; a router has rounds of its own.
        variants = 1 + 2 * candidates + routers * (candidates + 1)
        checks, checked = 2 + REPLACEMENT_ROUNDS, queries + siblings
    if spec.draft_router:
        variants += 2
    runs = evaluator.most_runs(host) * (queries * variants + siblings + checks * checked)
    if evaluator.hosts[host].info.proxy:
        return runs
    rechecks = checks * min(checked, MOST_RECHECKS * skills)
    runs += 2 * CONTROL_RUNS + 2 * RECHECK_LOOKS[-1] * rechecks
    if spec.protocol == "race" and candidates:
        runs += _most_to_confirm(spec, queries, skills)
    return runs


def _most_to_confirm(spec: RunSpec, queries: int, skills: int) -> int:
    level, each = attempt_level(spec.error_rate, 2) / skills, -(-queries // skills)
    arms = (
        changed * (spec.confirm_runs or repeats_for(changed, level, noisy=True))
        for changed in range(1, each + 1)
    )
    return skills * max(arms, default=0) * (2 if skills == 1 else 3)
