"""Find what a change made worse: run each query once, then confirm what seems to have moved."""

from collections import Counter
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass, field
from typing import Literal

from optimizer.change.confirm import (
    LIKELY,
    MOST_FURTHER_PAIRS,
    MOST_PAIRS,
    UNLIKELY,
    Suspect,
    confirm,
)
from optimizer.change.difference import ShownDifference
from optimizer.change.labels import Labels, owner_of, skills_of
from optimizer.change.selection import Selection
from optimizer.change.versions import Jittered, Version, Versions
from optimizer.core.query import Query
from optimizer.measure.controls import require_signal
from optimizer.measure.evaluator import Evaluator, Variant
from optimizer.measure.regressions import Regression, blame, find_regression
from optimizer.measure.scores import QueryScore, Scores, require_answers
from optimizer.measure.sequential import Moves
from optimizer.measure.theft import takers
from optimizer.measure.together import together

FALSE_ALARMS = 0.05
"""The most that noise alone fails a change, over all skills and hosts together."""
MOST_FOLLOWED = 30
"""Further queries that are run of the neighbours that a confirmed fault has hit."""
RUNS_TO_CONFIRM = 2 * (2 * MOST_PAIRS + 3 * MOST_FURTHER_PAIRS)
"""The most for one changed skill on one host."""
_FEWEST_DRAFTED = 2  # some drafted labels are wrong, so one lost draft shows nothing


@dataclass
class Charge:
    """All that seems worse on one host because of one changed skill."""

    host: str
    skill: str
    kind: Literal["loses", "takes"]
    suspects: list[Suspect] = field(default_factory=list)
    proof: Moves | None = None
    gains: list[Suspect] = field(default_factory=list)
    """Where it lost queries, the confirmed gains that make up for them."""

    @property
    def standing(self) -> list[Suspect]:
        return [suspect for suspect in self.suspects if suspect.stands]

    @property
    def fails(self) -> bool:
        return self.proof is not None and not self.gains and _are_enough(self.standing)


