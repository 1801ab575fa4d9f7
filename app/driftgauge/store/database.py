"""Connections and transactions, for SQLite and PostgreSQL alike."""

import json
import re
import shutil
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit
from weakref import WeakValueDictionary

import pydantic_core
from sqlalchemy import URL, Connection, create_engine, event, func, make_url, select, text
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.exc import ArgumentError, DBAPIError, InterfaceError, InternalError, OperationalError, ProgrammingError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError
from sqlalchemy.orm import Session

from driftgauge.errors import InputError
from driftgauge.settings import Settings

# The database is down, full, overloaded or, as after a failover, read-only.
OUTAGES = (OperationalError, InterfaceError, InternalError, PoolTimeoutError)
_LOCK_WAIT_SECONDS = 60
_SQLITE = {"timeout": _LOCK_WAIT_SECONDS}
# Neither a server that has vanished nor a replica that froze while holding a lock may keep the others waiting.
_POSTGRESQL_DEFAULTS = {
    "connect_timeout": "10",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "tcp_user_timeout": "30000",
}
_POSTGRESQL_SETTINGS = {
    "timezone": "UTC",
    "lock_timeout": f"{_LOCK_WAIT_SECONDS}s",
    "idle_in_transaction_session_timeout": "45s",
}
# A pooler gives each transaction to any of its connections, so nothing may be left on one.
_POSTGRESQL = {"prepare_threshold": None}
# With less room than this, the database counts as full.
_LEAST_ROOM_KIB = 1024
_SEVERAL_HOSTS = re.compile(r"(postgres[^:]*://(?:[^@]*@)?)([^/?@]*,[^/?@]*)([/?].*)?")
_URL_HINT = "DRIFTGAUGE_DATABASE_URL must look like postgresql://user:password@host/name or sqlite:///path/to/file."


class Database:
    """A unit of work is one `read()` or one `write()`. Nothing slow is computed inside a `write()`."""

    def __init__(self, url: str | URL, connections: int = 20) -> None:
        self.url = _supported(url)
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        self.engine = create_engine(
            self.url.difference_update_query(["search_path"]),
            connect_args=_SQLITE if self.is_sqlite else _POSTGRESQL,
            pool_pre_ping=not self.is_sqlite,
            hide_parameters=True,  # They hold users' values, and errors are logged.
            json_serializer=partial(json.dumps, separators=(",", ":"), allow_nan=False),
            json_deserializer=pydantic_core.from_json,
            pool_size=connections,
            max_overflow=0,
        )
        self._writer = self.engine.execution_options(writes=True)
        # SQLite has one writer, and makes the others poll. Threads that queue here instead are served at once.
        self._turn: AbstractContextManager[Any] = threading.Lock() if self.is_sqlite else nullcontext()
        self._write_failed = False
        self._checking: WeakValueDictionary[int, threading.Lock] = WeakValueDictionary()
        if self.is_sqlite:
            event.listen(self.engine, "connect", _prepare_sqlite)
            event.listen(self.engine, "begin", _begin_sqlite)
        else:
            path = (
                {"search_path": ",".join(schemas)} if (schemas := self.url.normalized_query.get("search_path")) else {}
            )
            settings = select(*(func.set_config(*pair, True) for pair in (_POSTGRESQL_SETTINGS | path).items()))
            event.listen(self.engine, "begin", lambda connection: connection.execute(settings))
            event.listen(self.engine, "handle_error", _notice_lost_connection)

    @classmethod
    def from_settings(cls, settings: Settings) -> "Database":
        if settings.database_url:
            return cls(settings.database_url.get_secret_value(), settings.database_connections)
        path = private_folder(settings.data_dir) / "driftgauge.db"
        return cls(URL.create("sqlite", database=str(path)), settings.database_connections)

    @contextmanager
    def read(self) -> Iterator[Session]:
        with Session(self.engine, expire_on_commit=False) as session:
            yield session

    @contextmanager
    def write(self) -> Iterator[Session]:
        """Commits on leaving. To change a monitor's data, first lock the monitor's row."""
        try:
            with self._turn, Session(self._writer, expire_on_commit=False) as session, session.begin():
                yield session
        except OUTAGES:
            self._write_failed = True
            raise

    @contextmanager
    def checking_alone(self, monitor_id: int, wait_seconds: float = -1) -> Iterator[bool]:
        """Whether this process's other threads left the monitor in time. Two at once would void each other's work."""
        lock = self._checking.setdefault(monitor_id, threading.Lock())
        alone = lock.acquire(timeout=wait_seconds)
        try:
            yield alone
        finally:
            if alone:
                lock.release()

    def has_room(self) -> bool:
        """PostgreSQL's disk and a quota cannot be seen from here, so after a write has failed, this tries one."""
        if self.is_sqlite and shutil.disk_usage(self.location).free < _LEAST_ROOM_KIB * 1024:
            return False
        if self._write_failed:
            rows = f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {_LEAST_ROOM_KIB})"
            try:
                # A role that may make no table must not stay unready for that.
                with suppress(ProgrammingError), self.write() as session:
                    session.execute(text(f"CREATE TABLE driftgauge_room AS {rows} SELECT '{'x' * 1024}' AS x FROM n"))
                    session.execute(text("DROP TABLE driftgauge_room"))
            except OUTAGES:
                return False
            self._write_failed = False
        return True

    def close(self) -> None:
        self.engine.dispose()

    @property
    def location(self) -> str:
        """Where the database is, without its password."""
        if self.is_sqlite:
            return str(Path(self.url.database or "").resolve())
        places = {name: value for name, value in self.url.query.items() if name in ("host", "port", "search_path")}
        return unquote(self.url.set(drivername="postgresql", query=places).render_as_string())

    def file_size(self) -> int:
        return Path(self.url.database or "").stat().st_size

    def rewrite_file(self) -> None:
        """SQLite only. Writers wait meanwhile."""
        self._outside_transactions("VACUUM", _LOCK_WAIT_SECONDS)

    def empty_log(self) -> bool:
        """SQLite only. False if a long reader, such as a backup, still needs the write-ahead log."""
        busy, _, _ = self._outside_transactions("PRAGMA wal_checkpoint(TRUNCATE)", 5)
        return not busy

    def _outside_transactions(self, statement: str, wait_seconds: int) -> Any:
        with self._turn, closing(sqlite3.connect(self.url.database or "", wait_seconds)) as connection:
            try:
                _prepare_sqlite(connection, None)
                return connection.execute(statement).fetchone()
            except sqlite3.OperationalError as error:
                raise OperationalError(statement, None, error) from None


