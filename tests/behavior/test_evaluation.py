import json
import shutil
from pathlib import Path

import pytest

from optimizer.core.errors import InputError
from optimizer.run.hooks import Hooks
from tests.support.behavior import contains, outcomes, read_json, write, write_skill


def test_the_layout_holds_for_any_runs_and_hosts(project):
    result = project.run(runs=2, hosts=[project.host, project.agent(name="other")])
    iteration = project.out / "iteration-1"
    assert {path.name for path in (iteration / "1").iterdir()} == {"with_change", "without_change"}
    for arm, passed in (("with_change", True), ("without_change", False)):
        for further in ("", "run-2", "run-3", "run-4"):
            folder = iteration / "1" / arm / further
            assert ("NEW" in (folder / "outputs/response.md").read_text()) is passed
            timing = read_json(folder / "timing.json")
            assert timing["total_tokens"] is None and timing["duration_ms"] > 0
            (row,) = read_json(folder / "grading.json")["assertion_results"]
            assert row["passed"] is passed and "NEW" in row["evidence"]

    benchmark = read_json(iteration / "benchmark.json")
    assert len(benchmark["hosts"]) == 2 and len(benchmark["runs"]) == 8
    for summary in (benchmark["run_summary"], *benchmark["hosts"].values()):
        assert summary["with_change"]["pass_rate"] == {"mean": 1, "stddev": 0, "min": 1, "max": 1}
        assert summary["without_change"]["pass_rate"]["mean"] == 0
        assert summary["with_change"]["tokens"]["mean"] is None
        assert (summary["delta"]["pass_rate"], summary["delta"]["tokens"]) == (1, None)
    assert read_json(iteration / "result.json") == json.loads(result.to_json())


def test_assertions_added_later_are_graded_on_stored_files(project):
    project.agent("""
        Path("rows.csv").write_text("n\\n" + "1\\n" * (3 if skills else 2))
        Path("response.md").write_bytes(bytes(range(256)))
    """)
    project.cases([])
    first = project.run()
    assert "no assertions yet" in first.headline and first.summary.delta.pass_rate is None
    written = {path: path.read_bytes() for path in project.out.rglob("*.*")}

    project.cases([{"type": "row_count", "file": "rows.csv", "value": 3}])
    second = project.run()
    assert (second.iteration, second.runs.launched, second.runs.reused) == (2, 0, 2)
    assert (outcomes(second), outcomes(second, "without_change")) == (["pass"], ["fail"])
    assert all(path.read_bytes() == content for path, content in written.items())

    shutil.rmtree(project.out)
    outputs = Path(project.run().folder, "1/with_change/outputs")
    assert (outputs / "response.md").read_bytes() == bytes(range(256))
    assert "NEW" in (outputs / "response-2.md").read_text()
    assert len(project.requests) == 2


@pytest.mark.parametrize(
    ("file", "options", "launched"),
    [
        ("skills/ledger/evals/notes.md", {}, 0),
        ("skills/ledger/SKILL.md", {}, 1),
        ("skills/ledger/scripts/sum.py", {}, 1),
        ("skills/payroll/SKILL.md", {}, 2),
        ("skills/ledger/evals/files/in.txt", {}, 2),
        ("app/main.py", {}, 2),
        ("agent.py", {}, 2),
        ("unrelated.txt", {"inline": True}, 1),
        ("unrelated.txt", {"allow_shell": True}, 2),
        ("unrelated.txt", {"max_turns": 3}, 2),
        ("unrelated.txt", {"runs": 2}, 2),
        ("unrelated.txt", {"fresh": True}, 2),
    ],
)
def test_a_run_goes_stale_with_all_that_its_agent_can_see(project, file, options, launched):
    write_skill(project.skill.with_name("payroll"), "Pay.", name="payroll")
    for name in ("skills/ledger/scripts/sum.py", "skills/ledger/evals/files/in.txt", "app/main.py"):
        write(project.root / name, "")
    project.cases({"files": ["in.txt"]})
    project.run(workspace="app")
    with (project.root / file).open("a") as changed:
        changed.write("# more\n")
    assert project.run(workspace="app", **options).runs.launched == launched


def test_errors_are_never_fails(project):
    project.agent("if prompt == 'Task 1' and skills: sys.exit('out of luck')")
    project.cases(*[[contains("NEW")]] * 3)
    result = project.run()
    assert (result.exit_code, result.summary.change.pass_rate.mean) == (0, 1)
    assert result.summary.change.errors == 1
    grading = read_json(project.out / "iteration-1/1/with_change/grading.json")
    assert grading["assertion_results"][0]["passed"] is None and grading["summary"]["failed"] == 0
    assert project.run(gate="no-worse").gate_failures[0].startswith("case 1 has only errors")


def test_a_dead_host_exits_3_with_no_rate(project):
    project.agent("sys.exit('down')")
    result = project.run()
    assert (result.exit_code, result.summary.change.pass_rate.mean) == (3, None)
    assert "down" in result.stopped


def test_a_cap_gives_a_graded_part_and_the_rest_follows(project):
    capped = project.run(runs=3, max_runs=3, concurrency=2, gate="improved")
    assert (capped.exit_code, len(project.requests), capped.gate_passed) == (4, 3, None)
    assert outcomes(capped) + outcomes(capped, "without_change") == ["pass", "pass", "fail"]
    assert "cannot reach a verdict" in capped.plan.notes[0]
    rest = project.run(runs=3)
    assert (rest.runs.launched, rest.runs.reused, rest.last_iteration) == (3, 3, None)


