"""`--check-behavior`: hold back a description that loads more often but makes results worse."""

from collections.abc import Sequence

from optimizer.api.behavior import NOT_ON_LOCAL, open_grader, require_gradable
from optimizer.api.session import Session
from optimizer.behavior.arms import project_files, refuse_exposure, set_up
from optimizer.behavior.cases import CaseFile, read_cases
from optimizer.behavior.compare import compare_runs
from optimizer.behavior.evaluation import Evaluation
from optimizer.behavior.grading import GRADER_TRIES, Grading
from optimizer.behavior.subject import in_company
from optimizer.behavior.summary import split_arms
from optimizer.behavior.verdict import in_words
from optimizer.config import RunSpec
from optimizer.errors import InputError
from optimizer.hosts.base import Host
from optimizer.model.collection import Candidate, Collection
from optimizer.model.result import Plan
from optimizer.skills.edit import with_candidate

_FEWEST_RUNS = 3  # with fewer, not even a case that always fails could be shown to be worse


async def plan_check(
    session: Session, collection: Collection, skills: Sequence[str], plan: Plan
) -> Plan:
    """The main job's plan with `--check-behavior` added. Refuses a check that cannot be made."""
    spec, hosts = session.spec, _working_hosts(session)
    found = filter(None, (_check_cases(spec, collection, skill) for skill in skills))
    case_files = list(found)
    if not case_files:
        session.warn("--check-behavior has nothing to run: no evals/evals.json has assertions.")
    sentences = sum(case_file.sentences for case_file in case_files)
    grader = await open_grader(session, sentences)
    for case_file in case_files:
        require_gradable(spec, case_file, "--check-behavior")
        Grading(session.runner, case_file, grader)  # finds each check command, or refuses

    # The original is run once; the edits again each time that one of them is held back.
    repeats = max(spec.runs, _FEWEST_RUNS) * (1 + len(skills))
    each_host = repeats * sum(len(case_file.cases) for case_file in case_files)
    calls = repeats * sentences * len(hosts) * GRADER_TRIES if grader else 0
    payers = [(host.info, each_host) for host in hosts] + ([(grader.info, calls)] if grader else [])
    runs, cost = plan.max_runs + each_host * len(hosts), None
    if plan.max_cost is not None and all(payer.run_cost is not None for payer, _ in payers):
        cost = plan.max_cost + sum((payer.run_cost or 0) * times for payer, times in payers)
    return plan.model_copy(
        update={
            "max_runs": _capped(runs, spec.max_runs),
            "max_cost": cost and _capped(cost, spec.max_cost),
            "max_model_calls": plan.max_model_calls + calls,
            "routes": plan.routes | {payer.label: payer.route for payer, _ in payers},
            "paid": plan.paid or any(payer.paid for payer, _ in payers),
        }
    )


async def results_worsen(
    session: Session, collection: Collection, candidate: Candidate, skill: str
) -> str | None:
    """Why a candidate must be held back: on some host, the skill's cases go worse with it."""
    spec, hosts = session.spec, _working_hosts(session)
    case_file = _check_cases(spec, collection, skill)
    if case_file is None:
        return None
    before = in_company(collection, skill)
    after = in_company(with_candidate(collection, candidate), skill)
    project = project_files(spec, before, [case_file.path])
    setups = [
        set_up("with_change", after, after.file, project, inline=False),
        set_up("old_version", before, before.file, project, inline=False),
    ]
    evaluation = Evaluation(
        session.runner,
        hosts,
        setups,
        case_file,
        await open_grader(session, case_file.sentences),
        runs=max(spec.runs, _FEWEST_RUNS),
        allow_shell=spec.allow_shell,
    )
    await evaluation.run()
    runs = evaluation.case_runs()
    for host in hosts:
        old, new = split_arms(run for run in runs if run.host == host.info.label)
        found = compare_runs(old, new, "result") or compare_runs(old, new)
        if found is None:
            return f"none of its behavior assertions could be graded on {host.info.label}"
        figures = f"on {host.info.label}: {in_words(found)}"
        if found.verdict == "worse":
            return f"it makes the results of the behavior cases worse {figures}"
        if found.verdict == "inconclusive" and found.after < found.before:
            session.warn(f"{skill}'s behavior cases did worse, perhaps by chance, {figures}.")
    return None


def _working_hosts(session: Session) -> list[Host]:
    if hosts := [host for host in session.hosts if not host.info.proxy]:
        return hosts
    raise InputError(NOT_ON_LOCAL)


def _check_cases(spec: RunSpec, collection: Collection, skill: str) -> CaseFile | None:
    """A skill's cases, if any of them has an assertion."""
    if skill not in collection.by_name:  # a router that is only drafted
        return None
    subject = in_company(collection, skill)
    path = (spec.cases if skill == collection.focus else None) or subject.find_cases()
    if path is None:
        return None
    case_file = read_cases(path.absolute(), subject.folder)
    refuse_exposure(subject, path, spec.state)
    cases = tuple(case for case in case_file.cases if case.assertions)
    return case_file._replace(cases=cases) if cases else None


def _capped(amount: float, cap: float | None) -> float:
    return amount if cap is None else min(amount, cap)
