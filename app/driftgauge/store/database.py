"""Connections and transactions, for SQLite and PostgreSQL alike."""

import json
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import pydantic_core
from sqlalchemy import URL, Connection, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError, InterfaceError, OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError
from sqlalchemy.orm import Session

from driftgauge.errors import InputError
from driftgauge.settings import Settings

# The database is down, full or overloaded.
OUTAGES = (OperationalError, InterfaceError, PoolTimeoutError)
# FastAPI runs 40 handlers at once, and the scheduler adds its threads.
_POOL: dict[str, Any] = {"pool_size": 10, "max_overflow": 50}
_URL_HINT = "DRIFTGAUGE_DATABASE_URL must look like postgresql://user:password@host/name or sqlite:///path/to/file."


class Database:
    """A unit of work is one `read()` or one `write()`. Nothing slow is computed inside a `write()`."""

    def __init__(self, url: str | URL) -> None:
        self.url = _supported(url)
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        self.engine = create_engine(
            self.url,
            connect_args={"timeout": 60} if self.is_sqlite else {"connect_timeout": 10, "options": "-c timezone=UTC"},
            pool_pre_ping=not self.is_sqlite,
            hide_parameters=True,  # They hold users' values, and errors are logged.
            json_serializer=partial(json.dumps, separators=(",", ":"), allow_nan=False),
            json_deserializer=pydantic_core.from_json,
            **_POOL,
        )
        self._writer = self.engine.execution_options(writes=True)
        # SQLite has one writer, and makes the others poll. Threads that queue here instead are served at once.
        self._turn: AbstractContextManager[Any] = threading.Lock() if self.is_sqlite else nullcontext()
        if self.is_sqlite:
            event.listen(self.engine, "connect", _prepare_sqlite)
            event.listen(self.engine, "begin", _begin_sqlite)

    @classmethod
    def from_settings(cls, settings: Settings) -> "Database":
        if settings.database_url:
            return cls(settings.database_url.get_secret_value())
        return cls(URL.create("sqlite", database=str(private_folder(settings.data_dir) / "driftgauge.db")))

    @contextmanager
    def read(self) -> Iterator[Session]:
        with Session(self.engine, expire_on_commit=False) as session:
            yield session

    @contextmanager
    def write(self) -> Iterator[Session]:
        """Commits on leaving. To change a monitor's data, first lock the monitor's row."""
        with self._turn, Session(self._writer, expire_on_commit=False) as session, session.begin():
            yield session

    def close(self) -> None:
        self.engine.dispose()


@contextmanager
def explaining_outages() -> Iterator[None]:
    """For commands: a database that cannot be opened is one line of advice, not a traceback."""
    try:
        yield
    except (DBAPIError, OSError) as error:
        reason = str(getattr(error, "orig", error)).partition("\n")[0]
        raise InputError(
            f"The database cannot be opened: {reason}. Check DRIFTGAUGE_DATABASE_URL and the data folder."
        ) from None


def private_folder(path: Path) -> Path:
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"The data folder {path} cannot be made: {error.strerror}. Set DRIFTGAUGE_DATA_DIR.") from None
    return path


def _supported(given: str | URL) -> URL:
    try:
        url = make_url(given)
    except (ArgumentError, ValueError):
        raise InputError(_URL_HINT) from None
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:"):
        raise InputError(_URL_HINT)
    return url


def _prepare_sqlite(connection: Any, _record: Any) -> None:
    connection.isolation_level = None  # Transactions are begun by _begin_sqlite, not by the driver.
    for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON"):
        connection.execute(f"PRAGMA {pragma}")


def _begin_sqlite(connection: Connection) -> None:
    # A writer takes the lock before it reads. Otherwise two could both read, and one's update would be lost.
    connection.exec_driver_sql("BEGIN IMMEDIATE" if connection.get_execution_options().get("writes") else "BEGIN")