class Judge:
    """`asked` are the skills that the gate answers for. After a stop it holds what is known."""

    def __init__(
        self,
        evaluator: Evaluator,
        variants: tuple[Variant, Variant],
        difference: ShownDifference,
        labels: Labels,
        asked: Set[str],
    ) -> None:
        self.evaluator, self.difference, self.labels = evaluator, difference, labels
        self.asked = asked
        old, new = variants
        self.versions = Versions(
            Version(evaluator, old, labels.wanted, difference.heirs),
            Version(evaluator, new, labels.wanted),
        )
        self.charges: dict[tuple[str, str, str], Charge] = {}
        self._before: Scores = {}
        self._after: Scores = {}
        self._for_theft_only: set[str] = set()

    @property
    def failing(self) -> list[Charge]:
        return [charge for charge in self.charges.values() if charge.fails]

    @property
    def unanswered(self) -> list[QueryScore]:
        """The queries whose missing answers could have failed the gate."""
        found = []
        for cell, after in self._after.items():
            before = self._before.get(cell)
            if after.answered:
                if before and not before.answered and self._looks_wrong(after):
                    found.append(after)
            elif self.can_get_worse(after.query) and not (before and before.passed is False):
                found.append(after)
        undecided = (charge for charge in self.charges.values() if charge.proof is None)
        return found + [s.found.after for c in undecided for s in c.suspects if s.is_unanswered]

    async def run(self, selection: Selection) -> None:
        self.evaluator.runner.expect(len(selection.own) + len(selection.others))
        self._for_theft_only = {query.id for query in selection.far}
        await self._screen(selection.own, selection.others)
        require_answers(self._after.values())
        await self._require_signal()
        charges = [charge for charge in self.charges.values() if _are_enough(charge.suspects)]
        weights = [sum(suspect.credit**2 for suspect in charge.suspects) for charge in charges]
        await together(
            self._try(charge, FALSE_ALARMS * weight / sum(weights))
            for charge, weight in zip(charges, weights, strict=True)
        )

    async def follow_up(self, selection: Selection) -> None:
        """Run more queries of the neighbours that were hit hardest, to show how far it goes."""
        hits = Counter(
            owner_of(suspect.found.after.query)
            for charge in self.failing
            for suspect in charge.standing
        )
        more = [query for query in selection.unasked if query.expected and hits[owner_of(query)]]
        more.sort(key=lambda query: (-hits[owner_of(query)], owner_of(query)))
        tried = [query for query in selection.others if hits[owner_of(query)]]
        await self._screen([*tried[:MOST_FOLLOWED], *more[:MOST_FOLLOWED]], ())

    async def _screen(self, compared: Sequence[Query], others: Sequence[Query]) -> None:
        """The others are run on the baseline only if they go wrong now."""
        hosts, old, new = self.evaluator.deciding_hosts, self.versions.old, self.versions.new
        after = await new.run_all((host, q) for q in (*compared, *others) for host in hosts)
        unseen = {cell: score for cell, score in after.items() if cell not in self._after}
        self._after |= after
        ids = {query.id for query in compared}
        self._before |= await old.run_all(
            (score.host, score.query)
            for score in after.values()
            if self.can_get_worse(score.query)
            and (score.query.id in ids or self._looks_wrong(score))
        )
        for cell, score in unseen.items():
            if cell in self._before and (found := self._regression(self._before[cell], score)):
                self._suspect(found)

    def can_get_worse(self, query: Query) -> bool:
        if not self.difference.old.skills:
            return False
        named = skills_of(query)
        return not named or not named <= self.difference.added

    def _looks_wrong(self, score: QueryScore) -> bool:
        found = takers(self.evaluator.rule, score, self.labels.wanted)
        is_miss = not score.passed and score.query.id not in self._for_theft_only
        return is_miss or not found.isdisjoint(self.difference.touched)

    def _regression(self, before: QueryScore, after: QueryScore) -> Regression | None:
        watched = self.difference.touched.keys()
        return find_regression(self.evaluator.rule, before, after, self.labels.wanted, watched)

    def _causes(self, found: Regression) -> set[str]:
        texts = {name: text.after for name, text in self.difference.touched.items()}
        return blame(self.evaluator.rule, found, texts, self.difference.as_slots)

    def _suspect(self, found: Regression) -> None:
        host, query = found.after.host, found.after.query
        is_likely = bool(found.intruders or skills_of(query) & self.difference.touched.keys())
        for cause in sorted(self._causes(found)):
            if cause not in self.asked and not skills_of(query) & self.asked:
                continue
            if (
                cause in self.difference.added
                and not query.expected
                and query.id in self.labels.added
            ):
                continue  # a near-miss that came with the new skill has no earlier outcome
            kind: Literal["loses", "takes"] = "takes" if found.intruders else "loses"
            skill = self.difference.editor_of(cause)
            charge = self.charges.setdefault((host, skill, kind), Charge(host, skill, kind))
            if all(one.found.after.query.text != query.text for one in charge.suspects):
                own = Regression(found.before, found.after, found.intruders & {cause})
                charge.suspects.append(Suspect(own, LIKELY if is_likely else UNLIKELY))

    async def _try(self, charge: Charge, level: float) -> None:
        proof = await confirm(self.versions, charge.suspects, level)
        if proof is None:
            return
        if charge.kind == "loses":
            charge.gains = await self._gains_that_make_up(charge)
        is_steady = 0 < proof.compared == proof.gains
        if charge.gains or not is_steady or await self._is_in_the_wording(charge, level):
            charge.proof = proof

    async def _is_in_the_wording(self, charge: Charge, level: float) -> bool:
        """Any edit turns a few close calls. A small loss must outlast a trivial edit of both."""
        own = [
            score.query
            for score in self._before.values()
            if score.host == charge.host and score.passed and charge.skill in score.query.expected
        ]
        lost = sum(suspect.found.after.query in own for suspect in charge.standing)
        is_large = lost >= max(2, len(own) / 2)
        skills = {charge.skill, *self.difference.forerunners(charge.skill)}
        versions = Jittered(self.versions.old, self.versions.new, skills)
        if is_large or not versions.is_possible:
            return True
        suspects = [Suspect(suspect.found, 2 * LIKELY) for suspect in charge.standing]
        proof = await confirm(versions, suspects, level, MOST_FURTHER_PAIRS)
        return proof is not None or any(suspect.is_unanswered for suspect in suspects)

    async def _gains_that_make_up(self, charge: Charge) -> list[Suspect]:
        gains = self._gains(charge)
        if not _make_up_for(gains, charge.standing):
            return []
        proof = await confirm(self.versions.swapped, gains, FALSE_ALARMS, MOST_FURTHER_PAIRS)
        gains = [gain for gain in gains if gain.stands]
        return gains if proof is not None and _make_up_for(gains, charge.standing) else []

    def _gains(self, charge: Charge) -> list[Suspect]:
        """The skill's queries that seem to have got better, as losses of the old version."""
        found = {}
        for cell, before in self._before.items():
            after, query = self._after[cell], before.query
            editors = {self.difference.editor_of(name) for name in skills_of(query)}
            counts = query.id not in self.labels.added and query.id not in self.labels.dropped
            is_gain = after.passed and before.passed is False
            if is_gain and counts and cell[0] == charge.host and charge.skill in editors:
                found[query.text] = Suspect(Regression(after, before, frozenset()), LIKELY)
        return list(found.values())

    async def _require_signal(self) -> None:
        """A host that loads nothing for either version would pass any change."""
        scores = [*self._before.values(), *self._after.values()]
        loading = {score.host for score in scores if any(run.loaded for run in score.answered)}
        if self.versions.new.variant is self.evaluator.original:
            positives = {cell: s for cell, s in self._after.items() if s.query.expected}
            for host in self.evaluator.deciding_hosts:
                if host not in loading:
                    await require_signal(self.evaluator, host, positives)


def _are_enough(suspects: Iterable[Suspect]) -> bool:
    labellers = [suspect.found.after.query.labelled_by for suspect in suspects]
    return "author" in labellers or len(labellers) >= _FEWEST_DRAFTED


def _make_up_for(gains: Sequence[Suspect], losses: Sequence[Suspect]) -> bool:
    """One for one. But a text that says nothing also passes every near-miss, so those make up for
    just one query that no longer loads the skill."""

    def positives(suspects: Sequence[Suspect]) -> int:
        return sum(bool(suspect.found.after.query.expected) for suspect in suspects)

    return len(gains) >= max(1, len(losses)) and positives(gains) >= positives(losses) - 1
