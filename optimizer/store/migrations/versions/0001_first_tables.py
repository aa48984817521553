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
