"""What each host's agent lists before and after a change."""

from collections.abc import Iterable, Iterator, Set

from optimizer.change.difference import ShownDifference
from optimizer.change.listings import Listings, unlisted
from optimizer.core.backends import AGENTS, BUDGETED_AGENTS
from optimizer.core.change import Fault
from optimizer.core.labels import label_of
from optimizer.core.spec import RunSpec, parse_spec
from optimizer.hosts.agents.layout import homes_of, layout_of
from optimizer.hosts.listing import listing_for
from optimizer.measure.evaluator import Evaluator, Variant
from optimizer.report.phrases import named
from optimizer.run.cautions import agent_behind, never_shown
from optimizer.skills.layout import repository_root

# A `command:` is an agent of the author's own, whose listing is unknown.
_STANDS_IN_FOR = {"local": "claude-code", "anthropic": "claude-code", "openai": "codex"}


def listings_of(
    evaluator: Evaluator,
    variants: tuple[Variant, Variant],
    difference: ShownDifference,
    spec: RunSpec,
) -> list[Listings]:
    """With no text changed, no host is opened, and its agent's usual listing stands in."""
    return [
        Listings(host, *(evaluator.listing(host, variant) for variant in variants))
        for host in evaluator.deciding_hosts
    ] or [_usual(label_of(host), agent_behind(host, spec), difference, spec) for host in spec.hosts]


def listing_faults(
    listings: Iterable[Listings], difference: ShownDifference, expected: Set[str], spec: RunSpec
) -> list[Fault]:
    found = [fault for each in listings for fault in _on_host(each, difference, expected, spec)]
    told = {fault.skill for fault in found}
    return [*found, *(f for f in _on_assumed_agents(difference, spec) if f.skill not in told)]


def _on_host(
    listings: Listings, difference: ShownDifference, expected: Set[str], spec: RunSpec
) -> list[Fault]:
    host = listings.host
    found = {fault.skill: fault for fault in unlisted(difference, listings, expected)}
    was, now = (never_shown(each, [host], spec) for each in (difference.old, difference.new))
    for skill in difference.new.skills:
        is_newly_so = skill.name in now and was.isdisjoint(difference.forerunners(skill.name))
        if is_newly_so and not skill.manual_only and skill.name not in found:
            detail = "is not listed as it is written"
            found[skill.name] = Fault(skill=skill.name, kind="unlisted", host=host, detail=detail)
    return list(found.values())


def _on_assumed_agents(difference: ShownDifference, spec: RunSpec) -> Iterator[Fault]:
    """Where no agent is named, every host shows all skills, and the author's agents may not."""
    for agent in _assumed_agents(difference, spec):
        for fault in unlisted(difference, _usual("", agent, difference, spec), set()):
            yield fault.model_copy(update={"detail": f"{fault.detail} on {agent}"})


def pushed_out_elsewhere(difference: ShownDifference, spec: RunSpec) -> Iterator[str]:
    """Warnings for where no agent is named, and the gate cannot know whose listing matters."""
    if not difference.changed or _names_an_agent(spec):
        return
    assumed = _assumed_agents(difference, spec)
    for agent in BUDGETED_AGENTS:
        faults = unlisted(difference, _usual(agent, agent, difference, spec), set())
        if names := [fault.skill for fault in faults if fault.caused_by]:
            advice = (
                "If you use another agent, name it with --listing; --listing-budget sets the size."
                if agent in assumed
                else f"If you use that agent, add --listing {agent}, and the gate fails for it."
            )
            yield f"The change pushes {named(names)} out of {agent}'s listing. {advice}"


def _names_an_agent(spec: RunSpec) -> bool:
    return any(agent_behind(host, spec) for host in spec.hosts)


def _assumed_agents(difference: ShownDifference, spec: RunSpec) -> list[str]:
    """Those whose files the repository has. Failing that, those that the hosts stand in for."""
    if _names_an_agent(spec):
        return []
    root = difference.new.root
    folders = {
        repository_root(root) or root,
        *(home.folder for home in homes_of(difference.new.skills)),
    }
    agents = [
        agent
        for agent in AGENTS
        if any((folder / sign).exists() for folder in folders for sign in layout_of(agent).signs)
    ]
    if not agents:
        kinds = [parse_spec(host).kind for host in spec.hosts]
        agents = sorted({_STANDS_IN_FOR[kind] for kind in kinds if kind in _STANDS_IN_FOR})
    return [agent for agent in agents if agent in BUDGETED_AGENTS]


def _usual(host: str, agent: str | None, difference: ShownDifference, spec: RunSpec) -> Listings:
    old, new = (
        {entry.name: entry for entry in listing_for(agent, collection, spec.listing_budget)}
        for collection in (difference.old, difference.new)
    )
    return Listings(host, old, new)
