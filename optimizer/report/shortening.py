"""The words for descriptions that were cut to a budget, or that could not be."""

from collections.abc import Iterator, Sequence

from optimizer.core.result import OverLimit, Result
from optimizer.report import tallies
from optimizer.report.phrases import count, named, queries, quoted
from optimizer.report.text import visible_line

_LONGEST_REASON, _MOST_EXPLAINED = 200, 8


def still_too_long(result: Result) -> list[OverLimit]:
    return [found for found in result.over_limit if found.after is None]


def what_was_cut(result: Result) -> str:
    """The headline of a `shorter` verdict, or of a run that could meet no budget."""
    proxy = " on local, a proxy" if result.proxy else ""
    if result.verdict != "shorter":
        if result.fit or not (left := still_too_long(result)):
            return f"Nothing is proposed{proxy}: {result.reason_detail}."
        why = _why(left[0], result) if len(left) == 1 else result.reason_detail
        return f"{_too_long(left)}, and nothing is proposed{proxy}: {why}."
    several = len(result.edits) > 1 or result.fit is not None
    if not any(edit.measured for edit in result.edits):
        harm = f"{'are' if several else 'is'} unmeasured: there are no queries"
    else:
        harm = _harm(result, several=several) + proxy
        harm += "; no agent has confirmed it" if result.proxy else ""
    return f"{_sizes(result)}. {'They' if several else 'It'} {harm}.{what_is_left(result)}"


def what_is_left(result: Result) -> str:
    """A sentence to follow the headline of a proposal that leaves a description too long."""
    return f" {_too_long(left)}." if (left := still_too_long(result)) else ""


def cuts_beside_gains(result: Result) -> str:
    """A sentence to follow the headline of an `improved` verdict."""
    cut = [found for found in result.over_limit if found.after is not None]
    if not cut:
        return what_is_left(result)
    whose = named([found.skill for found in cut])
    return f" The diff brings {whose} within {cut[0].limit:,} characters.{what_is_left(result)}"


def notes_on_limits(result: Result) -> Iterator[str]:
    """What the headline has no room for."""
    left = [found for found in still_too_long(result) if found.obstacle]
    if len(still_too_long(result)) > 1 or result.edits or result.fit:
        for found in left[:_MOST_EXPLAINED]:
            yield f"{found.skill} stays at {found.before:,} characters: {_why(found, result)}."
    offered = {edit.skill for edit in result.unconfirmed_edits}
    if costly := [found.skill for found in left if found.lost and found.skill in offered]:
        yield (
            f"unconfirmed.diff holds the least harmful cut of {named(costly)}. Apply it if the "
            "limit is worth that loss, or keep what it lacks with --pin, or try a text of your "
            "own with --candidate."
        )


def sealed_evidence(result: Result) -> tuple[tallies.PassCount, int]:
    """Of the sealed queries that the originals got right, those that the cuts do; and all asked."""
    cut = {edit.skill for edit in result.edits}
    compared = (row for row in result.drafted if row.passed_after is not None)
    rows = [row for row in compared if row.split == "test" and row.skill in cut]
    kept = [bool(row.passed_after) for row in rows if row.passed]
    return tallies.PassCount(sum(kept), len(kept)), len({row.query_id for row in rows})


def _harm(result: Result, *, several: bool) -> str:
    _, asked = sealed_evidence(result)
    loses, does = ("lose", "do") if several else ("loses", "does")
    if not asked:
        return f"{loses} no query"
    own = f"{loses} none of your queries and " if result.queries else ""
    return f"{own}{does} no worse on {count(asked, 'new query', 'new queries')}"


def _sizes(result: Result) -> str:
    if fit := result.fit:
        return (
            f"The descriptions go from {fit.before:,} to {fit.after:,} characters, within the "
            f"budget of {fit.budget:,}"
        )
    edits = result.edits
    before, after = sum(len(e.before) for e in edits), sum(len(e.after) for e in edits)
    sizes = f"from {before:,} to {after:,} characters"
    limit = f"within the limit of {result.over_limit[0].limit:,}" if result.over_limit else ""
    if len(edits) == 1:
        return f"The description of {edits[0].skill} goes {sizes}{limit and f', {limit}'}"
    return f"{len(edits):,} descriptions go {sizes}{limit and f', each {limit}'}"


def _too_long(left: Sequence[OverLimit]) -> str:
    if len(left) == 1:
        return (
            f"The description of {left[0].skill} has {left[0].before:,} characters, over the limit "
            f"of {left[0].limit:,}"
        )
    names = named([found.skill for found in left])
    return f"The descriptions of {names} are over the limit of {left[0].limit:,} characters"


def _why(found: OverLimit, result: Result) -> str:
    detail = visible_line(found.detail, _LONGEST_REASON).rstrip(".")
    if found.obstacle == "loses":
        return (
            f"every shorter text that was tried loses queries, the best at least "
            f"{queries(len(found.lost))}, such as {quoted(found.lost[0])}"
        )
    if found.obstacle == "held_back":
        return f"its shorter text was held back, as {detail}"
    if detail:
        return f"no shorter text could be written ({detail})"
    if result.settings.get("candidates"):
        return "rewriting is turned off, and no --candidate fits"
    return "rewriting is turned off, and you gave no --candidate"
