"""The skills that the user really has installed, for `--catalog installed`."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from optimizer.core.backends import AGENTS
from optimizer.skills.layout import find_files, is_skill_file
from optimizer.skills.plugins import read_settings

_USER_FOLDER = re.compile(r"\$\{(\w+):-(.*)\}/(.*)")


def installed_files() -> list[Path]:
    own = {name: _expanded(agent.user_skills) for name, agent in AGENTS.items()}
    first, *others = own.values()
    shared = Path.home() / ".agents" / "skills"
    folders = [first, shared, *others, *_enabled_plugins(own["claude-code"].parent)]
    files = (file for folder in folders for file in find_files(folder.absolute()))
    # An agent unpacks its built-in skills into `.system`.
    return [file for file in files if is_skill_file(file) and ".system" not in file.parts]


def _expanded(folder: str) -> Path:
    [(variable, default, below)] = _USER_FOLDER.findall(folder)
    return Path(os.environ.get(variable) or Path(default).expanduser(), below)


def _enabled_plugins(claude: Path) -> Iterator[Path]:
    """The plugins' cache also holds old versions, so only recorded installations count."""
    plugins = read_settings(claude / "plugins" / "installed_plugins.json").get("plugins")
    enabled = read_settings(claude / "settings.json").get("enabledPlugins")
    if not isinstance(plugins, dict):
        return
    for name, records in sorted(plugins.items()):
        if isinstance(enabled, dict) and enabled.get(name) is False:
            continue
        for record in records if isinstance(records, list) else [records]:
            if isinstance(record, dict) and isinstance(record.get("installPath"), str):
                yield Path(record["installPath"])
