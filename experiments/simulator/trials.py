"""Run a way of searching on many worlds, and judge what it proposes by their known truth."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from experiments.simulator.author import ScriptedAuthor
from experiments.simulator.situations import Kind, SituationWorld

_ROUNDING = 1e-9


@dataclass(frozen=True)
class Proposal:
    text: str | None
    runs: int
    runs_by_stage: Mapping[str, int] = field(default_factory=dict)


Searcher = Callable[[SituationWorld], Proposal]


@dataclass(frozen=True)
class Figures:
    share: float
    """Of the gain that there is to have."""
    runs: float
    most_runs: int
    false_diffs: float
    """The share of worlds with a diff that gains nothing. It includes `harmful_diffs`."""
    harmful_diffs: float
    runs_by_stage: Mapping[str, float]


def ours(**options: Any) -> Searcher:
    def search(world: SituationWorld) -> Proposal:
        searched = ScriptedAuthor(world).search(**options)
        return Proposal(searched.proposal.get("s0"), searched.runs, searched.runs_by_stage)

    return search


def judge(search: Searcher, kind: Kind, seeds: Iterable[int]) -> Figures:
    gains, available, runs, by_stage = [], 0.0, [], Counter[str]()
    for seed in seeds:
        world = SituationWorld(seed, [kind])
        skill, proposal = world.skills["s0"], search(world)
        if proposal.text not in (None, skill.original):
            gains.append(skill.gain(proposal.text))
        available += skill.available_gain
        runs.append(proposal.runs)
        by_stage.update(proposal.runs_by_stage)
    worlds = len(runs)
    return Figures(
        share=sum(gains) / available if available > _ROUNDING else 0,
        runs=sum(runs) / worlds,
        most_runs=max(runs),
        false_diffs=sum(gain <= _ROUNDING for gain in gains) / worlds,
        harmful_diffs=sum(gain < -_ROUNDING for gain in gains) / worlds,
        runs_by_stage={stage: total / worlds for stage, total in by_stage.items()},
    )
