"""What an author should know before anything is spent."""

from collections.abc import Iterator

from optimizer.api.wording import named
from optimizer.check.listings import kept_by, views_for
from optimizer.config import AGENTS, RunSpec, parse_spec
from optimizer.measure.meter import Meter
from optimizer.model.collection import Collection
from optimizer.search.room import pins_in

_LISTING_FAULTS = {
    None: "does not list {}, so no wording can make it load",
    "hidden": "overflows its listing budget, and shows no description for {}",
    "cut": "shows only the start of the description of {}",
}


def cautions(meter: Meter, targets: tuple[str, ...], spec: RunSpec) -> Iterator[str]:
    sizes = {name: len(meter.collection.by_name[name].description) for name in targets}
    if long := [f"{name} ({size:,})" for name, size in sizes.items() if size > spec.max_chars]:
        yield (
            f"Over the budget of {spec.max_chars:,} characters: the description of {named(long)}. "
            "The original is measured as it is; the budget binds only candidates."
        )
    pinned = {pin for slot in meter.collection.slots for pin in pins_in(slot.text, spec)}
    for pin in spec.pins:
        if pin not in pinned:
            yield f"No description or map line has the pinned phrase {pin!r}, so it pins nothing."
    for host in meter.hosts:
        listing = meter.listing(host, meter.original)
        states = {name: listing[name].state if name in listing else None for name in targets}
        for state, fault in _LISTING_FAULTS.items():
            if names := [name for name in targets if states[name] == state]:
                yield f"{host} {fault.format(named(names))}."
    if not spec.listing and not any(parse_spec(host).kind in AGENTS for host in spec.hosts):
        yield from _overflow_elsewhere(meter.collection, targets)


def _overflow_elsewhere(collection: Collection, targets: tuple[str, ...]) -> Iterator[str]:
    """The hosts of this run show every description whole, where real agents may not."""
    total = sum(len(skill.description) for skill in collection.by_name.values())
    skills, losses = [collection.by_name[name] for name in targets], []
    for view in views_for(None, None):
        # Built-in skills alone nearly fill the smallest budget; that is not this author's news.
        if view.budget and total > view.budget:
            states = [kept.state for kept in kept_by(view, collection, skills).values()]
            if lost := states.count("hidden") + states.count("cut"):
                effect = "cuts" if view.rule == "codex" else "hides"
                losses.append(f"{view.label} {effect} {lost}")
    if losses:
        yield (
            f"The {total:,} characters of descriptions overflow real agents' listing budgets: of "
            f"the {len(targets)} worked on, {', '.join(losses)}. This run shows them whole; "
            "--listing scores what an agent shows, and --total-chars shortens them."
        )
