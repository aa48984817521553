"""`--check-behavior`: hold back a description that loads more often but makes results worse."""

from collections.abc import Sequence

from optimizer.behavior.check import (
    cases_to_check,
    check_arms,
    check_demands,
    check_options,
    check_results,
)
from optimizer.behavior.evaluation import Evaluation
from optimizer.behavior.limits import limits_met
from optimizer.behavior.options import NOT_ON_LOCAL, require_gradable
from optimizer.core.collection import Candidate, Collection
from optimizer.core.errors import InputError
from optimizer.core.evidence import BehaviorCheck
from optimizer.hosts.base import Host
from optimizer.measure.plan import Demand
from optimizer.run.behavior import open_grader
from optimizer.run.session import Session
from optimizer.skills.edit import with_candidate


async def plan_check(
    session: Session, collection: Collection, skills: Sequence[str]
) -> list[Demand]:
    """What `--check-behavior` adds to a run's plan. Refuses a check that cannot be made."""
    spec, hosts = session.spec, _working_hosts(session)
    case_files = list(filter(None, (cases_to_check(spec, collection, skill) for skill in skills)))
    if not case_files:
        session.warn("--check-behavior has nothing to run: no evals/evals.json has assertions.")
    grader = await open_grader(session, sum(case_file.sentences for case_file in case_files))
    demands: list[Demand] = []
    for case_file in case_files:
        require_gradable(spec, case_file, "--check-behavior")
        for warning in case_file.warnings:
            session.warn(warning)
        demands += check_demands(
            session.runner, hosts, grader, collection, case_file, check_options(spec), len(skills)
        )
    return demands


async def results_worsen(
    session: Session, collection: Collection, candidate: Candidate, skill: str
) -> BehaviorCheck | None:
    """Run a skill's cases with the old text and the new. None if it has no assertions."""
    spec = session.spec
    case_file = cases_to_check(spec, collection, skill)
    if case_file is None:
        return None
    evaluation = Evaluation(
        session.runner,
        _working_hosts(session),
        check_arms(spec, collection, with_candidate(collection, candidate), skill, case_file),
        case_file,
        await open_grader(session, case_file.sentences),
        check_options(spec),
    )
    await evaluation.run()
    evaluation.require_answers("old_version")  # failures with the new text are held against it
    runs = evaluation.case_runs()
    for warning in limits_met(runs):
        session.warn(warning)
    return check_results(skill, runs)


def _working_hosts(session: Session) -> list[Host]:
    if hosts := [host for host in session.hosts if not host.info.proxy]:
        return hosts
    raise InputError(NOT_ON_LOCAL)
