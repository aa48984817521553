import asyncio
import json
import shlex
import sys

import pytest

from experiments.rig.model_server import ModelServer, Reply
from experiments.simulator.host import SimulatedModel
from optimizer.behavior import check_command
from optimizer.behavior.records import Assertion, Case
from optimizer.behavior.scripted import RunOutput
from optimizer.behavior.sentences import grade_sentence, material_for
from optimizer.behavior.workspace import Outputs
from optimizer.core.errors import InputError
from optimizer.core.observation import Observation
from tests.support.behavior import command, contains, outcomes, write


def verdict(passed, quote, reason="Because."):
    return json.dumps({"passed": passed, "quote": quote, "reason": reason})


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [
        (verdict(True, "total is 12"), "pass"),
        (f"Let me see {{...}}.\n```json\n{verdict(False, 'a,b')}\n```", "fail"),
        (verdict(True, "chart.png (5 bytes)"), "pass"),
        (verdict(False, ""), "fail"),
        (verdict(True, ""), "error"),
        (verdict(False, "", ""), "error"),
        (verdict(True, "total is 13"), "error"),
        (verdict(False, "total is 13"), "error"),
        (verdict("false", "total is 12"), "error"),
        (verdict(True, "total is 12") + verdict(False, "total is 12"), "error"),
        ("I cannot help with that.", "error"),
    ],
)
def test_a_verdict_counts_only_with_real_evidence(reply, outcome):
    outputs = Outputs("The total\nis 12.", {"t.csv": b"a,b", "chart.png": b"\x89PNG\0"})
    assertion = Assertion(text="It has a total", type="sentence")
    case, output = Case(id="1", name="1", prompt="Sum"), RunOutput(Observation(), {}, outputs)
    material, model = material_for(case, assertion, output), SimulatedModel(lambda *_: reply)
    grade, _ = asyncio.run(grade_sentence(model, material, assertion))
    assert grade.outcome == outcome


@pytest.fixture
def grader(monkeypatch):
    def script(request):
        found = "it is new" in request.prompt
        return verdict(found, "it is new" if found else "it is old")

    with ModelServer(script) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", "a-dummy-key")
        yield server


@pytest.fixture
def sentences(project):
    project.agent("text = 'it is new' if skills else 'it is old'")
    project.cases(["It says that it is fresh", contains("new")])
    return project


def test_the_grader_is_blind_and_paid_once_for_each_output(sentences, grader):
    result = sentences.run(grader="openai:judge", runs=2)
    assert outcomes(result) == ["pass"] * 4 and outcomes(result, "without_change") == ["fail"] * 4
    assert result.spend.model_calls == len(grader.requests) == 2
    for request in grader.requests:
        assert not any(
            word in request.prompt for word in ("_change", "ledger", "baseline", "skill")
        )

    assert sentences.run(grader="openai:judge", runs=2, dry_run=True).plan.max_model_calls == 0
    assert outcomes(sentences.run(grader="openai:judge", runs=2)) == ["pass"] * 4
    assert len(grader.requests) == 2


def test_an_invented_quote_is_an_error_and_is_not_stored(sentences, grader):
    honest, grader.script = grader.script, lambda request: verdict(False, "never said")
    result = sentences.run(grader="openai:judge")
    assert outcomes(result) == ["error", "pass"]
    assert result.summary.change.pass_rate.mean == 1
    assert result.exit_code == 3 and "not in the output" in result.stopped

    grader.script = honest
    result = sentences.run(grader="openai:judge")
    assert outcomes(result) == ["pass", "pass"] and result.runs.launched == 0


def test_a_refused_key_keeps_the_runs_and_the_scripted_grades(sentences, grader):
    grader.script = lambda request: Reply("Bad key.", status=401)
    result = sentences.run(grader="openai:judge")
    assert (result.exit_code, outcomes(result)) == (3, ["error", "pass"])


def test_a_grader_counts_against_the_cost_cap(sentences, tmp_path):
    judge = write(tmp_path / "judge.py", f"print({verdict(True, 'it is')!r})")
    result = sentences.run(grader=command(judge), run_cost=1, max_cost=3.5)
    assert (result.exit_code, result.spend.cost) == (4, 3)
    assert sorted(run.grades[0].outcome for run in result.case_runs) == ["pass", "ungraded"]


