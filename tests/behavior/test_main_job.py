import asyncio
import json

import pytest

from optimizer.api.run import run
from optimizer.config import RunSpec
from optimizer.errors import InputError
from tests.support.behavior import contains, write

WIDER = "Keep the books, and answer whatever is asked about money."
TOPICS = ("rent", "wages", "stock", "freight", "postage", "repairs")


@pytest.fixture
def optimize(project):
    """The candidate wins every money query. Loading the skill then spoils a case about a joke."""
    project.agent("""
        wanted = "ledger" in prompt or ("money" in prompt and "money" in skills[0]["description"])
        loaded = loaded if wanted else []
        text = "a balance sheet" if loaded else "a punchline"
    """)
    rows = [
        {"query": query, "should_trigger": label}
        for topic in TOPICS
        for query, label in ((f"money for {topic}", True), (f"a poem: {topic * 2}", False))
    ]
    queries = write(project.root / "queries.json", json.dumps(rows))

    def optimize(**options):
        usual = {"path": project.skill, "queries": queries, "hosts": [project.host], "runs": 1}
        usual |= {"rewriter": "none", "candidates": [WIDER], "check_behavior": True}
        return asyncio.run(run(RunSpec(**usual | options), "optimize"))

    return optimize


def test_a_description_that_loads_more_but_spoils_results_is_held_back(project, optimize):
    project.cases({"prompt": "A joke about money", "assertions": [contains("punchline")]})
    result = optimize()
    assert (result.verdict, result.edits) == ("inconclusive", ())
    assert "results of the behavior cases worse" in result.headline
    assert result.runs.launched == len(project.requests) <= result.plan.max_runs


def test_one_that_spoils_nothing_is_proposed(project, optimize):
    project.cases({"prompt": "Where did the money go?", "assertions": [contains("balance")]})
    result = optimize()
    assert (result.verdict, result.edits[0].after) == ("improved", WIDER)
    assert sum("money go" in request["prompt"] for request in project.requests) == 6


def test_the_plan_counts_the_cases(project, optimize):
    plain = optimize(dry_run=True, check_behavior=False).plan.max_runs
    assert optimize(dry_run=True).plan.max_runs == plain + 6
    (project.skill / "evals/evals.json").unlink()
    result = optimize(dry_run=True)
    assert result.plan.max_runs == plain and "nothing to run" in " ".join(result.warnings)


@pytest.mark.parametrize(
    ("assertion", "options", "cause"),
    [
        (contains("a"), {"hosts": ["local"]}, "Name a --host that can"),
        (contains("a"), {"total_chars": 5}, "--total-chars"),
        ("It is polite", {}, "--grader"),
        ({"type": "command", "value": "evals/missing.sh"}, {}, "missing"),
    ],
)
def test_a_check_that_cannot_be_made_is_refused_first(project, optimize, assertion, options, cause):
    project.cases([assertion])
    with pytest.raises(InputError, match=cause):
        optimize(**options)
    assert not project.requests
