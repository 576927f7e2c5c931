"""What the content report needs of a version, so that it need not read the text."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.add_column("versions", sa.Column("gist", sa.LargeBinary))
