"""The check of the caller's key, which every route under /v1 passes through."""

from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from driftgauge.api.service import Served, Service
from driftgauge.monitoring.access import OWNER, Access, Scope
from driftgauge.monitoring.keys import authenticate, is_admin_key

# A GET needs `read` and anything else `admin`, unless it is listed here. So a new route starts out closed.
_SCOPES: dict[str, Scope] = {
    "measure_divergence": "read",
    "send_samples": "write",
    "check_now": "write",
    "compare": "write",
    "new_monitor_form": "admin",
    "list_keys": "admin",
    "list_channels": "admin",
    "get_channel": "admin",
}
# What belongs to no monitor is closed to a key that is limited to some: the routes with these tags, and these names.
_OF_NO_MONITOR = {"Keys", "Channels"}
_COMPARISONS = {"compare", "list_comparisons"}
_bearer = HTTPBearer(auto_error=False, description="An API key.")


def scope_for(method: str, route_name: str) -> Scope:
    return _SCOPES.get(route_name, "read" if method == "GET" else "admin")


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


def require_allowed(request: Request, access: Access) -> None:
    route = request.scope["route"]
    access.require(scope_for(request.method, route.name))
    if _OF_NO_MONITOR.intersection(route.tags) or route.name in _COMPARISONS:
        access.require_monitor(None)
    elif "name" in request.path_params:
        access.require_monitor(request.path_params["name"])


Caller = Annotated[Access, Depends(authorize)]
