"""Which plugin a skill belongs to, from the manifests of plugins and marketplaces."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from optimizer.errors import InputError
from optimizer.files import load_json, read_text


class Plugin(NamedTuple):
    name: str
    folder: Path


class Plugins:
    """Reads each folder's manifests once, however many skills lie below it."""

    def __init__(self) -> None:
        self._claims: dict[Path, dict[Path, Plugin]] = {}

    def owner_of(self, file: Path) -> Plugin | None:
        claims = self._claims_over(file.parent)
        if not claims:
            return None
        return next((claims[path] for path in (file, *file.parents) if path in claims), None)

    def _claims_over(self, folder: Path) -> dict[Path, Plugin]:
        """The paths that manifests in this folder and above it give to plugins."""
        if folder not in self._claims:
            above = self._claims_over(folder.parent) if folder.parent != folder else {}
            here = dict(_declared_in(folder))
            self._claims[folder] = {**above, **here} if here else above
        return self._claims[folder]


def read_settings(file: Path) -> dict[str, Any]:
    """An agent's JSON file. One that is missing or broken declares nothing."""
    try:
        settings = load_json(read_text(file), file) if os.path.lexists(file) else None
    except InputError:
        return {}
    return settings if isinstance(settings, dict) else {}


def _declared_in(folder: Path) -> Iterator[tuple[Path, Plugin]]:
    for manifests in (folder / ".codex-plugin", folder / ".claude-plugin"):
        if not os.path.lexists(manifests):
            continue
        entries = read_settings(manifests / "marketplace.json").get("plugins")
        for entry in entries if isinstance(entries, list) else ():
            if isinstance(entry, dict) and isinstance(entry.get("source"), str):
                yield from _claimed_by(entry, _below(folder, entry["source"]))
        if os.path.lexists(manifests / "plugin.json"):
            yield from _claimed_by(read_settings(manifests / "plugin.json"), folder)


def _claimed_by(manifest: dict[str, Any], folder: Path) -> Iterator[tuple[Path, Plugin]]:
    name = manifest.get("name")
    usable = isinstance(name, str) and name.strip(".") and not {"/", "\\"} & set(name)
    plugin = Plugin(str(name) if usable else folder.name, folder)
    yield folder / "SKILL.md", plugin
    for key in ("skills", "agents"):
        listed = manifest.get(key)
        for path in [key, *(listed if isinstance(listed, list) else [listed])]:
            if isinstance(path, str):
                yield _below(folder, path), plugin


def _below(folder: Path, relative: str) -> Path:
    return Path(os.path.normpath(folder / relative))
