"""Which processes that run jobs are alive."""

import os
import socket
import time
from pathlib import Path

import psutil
from sqlalchemy import Connection, delete, select

from optimizer.core.base import fingerprint
from optimizer.store.database import Database
from optimizer.store.tables import workers

SILENCE_SECONDS = 30.0
"""A worker that has not been heard from for so long is dead."""


def beat(database: Database, worker: str) -> None:
    def upsert(connection: Connection) -> None:
        now = _now(connection)
        connection.execute(
            database.insert(workers)
            .values(id=worker, machine=_this_machine(), pid=os.getpid(), seen_at=now)
            .on_conflict_do_update(index_elements=["id"], set_={"seen_at": now})
        )

    database.run(upsert)


def leave(database: Database, worker: str) -> None:
    gone = delete(workers).where(workers.c.id == worker)
    database.run(lambda connection: connection.execute(gone), patience=0)


def living(
    connection: Connection, *, trust_silence: bool = True, strike_off: bool = True
) -> set[str]:
    """The live workers. The dead are struck off, so that all machines agree about them.

    One that ran on this machine is known to be dead as soon as its process is gone.
    """
    now, here, alive = _now(connection), _this_machine(), set()
    for worker in connection.execute(select(workers)).all():
        silent = trust_silence and now - worker.seen_at > SILENCE_SECONDS
        if not silent and (worker.machine != here or _is_running(worker.pid)):
            alive.add(worker.id)
        elif strike_off:
            connection.execute(delete(workers).where(workers.c.id == worker.id))
    return alive


def _now(connection: Connection) -> float:
    """The one clock that workers on several machines share."""
    if connection.dialect.name == "sqlite":
        return time.time()
    epoch = connection.exec_driver_sql("SELECT extract(epoch FROM clock_timestamp())")
    return float(epoch.scalar_one())


def _this_machine() -> str:
    # Containers can share a host name and still number their processes apart.
    namespace, boot = Path("/proc/self/ns/pid"), Path("/proc/sys/kernel/random/boot_id")
    linux = [namespace.readlink(), boot.read_bytes()] if namespace.exists() else []
    return fingerprint(socket.gethostname(), *linux)


def _is_running(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.Error as error:
        return not isinstance(error, psutil.NoSuchProcess)
