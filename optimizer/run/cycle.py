"""The cycle that every measuring command goes through, once its work is planned."""

from datetime import datetime
from pathlib import Path

from optimizer.core.plan import Plan
from optimizer.core.result import Result
from optimizer.report.junit import write_junit
from optimizer.run.cautions import cautions
from optimizer.run.fail_under import check_stored_runs
from optimizer.run.folders import new_run_folder
from optimizer.run.inputs import Inputs
from optimizer.run.result.build import build_result
from optimizer.run.result.files import write_run_folder
from optimizer.run.session import Session
from optimizer.run.work import Work


async def carry_out(
    session: Session, inputs: Inputs, work: Work, plan: Plan, started: datetime
) -> Result:
    """Have the plan approved, do the work, and write its result, however it ended."""
    spec, skills = session.spec, inputs.queries.targets
    for warning in cautions(work.evaluator, skills, spec):
        session.warn(warning)
    folder: Path | None = None

    async def run_work() -> None:
        nonlocal folder
        name = skills[0] if len(skills) == 1 else "collection"
        folder = folder or new_run_folder(spec.out, name, spec.queries)
        await work.run()
        await check_stored_runs(spec, work.measured)

    ending = await session.approve_and_run(plan, run_work, lambda: work.stage)
    measured = work.measured
    inputs = inputs._replace(queries=measured.query_set or inputs.queries)
    if measured.search:
        for warning in measured.search.remarks.warnings:
            session.warn(warning)
    result = build_result(session, inputs, plan, measured, ending, folder, started)
    if folder:
        write_run_folder(folder, result, inputs, measured)
        if spec.junit and result.command == "evaluate":
            write_junit(result, spec.junit)
    return result
