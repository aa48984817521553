"""The part of a stored run's key that stands for the collection."""

from optimizer.core.backends import AGENTS
from optimizer.core.base import fingerprint
from optimizer.core.collection import Collection
from optimizer.hosts.agents.staging import stage
from optimizer.hosts.base import Host


def shown_digest(host: Host, collection: Collection) -> str:
    """A hash of all that a trigger run shows this host, and of nothing else."""
    kind = host.info.label.partition(":")[0]
    if kind in AGENTS:
        files = stage(kind, collection, real_bodies=False, workspace={}).files
        return fingerprint(collection.digest, files)
    has_layout = any(skill.home or skill.traits for skill in collection.by_name.values())
    if not (has_layout or collection.unreadable):
        return collection.digest
    # Other hosts see no files of the author's, but `--listing` gives them an agent's listing.
    listing = host.listing(collection)
    if listing == host.listing(collection.without_layout()):
        return collection.digest
    return fingerprint(collection.digest, [entry.model_dump() for entry in listing])
