"""Connections and transactions that behave alike on SQLite and Postgres."""

import sqlite3
import threading
from collections.abc import Callable
from importlib import import_module
from typing import Any, TypeVar

from sqlalchemy import URL, Connection, Engine, Table, create_engine, event
from sqlalchemy.exc import DBAPIError, InterfaceError, OperationalError
from tenacity import (
    Retrying,
    retry_if_exception,
    stop_after_delay,
    stop_when_event_set,
    wait_random_exponential,
)

from optimizer.core.errors import InputError
from optimizer.core.redact import redact
from optimizer.store.location import describe, state_file
from optimizer.store.waiting import WouldWaitError, must_not_wait

T = TypeVar("T")

PATIENCE_SECONDS = 120.0
"""How long a locked file or a restarting server is waited for."""

# The timeout frees the lock of a machine that vanished. The lock's number is arbitrary.
_BEGIN_ALONE = """
    BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL idle_in_transaction_session_timeout = '60s';
    SELECT pg_advisory_xact_lock(31367365399376739)
"""


class StoreError(InputError):
    """The state database cannot be used."""


class Database:
    """Runs pieces of work on a connection. Safe to share between threads.

    Work is repeated if the server goes away, perhaps just after committing, so it must be
    idempotent.
    """

    def __init__(self, url: URL) -> None:
        self.url = url
        self.file = state_file(url)
        self.name = describe(url)
        self.stopping = threading.Event()
        """Once it is set, an outage is no longer waited out."""
        self._engine = _sqlite_engine(url) if self.file else _postgres_engine(url)

    def run(self, work: Callable[[Connection], T], patience: float = PATIENCE_SECONDS) -> T:
        """Each statement of `work` is committed by itself."""

        def attempt() -> T:
            with self._engine.connect() as connection:
                return work(connection)

        if must_not_wait.get() and not self.file:
            raise WouldWaitError
        try:
            try:
                return attempt()  # setting up the retries would cost more than the work
            except DBAPIError as error:
                if not _will_pass(error):
                    raise
            if must_not_wait.get():
                raise WouldWaitError
            return Retrying(
                retry=retry_if_exception(_will_pass),
                wait=wait_random_exponential(0.02, max=1),
                stop=stop_after_delay(patience) | stop_when_event_set(self.stopping),
                reraise=True,
            )(attempt)
        except DBAPIError as error:
            raise StoreError(self._explain(error)) from None

    def run_alone(self, work: Callable[[Connection], T]) -> T:
        """One transaction, which takes turns with all others that are run this way."""

        def in_turn(connection: Connection) -> T:
            if self.file:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                connection.exec_driver_sql(_BEGIN_ALONE)
            value = work(connection)  # on failure, the pool rolls back
            connection.exec_driver_sql("COMMIT")
            return value

        return self.run(in_turn)

    def insert(self, table: Table) -> Any:
        """An INSERT with `on_conflict_do_*`, which both dialects offer under the same names."""
        return import_module(f"sqlalchemy.dialects.{self._engine.name}").insert(table)

    def close(self) -> None:
        self.stopping.set()
        self._engine.dispose()

    def _explain(self, error: DBAPIError) -> str:
        cause = str(error.orig).strip().partition("\n")[0]
        remedy = (
            "Check that it is our state file and can be written, or give --state another path."
            if self.file
            else "Check that the server is running, and the URL given to --state."
        )
        return f"{self.name}: the state cannot be used ({redact(cause)}). {remedy}"


def _sqlite_engine(url: URL) -> Engine:
    # `Database.run` waits for a lock. The driver's own wait would hold up the event loop.
    engine = create_engine(
        url, isolation_level="AUTOCOMMIT", max_overflow=-1, connect_args={"timeout": 0.05}
    )

    @event.listens_for(engine, "connect")
    def relax_syncing(connection: sqlite3.Connection, _record: object) -> None:
        # With WAL this survives any crash of ours; a power cut may lose the last few commits.
        connection.execute("PRAGMA synchronous = NORMAL")

    return engine


def _postgres_engine(url: URL) -> Engine:
    defaults = {"connect_timeout": "10", "client_encoding": "utf8", "keepalives_idle": "30"}
    return create_engine(
        url.set(query={**defaults, **url.query}),
        isolation_level="AUTOCOMMIT",
        pool_size=2,
        max_overflow=-1,
    )


def _will_pass(error: BaseException) -> bool:
    if not isinstance(error, OperationalError | InterfaceError):
        return False
    if isinstance(error.orig, sqlite3.Error):
        return error.orig.sqlite_errorcode & 0xFF in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED)
    return True
