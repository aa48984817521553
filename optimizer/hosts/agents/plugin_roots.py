"""For agents on which the paths that a plugin's manifest names take the place of `skills`."""

import json
import posixpath
from collections.abc import Sequence
from contextlib import suppress

from optimizer.core.collection import Home, Skill
from optimizer.hosts.agents.layout import Obstacle
from optimizer.skills.plugins import paths_in


def outside_roots(skill: Skill, manifest_folders: Sequence[str]) -> Obstacle | None:
    """A plugin with no manifest that the agent reads counts as installed whole."""
    if not (skill.home and skill.plugin):
        return None
    (manifest, roots), place = skill_roots(skill.home, manifest_folders), skill.places[0]
    if not manifest or any(root == "." or place.startswith(f"{root}/") for root in roots):
        return None
    cause = f"it reads only the paths that {manifest} names, or else the folder `skills`"
    remedy = f'Add "./{posixpath.dirname(place)}" to `skills` in {manifest}.'
    return Obstacle(skill.path, cause, remedy, "not-in-plugin")


def skill_roots(home: Home, manifest_folders: Sequence[str]) -> tuple[str, list[str]]:
    """The first manifest that the plugin has, and the paths in which it is searched for skills."""
    for folder in manifest_folders:
        if (place := f"{folder}/plugin.json") in home.manifests:
            paths = []
            with suppress(ValueError, RecursionError, AttributeError):
                paths = paths_in(json.loads(home.manifests[place]), "skills")
            return place, [posixpath.normpath(path) for path in paths] or ["skills"]
    return "", []
