"""Bringing a database up to date, safely when several servers start at once."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from filelock import FileLock
from sqlalchemy import Connection, func, inspect, select, text
from sqlalchemy.exc import DBAPIError

from driftgauge.errors import ConflictError
from driftgauge.store.database import Database

# Not Alembic's default, which another application in the same database may use.
VERSION_TABLE = "alembic_version_driftgauge"
# The tables of migration 0001, by which a database is known as ours while it has Alembic's default version table.
_FIRST_TABLES = {
    "alert_events", "alerts", "batches", "channels", "checks", "chores", "deliveries", "keys", "monitors", "notices",
    "receipts", "reference_versions", "scores", "sign_ins", "silences", "windows",
}  # fmt: skip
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
        except DBAPIError as error:
            if "already exists" not in str(error.orig):
                raise
            raise ConflictError(
                f"Another application uses a name that driftgauge needs: {error.orig}. Give driftgauge a database of "
                "its own or, on PostgreSQL, make a schema for it and add ?search_path=SCHEMA to its URL."
            ) from None


@contextmanager
def migration_connection(database: Database) -> Iterator[Connection]:
    """A connection in one transaction, which no other migration can run beside."""
    if not database.is_sqlite:
        with database.engine.begin() as connection:
            connection.execute(select(func.pg_advisory_xact_lock(_ADVISORY_LOCK)))
            _take_over_first_release(connection, database)
            yield connection
        return
    with FileLock(f"{database.url.database}.lock"), database.engine.connect() as connection:
        # Alembic alters a SQLite table by copying it, and dropping the old one would cascade to its children.
        connection.connection.cursor().execute("PRAGMA foreign_keys=OFF")
        try:
            with connection.execution_options(writes=True).begin():
                _take_over_first_release(connection, database)
                yield connection
        finally:
            connection.invalidate()


def _take_over_first_release(connection: Connection, database: Database) -> None:
    """It kept its revision in `alembic_version`, and its tables in the default schema whatever the URL said."""
    if inspect(connection).has_table(VERSION_TABLE):
        return
    if "search_path" in str(database.url.query.get("options")) and _is_first_release(connection, "public"):
        schema = connection.scalar(text("SELECT quote_ident(current_schema())")) or "public"
        _rename_version_table(connection, "public")
        for table in (*_FIRST_TABLES, VERSION_TABLE):
            connection.exec_driver_sql(f"ALTER TABLE public.{table} SET SCHEMA {schema}")
    elif _is_first_release(connection, None):
        _rename_version_table(connection, None)


def _is_first_release(connection: Connection, schema: str | None) -> bool:
    return _FIRST_TABLES | {"alembic_version"} <= set(inspect(connection).get_table_names(schema))


def _rename_version_table(connection: Connection, schema: str | None) -> None:
    # Made anew, since the old one's index has a name that another application would need too.
    prefix = f"{schema}." if schema else ""
    connection.execute(text(f"CREATE TABLE {prefix}{VERSION_TABLE} (version_num VARCHAR(32) PRIMARY KEY)"))
    connection.execute(text(f"INSERT INTO {prefix}{VERSION_TABLE} SELECT version_num FROM {prefix}alembic_version"))
    connection.execute(text(f"DROP TABLE {prefix}alembic_version"))