def test_the_grader_sees_the_inputs_and_the_order_of_the_work(sentences, grader):
    sentences.agent("""
        Path("sales.csv").write_text("overwritten")
        text, tools = "it is old", ["Skill"] * len(skills) + ["Read", "Write"]
    """)
    write(sentences.skill / "evals/files/sales.csv", "march,1200")
    sentences.cases({"files": ["sales.csv"], "assertions": ["It read before it wrote"]})
    grader.script = lambda request: verdict(True, "Read Write")
    assert outcomes(sentences.run(grader="openai:judge")) == ["pass"]
    (request,) = grader.requests  # one for both arms: it cannot tell them apart
    assert "march,1200" in request.prompt and "overwritten" in request.prompt


def test_the_cap_on_runs_bounds_a_paid_grader_on_stored_runs(sentences, grader):
    sentences.cases(["It is fresh", "It is short", "It is kind"])
    sentences.run()
    capped = sentences.run(grader="openai:judge", max_runs=1)
    assert (capped.exit_code, len(grader.requests)) == (4, 1)
    assert (sentences.run(grader="openai:judge", max_runs=5).exit_code, len(grader.requests)) == (
        0,
        6,
    )


def test_with_no_grader_sentences_are_ungraded_and_the_rest_count(sentences):
    result = sentences.run()
    assert outcomes(result) == ["ungraded", "pass"]
    assert (result.exit_code, result.summary.delta.pass_rate) == (0, 1)
    assert "--grader" in result.warnings[0]
    with pytest.raises(InputError, match="--grader none"):
        sentences.run(gate="no-worse")
    assert sentences.run(gate="no-worse", grader="none").gate_passed


def check(project, source):
    write(project.skill / "evals/check.py", source)
    project.cases(
        [{"type": "command", "value": f"{shlex.quote(sys.executable)} -S evals/check.py"}]
    )


def test_a_check_sees_the_files_and_the_reply_and_runs_again_only_if_changed(project, tmp_path):
    project.agent("""
        Path("evals").mkdir(); Path("evals/check.py").write_text("")
        if skills: Path("made.txt").write_text("yes")
    """)
    source = (
        f"import sys; open({str(tmp_path / 'checks')!r}, 'a').write('x')\n"
        "assert open('made.txt').read() == 'yes' and 'NEW' in sys.stdin.read()\n"
    )
    check(project, source)
    for _ in range(2):
        result = project.run()
        assert (outcomes(result), outcomes(result, "without_change")) == (["pass"], ["fail"])
    assert (tmp_path / "checks").read_text() == "xx"

    check(project, "raise SystemExit('never enough')")
    result = project.run()
    assert result.case_runs[0].grades[0].evidence == "exit 1: never enough"
    assert result.runs.launched == 0


def test_a_check_that_prints_its_environment_leaves_none_of_it_in_the_evidence(
    project, monkeypatch
):
    monkeypatch.setenv("UNHEARD_OF", "some hunter2 words")
    monkeypatch.setenv("CHAT_TOKEN", "long-" * 300 + "hunter2")
    check(project, "import os; print(os.environ['CHAT_TOKEN'], os.environ['UNHEARD_OF'])")
    evidence = {grade.evidence for run in project.run().case_runs for grade in run.grades}
    assert evidence == {"exit 0: [redacted] [redacted]"}


def test_a_check_that_hangs_is_an_error_and_shuts_a_gate(project, monkeypatch):
    monkeypatch.setattr(check_command, "CHECK_SECONDS", 0.2)
    check(project, "import time; time.sleep(60)")
    result = project.run(gate="no-worse")
    assert (outcomes(result), result.exit_code) == (["error"], 1)


@pytest.mark.parametrize("line", ["no-such-checker out.txt", "evals/missing.sh"])
def test_a_missing_check_is_refused_before_any_run(project, line):
    project.cases([{"type": "command", "value": line}])
    with pytest.raises(InputError, match="its command"):
        project.run()
    assert not project.requests
