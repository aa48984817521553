"""What the author should know of an evaluation, beside its result."""

from collections.abc import Iterable, Iterator, Sequence

from optimizer.behavior.inputs import BehaviorInputs
from optimizer.behavior.limits import limits_met
from optimizer.behavior.options import is_command
from optimizer.behavior.records import Case, CaseRun
from optimizer.behavior.scripted import RunOutput
from optimizer.behavior.subject import references
from optimizer.core.backends import AGENTS
from optimizer.hosts.base import Host
from optimizer.hosts.factory import agent_class
from optimizer.report.phrases import count


def before_running(
    inputs: BehaviorInputs, hosts: Sequence[Host], *, allow_shell: bool
) -> Iterator[str]:
    change = inputs.change
    yield from change.collection.warnings
    yield from inputs.case_file.warnings
    if change.digest == inputs.baseline.digest:
        yield f"The baseline is the same as today's {change.subject}."
    if change.target is None:
        return
    has_scripts = any(name.startswith("scripts/") for name in references(inputs.subject.file))
    for host in hosts:
        # A tool that is not on offer is seldom called, so no run would show what was missed.
        if has_scripts and not (allow_shell or _has_shell(host)):
            yield (
                f"{change.target} comes with scripts, and {host.info.label} has no shell to run "
                "them. --allow-shell gives one, on a host with a sandbox for it."
            )
        if all(listed.name != change.target for listed in host.listing(change.collection)):
            yield (
                f"{host.info.label} does not list {change.target}, so its agent cannot find it. "
                "--inline puts the instructions in the prompt."
            )


def after_running(
    cases: Sequence[Case],
    hosts: Sequence[Host],
    runs: Sequence[CaseRun],
    outputs: Iterable[RunOutput],
) -> Iterator[str]:
    yield from limits_met(runs)
    if any(each.type == "tool_used" for case in cases for each in case.assertions):
        for host in filter(is_command, hosts):
            label = host.info.label
            if not any(run.tools for run in runs if run.host == label):
                yield f'{label} reported no tool. Have it print "tools": [names, in order].'
    if omitted := [name for output in outputs for name in output.outputs.omitted]:
        yield (
            f"{count(len(omitted), 'output file')}, such as {omitted[0]}, could not be kept or "
            "searched: links, and files past the limits, are left out."
        )


def _has_shell(host: Host) -> bool:
    kind = host.info.label.partition(":")[0]
    return agent_class(kind).shell == "always" if kind in AGENTS else kind == "command"
