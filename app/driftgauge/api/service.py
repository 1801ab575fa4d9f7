"""What every route is given, and the check of the caller's key."""

import hmac
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated

from fastapi import Depends, HTTPException, Path, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from driftgauge.monitoring.monitors import NAME_PATTERN
from driftgauge.settings import Settings
from driftgauge.store import Database


@dataclass(frozen=True)
class Service:
    database: Database
    settings: Settings
    clock: Callable[[], datetime]
    admin_key: str = field(repr=False)


async def _service(request: Request) -> Service:
    return request.app.state.service  # type: ignore[no-any-return]


Served = Annotated[Service, Depends(_service)]
MonitorName = Annotated[
    str, Path(pattern=NAME_PATTERN, description="Letters, digits, `_`, `.` and `-`.", examples=["flights"])
]
RowId = Annotated[int, Path(ge=0, lt=2**63, examples=[1])]
_bearer = HTTPBearer(auto_error=False, description="An API key.")


async def require_key(service: Served, given: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]) -> None:
    """No route declares a body to FastAPI, which would parse it first. So this runs before a byte of it is read."""
    if given is None or not hmac.compare_digest(given.credentials.encode(), service.admin_key.encode()):
        raise HTTPException(
            401,
            "Send a valid key as `Authorization: Bearer KEY`. The admin key is DRIFTGAUGE_API_KEY, "
            "or is in the file admin-key in the server's data folder.",
            {"WWW-Authenticate": "Bearer"},
        )
