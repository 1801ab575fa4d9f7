"""How far retention has gone, so that what it removed is not worked out again without it"""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("monitors", sa.Column("expired_before", sa.DateTime(timezone=True)))
    op.add_column("monitors", sa.Column("settled_until", sa.DateTime(timezone=True)))
    op.add_column("monitors", sa.Column("expired_alerts", sa.JSON(none_as_null=True)))
