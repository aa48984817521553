"""Findings beside the verdict, in plain sentences."""

from collections import Counter
from collections.abc import Iterator, Sequence

from optimizer.core.collection import Collection
from optimizer.core.paths import shown
from optimizer.core.result import Result, Theft
from optimizer.report.certainty import on_audits
from optimizer.report.headline import headline
from optimizer.report.phrases import named, queries
from optimizer.report.shortening import notes_on_limits

WORN_AFTER = 5
"""Choices made on one validation set before its score stops meaning much."""
_ROUTER_WORTHY = 10
_TRIES_BEFORE_MERGING = 4  # on a real agent


def with_wording(result: Result, collection: Collection, overlaps: Sequence[Theft]) -> Result:
    """`overlaps` are the queries that skills still take from each other after the search."""
    if result.status == "planned":
        return result.model_copy(update={"headline": headline(result)})
    notes = (
        *on_audits(result),
        *notes_on_limits(result),
        *_on_confirmation(result),
        *result.notes,
        *_on_routers(result, collection),
        *_on_overlaps(result, collection, overlaps),
    )
    return result.model_copy(update={"headline": headline(result), "notes": notes})


def _on_confirmation(result: Result) -> Iterator[str]:
    held = sorted({edit.skill for edit in result.unconfirmed_edits if edit.kind != "new_file"})
    held = [name for name in held if all(one.skill != name for one in result.over_limit)]
    if held and result.edits:
        yield (
            f"New wording for {named(held)} looked better, but is not proposed. It is in "
            "unconfirmed.diff."
        )
    if result.validation_uses >= WORN_AFTER:
        yield (
            f"The same validation queries have chosen a winner {result.validation_uses} times, so "
            "their scores now flatter it. Add new ones with `draft-queries --more`."
        )
    found = result.confirmation
    if found is None or not found.more_queries or found.more_runs or result.status != "finished":
        return
    if result.edits:
        question = "the gain holds for other requests"
    else:
        question = "the loss is real" if result.reason == "worse_on_test" else "there is a gain"
    yield (
        f"About {found.more_queries} more test queries would show whether {question} "
        "(see `draft-queries --test`)."
    )


def _on_routers(result: Result, collection: Collection) -> Iterator[str]:
    maps = collection.maps if collection.focus in (None, *collection.routers) else ()
    for found in maps:
        for route in found.dangling:
            place = f"{shown(found.file)}:{route.line}"
            yield f"{place}: this line points nowhere ({named(route.targets)})."
        if found.left_out:
            yield f"{shown(found.file)}: the map leaves out {named(found.left_out)}."
    drafted = result.settings.get("draft_router")
    unaided = len(result.skills) > 1 and any(q.cause == "answered_unaided" for q in result.queries)
    if (unaided or len(result.skills) >= _ROUTER_WORTHY) and not (collection.routers or drafted):
        yield (
            "This collection has no router, a skill that points the agent to the others. "
            "--draft-router drafts one, and measures with and without it."
        )


def _contested(
    result: Result, collection: Collection, left: Sequence[Theft]
) -> dict[tuple[str, ...], set[str]]:
    """For each pair of the author's skills, the queries that one takes from the other."""
    own = {skill.name for skill in collection.skills}
    best = {record.skill for record in result.candidates if record.status == "leader"}
    blocked = [theft for theft in result.thefts if theft.candidate and theft.taker not in best]
    shared: dict[tuple[str, ...], set[str]] = {}
    for theft in (*left, *blocked):
        if theft.owner and theft.taker in own:
            pair = tuple(sorted((theft.taker, theft.owner)))
            shared.setdefault(pair, set()).update(theft.queries)
    return shared


def _on_overlaps(result: Result, collection: Collection, left: Sequence[Theft]) -> Iterator[str]:
    if result.status != "finished":
        return
    tries = Counter(record.skill for record in result.candidates if record.runs)
    shared = _contested(result, collection, left)
    stuck: list[str] = []
    unclear: list[str] = []
    for (one, other), texts in sorted(shared.items(), key=lambda item: -len(item[1])):
        tried, overlap = tries[one] + tries[other], f"{one} and {other} overlap on "
        if len(texts) >= 2 and tried:
            enough = tried >= _TRIES_BEFORE_MERGING and not result.proxy
            (stuck if enough else unclear).append(overlap + queries(len(texts)))
    if stuck:
        yield (
            f"{named(stuck)}. No wording that was tried separates them: consider narrowing one, "
            "or merging them."
        )
    if unclear and result.proxy:
        yield f"On local, {named(unclear)}. A real agent may tell them apart."
    elif unclear:
        yield f"{named(unclear)}. Few wordings were tried, and another may separate them."
