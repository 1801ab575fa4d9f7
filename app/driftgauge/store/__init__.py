"""The database: its tables, its engine and its migrations."""

from driftgauge.store.database import Database
from driftgauge.store.migrating import migrate

__all__ = ["Database", "migrate"]
