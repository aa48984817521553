"""How many runs and model calls a shortening may take."""

from dataclasses import replace

from optimizer.core.query import QuerySet
from optimizer.measure.evaluator import Evaluator
from optimizer.measure.plan import Demand, run_demand
from optimizer.measure.regressions import MOST_RECHECKS, RECHECK_LOOKS
from optimizer.search.fresh.plan import Calls
from optimizer.search.fresh.sealed_supply import MOST_SEALED_BATCHES
from optimizer.search.fresh.supply import MOST_TRAINING_BATCHES
from optimizer.search.shorten.drafts import (
    FEW_SKILLS,
    FEWEST_SEALED,
    MOST_SEALED_TESTS,
    TRAINING_NEAR_MISSES,
    TRAINING_POSITIVES,
    sealed_count,
)
from optimizer.search.shorten.fit import MOST_OTHERS, MOST_OTHERS_BESIDE_DRAFTS
from optimizer.search.shorten.goal import Goal
from optimizer.search.shorten.harm import MOST_RECHECKED
from optimizer.search.shorten.texts import MOST_REWRITES

_TRAINING = TRAINING_POSITIVES + TRAINING_NEAR_MISSES
_RECHECK = 2 * RECHECK_LOOKS[-1]


def plan_runs(
    evaluator: Evaluator, query_set: QuerySet, goal: Goal, *, drafts: bool, is_measured: bool
) -> list[Demand]:
    """`is_measured` says that a search measures the original first, and plans for that."""
    skills, rounds = len(goal.slots), goal.rounds
    asked = len(goal.at_risk(query_set, MOST_OTHERS)) + len(query_set.held_out)
    likely_asked, drafted = asked, 0
    if drafts:
        evaluator = evaluator.with_repeats("misses")
        others = MOST_OTHERS_BESIDE_DRAFTS
        likely_asked = len(goal.at_risk(query_set, others)) + len(query_set.held_out)
        drafted = 2 * skills * (sealed_count(skills) + _TRAINING * (skills <= FEW_SKILLS))
    demands = []
    for name, host in evaluator.hosts.items():
        original = run_demand(evaluator, name, query_set.queries)
        least = 0 if is_measured else original.least
        runs, recheck = evaluator.most_runs(name), 0 if host.info.proxy else _RECHECK
        most = len(query_set.queries) * runs * (not is_measured) + asked * runs * (1 + rounds)
        most += rounds * min(asked, 3 * skills * MOST_RECHECKS) * recheck
        if drafts:
            most += _most_drafted(goal, runs, recheck)
        likely = least + likely_asked * original.repeats * (2 if goal.sharing else 1) + drafted
        stored = 0 if is_measured else original.stored
        demands.append(replace(original, least=least, likely=likely, most=most, stored=stored))
    return demands


def fewest_runs(evaluator: Evaluator, query_set: QuerySet, goal: Goal) -> int:
    """Below this cap, no cut can be confirmed on sealed queries."""
    skills = len(goal.slots)
    drafted = skills * (FEWEST_SEALED + _TRAINING * (skills <= FEW_SKILLS))
    return 2 * (len(query_set.queries) + drafted) * len(evaluator.hosts)


def plan_rewrites(goal: Goal) -> Calls:
    most = MOST_REWRITES if goal.sharing else min(MOST_REWRITES, goal.tries)
    return Calls(len(goal.slots) * (2 if goal.sharing else 1), len(goal.slots) * most)


def plan_batches(goal: Goal) -> Calls:
    most = MOST_TRAINING_BATCHES + MOST_SEALED_TESTS * MOST_SEALED_BATCHES
    return Calls(2 * len(goal.slots), most * len(goal.slots))


def _most_drafted(goal: Goal, runs: int, recheck: int) -> int:
    skills, rechecks = len(goal.slots), 2 * MOST_RECHECKED * recheck
    training = _TRAINING * runs + goal.rounds * (_TRAINING + rechecks)
    sealed = MOST_SEALED_TESTS * (2 * sealed_count(skills) + rechecks)
    return skills * (training + sealed)
