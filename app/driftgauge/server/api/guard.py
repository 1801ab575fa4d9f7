"""The check of the caller's key, which every route under /v1 passes through."""

from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from driftgauge.monitoring.access.api_keys import authenticate, is_admin_key
from driftgauge.monitoring.access.permissions import OWNER, Access
from driftgauge.server.scopes import require_allowed
from driftgauge.server.service import Served, Service

_bearer = HTTPBearer(auto_error=False, description="An API key.")


async def authorize(
    request: Request, service: Served, given: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]
) -> Access:
    """No route declares a body to FastAPI, which would parse it first. So this runs before a byte of it is read."""
    access = await _access_of(given.credentials, service) if given else None
    if access is None:
        raise HTTPException(
            401,
            "Send a valid key as `Authorization: Bearer KEY`. The admin key is DRIFTGAUGE_API_KEY, "
            "or is in the file admin-key in the server's data folder.",
            {"WWW-Authenticate": "Bearer"},
        )
    require_allowed(request, access)
    return access


async def _access_of(token: str, service: Service) -> Access | None:
    # Only a look in the database is worth the handover to a thread.
    if is_admin_key(token, service.admin_key):
        return OWNER
    return await run_in_threadpool(authenticate, service.database, token, service.admin_key)


Caller = Annotated[Access, Depends(authorize)]
