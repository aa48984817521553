"""Which of a plugin's skills and subagents Claude Code registers, and under which names."""

import json
import posixpath
import re
from functools import lru_cache
from pathlib import Path
from typing import Any

from optimizer.core.collection import Home, Skill
from optimizer.hosts.agents.layout import Obstacle
from optimizer.skills.plugins import paths_in

MANIFEST = ".claude-plugin/plugin.json"
_COMPONENTS = ("skills", "agents", "commands")


def plugin_obstacle(skill: Skill, home: Home) -> Obstacle | None:
    if fault := manifest_fault(home):
        cause = f"it does not load the plugin: in its manifest, {fault}"
        return Obstacle(home.folder / MANIFEST, cause, "Mend that.", "plugin-manifest", "error")
    if skill.kind == "skill" and rank_of(skill, home) is not None:
        return None
    place = skill.places[0]
    if skill.kind == "agent":
        named = _named(home, "agents")
        if place in named or (not named and place.startswith("agents/")):
            return None
    key, path = ("agents", place) if skill.kind == "agent" else ("skills", posixpath.dirname(place))
    where = MANIFEST if MANIFEST in home.manifests or not home.entry else "marketplace.json"
    cause = f"the plugin's {where} does not name it, and it does not look there by itself"
    return Obstacle(skill.path, cause, f'Add "./{path}" to `{key}` in {where}.', "not-in-plugin")


def manifest_fault(home: Home) -> str:
    """Why it refuses the whole plugin; empty if it does not."""
    return _fault_in(home.manifests[MANIFEST]) if MANIFEST in home.manifests else ""


def shares_root(home: Home) -> bool:
    """The plugins of a marketplace may share its root, and each then has only what it names."""
    return home.is_marketplace and "skills" in home.entry and MANIFEST not in home.manifests


def rank_of(skill: Skill, home: Home) -> int | None:
    """The position of the path by which it finds the skill; None if there is none."""
    folder = posixpath.dirname(skill.places[0]) or "."
    for rank, path in enumerate(_skill_paths(home)):
        # A path that is a skill's own folder hides the folders in it.
        is_parent = (posixpath.dirname(folder) or ".") == path
        if folder == path or (is_parent and not (home.folder / path / "SKILL.md").exists()):
            return rank
    return None


def name_in_plugin(skill: Skill, home: Home) -> str:
    """A skill goes by its folder, unless a path leads to that very folder."""
    place = skill.places[0]
    if skill.kind == "agent":
        folders = place.split("/")[1:-1] if not _named(home, "agents") else []
        return ":".join([*folders, skill.bare_name])
    folder = posixpath.dirname(place) or "."
    rank = rank_of(skill, home)
    is_named = rank is not None and _skill_paths(home)[rank] == folder
    return re.sub(r"[^\w-]", "-", skill.bare_name if is_named else posixpath.basename(folder))


def staged_manifest(home: Home) -> dict[str, Any]:
    """Its name and the paths of its skills and subagents. Hooks, servers and the like stay out."""
    if manifest_fault(home):
        written = _loaded(home.manifests[MANIFEST]) or {}
        paths_by_key = {key: paths_in(written, key) for key in _COMPONENTS}
        return {"name": written.get("name"), **paths_by_key}
    manifest: dict[str, Any] = {"name": home.plugin}
    for key in ("skills", "agents"):
        if paths := _named(home, key):
            manifest[key] = ["./" if path == "." else f"./{path}" for path in paths]
    return manifest


def _skill_paths(home: Home) -> list[str]:
    named = _named(home, "skills")
    if shares_root(home):
        return named
    if not named and (home.folder / "SKILL.md").exists() and not (home.folder / "skills").exists():
        return ["."]
    return list(dict.fromkeys(["skills", *named]))


def _named(home: Home, key: str) -> list[str]:
    manifests = _loaded(home.manifests.get(MANIFEST, "{}")) or {}, home.entry
    paths = (posixpath.normpath(path) for each in manifests for path in paths_in(each, key))
    return [path for path in paths if not (path.startswith("..") or Path(path).is_absolute())]


@lru_cache(maxsize=256)
def _loaded(text: str) -> dict[str, Any] | None:
    try:
        manifest = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return manifest if isinstance(manifest, dict) else None


@lru_cache(maxsize=256)
def _fault_in(text: str) -> str:
    manifest = _loaded(text)
    if manifest is None:
        return "the JSON is not valid (it allows no comment and no trailing comma)"
    if not isinstance(name := manifest.get("name"), str) or not name or " " in name:
        return "`name` is missing, or holds a space"
    for key in _COMPONENTS:
        for path in paths_in(manifest, key):
            if not path.startswith("./") and (key, path) != ("skills", "."):
                return f'the path "{path}" in `{key}` does not start with "./"'
            if key == "agents" and not path.endswith(".md"):
                return f'the path "{path}" in `agents` is not a .md file'
    return ""
