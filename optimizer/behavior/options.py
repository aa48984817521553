"""How cases are run, what that costs, and who grades them."""

from dataclasses import dataclass

from optimizer.behavior.cases import CaseFile
from optimizer.core.backends import spec_forms
from optimizer.core.collection import Collection
from optimizer.core.errors import InputError
from optimizer.core.observation import Estimate
from optimizer.core.spec import RunSpec, parse_spec
from optimizer.hosts.base import Host

MAX_TURNS = 20
NOT_ON_LOCAL = (
    "local only estimates which skill loads, and cannot do a behavior case's work. "
    f"Name a --host that can: {spec_forms(without='local')}."
)
_TRIGGER_RUNS_A_CASE = 5  # a guess: a case reads the body, takes more turns and writes files


@dataclass(frozen=True, kw_only=True)
class CaseOptions:
    runs: int
    allow_shell: bool
    max_turns: int
    priced_turns: int
    """The turns that the hosts' own estimates allow for."""

    def estimate(self, host: Host, collection: Collection, prompt: str) -> Estimate | None:
        trigger = host.estimate(collection, prompt)
        if trigger is None or is_command(host):  # --run-cost is the price of any call
            return trigger
        most = trigger.most * self.max_turns / self.priced_turns
        likely = min(trigger.likely * _TRIGGER_RUNS_A_CASE, most)
        return Estimate(likely=likely, most=most, first_request=trigger.first_request)


def is_command(host: Host) -> bool:
    return host.info.label.startswith("command:")


def grader_spec(spec: RunSpec) -> str | None:
    """`--grader`, or else the first host that is also a model."""
    models = (host for host in spec.hosts if parse_spec(host).kind not in ("command", "local"))
    chosen = spec.grader or next(models, None)
    if chosen == "local":
        capable = spec_forms(without="local")
        raise InputError(f"local cannot grade. Name a --grader that can: {capable}.")
    return None if chosen == "none" else chosen


def require_gradable(spec: RunSpec, case_file: CaseFile, check: str) -> None:
    if not any(case.assertions for case in case_file.cases):
        raise InputError(
            f"{case_file.path}: {check} needs assertions, and there are none. Add some."
        )
    if case_file.sentences and spec.grader is None and grader_spec(spec) is None:
        raise InputError(
            f"{case_file.path}: {check} would pass without grading its sentences. Name a model "
            "with --grader, or rely on the scripted assertions alone with --grader none."
        )
