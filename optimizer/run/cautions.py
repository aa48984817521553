"""What an author should know before anything is spent."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from optimizer.check.listings import kept_by, views_for
from optimizer.check.placement import hook_findings, obstacle_message, placement_findings
from optimizer.core.backends import AGENTS
from optimizer.core.collection import Collection
from optimizer.core.spec import RunSpec
from optimizer.hosts.agents.layout import Obstacle, as_shown, layout_of
from optimizer.measure.evaluator import Evaluator
from optimizer.report.phrases import named
from optimizer.search.char_budget import pins_in

_LISTING_FAULTS = {
    None: "does not list {}, so no wording can make it load",
    "hidden": "overflows its listing budget, and shows no description for {}",
    "cut": "shows only the start of the description of {}",
}


def cautions(evaluator: Evaluator, targets: tuple[str, ...], spec: RunSpec) -> Iterator[str]:
    pinned = {pin for slot in evaluator.collection.slots for pin in pins_in(slot.text, spec)}
    for pin in spec.pins:
        if pin not in pinned:
            yield f"No description or map line has the pinned phrase {pin!r}, so it pins nothing."
    collection = evaluator.collection
    for host in evaluator.hosts:
        yield from _listing_faults(evaluator, host, targets, spec)
    yield from map(str, hook_findings([collection.by_name[name] for name in targets]))
    if not any(agent_behind(host, spec) for host in evaluator.hosts):
        yield from _overflow_elsewhere(collection, targets)
        findings = placement_findings([collection.by_name[name] for name in targets], None)
        yield from (f"{finding} This run lists it all the same." for finding in findings)


def never_shown(collection: Collection, hosts: Sequence[str], spec: RunSpec) -> set[str]:
    """The skills whose descriptions an agent does not show as they are written. No gate passes."""
    return {name for host in hosts for name in _obstacles(collection, host, spec)}


def agent_behind(host: str, spec: RunSpec) -> str | None:
    """The agent whose listing the host shows."""
    kind = host.partition(":")[0]
    return kind if kind in AGENTS else spec.listing


def _obstacles(collection: Collection, host: str, spec: RunSpec) -> dict[str, Obstacle]:
    if not (agent := agent_behind(host, spec)):
        return {}
    layout = layout_of(agent)
    found = ((skill.name, layout.obstacle(skill)) for skill in as_shown(collection))
    return {name: obstacle for name, obstacle in found if obstacle}


def _listing_faults(
    evaluator: Evaluator, host: str, targets: Sequence[str], spec: RunSpec
) -> Iterator[str]:
    listing = evaluator.listing(host, evaluator.original)
    obstacles = _obstacles(evaluator.collection, host, spec)
    causes = defaultdict[tuple[str, str], list[str]](list)
    for name in targets:
        if name in obstacles:
            causes[obstacles[name].cause, obstacles[name].remedy].append(name)
    for (_, remedy), names in causes.items():
        yield f"{obstacle_message(host, names, obstacles[names[0]])} {remedy}"
    states = {n: listing[n].state if n in listing else None for n in targets if n not in obstacles}
    for state, fault in _LISTING_FAULTS.items():
        if names := [name for name in states if states[name] == state]:
            yield f"{host} {fault.format(named(names))}."


def _overflow_elsewhere(collection: Collection, targets: tuple[str, ...]) -> Iterator[str]:
    """The hosts of this run show every description whole, where real agents may not."""
    total = sum(len(skill.description) for skill in collection.by_name.values())
    skills, losses = [collection.by_name[name] for name in targets], []
    for view in views_for(None, None):
        # Built-in skills alone nearly fill the smallest budget; that is not this author's news.
        if view.budget and total > view.budget:
            states = [kept.state for kept in kept_by(view, collection, skills).values()]
            if lost := states.count("hidden") + states.count("cut"):
                effect = "cuts" if view.budgeted.cuts_tails else "hides"
                losses.append(f"{view.label} {effect} {lost}")
    if losses:
        yield (
            f"The {total:,} characters of descriptions overflow real agents' listing budgets: of "
            f"the {len(targets)} worked on, {', '.join(losses)}. This run shows them whole; "
            "--listing scores what an agent shows, and --total-chars shortens them."
        )
