"""The check of the caller's key, which every route under /v1 passes through."""

from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from driftgauge.monitoring.access.api_keys import authenticate
from driftgauge.monitoring.access.permissions import Access
from driftgauge.server.scopes import require_allowed
from driftgauge.server.service import Served

_bearer = HTTPBearer(auto_error=False, description="An API key.")


def authorize(
    request: Request, service: Served, given: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]
) -> Access:
    """No route declares a body to FastAPI, which would parse it first. So this runs before a byte of it is read."""
    access = authenticate(service.database, given.credentials, service.admin_key) if given else None
    if access is None:
        raise HTTPException(
            401,
            "Send a valid key as `Authorization: Bearer KEY`. The admin key is DRIFTGAUGE_API_KEY, "
            "or is in the file admin-key in the server's data folder.",
            {"WWW-Authenticate": "Bearer"},
        )
    require_allowed(request, access)
    return access


Caller = Annotated[Access, Depends(authorize)]
