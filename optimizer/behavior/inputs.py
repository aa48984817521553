"""Read all that an evaluation needs, and refuse what cannot work, before anything is spent."""

from dataclasses import dataclass
from pathlib import Path

from optimizer.behavior.arms import ArmSetup, refuse_exposure, set_up_arms
from optimizer.behavior.cases import CaseFile, read_cases
from optimizer.behavior.gate import is_gated
from optimizer.behavior.iterations import History, read_history
from optimizer.behavior.options import NOT_ON_LOCAL, require_gradable
from optimizer.behavior.subject import BehaviorSubject
from optimizer.core.errors import InputError
from optimizer.core.spec import RunSpec, parse_spec


@dataclass(frozen=True)
class BehaviorInputs:
    subject: BehaviorSubject
    case_file: CaseFile
    change: ArmSetup
    baseline: ArmSetup
    history: History


def read_behavior_inputs(
    spec: RunSpec, subject: BehaviorSubject, out: Path, scratch: Path
) -> BehaviorInputs:
    """`out` holds the earlier iterations. A version from git is written below `scratch`."""
    cases_file = (spec.cases or subject.require_cases()).absolute()
    case_file = read_cases(cases_file, subject.folder)
    refuse_exposure(subject, cases_file, spec.state)
    if any(parse_spec(host).kind == "local" for host in spec.hosts):
        raise InputError(NOT_ON_LOCAL)
    if is_gated(spec):
        require_gradable(spec, case_file, "a gate")
    history = read_history(out, subject.name, case_file.cases)
    change, baseline = set_up_arms(spec, subject, cases_file, scratch)
    return BehaviorInputs(subject, case_file, change, baseline, history)
