"""Everything that was paid for or decided, kept as it happens."""

import json
import time
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

from sqlalchemy import Connection, func, select, update

from optimizer.core.base import fingerprint
from optimizer.core.observation import Observation
from optimizer.core.query import Split
from optimizer.store import tables
from optimizer.store.database import Database
from optimizer.store.schema import open_database

PRUNED = "[pruned]"
_SERIES_PER_STATEMENT = 500


class Store:
    """Synchronous, and safe to share between threads and processes. Every write is committed.

    Scopes, keys and series are stored as hashes, so they may be of any length.
    """

    def __init__(self, database: Database) -> None:
        self.database = database
        self._insert = {
            table: database.insert(table).on_conflict_do_nothing()
            for table in (tables.observations, tables.splits, tables.replies)
        }

    @classmethod
    def open(cls, state: str | Path) -> Self:
        """Open a SQLite file or a Postgres URL, creating or migrating the tables if need be."""
        return cls(open_database(state))

    def close(self) -> None:
        self.database.close()

    def observations(self, scene: str) -> dict[tuple[str, int], Observation]:
        """The answered runs of a scene, by prompt hash and repeat."""
        row = tables.observations.c
        answered = select(row.prompt, row.repeat, row.observation, row.trace).where(
            row.scene == scene, row.error_id == ""
        )
        found = self.database.run(lambda connection: connection.execute(answered).all())
        return {
            (prompt, repeat): Observation(**json.loads(fields), trace=trace)
            for prompt, repeat, fields, trace in found
        }

    def add_observation(
        self, scene: str, prompt: str, repeat: int, observation: Observation
    ) -> None:
        """The first answer wins. Errors are kept too, and never stand in for one."""
        fields = observation.model_dump(exclude={"trace"}, exclude_defaults=True)
        row = {
            "scene": scene,
            "prompt": prompt,
            "repeat": repeat,
            "error_id": uuid.uuid4().hex if observation.error else "",
            "observation": json.dumps(fields),
            "trace": observation.trace,
            "stored_at": time.time(),
        }
        insert = self._insert[tables.observations]
        self.database.run(lambda connection: connection.execute(insert, row))

    def prune_traces(self, before: float) -> int:
        """Drop the raw exchanges stored before a Unix time. The observations stay reusable."""
        row = tables.observations.c
        prune = (
            update(tables.observations)
            .where(row.stored_at < before, row.trace.not_in(["", PRUNED]))
            .values(trace=PRUNED)
        )
        return self.database.run(lambda connection: connection.execute(prune).rowcount)

    def splits(self, scope: str) -> dict[str, Split]:
        row = tables.splits.c
        assigned = select(row.query, row.split).where(row.scope == fingerprint(scope))
        found = self.database.run(lambda connection: connection.execute(assigned).all())
        return {entry.query: entry.split for entry in found}

    def add_splits(self, scope: str, splits: Mapping[str, Split]) -> None:
        """The first writer of a query's split wins."""
        key = fingerprint(scope)
        rows = [{"scope": key, "query": query, "split": split} for query, split in splits.items()]
        if rows:
            insert = self._insert[tables.splits]
            self.database.run_alone(lambda connection: connection.execute(insert, rows))

    def reply(self, key: str) -> str | None:
        """A rewrite or grading that was paid for."""
        text = select(tables.replies.c.text).where(tables.replies.c.key == fingerprint(key))
        found: str | None = self.database.run(lambda connection: connection.scalar(text))
        return found

    def add_reply(self, key: str, text: str) -> None:
        """The first reply wins."""
        row = {"key": fingerprint(key), "text": text}
        self.database.run(lambda connection: connection.execute(self._insert[tables.replies], row))

    def generation(self, scope: str) -> str:
        """Empty until renewed. It is part of every key, so renewing retires the stored runs."""
        row = tables.generations.c
        token = select(row.token).where(row.scope == fingerprint(scope))
        return self.database.run(lambda connection: connection.scalar(token)) or ""

    def renew(self, scope: str, token: str) -> None:
        upsert = (
            self.database.insert(tables.generations)
            .values(scope=fingerprint(scope), token=token)
            .on_conflict_do_update(index_elements=["scope"], set_={"token": token})
        )
        self.database.run(lambda connection: connection.execute(upsert))

    def ordinal(self, key: str, series: Sequence[str]) -> int:
        """One more than the highest ordinal given in any of these series. A key keeps its own."""
        row, owner = tables.ordinals.c, fingerprint(key)
        names = sorted({fingerprint(name) for name in series})

        def assign(connection: Connection) -> int:
            given: int | None = connection.scalar(select(row.ordinal).where(row.key == owner))
            if given is not None:
                return given
            highest = 0
            for start in range(0, len(names), _SERIES_PER_STATEMENT):
                among = row.series.in_(names[start : start + _SERIES_PER_STATEMENT])
                highest = max(
                    highest, connection.scalar(select(func.max(row.ordinal)).where(among)) or 0
                )
            rows = [{"key": owner, "series": name, "ordinal": highest + 1} for name in names]
            if rows:
                connection.execute(tables.ordinals.insert(), rows)
            return highest + 1

        return self.database.run_alone(assign)
