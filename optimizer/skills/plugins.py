"""Which plugin a skill belongs to, from the manifests of plugins and marketplaces."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from optimizer.core.errors import InputError
from optimizer.core.files import load_json, read_text

MANIFEST_FOLDERS = (".codex-plugin", ".claude-plugin")


class Plugin(NamedTuple):
    name: str
    folder: Path


class Plugins:
    """Reads each folder's manifests once, however many skills lie below it."""

    def __init__(self) -> None:
        self._claims: dict[Path, dict[Path, Plugin]] = {}
        self._entries: dict[Path, list[tuple[Path, dict[str, Any]]]] = {}

    def owner_of(self, file: Path) -> Plugin | None:
        claims = self._claims_over(file.parent)
        if not claims:
            return None
        return next((claims[path] for path in (file, *file.parents) if path in claims), None)

    def entry_of(self, plugin: Plugin) -> tuple[Path, dict[str, Any]] | None:
        """The folder of the nearest marketplace that offers the plugin, and its entry there."""
        for folder in (plugin.folder, *plugin.folder.parents):
            self._claims_over(folder)
            entries = [entry for at, entry in self._entries[folder] if at == plugin.folder]
            named = [entry for entry in entries if entry.get("name") == plugin.name]
            if entries:
                return folder, (named or entries)[-1]
        return None

    def _claims_over(self, folder: Path) -> dict[Path, Plugin]:
        """The paths that manifests in this folder and above it give to plugins."""
        if folder not in self._claims:
            above = self._claims_over(folder.parent) if folder.parent != folder else {}
            declares = any(os.path.lexists(f"{folder}/{name}") for name in MANIFEST_FOLDERS)
            self._entries[folder] = list(_marketplace_entries(folder)) if declares else []
            here = dict(_declared_in(folder, self._entries[folder])) if declares else {}
            self._claims[folder] = {**above, **here} if here else above
        return self._claims[folder]


def read_settings(file: Path) -> dict[str, Any]:
    """An agent's JSON file. One that is missing or broken declares nothing."""
    try:
        settings = load_json(read_text(file), file) if os.path.lexists(file) else None
    except InputError:
        return {}
    return settings if isinstance(settings, dict) else {}


def paths_in(manifest: Mapping[str, Any], key: str) -> list[str]:
    """A manifest's field that holds one path or several."""
    listed = manifest.get(key)
    paths = listed if isinstance(listed, list) else [listed]
    return [path for path in paths if isinstance(path, str) and "\0" not in path]


def below(folder: Path, relative: str) -> Path:
    return Path(os.path.normpath(folder / relative))


def _marketplace_entries(folder: Path) -> Iterator[tuple[Path, dict[str, Any]]]:
    """Each plugin that a marketplace keeps in this repository: its folder and its entry."""
    for name in MANIFEST_FOLDERS:
        marketplace = read_settings(folder / name / "marketplace.json")
        entries, metadata = marketplace.get("plugins"), marketplace.get("metadata")
        if not isinstance(entries, list):
            continue
        roots = paths_in(metadata, "pluginRoot") if isinstance(metadata, dict) else []
        for entry in entries:
            if isinstance(entry, dict) and isinstance(source := entry.get("source"), str):
                # `pluginRoot` is for bare names alone: a path still starts at the marketplace.
                is_bare = roots and not source.startswith(".")
                yield below(folder / roots[0] if is_bare else folder, source), entry


def _declared_in(
    folder: Path, entries: list[tuple[Path, dict[str, Any]]]
) -> Iterator[tuple[Path, Plugin]]:
    for plugin_folder, entry in entries:
        yield from _claimed_by(entry, plugin_folder)
    for name in MANIFEST_FOLDERS:
        if os.path.lexists(folder / name / "plugin.json"):
            yield from _claimed_by(read_settings(folder / name / "plugin.json"), folder)


def _claimed_by(manifest: dict[str, Any], folder: Path) -> Iterator[tuple[Path, Plugin]]:
    name = manifest.get("name")
    usable = isinstance(name, str) and name.strip(".") and not {"/", "\\"} & set(name)
    plugin = Plugin(str(name) if usable else folder.name, folder)
    yield folder / "SKILL.md", plugin
    for key in ("skills", "agents"):
        for path in (key, *paths_in(manifest, key)):
            yield below(folder, path), plugin
