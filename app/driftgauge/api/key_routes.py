"""API keys."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from driftgauge.api import replies
from driftgauge.api.bodies import Body, json_body, parsed
from driftgauge.api.problems import described
from driftgauge.api.service import RowId, Served
from driftgauge.monitoring import keys
from driftgauge.monitoring.keys import NewKey
from driftgauge.monitoring.paging import Paging

router = APIRouter(prefix="/keys", tags=["Keys"])


@router.post(
    "",
    status_code=201,
    openapi_extra=json_body(NewKey, sender={"name": "model-server", "scope": "write", "monitors": ["flights"]}),
)
def create_key(service: Served, body: Body, response: Response) -> replies.IssuedKey:
    """Make a key. This reply is the only place where it is shown."""
    wanted = parsed(NewKey, body, service.settings)
    response.headers["Cache-Control"] = "no-store"
    return replies.IssuedKey.issued(*keys.create_key(service.database, wanted, service.clock()))


@router.get("")
def list_keys(service: Served, paging: Annotated[Paging, Query()]) -> replies.Items[replies.Key]:
    """The keys that have been made, with those since revoked. The server's own admin key is not among them."""
    return replies.listed(keys.list_keys(service.database, paging), replies.Key.of)


@router.delete("/{id}", status_code=204, responses=described(404))
def revoke_key(service: Served, id: RowId) -> None:
    """Revoke a key, at once and on every replica."""
    keys.revoke_key(service.database, id, service.clock())
