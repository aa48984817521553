"""Say why a search has no leader, from what was measured."""

from collections.abc import Mapping, Sequence

from optimizer.measure.controls import ignores_wording
from optimizer.measure.scores import QueryScore, Scores
from optimizer.search.outcome import ROUTER_DRAFT, Attempt, Refusal, Remarks
from optimizer.search.skill_search import SkillSearch


def why_no_leader(searches: Sequence[SkillSearch], attempts: Sequence[Attempt]) -> Refusal:
    measured = [attempt for attempt in attempts if attempt.status != "rejected"]
    if any(attempt.status == "blocked" for attempt in measured):
        return Refusal("theft")
    if not any(search.can_be_won for search in searches):
        return Refusal(searches[-1].nothing_to_gain if searches else "nothing_to_win")
    if measured:
        return Refusal("no_gain")
    return Refusal("no_usable_candidate" if attempts else "no_candidate")


def overfitter(search: SkillSearch, attempts: Sequence[Attempt]) -> Attempt | None:
    """The best of the candidates that fixed training queries and gained nothing on validation."""
    if search.deciding == "train" or search.subject.leads_to:
        return None
    if any(attempt.status == "leader" for attempt in attempts):
        return None
    beaten = [one for one in attempts if one.probe_gain > 0 and one.status == "beaten"]
    return max(beaten, key=lambda attempt: attempt.probe_gain, default=None)


def on_overfitting(search: SkillSearch, attempt: Attempt) -> Remarks:
    fixes = f"The text {attempt.id} fixes training queries, which a rewriter sees,"
    if search.can_be_won:
        return Remarks(notes=(f"{fixes} and no others: it overfits them.",))
    note = (
        f"{fixes} but the others all pass already, so nothing shows whether it helps or only "
        "overfits. Add harder queries."
    )
    return Remarks(notes=(note,))


def on_router_draft(search: SkillSearch, attempt: Attempt, scores: Scores) -> Remarks:
    assert attempt.origin == ROUTER_DRAFT
    with_it = sum(bool(score.passed) for score in scores.values())
    without = sum(bool(score.passed) for score in search.before.values())
    note = (
        f"Of {len(search.before)} queries, {with_it} pass with the drafted router "
        f"{search.skill} and {without} without it."
    )
    if attempt.status != "leader":
        note += " That is no gain, so it is only offered, in unconfirmed.diff."
    return Remarks(notes=(note,))


async def on_wording_without_effect(
    host: str, searches: Sequence[SkillSearch], tried: Mapping[str, Sequence[QueryScore]]
) -> Remarks:
    """Warn if no candidate moved any query, unless a control shows that wording does matter.

    `tried` has each skill's candidates' scores.
    """
    pairs = [
        (search.before[score.cell], score)
        for search in searches
        for score in tried[search.skill]
        if score.host == host and score.answered
    ]
    if any(was.passed != now.passed for was, now in pairs):
        return Remarks()
    sign = "no new text changed the outcome of any query" if pairs else None
    for search in searches:
        passing = [score for score in search.before.values() if score.host == host and score.passed]
        if loading := [score for score in passing if search.skill in score.query.expected]:
            if not await ignores_wording(search.evaluator, host, search.skill, loading):
                return Remarks()
            sign = f"{search.skill} loaded just the same with a meaningless description"
            break
    if sign is None:
        return Remarks()
    warning = (
        f"Wording seems to have no effect on {host}: {sign}. It may be choosing by name alone."
    )
    return Remarks(warnings=(warning,))
