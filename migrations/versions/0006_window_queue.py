"""Windows that are quick to find and to read, however many wait and however large their profiles are"""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

WAITING = sa.text("waiting_since IS NOT NULL")


def upgrade() -> None:
    if op.get_bind().dialect.name == "sqlite":
        put_profiles_last()
    op.create_index(
        "ix_windows_waiting", "windows", ["monitor_id", "start"], sqlite_where=WAITING, postgresql_where=WAITING
    )
    op.create_index("ix_windows_monitor_id_closed_start", "windows", ["monitor_id", "closed", "start"])
    op.create_index("ix_windows_monitor_id_unfolded_batches", "windows", ["monitor_id", "unfolded_batches"])


def put_profiles_last() -> None:
    """SQLite pages through all of a large value to reach any column that follows it."""
    op.alter_column("windows", "profile", new_column_name="moved")
    op.add_column("windows", sa.Column("profile", sa.LargeBinary()))
    op.execute("UPDATE windows SET profile = moved, moved = NULL WHERE moved IS NOT NULL")
    op.drop_column("windows", "moved")
