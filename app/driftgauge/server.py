"""The server: the API and the scheduler in one process."""

import logging
import os
import secrets
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from datetime import UTC, datetime

import anyio.to_thread
import uvicorn
from fastapi import FastAPI
from filelock import FileLock

from driftgauge.api import Service, create_api
from driftgauge.errors import InputError
from driftgauge.scheduler import Scheduler
from driftgauge.settings import Settings
from driftgauge.store import Database, migrate
from driftgauge.store.database import private_folder

log = logging.getLogger("driftgauge")


def wall_clock() -> datetime:
    return datetime.now(UTC)


def create_app(settings: Settings, clock: Callable[[], datetime] = wall_clock) -> FastAPI:
    """Migrate the database, and build the application. Its scheduler runs for as long as it is served."""
    database = Database.from_settings(settings)
    migrate(database)

    @asynccontextmanager
    async def lifespan(_app: FastAPI) -> AsyncIterator[None]:
        scheduler = Scheduler(database, settings, clock)
        scheduler.start()
        try:
            yield
        finally:
            await anyio.to_thread.run_sync(scheduler.stop)
            database.close()

    return create_api(Service(database, settings, clock, admin_key(settings)), lifespan)


def create_server(settings: Settings, host: str, port: int) -> uvicorn.Server:
    logging.basicConfig(level=settings.log_level.upper(), format="%(asctime)s %(levelname)s %(message)s")
    for chatty in ("apscheduler", "alembic", "httpx2", "filelock"):
        logging.getLogger(chatty).setLevel(logging.ERROR)
    return uvicorn.Server(uvicorn.Config(create_app(settings), host=host, port=port, log_config=None))


def admin_key(settings: Settings) -> str:
    """The key from the environment or, failing that, from the data folder, where the first start puts one."""
    if settings.api_key:
        return settings.api_key.get_secret_value()
    path = private_folder(settings.data_dir) / "admin-key"
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            draft = path.with_suffix(".new")
            with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
                file.write(f"dg_{secrets.token_urlsafe(32)}\n")
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        key = path.read_text().strip()
    if not key:
        raise InputError(f"{path} is empty. Delete it to get a new key, or set DRIFTGAUGE_API_KEY.")
    log.info("The admin key is in %s", path.resolve())
    return key
