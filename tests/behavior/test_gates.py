"""A gate passes on evidence alone: not on stale runs, unanswered ones or our own limits."""

import pytest

from experiments.simulator.host import SimulatedHost
from optimizer.behavior.check import check_results
from optimizer.behavior.gate import gate_failures
from optimizer.behavior.options import CaseOptions
from optimizer.core.observation import Estimate, Observation
from optimizer.core.spec import RunSpec
from optimizer.run.hooks import Hooks
from tests.support.behavior import contains, made_runs, outcomes


class Agent(SimulatedHost):
    """`work` gives an observation's fields, from whether the skill is there."""

    def __init__(self, work):
        super().__init__(lambda *_: [], "agent")
        self.work = work

    async def perform(self, collection, task):
        return Observation(**self.work(bool(collection.skills)))

    def run(self, project, **options):
        hooks = Hooks(hosts={"command:agent": self})
        return project.run(hooks, hosts=["command:agent"], **{"runs": 3} | options)


def four_cases(arm, *patterns):
    return [run for case in "1234" for run in made_runs(arm, *patterns, case=case)]


@pytest.mark.parametrize(
    ("old", "new", "gate", "passes"),
    [
        ("pp pp pp", "pp ee ee", {"gate": "no-worse"}, False),
        ("pp pp pp", "pp pp pe", {"fail_under": 1}, False),
        ("pp pp pp", "pp pp pe", {"fail_under": 0.8}, True),
        ("pp ee ee", "pp pp pp", {"gate": "no-worse", "fail_under": 1}, True),
        ("ff ee ee", "pp pp pf", {"gate": "improved"}, False),
        ("ff ff ee", "pp pp pp", {"gate": "improved"}, True),
    ],
)
def test_no_pass_that_unanswered_runs_could_overturn(old, new, gate, passes):
    runs = four_cases("old_version", *old.split()) + four_cases("with_change", *new.split())
    failures = gate_failures(runs, None, (), RunSpec(path=".", **gate))
    assert (not failures) is passes
    assert all("gave no answer" in failure for failure in failures)


def test_a_description_is_held_back_where_unanswered_runs_could_hide_harm():
    old = four_cases("old_version", "pp", "pp", "pp")
    assert check_results("ledger", old + four_cases("with_change", "pp", "ee", "ee")).held_back
    assert not check_results("ledger", old + four_cases("with_change", "pp", "pp", "pp")).held_back


def test_a_gate_does_not_pass_over_a_case_that_was_left_out(project):
    project.cases([contains("NEW")], {"files": ["gone.csv"], "assertions": [contains("NEW")]})
    result = Agent(lambda skill: {"reply": "NEW"}).run(project, fail_under=1)
    assert result.exit_code == 1 and "gone.csv" in result.gate_failures[0]


def test_a_gate_checks_stored_runs_with_a_few_new_ones(project):
    project.cases(*[[contains("NEW")]] * 8)
    agent = Agent(lambda skill: {"reply": "NEW" if skill else "plain"})
    assert agent.run(project, fail_under=1).runs.launched == 48
    assert agent.run(project).runs.launched == 0
    again = agent.run(project, fail_under=1)
    assert (again.gate_passed, again.runs.launched, again.plan.min_runs) == (True, 10, 10)

    agent.work = lambda skill: {"reply": "plain"}  # it has changed behind its name
    stale = agent.run(project, fail_under=1)
    assert (stale.gate_passed, set(outcomes(stale))) == (False, {"fail"})
    assert stale.runs.launched == stale.plan.max_runs and "retired" in stale.warnings[0]


def test_a_gate_under_a_low_cap_gets_further_each_time(project):
    project.cases(*[[contains("NEW")]] * 2)
    agent = Agent(lambda skill: {"reply": "NEW"})
    results = [agent.run(project, fail_under=1, max_runs=3) for _ in range(5)]
    assert [(each.exit_code, each.runs.launched) for each in results] == [*[(4, 3)] * 4, (0, 3)]


def test_a_gate_whose_new_runs_fail_does_not_pass_and_keeps_the_stored_ones(project):
    agent = Agent(lambda skill: {"reply": "NEW"})
    agent.run(project)
    agent.work = lambda skill: {"error": {"kind": "crash", "message": "down"}}
    assert agent.run(project, fail_under=1).exit_code == 3
    assert agent.run(project).runs.launched == 0


def test_runs_of_two_models_are_never_compared(project):
    agent = Agent(lambda skill: {"reply": "plain", "model": "first"})
    agent.run(project)
    agent.work = lambda skill: {"reply": "NEW", "model": "second"}
    (project.skill / "rule.md").write_text("An edit that changes nothing.")
    result = agent.run(project)
    assert {run.model for run in result.case_runs} == {"second"}
    assert (result.summary.difference.verdict, result.since_last_iteration) == ("unchanged", None)


def test_a_failure_under_a_limit_of_ours_is_no_failure_and_no_pass(project):
    project.cases([contains("NEW"), contains("half")])
    agent = Agent(lambda skill: {"reply": "half", "limits": ["turns"] if skill else []})
    result = agent.run(project, fail_under=0)
    assert set(outcomes(result)) == {"error"} and not result.findings
    assert result.exit_code == 1 and "--max-turns" in result.warnings[0]

    agent.work = lambda skill: {"reply": "NEW half", "limits": ["shell"]}
    assert agent.run(project, fail_under=1, fresh=True).gate_passed


def test_a_case_is_priced_for_its_own_turns():
    agent = Agent(None)
    agent.info = agent.info.model_copy(update={"label": "claude-code"})
    agent.estimate = lambda *_: Estimate(likely=0.05, most=0.3)
    options = CaseOptions(runs=3, allow_shell=False, max_turns=20, priced_turns=3)
    assert options.estimate(agent, None, "Task") == Estimate(likely=0.25, most=2)
