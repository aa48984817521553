"""The character budgets: for one text, for a map, and for a whole collection."""

from collections.abc import Iterable, Sequence

from optimizer.core.collection import Collection, Slot
from optimizer.core.spec import RunSpec
from optimizer.core.text import one_line
from optimizer.hosts.listing import budget_named, description_room, is_offered
from optimizer.skills.edit import MAX_DESCRIPTION_CHARS, text_problem

_MAP_HEADROOM = 1024
_LONGEST_GOAL = 300
DESCRIPTION_KINDS = ("description", "agent")


def counted_slots(collection: Collection, spec: RunSpec) -> list[Slot]:
    """The descriptions that `--total-chars` covers."""
    slots = [slot for slot in collection.slots if slot.kind == "description"]
    if isinstance(spec.total_chars, str):
        agent, _ = budget_named(spec.total_chars)
        return [s for s in slots if is_offered(collection.by_name[s.skill], agent)]
    return [slot for slot in slots if collection.focus in (None, slot.skill)]


def total_budget(collection: Collection, spec: RunSpec) -> int | None:
    if not isinstance(spec.total_chars, str):
        return spec.total_chars
    agent, budget = budget_named(spec.total_chars)
    if budget.label == agent and spec.listing_budget:
        return description_room(agent, collection, spec.listing_budget)
    return description_room(agent, collection, budget.size, built_ins=True)


def is_over_budget(collection: Collection, spec: RunSpec) -> bool:
    budget = total_budget(collection, spec)
    return budget is not None and sum(len(s.text) for s in counted_slots(collection, spec)) > budget


def too_long(collection: Collection, spec: RunSpec, targets: Sequence[str]) -> list[Slot]:
    """The descriptions over `--max-chars`, also those of a collection's skills with no queries."""
    return [
        slot
        for slot in collection.slots
        if slot.kind in DESCRIPTION_KINDS
        and len(slot.text) > spec.max_chars
        and collection.focus in (None, slot.skill)
        and (slot.skill in targets or not (spec.skills or spec.candidates))
    ]


def longest_description(spec: RunSpec) -> int:
    return min(spec.max_chars, MAX_DESCRIPTION_CHARS)


def slot_limits(collection: Collection, spec: RunSpec, editing: Iterable[Slot]) -> dict[str, int]:
    """The longest text for each slot, such that any set of these edits keeps every budget."""
    limits = {
        slot.id: longest_description(spec)
        if slot.kind in DESCRIPTION_KINDS
        else max(_LONGEST_GOAL, len(slot.text))
        for slot in editing
    }

    def share_out(slots: list[Slot], budget: int) -> None:
        sharing = [slot for slot in slots if slot.id in limits]
        spare = max(0, budget - sum(len(slot.text) for slot in slots))
        for slot in sharing:
            limits[slot.id] = min(limits[slot.id], len(slot.text) + spare // len(sharing))

    if (budget := total_budget(collection, spec)) is not None:
        share_out(counted_slots(collection, spec), budget)
    by_id = collection.slot_by_id
    for found in collection.maps:
        goals = [slot for route in found.routes if (slot := by_id.get(route.slot or ""))]
        share_out(goals, spec.map_chars or sum(len(goal.text) for goal in goals) + _MAP_HEADROOM)
    return limits


def pins_in(text: str, spec: RunSpec) -> tuple[str, ...]:
    plain = one_line(text.casefold())
    return tuple(pin for pin in spec.pins if one_line(pin.casefold()) in plain)


def objection(slot: Slot, text: str, limit: int, spec: RunSpec) -> str | None:
    """Why a text may not be a candidate for a slot."""
    if len(text) > limit:
        return f"has {len(text)} characters, over its budget of {limit}"
    if lost := set(pins_in(slot.text, spec)).difference(pins_in(text, spec)):
        return f"leaves out the pinned phrase {min(lost)!r}"
    return text_problem(slot, text)
