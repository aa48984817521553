"""What a host with no listing of its own offers, and the names that a skill answers to."""

from collections import defaultdict
from functools import cached_property

from cachetools import LRUCache

from optimizer.core.collection import Collection, Skill
from optimizer.core.spec import RunSpec
from optimizer.hosts.listing import listing_for
from optimizer.hosts.staging import Layout, lay_out

_KEPT_OFFERS = 32


class Offer:
    def __init__(self, collection: Collection, spec: RunSpec) -> None:
        self.listing = listing_for(spec.listing, collection, spec.listing_budget)
        self.names = frozenset(entry.name for entry in self.listing)
        self._collection = collection
        self._aliases: dict[str, set[str]] = defaultdict(set)
        for skill in collection.by_name.values():
            for alias in _aliases_of(skill):
                self._aliases[alias.casefold()].add(skill.name)

    @cached_property
    def stubs(self) -> Layout:
        """The files of a trigger run."""
        return lay_out(self._collection, "skills")

    def find(self, asked: str) -> str | None:
        """The one skill, listed or not, that `/name`, `plugin:name` or a folder's name means."""
        name = asked.strip().lstrip("/$")
        if name in self._collection.by_name:
            return name
        matches = self._aliases.get(name.casefold(), set())
        return next(iter(matches)) if len(matches) == 1 else None


class Offers:
    """Keeps the latest offers, since a collection is shown many times over."""

    def __init__(self, spec: RunSpec) -> None:
        self._spec = spec
        self._by_digest: LRUCache[str, Offer] = LRUCache(_KEPT_OFFERS)

    def of(self, collection: Collection) -> Offer:
        if collection.layout_digest not in self._by_digest:
            self._by_digest[collection.layout_digest] = Offer(collection, self._spec)
        return self._by_digest[collection.layout_digest]


def _aliases_of(skill: Skill) -> set[str]:
    short = {skill.bare_name, skill.folder} - {""}
    return {skill.name, *short, *(skill.qualified(name) for name in short)}
