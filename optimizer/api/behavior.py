"""Behavior evaluations: does an agent do better work with the instructions than without?"""

import tempfile
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from optimizer.api.folders import iterations_folder, new_run_folder
from optimizer.api.hooks import Hooks
from optimizer.api.session import Session, open_session
from optimizer.behavior.arms import Setup, refuse_exposure, set_up_arms
from optimizer.behavior.cases import CaseFile, read_cases
from optimizer.behavior.evaluation import MAX_TURNS, Evaluation
from optimizer.behavior.grading import NO_GRADER
from optimizer.behavior.iterations import new_iteration, read_history
from optimizer.behavior.subject import read_subject
from optimizer.behavior.verdict import conclude
from optimizer.config import RunSpec, parse_spec
from optimizer.errors import InputError
from optimizer.model.behavior import BehaviorResult
from optimizer.providers.base import TextModel
from optimizer.report.behavior_files import write_iteration
from optimizer.report.phrases import count

_CAPABLE_HOSTS = (
    "claude-code, codex, gemini, opencode, anthropic:MODEL, openai:MODEL or command:LINE"
)
NOT_ON_LOCAL = (
    "local only estimates which skill loads, and cannot do a behavior case's work. "
    f"Name a --host that can: {_CAPABLE_HOSTS}."
)


async def evaluate_behavior(spec: RunSpec, hooks: Hooks | None = None) -> BehaviorResult:
    """Run the cases with the instructions and against `spec.baseline`, and write an iteration.

    InputError, and HostError before any run, are raised. A cap, a host's failure, cancellation
    and a declined plan come back as the result's `status`.
    """
    hooks = hooks or Hooks()
    if "max_turns" not in spec.model_fields_set:  # hosts estimate a run's cost from it
        spec = spec.model_copy(update={"max_turns": MAX_TURNS})
    subject = read_subject(spec)
    cases_file = (spec.cases or subject.require_cases()).absolute()
    case_file = read_cases(cases_file, subject.folder)
    refuse_exposure(subject, cases_file, spec.state)
    if any(parse_spec(host).kind == "local" for host in spec.hosts):
        raise InputError(NOT_ON_LOCAL)
    if spec.gate or spec.fail_under is not None:
        require_gradable(spec, case_file, "a gate")
    out = spec.out or iterations_folder(subject.name)
    history = read_history(out, subject.name, case_file.cases)
    assertions = sum(len(case.assertions) for case in case_file.cases)
    hooks.on_notice(
        f"Read {count(len(case_file.cases), 'case')} with {count(assertions, 'assertion')} "
        f"from {cases_file}"
    )

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        setups = set_up_arms(spec, subject, cases_file, Path(scratch))
        scope = [f"behavior of {subject.name}"]
        async with open_session(spec, hooks, skills=scope, real_loads=True) as session:
            for warning in _warnings(session, setups, case_file):
                session.warn(warning)
            evaluation = Evaluation(
                session.runner,
                session.hosts,
                setups,
                case_file,
                await open_grader(session, case_file.sentences),
                runs=spec.runs,
                allow_shell=spec.allow_shell,
                max_turns=spec.max_turns,
            )
            plan = await evaluation.plan()
            result = BehaviorResult(
                status="planned",
                headline="Nothing was run.",
                subject=subject.name,
                baseline=spec.baseline or "none",
                baseline_arm=setups[1].arm,
                cases=case_file.cases,
                feedback=history.feedback,
                warnings=tuple(session.warnings),
                plan=plan,
                started_at=datetime.now(UTC),
            )
            if spec.dry_run or (plan.paid and not hooks.approve(plan)):
                return result
            new_run_folder(out, subject.name)
            result = await _run_to_the_end(session, evaluation, result)

    result = conclude(result, history.last, spec)
    number, folder = new_iteration(out)
    result = result.model_copy(update={"iteration": number, "folder": str(folder)})
    works = list(evaluation.finished().values())
    return write_iteration(result, folder, works, skill_creator=spec.skill_creator_names)


def _grader_spec(spec: RunSpec) -> str | None:
    """`--grader`, or else the first host that is also a model."""
    models = (host for host in spec.hosts if parse_spec(host).kind not in ("command", "local"))
    chosen = spec.grader or next(models, None)
    if chosen == "local":
        raise InputError(f"local cannot grade. Name a --grader that can: {_CAPABLE_HOSTS}.")
    return None if chosen == "none" else chosen


async def open_grader(session: Session, sentences: int) -> TextModel | None:
    chosen = _grader_spec(session.spec)
    if not sentences:
        return None
    if chosen is None:
        session.warn(f"{count(sentences, 'assertion')} will be ungraded. {NO_GRADER}")
        return None
    return await session.open_model(chosen)


def require_gradable(spec: RunSpec, case_file: CaseFile, check: str) -> None:
    if not any(case.assertions for case in case_file.cases):
        raise InputError(
            f"{case_file.path}: {check} needs assertions, and there are none. Add some."
        )
    if case_file.sentences and spec.grader is None and _grader_spec(spec) is None:
        raise InputError(
            f"{case_file.path}: {check} would pass without grading its sentences. Name a model "
            "with --grader, or rely on the scripted assertions alone with --grader none."
        )


def _warnings(session: Session, setups: Sequence[Setup], case_file: CaseFile) -> list[str]:
    change, baseline = setups
    warnings = [*change.collection.warnings, *case_file.warnings]
    if change.digest == baseline.digest:
        warnings.append(f"The baseline is the same as today's {baseline.subject}.")
    for host in session.hosts if change.target else ():
        if all(listed.name != change.target for listed in host.listing(change.collection)):
            warnings.append(
                f"{host.info.label} does not list {change.target}, so its agent cannot find it. "
                "--inline puts the instructions in the prompt."
            )
    return warnings


async def _run_to_the_end(
    session: Session, evaluation: Evaluation, result: BehaviorResult
) -> BehaviorResult:
    planned = result.plan.max_runs if result.plan else 0
    runner = session.runner
    runner.on_run = lambda: session.report_progress("Cases", planned - runner.counts.launched)
    ending = await session.carry_out(evaluation.run())

    runs = evaluation.case_runs()
    if any(each.type == "tool_used" for case in result.cases for each in case.assertions):
        for host in session.hosts:
            label = host.info.label
            if label.startswith("command:") and not any(r.tools for r in runs if r.host == label):
                session.warn(f'{label} reported no tool. Have it print "tools": [names, in order].')
    if omitted := [n for work in evaluation.finished().values() for n in work.outputs.omitted]:
        session.warn(
            f"{count(len(omitted), 'output file')}, such as {omitted[0]}, could not be kept or "
            "searched: links, and files past the limits, are left out."
        )
    return result.model_copy(
        update={**ending, "case_runs": runs, "warnings": tuple(session.warnings)}
    )
