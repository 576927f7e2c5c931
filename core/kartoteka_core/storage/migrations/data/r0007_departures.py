"""Marks for the texts that a sync no longer finds at their paths."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("documents", sa.Column("left_version_id", sa.String))
    op.add_column("libraries", sa.Column("departures", sa.String))
