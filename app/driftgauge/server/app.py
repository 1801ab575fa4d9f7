"""The server: the API, the dashboard and the scheduler in one process."""

import logging
import os
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing
from datetime import UTC, datetime
from typing import Any

import anyio.to_thread
import uvicorn
from fastapi import FastAPI
from filelock import FileLock

from driftgauge.errors import InputError
from driftgauge.monitoring.access.api_keys import new_token
from driftgauge.monitoring.access.sign_ins import new_link_token
from driftgauge.server.api.application import create_api
from driftgauge.server.dashboard import add_dashboard
from driftgauge.server.logs import configure_logging
from driftgauge.server.public_path import PublicPath
from driftgauge.server.scheduler import Scheduler
from driftgauge.server.service import Service
from driftgauge.settings import PREFIX, Settings, read_settings
from driftgauge.store import Database, migrate
from driftgauge.store.database import private_folder

log = logging.getLogger("driftgauge")
# On SIGTERM, requests in flight get this long. It is under the minute that docker-compose.yml allows.
_UVICORN: dict[str, Any] = {"log_config": None, "timeout_graceful_shutdown": 45}


def wall_clock() -> datetime:
    return datetime.now(UTC)


def create_app(settings: Settings, clock: Callable[[], datetime] = wall_clock) -> FastAPI:
    """Migrate the database, and build the application. Its scheduler runs for as long as it is served."""
    database = Database.from_settings(settings)
    migrate(database)
    scheduler = Scheduler(database, settings, clock)

    @asynccontextmanager
    async def lifespan(_app: FastAPI) -> AsyncIterator[None]:
        scheduler.start()
        try:
            yield
        finally:
            await anyio.to_thread.run_sync(scheduler.stop)
            database.close()

    app = create_api(Service(database, settings, clock, admin_key(settings), scheduler.is_stalled), lifespan)
    add_dashboard(app)
    app.add_middleware(PublicPath, public_url=settings.public_url)
    return app


def create_server(settings: Settings, host: str, port: int) -> uvicorn.Server:
    configure_logging(settings)
    app = create_app(settings.model_copy(update={"public_url": _public_url(settings, host, port)}))
    return uvicorn.Server(uvicorn.Config(app, host=host, port=port, **_UVICORN))


def run_workers(settings: Settings, host: str, port: int) -> None:
    """Serve from several processes, each with its own scheduler. One that dies is replaced."""
    configure_logging(settings)
    # Once here first, so that a wrong setting is one clear error and not one from each worker, for ever.
    with closing(Database.from_settings(settings)) as database:
        migrate(database)
    admin_key(settings)
    os.environ[f"{PREFIX}PUBLIC_URL"] = _public_url(settings, host, port)
    uvicorn.run(
        f"{__name__}:{create_worker_app.__name__}",
        factory=True,
        host=host,
        port=port,
        workers=settings.workers,
        timeout_worker_healthcheck=60,  # On a busy machine, starting up takes longer than the default allows.
        **_UVICORN,
    )


def create_worker_app() -> FastAPI:
    settings = read_settings()
    configure_logging(settings)
    return create_app(settings)


def sign_in_link(settings: Settings, host: str, port: int) -> str:
    """A link that signs one browser in with the admin key."""
    with closing(Database.from_settings(settings)) as database:
        migrate(database)
        token = new_link_token(database, admin_key(settings), wall_clock())
    return f"{_public_url(settings, host, port).rstrip('/')}/sign-in?token={token}"


def _public_url(settings: Settings, host: str, port: int) -> str:
    if "public_url" in settings.model_fields_set:
        return settings.public_url
    host = socket.gethostname() if host in ("", "0.0.0.0", "::") else host
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def admin_key(settings: Settings) -> str:
    """The key from the environment or, failing that, from the data folder, where the first start puts one."""
    if settings.api_key:
        return settings.api_key.get_secret_value()
    path = private_folder(settings.data_dir) / "admin-key"
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            draft = path.with_suffix(".new")
            with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
                file.write(f"{new_token()}\n")
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        key = path.read_text().strip()
    if not key:
        raise InputError(f"{path} is empty. Delete it to get a new key, or set DRIFTGAUGE_API_KEY.")
    log.info("The admin key is in %s", path.resolve())
    return key
