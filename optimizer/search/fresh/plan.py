"""How many runs and model calls a search on fresh queries may take."""

from dataclasses import replace
from typing import NamedTuple

from optimizer.core.query import QuerySet
from optimizer.core.spec import RunSpec
from optimizer.measure.evaluator import Evaluator
from optimizer.measure.plan import Demand, run_demand
from optimizer.search.fresh.sealed_supply import MOST_SEALED_BATCHES
from optimizer.search.fresh.settings import Settings, most_runs
from optimizer.search.fresh.supply import MOST_TRAINING_BATCHES

# Beside two runs for each query of the author's. On a steady simulated host a skill takes about 15
# if it misses nothing and 115 if it does. Most skills of a collection have nothing to fix.
_LIKELY_ALONE, _LIKELY_IN_COLLECTION = 90, 60
_LIKELY_BATCHES, _LIKELY_REWRITES = 3, 2
_JOINT_CHECKS = 5  # of every query of the author's, with its repeats


class Calls(NamedTuple):
    likely: int
    most: int


def plan_runs(evaluator: Evaluator, query_set: QuerySet, skills: int) -> list[Demand]:
    evaluator, queries = evaluator.with_repeats("misses"), len(query_set.queries)
    first_hunt = Settings().first_hunt * skills
    likely = 2 * queries + (_LIKELY_ALONE if skills == 1 else _LIKELY_IN_COLLECTION * skills)
    most = most_runs(-(-queries // skills)) * skills
    if skills > 1:
        most += _JOINT_CHECKS * queries
    demands = []
    for host in evaluator.hosts:
        authors = run_demand(evaluator, host, query_set.queries)
        least = authors.least if authors.stored else authors.least + first_hunt
        demands.append(replace(authors, least=least, likely=likely - authors.stored, most=most))
    return demands


def plan_batches(skills: int) -> Calls:
    """Each batch takes one call to draft, and one to label."""
    return Calls(_LIKELY_BATCHES * skills, (MOST_TRAINING_BATCHES + MOST_SEALED_BATCHES) * skills)


def plan_rewrites(spec: RunSpec, skills: int) -> Calls:
    return Calls(min(_LIKELY_REWRITES, spec.rewrites) * skills, spec.rewrites * skills)
