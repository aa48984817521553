"""Behavior evaluations: does an agent do better work with the instructions than without?"""

import tempfile
from datetime import UTC, datetime
from pathlib import Path

from optimizer.behavior import warnings
from optimizer.behavior.evaluation import Evaluation
from optimizer.behavior.gate import is_gated
from optimizer.behavior.grading import NO_GRADER
from optimizer.behavior.inputs import BehaviorInputs, read_behavior_inputs
from optimizer.behavior.iterations import new_iteration
from optimizer.behavior.options import MAX_TURNS, CaseOptions, grader_spec
from optimizer.behavior.records import BehaviorResult
from optimizer.behavior.report.folder import with_folders, write_iteration
from optimizer.behavior.result import Iteration, build_result
from optimizer.behavior.subject import read_subject
from optimizer.core.spec import RunSpec
from optimizer.hosts.text_model import TextModel
from optimizer.measure.plan import make_plan, on_runs_left
from optimizer.report.phrases import count
from optimizer.run.folders import iterations_folder, writable_folder
from optimizer.run.hooks import Hooks
from optimizer.run.session import Session, open_session


async def evaluate_behavior(spec: RunSpec, hooks: Hooks | None = None) -> BehaviorResult:
    """Run the cases with the instructions and against `spec.baseline`, and write an iteration.

    InputError, and HostError before any run, are raised. A cap, a host's failure, cancellation
    and a declined plan come back as the result's `status`.
    """
    hooks = hooks or Hooks()
    if "max_turns" not in spec.model_fields_set:  # hosts estimate a run's cost from it
        spec = spec.model_copy(update={"max_turns": MAX_TURNS})
    subject = read_subject(spec)
    out = spec.out or iterations_folder(subject.name)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        inputs = read_behavior_inputs(spec, subject, out, Path(scratch))
        cases = inputs.case_file.cases
        assertions = count(sum(len(case.assertions) for case in cases), "assertion")
        hooks.on_notice(
            f"Read {count(len(cases), 'case')} with {assertions} from {inputs.case_file.path}"
        )
        scope = [f"behavior of {subject.name}"]
        async with open_session(spec, hooks, skills=scope, real_loads=True) as session:
            return await _evaluate(session, inputs, out)


async def open_grader(session: Session, sentences: int) -> TextModel | None:
    chosen = grader_spec(session.spec)
    if not sentences:
        return None
    if chosen is None:
        session.warn(f"{count(sentences, 'assertion')} will be ungraded. {NO_GRADER}")
        return None
    return await session.open_model(chosen)


async def _evaluate(session: Session, inputs: BehaviorInputs, out: Path) -> BehaviorResult:
    spec, runner, started = session.spec, session.runner, datetime.now(UTC)
    for warning in warnings.before_running(inputs, session.hosts, allow_shell=spec.allow_shell):
        session.warn(warning)
    options = CaseOptions(
        runs=spec.runs,
        allow_shell=spec.allow_shell,
        max_turns=spec.max_turns,
        priced_turns=spec.max_turns,
    )
    arms, grader = (
        (inputs.change, inputs.baseline),
        await open_grader(session, inputs.case_file.sentences),
    )
    evaluation = Evaluation(runner, session.hosts, arms, inputs.case_file, grader, options)
    demands = await evaluation.plan(gated=is_gated(spec))
    on_hosts = [demand for demand in demands if demand.is_run]
    cap = runner.spending.runs_left(on_hosts[0].provider, on_hosts[0].each)
    plan = make_plan(demands, spec, on_runs_left(cap, on_hosts))

    async def work() -> None:
        writable_folder(out, inputs.subject.name)
        await evaluation.run()
        evaluation.require_answers(inputs.change.arm, inputs.baseline.arm)

    ending, iteration = await session.approve_and_run(plan, work, lambda: "Cases"), None
    outputs = list(evaluation.outputs().values())
    if ending.status != "planned":
        runs = with_folders(evaluation.case_runs(), skill_creator=spec.skill_creator_names)
        for warning in warnings.after_running(inputs.case_file.cases, session.hosts, runs, outputs):
            session.warn(warning)
        iteration = Iteration(*new_iteration(out), runs)
    result = build_result(
        spec, inputs, plan, ending, iteration, warnings=session.warnings, started_at=started
    )
    if iteration:
        write_iteration(result, iteration.folder, outputs, skill_creator=spec.skill_creator_names)
    return result
