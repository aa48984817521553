"""Run a query on two versions of the skills, and keep all the runs of each."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field

from optimizer.change.labels import Heirs, names_today
from optimizer.core.base import fingerprint
from optimizer.core.collection import Candidate, Slot
from optimizer.core.query import Query
from optimizer.measure.evaluator import SEARCH, Evaluator, Variant
from optimizer.measure.scores import Cell, QueryScore, Scores
from optimizer.measure.theft import Wanted
from optimizer.measure.together import together
from optimizer.skills.edit import with_candidate

_LONGEST_JITTERED = 1016  # of 1,024


class Version:
    """With `heirs`, its loads are judged under today's names."""

    def __init__(
        self, evaluator: Evaluator, variant: Variant, wanted: Wanted, heirs: Heirs | None = None
    ) -> None:
        self.evaluator, self.variant, self._wanted = evaluator, variant, wanted
        self._heirs = {old: now for old, now in (heirs or {}).items() if now != {old}}
        self._scores: Mapping[Cell, dict[str, QueryScore]] = defaultdict(dict)

    async def run(self, host: str, query: Query, phase: str = SEARCH) -> QueryScore:
        """One run. Asked again in the same phase, it is the same run."""
        score = await self.evaluator.sample(host, self.variant, query, 1, phase)
        if self._heirs:
            wanted = self._wanted[query.text] | query.expected
            runs = [
                run.model_copy(update={"loaded": names_today(run.loaded, self._heirs, wanted)})
                for run in score.answered
            ]
            score = self.evaluator.rule.score(host, query, runs, score.errors)
        self._scores[score.cell][phase] = score
        return score

    def with_texts(self, texts: Candidate) -> "Version":
        collection = with_candidate(self.variant.collection, texts)
        variant = Variant(f"{self.variant.label}, punctuated", collection)
        return Version(self.evaluator, variant, self._wanted, self._heirs)

    async def run_all(self, cells: Iterable[tuple[str, Query]]) -> Scores:
        found = await together(self.run(host, query) for host, query in cells)
        return {score.cell: score for score in found}

    def pooled(self) -> Scores:
        """Each query's score over all its runs."""
        found = {}
        for cell, by_phase in self._scores.items():
            if scores := list(by_phase.values()):
                runs = [run for score in scores for run in score.answered]
                errors = [run for score in scores for run in score.errors]
                found[cell] = self.evaluator.rule.score(cell[0], scores[0].query, runs, errors)
        return found


@dataclass(frozen=True)
class Versions:
    old: Version
    new: Version

    @property
    def swapped(self) -> "Versions":
        return Versions(self.new, self.old)

    async def rerun(self, host: str, query: Query, number: int) -> list[QueryScore]:
        """A fresh run of each. Stored ones are reused only as the pair that they were made as."""
        agent, both = self.new.evaluator.hosts[host], (self.old, self.new)
        pair = fingerprint([version.variant.digest(agent) for version in both])
        phase = f"recheck-{pair[:16]}-{number}"
        return await together(version.run(host, query, phase) for version in both)


@dataclass(frozen=True)
class Jittered(Versions):
    """Each pair of runs ends the descriptions of `skills` with other, meaningless punctuation.

    A model can answer one text alike every time, and otherwise for any other text whatever it
    says. Plain repeats would take that noise for a loss.
    """

    skills: Set[str]
    _pairs: dict[int, Versions] = field(default_factory=dict)

    @property
    def is_possible(self) -> bool:
        """An agent may cut or refuse a text that the punctuation makes too long."""
        slots = [*self._slots(self.old), *self._slots(self.new)]
        return bool(self._slots(self.new)) and all(len(s.text) <= _LONGEST_JITTERED for s in slots)

    async def rerun(self, host: str, query: Query, number: int) -> list[QueryScore]:
        if number not in self._pairs:
            marks = f"{number:b}".replace("1", ".").replace("0", "-")
            old, new = (
                version.with_texts({s.id: f"{s.text} {marks}" for s in self._slots(version)})
                for version in (self.old, self.new)
            )
            self._pairs[number] = Versions(old, new)
        return await self._pairs[number].rerun(host, query, number)

    def _slots(self, version: Version) -> list[Slot]:
        slots = version.variant.collection.slots
        return [s for s in slots if s.skill in self.skills and s.kind in ("description", "agent")]
