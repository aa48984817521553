"""The logins that opencode 2 keeps in its database, beside the user's conversations."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

from optimizer.core.errors import InputError
from optimizer.hosts.agents.settings import Settings


def stored_logins(database: Path) -> Settings:
    """The login in use for each provider."""
    if not database.is_file():
        return {}
    try:
        with closing(sqlite3.connect(f"{database.as_uri()}?mode=ro", uri=True)) as connection:
            if not connection.execute("PRAGMA table_info(credential)").fetchall():
                return {}
            rows = connection.execute(
                "SELECT integration_id, value FROM credential ORDER BY active, time_updated"
            )
            return {provider: json.loads(value) for provider, value in rows}
    except (sqlite3.Error, ValueError) as error:
        raise InputError(
            f"{database}: opencode's logins cannot be read: {error}. Check `opencode auth list`."
        ) from error