def insert_if_missing(session: Session, table: Any, **values: Any) -> bool:
    """Whether the row is new. Of two that insert the same name at once, one is told so and neither fails."""
    insert = sqlite.insert if session.get_bind().dialect.name == "sqlite" else postgresql.insert
    return session.scalar(insert(table).values(values).on_conflict_do_nothing().returning(table.id)) is not None


def take_turns(session: Session, subject: str) -> None:
    """Writers that name the same subject go one at a time, where there is no row to lock. On SQLite all of them do."""
    if session.get_bind().dialect.name != "sqlite":
        session.execute(select(func.pg_advisory_xact_lock(func.hashtext(subject))))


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
        url = _parsed(given) if isinstance(given, str) else given
    except (ArgumentError, ValueError):
        raise InputError(_URL_HINT) from None
    if url.get_backend_name() in ("postgres", "postgresql"):
        # Of several hosts, the first that answers may be a standby.
        several = "," in ",".join(url.normalized_query.get("host", ()))
        defaults = _POSTGRESQL_DEFAULTS | ({"target_session_attrs": "read-write"} if several else {})
        return url.set(drivername="postgresql+psycopg", query={**defaults, **url.query})
    if url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:"):
        raise InputError(_URL_HINT)
    return url


def _parsed(url: str) -> URL:
    """SQLAlchemy takes several hosts only in the query, where PostgreSQL's own programs also take `a:5432,b:5432`."""
    if not (found := _SEVERAL_HOSTS.fullmatch(url)):
        return make_url(url)
    start, hosts, rest = found.groups("")
    places = [urlsplit(f"//{host}") for host in hosts.split(",")]
    names, ports = zip(*((unquote(place.hostname or ""), str(place.port or 5432)) for place in places), strict=True)
    return make_url(start + rest).update_query_dict({"host": ",".join(names), "port": ",".join(ports)})


def _notice_lost_connection(context: ExceptionContext) -> None:
    """A failure that has no SQLSTATE came from the link, not from the server. psycopg may still think it open."""
    error = context.sqlalchemy_exception
    if isinstance(error, OperationalError) and getattr(error.orig, "sqlstate", None) is None:
        context.is_disconnect = True


def _prepare_sqlite(connection: Any, _record: Any) -> None:
    connection.isolation_level = None  # Transactions are begun by _begin_sqlite, not by the driver.
    for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON"):
        connection.execute(f"PRAGMA {pragma}")


def _begin_sqlite(connection: Connection) -> None:
    # A writer takes the lock before it reads. Otherwise two could both read, and one's update would be lost.
    connection.exec_driver_sql("BEGIN IMMEDIATE" if connection.get_execution_options().get("writes") else "BEGIN")
