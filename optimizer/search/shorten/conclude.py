"""The outcome of a shortening, joined to that of the search which came before it."""

from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from typing import NamedTuple

from optimizer.core.collection import Candidate, Slot
from optimizer.core.result import OverLimit
from optimizer.core.spec import RunSpec
from optimizer.measure.scores import Scores
from optimizer.search.char_budget import longest_description
from optimizer.search.outcome import (
    AUTHOR,
    Attempt,
    Evidence,
    Refusal,
    Remarks,
    SearchOutcome,
    leaders_among,
    merged,
)
from optimizer.search.shorten.goal import Goal
from optimizer.search.shorten.harm import Comparer
from optimizer.search.shorten.texts import Written

_NOT_REPEATED = (
    "The queries listed as lost did not stay lost on fresh runs of both texts, or failed only on "
    "the proxy."
)


class Losing(NamedTuple):
    """A text that was not kept."""

    text: str
    lost: tuple[str, ...]
    checks_passed: int

    @property
    def rank(self) -> tuple[int, int]:
        """The lowest did the least harm."""
        return -self.checks_passed, len(self.lost)


@dataclass(frozen=True)
class Cuts:
    """All by slot."""

    texts: Candidate
    """Those that passed every check."""
    written: Mapping[tuple[str, str], Written]
    sealed: Set[str]
    """Those that sealed queries confirm."""
    losing: Mapping[str, Losing]
    why_none: Mapping[str, str]
    held_back: Mapping[str, str]
    remarks: Remarks


def conclude(tuned: SearchOutcome, cuts: Cuts, goal: Goal, comparer: Comparer) -> SearchOutcome:
    """A shared budget is met whole or not at all. Each cut to the limit stands by itself."""
    fit = goal.fit_with(cuts.texts)
    is_made = bool(cuts.texts) and (fit is None or fit.fits)
    proposed = is_made or tuned.proposed
    # Where nothing harmless fits, the author is still shown the text that costs least.
    costly = {
        slot.id: cuts.losing[slot.id].text
        for slot in (goal.slots if fit is None else ())
        if slot.id in cuts.losing and slot.id not in cuts.texts
    }
    ours = [
        replace(_attempt(slot, texts[slot.id], cuts, goal), set_aside=set_aside)
        for texts, set_aside in ((cuts.texts, False), (costly, proposed))
        for slot in goal.slots
        if slot.id in texts
    ]
    earlier = list(_superseded(tuned, {*cuts.texts, *costly}, is_made=is_made))
    after, evidence, remarks = tuned.after, tuned.evidence, tuned.remarks + cuts.remarks
    if tuned.proposed:
        after = after | _scores(comparer, cuts.texts)
    elif ours:
        after = {} if leaders_among(earlier) else _scores(comparer, cuts.texts or costly)
        evidence = Evidence(before=evidence.before, unseen=cuts.sealed >= cuts.texts.keys())
        if is_made and _shows_a_loss(comparer, after):
            remarks += Remarks(notes=(_NOT_REPEATED,))
    return replace(
        tuned,
        attempts=(*earlier, *ours),
        proposed=proposed,
        refusal=None if proposed else Refusal("no_fit", _obstacle(cuts, goal)),
        after=after,
        evidence=evidence,
        fit=fit,
        over_limit=tuple(_over_limit(s, cuts, goal, is_made=is_made) for s in goal.too_long),
        remarks=remarks,
    )


def with_rewrites_that_fit(
    outcome: SearchOutcome, too_long: Sequence[Slot], spec: RunSpec
) -> SearchOutcome:
    """Also list the long descriptions that a rewrite replaces, or that the run did not reach."""
    listed = {found.skill for found in outcome.over_limit}
    texts = merged(outcome.leaders) if outcome.proposed else {}
    rest = (
        OverLimit(
            skill=slot.skill,
            limit=longest_description(spec),
            before=len(slot.text),
            after=len(texts[slot.id]) if slot.id in texts else None,
        )
        for slot in too_long
        if slot.skill not in listed
    )
    return replace(outcome, over_limit=(*outcome.over_limit, *rest))


def _attempt(slot: Slot, text: str, cuts: Cuts, goal: Goal) -> Attempt:
    _, origin, audited = cuts.written.get((slot.id, text), Written(text, AUTHOR))
    return Attempt(
        f"{slot.skill}/shorter",
        slot.skill,
        origin,
        {slot.id: text},
        status="leader",
        audited=audited,
        is_cut=True,
        measured=bool(goal.subjects[slot.skill].queries)
        or slot.id in cuts.sealed
        or slot.id in cuts.losing,
    )


def _superseded(tuned: SearchOutcome, cut: Set[str], *, is_made: bool) -> Iterable[Attempt]:
    """The search's attempts. Its unconfirmed leaders must not be proposed along with the cuts."""
    for attempt in tuned.attempts:
        if attempt.status != "leader" or (tuned.proposed and not attempt.set_aside):
            yield attempt
        elif not cut.isdisjoint(attempt.texts):
            yield replace(attempt, set_aside=False).ended("beaten", "was not shown to gain")
        else:
            yield replace(attempt, set_aside=attempt.set_aside or is_made)


def _scores(comparer: Comparer, texts: Candidate) -> Scores:
    """On the author's queries. Drafted ones are reported apart."""
    scores = comparer.evaluator.scores(comparer.new(texts)) if texts else {}
    return {cell: score for cell, score in scores.items() if score.query.text in comparer.wanted}


def _shows_a_loss(comparer: Comparer, after: Scores) -> bool:
    before = comparer.evaluator.scores(comparer.old)
    return any(now.passed is False and c in before and before[c].passed for c, now in after.items())


def _over_limit(slot: Slot, cuts: Cuts, goal: Goal, *, is_made: bool) -> OverLimit:
    found = OverLimit(skill=slot.skill, limit=goal.most, before=len(slot.text))
    update: dict[str, object]
    if slot.id in cuts.texts:
        update = {"after": len(cuts.texts[slot.id]) if is_made else None}
    elif slot.id in cuts.held_back:
        update = {"obstacle": "held_back", "detail": cuts.held_back[slot.id]}
    elif slot.id in cuts.losing:
        update = {"obstacle": "loses", "lost": cuts.losing[slot.id].lost}
    elif any(slot.id == written for written, _ in cuts.written):
        update = {"obstacle": "held_back", "detail": "it could not be checked beside the others"}
    else:
        update = {"obstacle": "no_text", "detail": cuts.why_none.get(slot.id, "")}
    return found.model_copy(update=update)


def _obstacle(cuts: Cuts, goal: Goal) -> str:
    fit = goal.fit_with(cuts.texts)
    found = "each shorter text loses a query" if cuts.losing else "no shorter text was found"
    if fit is None:
        return found
    if not cuts.texts:
        return (
            f"the descriptions have {fit.before:,} characters against a budget of "
            f"{fit.budget:,}, and {found}"
        )
    obstacle = "losing a query" if cuts.losing else "a rewriter that can cut deeper"
    return (
        f"it cannot fit {fit.budget:,} characters without {obstacle}; the closest it gets is "
        f"{fit.after:,}, from {fit.before:,}"
    )
