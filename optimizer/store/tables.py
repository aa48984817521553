"""The tables as they are today.

A change needs migrations/versions/NNNN_what.py with `revision = "NNNN"`, and `REVISION` set to it.
"""

from sqlalchemy import Column, Dialect, Double, Integer, MetaData, Table, Text, TypeDecorator

REVISION = "0001"
"""The newest migration, so that opening a database need not load Alembic to learn it."""


class AnyText(TypeDecorator[str]):
    """Text stored with escapes, since the drivers refuse NUL and lone surrogates."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return None if value is None else value.encode("unicode_escape").decode("ascii")

    def process_result_value(self, value: str | None, dialect: Dialect) -> str | None:
        return None if value is None else value.encode("ascii").decode("unicode_escape")


metadata = MetaData()

observations = Table(
    "observations",
    metadata,
    Column("scene", AnyText, primary_key=True),
    Column("prompt", AnyText, primary_key=True),
    Column("repeat", Integer, primary_key=True),
    # Empty for the answer, so that there is only one; each error has an id of its own.
    Column("error_id", Text, primary_key=True),
    Column("observation", Text, nullable=False),
    Column("trace", AnyText, nullable=False),
    Column("stored_at", Double, nullable=False),
)

splits = Table(
    "splits",
    metadata,
    Column("scope", Text, primary_key=True),
    Column("query", AnyText, primary_key=True),
    Column("split", Text, nullable=False),
)

replies = Table(
    "replies",
    metadata,
    Column("key", Text, primary_key=True),
    Column("text", AnyText, nullable=False),
)

generations = Table(
    "generations",
    metadata,
    Column("scope", Text, primary_key=True),
    Column("token", AnyText, nullable=False),
)

ordinals = Table(
    "ordinals",
    metadata,
    Column("key", Text, primary_key=True),
    Column("series", Text, primary_key=True, index=True),
    Column("ordinal", Integer, nullable=False),
)

jobs = Table(
    "jobs",
    metadata,
    Column("name", AnyText, primary_key=True),
    Column("memory", Text, nullable=False),
)

job_runs = Table(
    "job_runs",
    metadata,
    Column("job", AnyText, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("record", Text, nullable=False),
    Column("worker", Text, nullable=False),
    Column("runs", Integer, nullable=False),
    Column("cost", Double, nullable=False),
    # The last change to `runs` and `cost`, so that repeating it counts nothing twice.
    Column("last_entry", Text),
)

days = Table(
    "days",
    metadata,
    Column("day", Text, primary_key=True),
    Column("runs", Integer, nullable=False),
    Column("cost", Double, nullable=False),
)

proposals = Table(
    "proposals",
    metadata,
    Column("job", AnyText, primary_key=True),
    Column("id", Text, primary_key=True),
    Column("record", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("hook", Text, nullable=False),
)

workers = Table(
    "workers",
    metadata,
    Column("id", Text, primary_key=True),
    Column("machine", Text, nullable=False),
    Column("pid", Integer, nullable=False),
    Column("seen_at", Double, nullable=False),
)
