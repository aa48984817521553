import asyncio
import json
from pathlib import Path

import pytest

from optimizer.core.errors import InputError
from optimizer.core.spec import RunSpec
from optimizer.run.command import run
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
    ((evidence,),) = [check.evidence for check in result.behavior_checks]
    assert (evidence.difference.before, evidence.difference.after, evidence.runs) == (0, 1, 6)
    for view in ("summary.md", "report.html"):
        shown = Path(result.folder, view).read_text(encoding="utf-8").replace("\\", "")
        assert "100% of assertions pass against 0%" in shown


def test_one_with_which_a_case_crashes_is_held_back(project, optimize):
    agent = project.root / "agent.py"
    crash = 'if "audit" in prompt and loaded: sys.exit("boom")\nprint('
    write(agent, agent.read_text().replace("print(", crash))
    fine = {"prompt": "A joke", "assertions": [contains("punchline")]}
    project.cases(fine, {"prompt": "An audit of the money", "assertions": [contains("a")]})
    result = optimize()
    assert (result.verdict, result.edits) == ("inconclusive", ())
    assert "case 2 gave no answer" in result.behavior_checks[0].held_back


def test_a_search_that_starts_over_must_pass_the_cases_again(project, optimize, monkeypatch):
    project.cases({"prompt": "Where did the money go?", "assertions": [contains("balance")]})
    whole = optimize().runs.launched

    async def find_stale(spec, measured):
        (host,) = measured.evaluator.hosts.values()
        measured.evaluator.runner.start_over(host.info, "has changed")

    monkeypatch.setattr("optimizer.run.cycle.check_stored_runs", find_stale)
    result = optimize(max_runs=whole - 3)  # enough to search again, and for half of the cases
    assert (result.status, result.edits, result.behavior_checks) == ("capped", (), ())
    assert [edit.after for edit in result.unconfirmed_edits] == [WIDER]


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


@pytest.mark.parametrize(("prompt", "made"), [("A joke about money", False), ("A joke", True)])
def test_a_cut_to_the_limit_is_held_back_like_any_other_text(project, optimize, prompt, made):
    project.cases({"prompt": prompt, "assertions": [contains("punchline")]})
    rows = json.loads((project.root / "queries.json").read_text())
    rows = [row | {"query": row["query"].replace("money", "ledger")} for row in rows]
    write(project.root / "queries.json", json.dumps(rows))
    result = optimize(candidates=["For money."], max_chars=10)
    assert (bool(result.edits), result.over_limit[0].obstacle) == (
        made,
        None if made else "held_back",
    )
