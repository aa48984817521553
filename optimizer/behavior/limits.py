"""Our own limits on a run. What fails under one is not the skill's failure."""

from collections import Counter
from collections.abc import Iterable, Sequence

from optimizer.behavior.records import CaseRun, Grade
from optimizer.core.observation import RunLimit
from optimizer.report.phrases import count

_WORDS: dict[RunLimit, tuple[str, str]] = {
    "turns": ("ran out of turns", "Raise --max-turns."),
    "shell": ("was refused a shell", "--allow-shell gives one, on a host with a sandbox for it."),
    "write": (
        "was refused a write",
        "Only the workspace can be written, less the agent's own folders: bring the project into "
        'it with --workspace or "files", and name a relative path in the prompt.',
    ),
}


def set_aside(grades: Sequence[Grade], limits: Sequence[RunLimit]) -> tuple[Grade, ...] | None:
    """The grades as errors, if the run met a limit and failed. None if they stand."""
    if not limits or not any(g.outcome == "fail" and g.signal != "trigger" for g in grades):
        return None
    evidence = " ".join(f"the agent {_WORDS[limit][0]}. {_WORDS[limit][1]}" for limit in limits)
    # Its passes go too: alone, they would make it look better than a run that was not stopped.
    return tuple(
        Grade(text=grade.text, signal=grade.signal, outcome="error", evidence=evidence)
        if grade.passed is not None and grade.signal != "trigger"
        else grade
        for grade in grades
    )


def limits_met(runs: Iterable[CaseRun]) -> list[str]:
    """A sentence for each limit, with what lifts it."""
    met = Counter(limit for run in runs for limit in run.limits)
    return [
        f"In {count(times, 'run')} the agent {_WORDS[limit][0]}; a failure there is not counted "
        f"against the skill. {_WORDS[limit][1]}"
        for limit, times in met.items()
    ]