def test_a_plan_launches_and_writes_nothing(project):
    planned = project.run(runs=3, run_cost=0.5, dry_run=True)
    declined = project.run(Hooks(approve=lambda plan: False), runs=3, run_cost=0.5)
    for result in (planned, declined):
        assert (result.status, result.plan.max_runs, result.plan.max_cost) == ("planned", 6, 3)
    assert not project.requests and not project.out.exists()


def test_local_names_the_hosts_that_can(project):
    with pytest.raises(InputError, match=r"claude-code.*codex.*command:"):
        project.run(hosts=[project.host, "local"])


def test_an_unwritable_folder_is_refused_before_any_run(project):
    with pytest.raises(InputError, match="--out"):
        project.run(out=write(project.root / "file", ""))
    assert not project.requests


def test_its_own_loading_is_not_counted_as_better_work(project):
    project.agent("text = 'same'")
    project.cases([contains("same"), {"type": "skill_used", "value": "ledger"}])
    result = project.run()
    assert outcomes(result, "without_change") == ["pass", "fail"]
    assert result.summary.delta.pass_rate == 0


@pytest.mark.parametrize(("tools", "outcome"), [(["Read", "Write"], "pass"), ([], "fail")])
def test_a_command_host_reports_its_tools_or_is_told_to(project, tools, outcome):
    project.agent(f"tools = {tools}")
    project.cases([{"type": "tool_used", "value": ["Read", "Write"]}])
    result = project.run()
    assert (outcomes(result), bool(result.warnings)) == ([outcome], not tools)


def test_gates_on_the_baseline_and_on_the_last_iteration(project):
    def gate(**options):
        return project.run(runs=3, **options).gate_failures

    assert gate(gate="improved", fail_under=1) == ()
    assert "not shown to beat" in project.run(gate="improved").gate_failures[0]
    old = shutil.copytree(project.skill, project.root / "old")
    assert gate(gate="no-worse", baseline=str(old)) == ()

    write_skill(project.skill, "Say nothing.")
    for _ in range(2):  # an iteration that failed is no baseline
        assert gate(gate="no-worse") == ("the change does worse than in iteration 3",)
    project.run(runs=3)
    assert gate(gate="no-worse") == ()
    assert "worse than its baseline" in gate(gate="no-worse", baseline=str(old))[0]
    assert "under 50.0%" in gate(fail_under=0.5)[0]


def test_a_new_assertion_is_no_regression(project):
    project.run(runs=3)
    project.cases([contains("NEW"), contains("harder"), contains("hardest")])
    assert project.run(runs=3).since_last_iteration.verdict == "unchanged"


@pytest.mark.parametrize(
    "notes",
    [
        {"1": "Too terse", "2": ""},
        {"eval-Totals": "Too terse"},
        {"reviews": [{"run_id": "1-with_skill-run-2", "feedback": "Too terse"}], "status": "done"},
    ],
)
def test_notes_reach_the_next_report_only(project, notes):
    project.cases({"name": "totals"}, [])
    write(Path(project.run().folder, "feedback.json"), json.dumps(notes))
    second = project.run()
    ((iteration, case, text),) = [dict(note).values() for note in second.feedback]
    assert (iteration, case) == (1, "1") and text.endswith("Too terse")
    assert "Too terse" in Path(second.folder, "report.html").read_text(encoding="utf-8")
    assert project.run().feedback == ()


def test_another_tools_iterations_are_left_alone(project):
    write(project.out / "iteration-7/feedback.json", '{"gone": "Keep the header"}')
    result = project.run()
    assert (result.iteration, result.feedback[0].text) == (8, "gone: Keep the header")
    write(project.out / "iteration-8/feedback.json", '{"1": "unfinished')
    with pytest.raises(InputError, match=r"feedback\.json"):
        project.run()


def test_files_for_skill_creators_viewer(project):
    project.cases([contains("NEW"), "A sentence that nobody grades"])
    old = write_skill(project.root / "old", "Say OLD.")
    folder = Path(project.run(runs=2, baseline=str(old), skill_creator_names=True).folder)
    runs = sorted(outputs.parent for outputs in folder.glob("*/*/outputs"))
    names = ["with_skill", "with_skill-run-2", "without_skill", "without_skill-run-2"]
    assert [run.name for run in runs] == names
    assert read_json(folder / "1/eval_metadata.json")["prompt"] == "Task 1"
    assert [row["passed"] for row in read_json(runs[0] / "grading.json")["expectations"]] == [True]
    benchmark = read_json(folder / "benchmark.json")
    assert list(benchmark["run_summary"]) == ["with_skill", "without_skill", "delta"]
    assert benchmark["run_summary"]["delta"]["pass_rate"] == "+1.00"
    assert benchmark["run_summary"]["with_skill"]["tokens"] is None
    assert {(row["eval_id"], row["configuration"]) for row in benchmark["runs"]} == {
        (1, "with_skill"),
        (1, "without_skill"),
    }


def test_real_secrets_are_masked_and_made_up_ones_are_graded(project, monkeypatch):
    monkeypatch.setenv("LEDGER_TOKEN", "a-dummy-secret-value")
    monkeypatch.setenv("UNHEARD_OF", "a-dummy-secret in words")
    project.agent("""
        text = "login --api-key $KEY " + os.environ["LEDGER_TOKEN"] + repr(os.environ)
        Path("env.txt").write_text(text)
    """)
    project.cases([contains("--api-key $KEY"), contains("--api-key $KEY", file="env.txt")])
    assert outcomes(project.run()) == ["pass", "pass"]
    assert not any(b"a-dummy-secret" in path.read_bytes() for path in project.out.rglob("*.*"))
