"""`--check-behavior`: whether a skill's behavior cases speak against its new description."""

from collections.abc import Iterator, Sequence

from optimizer.behavior.arms import (
    ArmSetup,
    project_files,
    refuse_exposure,
    set_up,
    with_shared_files,
)
from optimizer.behavior.cases import CaseFile, read_cases
from optimizer.behavior.compare import at_worst, compare_runs, never_graded
from optimizer.behavior.grading import GRADER_TRIES, Grading
from optimizer.behavior.options import MAX_TURNS, CaseOptions
from optimizer.behavior.records import CaseRun
from optimizer.behavior.subject import in_company
from optimizer.behavior.summary import split_arms
from optimizer.core.collection import Collection
from optimizer.core.evidence import BehaviorCheck, BehaviorEvidence, Difference
from optimizer.core.spec import RunSpec
from optimizer.hosts.base import Host
from optimizer.hosts.text_model import TextModel
from optimizer.measure.plan import Demand
from optimizer.measure.runner import Runner
from optimizer.report.behavior_checks import in_words

_FEWEST_RUNS = 3  # with fewer, not even a case that always fails could be shown to be worse


def check_options(spec: RunSpec) -> CaseOptions:
    """The run's own `max_turns` is meant for trigger runs, so it only ever raises the limit."""
    return CaseOptions(
        runs=max(spec.runs, _FEWEST_RUNS),
        allow_shell=spec.allow_shell,
        max_turns=max(spec.max_turns, MAX_TURNS),
        priced_turns=spec.max_turns,
    )


def cases_to_check(spec: RunSpec, collection: Collection, skill: str) -> CaseFile | None:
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


def check_demands(
    runner: Runner,
    hosts: Sequence[Host],
    grader: TextModel | None,
    collection: Collection,
    case_file: CaseFile,
    options: CaseOptions,
    edited_skills: int,
) -> Iterator[Demand]:
    """For one skill's cases. Refuses a check command that is missing."""
    grading = Grading(runner, case_file, grader)
    # The original is run once; the edits again each time that one of them is held back.
    likely, most = options.runs * 2, options.runs * (1 + edited_skills)
    cases = len(case_file.cases)
    longest = max((case.prompt for case in case_file.cases), key=len)
    for host in hosts:
        each = options.estimate(host, collection, longest)
        yield Demand(
            provider=host.info, each=each, least=0, likely=likely * cases, most=most * cases
        )
    if grader:
        sentences = case_file.sentences * len(hosts)
        yield Demand(
            provider=grader.info,
            each=grading.estimate(),
            least=0,
            likely=likely * sentences,
            most=most * sentences * GRADER_TRIES,
            is_run=False,
        )


def check_arms(
    spec: RunSpec, original: Collection, edited: Collection, skill: str, case_file: CaseFile
) -> list[ArmSetup]:
    before = with_shared_files(in_company(original, skill), case_file.path)
    after = with_shared_files(in_company(edited, skill), case_file.path)
    project = project_files(spec, before, [case_file.path])
    return [
        set_up("with_change", after, after.file, project, inline=False),
        set_up("old_version", before, before.file, project, inline=False),
    ]


def check_results(skill: str, runs: Sequence[CaseRun]) -> BehaviorCheck:
    evidence, objections = [], []
    for host in dict.fromkeys(run.host for run in runs):
        own = [run for run in runs if run.host == host]
        old, new = split_arms(own)
        evidence.append(
            BehaviorEvidence(
                host=host,
                difference=_difference(own),
                runs=len(own),
                unanswered_before=sum(not run.answered for run in old),
                unanswered_after=sum(not run.answered for run in new),
            )
        )
        objections.append(_objection(host, own))
    return BehaviorCheck(
        skill=skill,
        held_back=next(filter(None, objections), None),
        cases=len({run.case for run in runs}),
        evidence=tuple(evidence),
    )


def _objection(host: str, runs: Sequence[CaseRun]) -> str | None:
    found = _difference(runs)
    if found and found.verdict == "worse":
        return f"it makes the results of the behavior cases worse on {host}: {in_words(found)}"
    if never := never_graded(split_arms(runs)[1]):
        run, grade = never
        return f"with it, behavior case {run.case} gave no answer on {host} ({grade.evidence})"
    worst = _difference(at_worst(runs))
    if found is None or worst is None:
        return f"none of its behavior assertions could be graded on {host}"
    if worst.verdict == "worse":
        return f"the behavior runs that gave no answer on {host} could hide worse results"
    return None


def _difference(runs: Sequence[CaseRun]) -> Difference | None:
    old, new = split_arms(runs)
    return compare_runs(old, new, "result") or compare_runs(old, new)
