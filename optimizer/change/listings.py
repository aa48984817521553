"""The faults that need no run: a skill that has left a listing, or a router's map."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Set
from typing import NamedTuple

from optimizer.change.difference import ShownDifference, map_name
from optimizer.core.change import Fault
from optimizer.core.collection import Collection, Listed

_LEAST_KEPT = 0.5  # of what a listing showed; a smaller cut is left to the queries to judge


class Listings(NamedTuple):
    """What one host shows of each version, by name."""

    host: str
    old: Mapping[str, Listed]
    new: Mapping[str, Listed]


def unlisted(
    difference: ShownDifference, listings: Listings, expected: Set[str]
) -> Iterator[Fault]:
    """`expected` are the skills that some query should load."""
    grown = tuple(name for name, c in difference.changed.items() if len(c.after) > len(c.before))
    for skill in difference.new.skills:
        if skill.manual_only and skill.name not in expected:
            continue
        earlier = [listings.old.get(name) for name in difference.forerunners(skill.name)]
        was = max(filter(None, earlier), key=lambda entry: len(entry.shown), default=None)
        if was and (detail := _what_went(was, listings.new.get(skill.name))):
            is_crowded_out = not skill.manual_only and skill.name not in grown
            yield Fault(
                skill=skill.name,
                kind="unlisted",
                host=listings.host,
                detail="has automatic loading switched off" if skill.manual_only else detail,
                caused_by=grown if is_crowded_out else (),
            )


def newly_cut(difference: ShownDifference, listings: Listings) -> dict[str, str]:
    """The end of each unchanged description that the listing showed, and now leaves out."""
    return {
        name: listings.old[name].shown[len(now.shown) :]
        for name, now in listings.new.items()
        if name in difference.heirs and name in listings.old and name not in difference.changed
        if now.state == "cut" and len(now.shown) < len(listings.old[name].shown)
    }


def off_the_map(difference: ShownDifference) -> Iterator[Fault]:
    """A skill may move from one map to another, and a map may be deleted whole."""
    was, now = defaultdict[str, set[str]](set), _maps_by_target(difference.new)
    for target, maps in _maps_by_target(difference.old).items():
        for heir in _must_be_mapped(difference, target):
            was[heir] |= {today for name in maps for today in difference.heirs.get(name, [name])}
    texts = {skill.name: skill.body for skill in difference.new.skills}
    texts |= {file.name: file.text for file in difference.new.instructions}
    recognised = set(map(map_name, difference.new.maps))
    for name, maps in was.items():
        skill = difference.new.by_name[name]
        if now[name] - maps or skill.manual_only:
            continue
        for owner in sorted((maps - now[name] - {name}) & texts.keys()):
            if owner in recognised or skill.bare_name not in texts[owner]:
                yield Fault(skill=name, kind="off_map", detail=owner)


def _must_be_mapped(difference: ShownDifference, old: str) -> frozenset[str]:
    heirs = difference.heirs.get(old, frozenset())
    return heirs & {old} or heirs


def _what_went(was: Listed, now: Listed | None) -> str | None:
    if now is None:
        return "is no longer listed"
    if now.state == "hidden" and was.state != "hidden":
        return "is listed without its description"
    if now.state == "cut" and len(now.shown) < _LEAST_KEPT * len(was.shown):
        return f"is listed with its description cut to {len(now.shown):,} characters"
    return None


def _maps_by_target(collection: Collection) -> dict[str, set[str]]:
    found = defaultdict[str, set[str]](set)
    for each in collection.maps:
        for route in each.routes:
            for target in route.targets:
                found[target].add(map_name(each))
    return found
