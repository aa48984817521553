"""Create the first tables."""

from alembic import op
from sqlalchemy import Column, Double, Integer, Text

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "observations",
        Column("scene", Text, primary_key=True),
        Column("prompt", Text, primary_key=True),
        Column("repeat", Integer, primary_key=True),
        Column("error_id", Text, primary_key=True),
        Column("observation", Text, nullable=False),
        Column("trace", Text, nullable=False),
        Column("stored_at", Double, nullable=False),
    )
    op.create_table(
        "splits",
        Column("scope", Text, primary_key=True),
        Column("query", Text, primary_key=True),
        Column("split", Text, nullable=False),
    )
    op.create_table(
        "replies",
        Column("key", Text, primary_key=True),
        Column("text", Text, nullable=False),
    )
    op.create_table(
        "generations",
        Column("scope", Text, primary_key=True),
        Column("token", Text, nullable=False),
    )
    op.create_table(
        "ordinals",
        Column("key", Text, primary_key=True),
        Column("series", Text, primary_key=True, index=True),
        Column("ordinal", Integer, nullable=False),
    )
    op.create_table(
        "jobs",
        Column("name", Text, primary_key=True),
        Column("memory", Text, nullable=False),
    )
    op.create_table(
        "job_runs",
        Column("job", Text, primary_key=True),
        Column("number", Integer, primary_key=True),
        Column("record", Text, nullable=False),
        Column("worker", Text, nullable=False),
        Column("runs", Integer, nullable=False),
        Column("cost", Double, nullable=False),
        Column("last_entry", Text),
    )
    op.create_table(
        "days",
        Column("day", Text, primary_key=True),
        Column("runs", Integer, nullable=False),
        Column("cost", Double, nullable=False),
    )
    op.create_table(
        "proposals",
        Column("job", Text, primary_key=True),
        Column("id", Text, primary_key=True),
        Column("record", Text, nullable=False),
        Column("status", Text, nullable=False),
        Column("hook", Text, nullable=False),
    )
    op.create_table(
        "workers",
        Column("id", Text, primary_key=True),
        Column("machine", Text, nullable=False),
        Column("pid", Integer, nullable=False),
        Column("seen_at", Double, nullable=False),
    )
