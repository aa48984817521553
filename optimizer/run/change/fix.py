"""Look for texts with which a change that fails `--gate no-worse` would pass it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from optimizer.change.confirm import LIKELY, Suspect, confirm
from optimizer.change.difference import ShownDifference
from optimizer.change.judge import FALSE_ALARMS, Judge
from optimizer.change.labels import skills_of
from optimizer.change.selection import Selection
from optimizer.change.versions import Version, Versions
from optimizer.core.collection import Candidate, Slot
from optimizer.core.query import Query
from optimizer.core.spec import RunSpec
from optimizer.measure.scores import QueryScore
from optimizer.measure.together import together
from optimizer.rewrite.brief import Brief, EarlierText, Miss, Pass, choose_edit
from optimizer.search.char_budget import DESCRIPTION_KINDS, objection, pins_in, slot_limits
from optimizer.search.writer import Writer

REWRITES = 3
"""For each skill at fault."""
MOST_PROBED = 10
"""Queries on which a rewrite is tried, twice at most, before the best one meets the gate."""


class Fix(NamedTuple):
    texts: Candidate = {}
    refusal: str = ""
    """Why there are none, as a clause."""


@dataclass
class _Case:
    """One description at fault."""

    slot: Slot
    suspects: list[Suspect] = field(default_factory=list)


class Fixer:
    def __init__(self, judge: Judge, writer: Writer, spec: RunSpec) -> None:
        self._judge, self._writer, self._spec = judge, writer, spec
        self._evaluator, self._today = judge.evaluator, judge.versions.new.pooled()

    async def run(self, selection: Selection) -> Fix:
        cases, collection = dict[str, _Case](), self._evaluator.collection
        slots = {slot.skill: slot for slot in collection.slots if slot.kind in DESCRIPTION_KINDS}
        for charge in self._judge.failing:
            was = self._judge.difference.old.by_name.get(charge.skill)
            if charge.skill not in slots or (was and was.description == slots[charge.skill].text):
                return Fix(refusal=f"what changed in {charge.skill} is not a description")
            case = cases.setdefault(charge.skill, _Case(slots[charge.skill]))
            case.suspects += charge.standing
        texts: dict[str, str] = {}
        for case in cases.values():
            found = await self._rewrite(case, texts)
            if not found.texts:
                return found
            texts |= found.texts
        refusal = await self._objection(texts, selection)
        return Fix(refusal=refusal) if refusal else Fix(texts)

    async def _rewrite(self, case: _Case, others: Candidate) -> Fix:
        """The text that mends the most of the skill's queries."""
        slot, probed = case.slot, case.suspects[:MOST_PROBED]
        limit = slot_limits(self._evaluator.collection, self._spec, [slot])[slot.id]
        best, left, attempts = slot.text, probed, self._baseline_text(case)
        refusal = f"no rewrite of {slot.skill} mended its queries"
        for number in range(REWRITES):
            brief = self._brief(slot, best, left, attempts, limit)
            digest = self._judge.difference.old.digest, self._evaluator.collection.digest
            rewrite, _ = await self._writer.write_audited(brief, "fix", digest, number)
            problem = rewrite.text and objection(slot, rewrite.text, limit, self._spec)
            if rewrite.text is None or problem:
                refusal = f"the rewrite of {slot.skill} was unusable: {problem or rewrite.reason}"
                continue
            failing = await self._still_wrong({**others, slot.id: rewrite.text}, probed)
            attempts.append(
                EarlierText(
                    text=rewrite.text,
                    fixed=_shown([one for one in probed if one not in failing]),
                    still_missed=_shown(failing),
                )
            )
            if len(failing) < len(left):
                best, left = rewrite.text, failing
            if not left:
                break
        return Fix(refusal=refusal) if best == slot.text else Fix({slot.id: best})

    def _baseline_text(self, case: _Case) -> list[EarlierText]:
        difference = self._judge.difference
        earlier = (difference.old.by_name[name] for name in difference.forerunners(case.slot.skill))
        return [EarlierText(text=old.description, fixed=_shown(case.suspects)) for old in earlier]

    def _brief(
        self,
        slot: Slot,
        parent: str,
        wrong: Sequence[Suspect],
        attempts: Sequence[EarlierText],
        limit: int,
    ) -> Brief:
        collection = self._evaluator.collection
        misses = tuple(_miss(slot.skill, one) for one in wrong if _may_show(one.found.after.query))
        passes = tuple(
            Pass(query=score.query.text, should_trigger=bool(score.query.expected))
            for score in self._passing(slot.skill)
            if _may_show(score.query)
        )
        return Brief(
            skill=collection.by_name[slot.skill],
            slot=slot,
            parent=parent,
            edit=choose_edit(misses, attempts),
            max_chars=limit,
            misses=misses,
            passes=passes,
            training=(*(miss.query for miss in misses), *(one.query for one in passes)),
            neighbours=tuple(skill for skill in collection.skills if skill.name != slot.skill),
            attempts=tuple(attempts),
            pins=pins_in(slot.text, self._spec),
        )

    def _passing(self, skill: str) -> list[QueryScore]:
        return [s for s in self._today.values() if s.passed and skill in skills_of(s.query)]

    def _version(self, texts: Candidate) -> Version:
        variant = self._evaluator.variant(texts, "fix")
        return Version(self._evaluator, variant, self._judge.labels.wanted)

    async def _still_wrong(self, texts: Candidate, suspects: Sequence[Suspect]) -> list[Suspect]:
        version = self._version(texts)

        async def is_wrong(suspect: Suspect) -> bool:
            for phase in ("probe-1", "probe-2"):
                score = await version.run(
                    suspect.found.after.host, suspect.found.after.query, phase
                )
                if score.answered and not suspect.is_bad(score, score.answered[0]):
                    return False
            return True

        wrong = await together(map(is_wrong, suspects))
        return [suspect for suspect, is_so in zip(suspects, wrong, strict=True) if is_so]

    async def _objection(self, texts: Candidate, selection: Selection) -> str:
        """A fix must beat the change on fresh runs, pass the gate, and keep a new skill loading."""
        judge, fixed = self._judge, self._version(texts)
        for charge in judge.failing:
            suspects = [Suspect(suspect.found, LIKELY) for suspect in charge.standing]
            if await confirm(Versions(fixed, judge.versions.new), suspects, FALSE_ALARMS) is None:
                return f"fresh runs did not confirm the rewrite of {charge.skill}"
        difference = ShownDifference(
            judge.difference.old, fixed.variant.collection, judge.difference.renames
        )
        variants = judge.versions.old.variant, fixed.variant
        again = Judge(self._evaluator, variants, difference, judge.labels, judge.asked)
        run = {query_id for _, query_id in self._today}
        followed = [query for query in selection.unasked if query.id in run]
        await again.run(selection._replace(others=[*selection.others, *followed]))
        if again.failing or again.unanswered:
            return "the best rewrite would still fail the gate"
        after = again.versions.new.pooled()
        for skill in judge.difference.added.intersection(charge.skill for charge in judge.failing):
            kept = [after[s.cell].passed for s in self._passing(skill) if s.query.expected]
            if 2 * kept.count(True) < len(kept):
                return f"with the best rewrite, {skill} no longer loads on its own queries"
        return ""


def _miss(skill: str, suspect: Suspect) -> Miss:
    query, runs = suspect.found.after.query, suspect.found.after.answered
    if skill not in query.expected:
        return Miss(query=query.text, should_trigger=False, cause="false_trigger")
    rival = next((name for name in runs[0].loaded if name not in query.expected), None)
    cause = "taken_by_other" if rival else "answered_unaided"
    return Miss(query=query.text, should_trigger=True, cause=cause, rival=rival)


def _may_show(query: Query) -> bool:
    return query.split in (None, "train")


def _shown(suspects: Sequence[Suspect]) -> tuple[str, ...]:
    queries = (suspect.found.after.query for suspect in suspects)
    return tuple(query.text for query in queries if _may_show(query))
