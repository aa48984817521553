"""The project or plugin that holds a skill: its manifests, commands, settings and hooks."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

from optimizer.core.collection import Home, SlashCommand, SteeringHook
from optimizer.core.errors import InputError
from optimizer.core.files import read_text
from optimizer.core.limits import MAX_SKILLS
from optimizer.skills.layout import SKILL_FILE, repository_root
from optimizer.skills.plugins import (
    MANIFEST_FOLDERS,
    Plugin,
    Plugins,
    below,
    paths_in,
    read_settings,
)

_SKILL_FOLDERS = ("skills", "skill")
_SETTINGS = (".claude/settings.json", ".claude/settings.local.json")
_STEERING_EVENTS = ("SessionStart", "UserPromptSubmit")


class Homes:
    """Reads each home once, however many skills lie in it."""

    def __init__(self) -> None:
        self._plugins = Plugins()
        self._plugin_home = cache(self._read_plugin)
        self._project_home = cache(_read_project)
        self._repository_of = cache(repository_root)

    def of(self, file: Path) -> Home | None:
        plugin, project = self._plugins.owner_of(file), _project_of(file)
        if plugin:
            home = self._plugin_home(plugin)
            # A plugin that claims all of its folder does not claim the project's own skills there.
            if not (project and project.is_relative_to(plugin.folder)) or _names(home, file):
                return home
        if project:
            return self._project_home(project)
        repository = self._repository_of(file.parent.parent)
        if repository and places_in(home := self._project_home(repository), file):
            return home
        return None

    def _read_plugin(self, plugin: Plugin) -> Home:
        folder, manifests, parsed = plugin.folder, {}, {}
        for name in MANIFEST_FOLDERS:
            place = f"{name}/plugin.json"
            if os.path.lexists(folder / place):
                manifests[place] = _text_of(folder / place)
                parsed[folder / place] = read_settings(folder / place)
        marketplace, entry = self._plugins.entry_of(plugin) or (None, {})
        if marketplace:
            parsed[marketplace / ".claude-plugin/marketplace.json"] = entry
        return Home(
            folder=folder,
            plugin=plugin.name,
            manifests=manifests,
            entry=entry,
            is_marketplace=marketplace == folder,
            commands=_plugin_commands(folder, list(parsed.values())),
            hooks=tuple(dict.fromkeys(_plugin_hooks(folder, parsed))),
        )


def places_in(home: Home, file: Path) -> tuple[str, ...]:
    """Where the file lies in a plugin, or it and its namesakes in a project's agents' folders."""
    own = Path(os.path.relpath(file, home.folder)).as_posix()
    tail = f"skills/{file.parent.name}/{SKILL_FILE}"
    if home.plugin:
        # Authors sort skills into categories, and link each to where agents look.
        is_linked = own != tail and os.path.realpath(home.folder / tail) == os.path.realpath(file)
        return (tail if is_linked else own,)
    with os.scandir(home.folder) as entries:
        hidden = sorted(entry.name for entry in entries if entry.name.startswith("."))
    places = [f"{name}/{tail}" for name in hidden if os.path.isfile(home.folder / name / tail)]  # noqa: PTH113 (never raises)
    if own.startswith(".") and own.split("/")[1] in _SKILL_FOLDERS:
        places.insert(0, own)
    return tuple(dict.fromkeys(places))


def _project_of(file: Path) -> Path | None:
    """The folder above the `.AGENT/skills` that holds the file."""
    for folder in file.parents:
        if folder.name in _SKILL_FOLDERS and folder.parent.name.startswith("."):
            return folder.parent.parent
    return None


def _names(home: Home, file: Path) -> bool:
    """Whether a manifest names the file's folder, or one above it that is not the plugin's own."""
    manifests = [home.entry, *(read_settings(home.folder / place) for place in home.manifests)]
    named = {below(home.folder, path) for each in manifests for path in paths_in(each, "skills")}
    return not (named - {home.folder}).isdisjoint(file.parents)


def _read_project(folder: Path) -> Home:
    overrides: dict[str, tuple[str, str]] = {}
    hooks: list[SteeringHook] = []
    for place in _SETTINGS:
        settings = read_settings(folder / place)
        hooks += _steering(settings.get("hooks"), folder / place)
        if isinstance(found := settings.get("skillOverrides"), dict):
            overrides |= {name: (str(value), place) for name, value in found.items()}
    commands = tuple(_commands_at(folder / ".claude/commands", folder))
    return Home(folder=folder, commands=commands, overrides=overrides, hooks=tuple(hooks))


def _plugin_commands(folder: Path, manifests: list[dict[str, Any]]) -> tuple[SlashCommand, ...]:
    """Those that the manifests name, which take the place of the folder `commands`."""
    if not any("commands" in manifest for manifest in manifests):
        return tuple(_commands_at(folder / "commands", folder))
    commands: list[SlashCommand] = []
    for manifest in manifests:
        for path in paths_in(manifest, "commands"):
            commands += _commands_at(below(folder, path), folder)
        if isinstance(manifest.get("commands"), dict):
            commands += _named_commands(manifest["commands"], folder)
    return tuple({command.name: command for command in commands}.values())


def _named_commands(named: Mapping[str, Any], folder: Path) -> Iterator[SlashCommand]:
    for name, fields in named.items():
        if not isinstance(fields, dict):
            continue
        given = {"name": name, "description": str(fields.get("description") or "")}
        if isinstance(fields.get("content"), str):
            yield SlashCommand(place=".claude-plugin/plugin.json", text=fields["content"], **given)
        for path in paths_in(fields, "source"):
            for command in _commands_at(below(folder, path), folder):
                yield command.model_copy(update=given)


def _commands_at(path: Path, home: Path) -> Iterator[SlashCommand]:
    """The commands in a file, or in a folder and below it."""
    if not path.is_relative_to(home):
        return
    top, files = path, sorted(islice(path.rglob("*.md"), MAX_SKILLS))
    if os.path.isfile(path):  # noqa: PTH113 (never raises)
        top, files = path.parent, [path]
    for file in files:
        parts = file.relative_to(top).with_suffix("").parts
        if file.name == SKILL_FILE:
            parts = parts[:-1] or (top.name,)
        if text := _text_of(file):
            place = file.relative_to(home).as_posix()
            yield SlashCommand(name=":".join(parts), place=place, text=text)


def _plugin_hooks(folder: Path, manifests: dict[Path, dict[str, Any]]) -> Iterator[SteeringHook]:
    files = [folder / "hooks/hooks.json"]
    for file, manifest in manifests.items():
        files += [below(folder, path) for path in paths_in(manifest, "hooks")]
        yield from _steering(manifest.get("hooks"), file)
    for file in files:
        yield from _steering(read_settings(file), file)


def _steering(hooks: object, file: Path) -> list[SteeringHook]:
    if isinstance(hooks, dict):
        hooks = hooks.get("hooks", hooks)
    if not isinstance(hooks, dict):
        return []
    return [SteeringHook(event=event, file=file) for event in _STEERING_EVENTS if hooks.get(event)]


def _text_of(file: Path) -> str:
    with suppress(InputError):  # agents pass over a file that they cannot read, too
        return read_text(file)
    return ""
