"""Which version of an agent a rollback restored."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("agent_versions", sa.Column("restored_from", sa.Integer))
