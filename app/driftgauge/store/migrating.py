"""Bringing a database up to date, safely when several servers start at once."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from filelock import FileLock
from sqlalchemy import Connection, func, select

from driftgauge.errors import ConflictError
from driftgauge.store.database import Database

_ADVISORY_LOCK = int.from_bytes(b"driftgau")
_PACKAGE = Path(__file__).parents[1]


def migrate(database: Database, revision: str = "head") -> None:
    # A wheel carries the migrations inside the package. In a checkout they are at the top level.
    packaged = _PACKAGE / "_migrations"
    config = Config()
    scripts = packaged if packaged.is_dir() else _PACKAGE.parents[1] / "migrations"
    config.set_main_option("script_location", str(scripts).replace("%", "%%"))
    with migration_connection(database) as connection:
        config.attributes["connection"] = connection
        try:
            command.upgrade(config, revision)
        except CommandError as error:
            raise ConflictError(f"The database was written by a newer driftgauge ({error}). Upgrade it.") from None


@contextmanager
def migration_connection(database: Database) -> Iterator[Connection]:
    """A connection in one transaction, which no other migration can run beside."""
    if not database.is_sqlite:
        with database.engine.begin() as connection:
            connection.execute(select(func.pg_advisory_xact_lock(_ADVISORY_LOCK)))
            yield connection
        return
    with FileLock(f"{database.url.database}.lock"), database.engine.connect() as connection:
        # Alembic alters a SQLite table by copying it, and dropping the old one would cascade to its children.
        connection.connection.cursor().execute("PRAGMA foreign_keys=OFF")
        try:
            with connection.execution_options(writes=True).begin():
                yield connection
        finally:
            connection.invalidate()
