"""The skills that the user really has installed, for `--catalog installed`."""

import os
from collections.abc import Iterator
from pathlib import Path

from optimizer.skills.layout import find_files, is_skill_file
from optimizer.skills.plugins import read_settings


def installed_files() -> list[Path]:
    home = Path.home()
    claude = _folder("CLAUDE_CONFIG_DIR", home / ".claude")
    folders = [
        claude / "skills",
        home / ".agents" / "skills",
        _folder("CODEX_HOME", home / ".codex") / "skills",
        _folder("GEMINI_CLI_HOME", home) / ".gemini" / "skills",
        _folder("XDG_CONFIG_HOME", home / ".config") / "opencode" / "skills",
        *_enabled_plugins(claude),
    ]
    files = (file for folder in folders for file in find_files(folder.absolute()))
    # Codex unpacks its built-in skills into `.system`.
    return [file for file in files if is_skill_file(file) and ".system" not in file.parts]


def _folder(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default)


def _enabled_plugins(claude: Path) -> Iterator[Path]:
    """The plugins' cache also holds old versions, so only recorded installations count."""
    plugins = read_settings(claude / "plugins" / "installed_plugins.json").get("plugins")
    enabled = read_settings(claude / "settings.json").get("enabledPlugins")
    for name, records in sorted(plugins.items()) if isinstance(plugins, dict) else ():
        if isinstance(enabled, dict) and enabled.get(name) is False:
            continue
        for record in records if isinstance(records, list) else [records]:
            if isinstance(record, dict) and isinstance(record.get("installPath"), str):
                yield Path(record["installPath"])
