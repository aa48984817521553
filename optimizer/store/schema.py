"""Open a database: refuse what is not ours to change, and migrate the rest."""

import threading
from pathlib import Path

from sqlalchemy import Connection, inspect

from optimizer.store import tables
from optimizer.store.database import Database, StoreError
from optimizer.store.location import make_room_for, state_url

MIGRATIONS = Path(__file__).with_name("migrations")

_VERSION_TABLE = "alembic_version"
_ALWAYS_OURS = {_VERSION_TABLE, "observations", "splits"}
_FIRST_CONTACT_SECONDS = 3.0  # a mistyped URL should not take minutes to report
_alembic_lock = threading.Lock()  # Alembic keeps its context in module globals


def open_database(state: str | Path) -> Database:
    database = Database(state_url(state))
    try:
        if database.file:
            make_room_for(database.file)
        else:
            database.run(lambda connection: None, _FIRST_CONTACT_SECONDS)
        current = database.run(lambda connection: _is_current(database, connection))
        if database.file:
            database.run(lambda connection: connection.exec_driver_sql("PRAGMA journal_mode = WAL"))
        if not current:
            _migrate(database)
    except BaseException:
        database.close()
        raise
    return database


def _is_current(database: Database, connection: Connection) -> bool:
    present = set(inspect(connection).get_table_names())
    if not present >= _ALWAYS_OURS:
        # A Postgres database may be shared with other programs, as long as no name clashes.
        foreign = present if database.file else present & {_VERSION_TABLE, *tables.metadata.tables}
        if foreign:
            raise StoreError(
                f"{database.name} belongs to another program (it has a table {min(foreign)!r}), "
                "and was left as it is. Give --state a new file or an empty database."
            )
        return False
    revision = connection.exec_driver_sql(f"SELECT version_num FROM {_VERSION_TABLE}").scalar()
    if revision == tables.REVISION:
        return True
    known = {file.name.partition("_")[0] for file in MIGRATIONS.glob("versions/*.py")}
    if revision not in known:
        raise StoreError(
            f"{database.name} was written by a newer release, and was left as it is. "
            "Upgrade description-optimizer, or give --state another place."
        )
    return False


def _migrate(database: Database) -> None:
    from alembic import command
    from alembic.config import Config

    def upgrade(connection: Connection) -> None:
        if not _is_current(database, connection):  # another command may have got there first
            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
            command.upgrade(config, "head")

    with _alembic_lock:
        database.run_alone(upgrade)
