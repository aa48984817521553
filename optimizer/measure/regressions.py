"""Whether edits made a query worse, whether that is more than noise, and which edit did it."""

from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass

from optimizer.core.collection import Candidate, Slot
from optimizer.core.text import long_words
from optimizer.measure.evaluator import Evaluator, Variant
from optimizer.measure.scores import PassRule, QueryScore
from optimizer.measure.theft import Wanted, takers
from optimizer.measure.together import together

RECHECK_LOOKS = (2, 3, 5)
"""Fresh runs of each text at which a regression is looked at again."""
MOST_RECHECKS = 5
"""Queries that are rechecked before one edit is cleared."""
_CLEAR_LEAD = 3  # a query that passes half its runs shows it by chance about 1 time in 20


@dataclass(frozen=True)
class Regression:
    """A query that was lost, or on which a skill newly loads against the labels."""

    before: QueryScore
    after: QueryScore
    intruders: frozenset[str]


def find_regression(
    rule: PassRule, before: QueryScore, after: QueryScore, wanted: Wanted, watched: Set[str]
) -> Regression | None:
    """Only the `watched` skills count as intruders."""
    if before.passed is None or after.passed is None:
        return None
    lost = before.passed and not after.passed
    intruders = (takers(rule, after, wanted) - rule.loaders(before)) & watched
    if after.passed or (after.query.expected and not lost):
        intruders -= rule.routers  # a router was only on the way
    if lost or intruders:
        return Regression(before, after, frozenset(intruders))
    return None


async def is_real(evaluator: Evaluator, old: Variant, new: Variant, found: Regression) -> bool:
    """Run both texts afresh, since among hundreds of queries some fail by chance."""
    host, query = found.after.host, found.after.query
    if evaluator.hosts[host].info.proxy:
        return True

    def intruded(score: QueryScore) -> int:
        return sum(not found.intruders.isdisjoint(run.loaded) for run in score.answered)

    for runs in RECHECK_LOOKS:
        before, after = await together(
            evaluator.sample(host, variant, query, runs, "recheck") for variant in (old, new)
        )
        if len(before.answered) < runs or len(after.answered) < runs:
            return True  # errors cannot clear it
        lead = max(len(after.wrong) - len(before.wrong), intruded(after) - intruded(before))
        if lead <= 0 or lead >= _CLEAR_LEAD:
            return lead > 0
    return False


def blame(
    rule: PassRule, found: Regression, edits: Candidate, slots: Mapping[str, Slot]
) -> set[str]:
    """The edited skills most likely to have caused a regression."""
    edited = {slots[slot].skill for slot in edits}
    query = found.after.query
    named = (query.expected | query.forbidden) & edited
    before, after = rule.loaders(found.before), rule.loaders(found.after)
    moved = (before ^ after) & edited
    loaded = ((before | after) - rule.routers) & edited
    for suspects in (found.intruders & edited, moved & named, moved, named, loaded):
        if suspects:
            return set(suspects)
    asked = long_words(query.text)

    def closeness(slot: str) -> tuple[int, int]:
        old, new = long_words(slots[slot].text), long_words(edits[slot])
        return len((old ^ new) & asked), len(new & asked)

    return {slots[max(edits, key=closeness)].skill}


async def real_regressions(
    evaluator: Evaluator,
    edits: Candidate,
    new: Variant,
    suspects: Iterable[Regression],
    old: Variant | None = None,
) -> dict[str, list[Regression]]:
    """Each edited skill that is really at fault, with all the regressions laid to it."""
    by_skill: dict[str, list[Regression]] = {}
    for found in suspects:
        for skill in sorted(blame(evaluator.rule, found, edits, evaluator.collection.slot_by_id)):
            by_skill.setdefault(skill, []).append(found)

    async def any_is_real(own: Sequence[Regression]) -> bool:
        clearest = sorted(own, key=lambda found: (not found.intruders, found.after.right))
        for found in clearest[:MOST_RECHECKS]:
            if await is_real(evaluator, old or evaluator.original, new, found):
                return True
        return False

    verdicts = await together(any_is_real(own) for own in by_skill.values())
    return {
        skill: own for (skill, own), real in zip(by_skill.items(), verdicts, strict=True) if real
    }
