"""Errors as RFC 9457 problem documents."""

import logging
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from driftgauge.errors import BusyError, ConflictError, DriftgaugeError, NotFoundError, TooLargeError
from driftgauge.monitoring.access.permissions import ForbiddenError
from driftgauge.store.database import OUTAGES
from driftgauge.wording import quoted

log = logging.getLogger(__name__)

MEDIA_TYPE = "application/problem+json"
OUTAGE_DETAIL = "The database cannot be used just now. Try again shortly."
_STATUSES = {ForbiddenError: 403, NotFoundError: 404, ConflictError: 409, TooLargeError: 413, BusyError: 429}
_MEANINGS = {
    400: "The request is malformed.",
    401: "The key is missing or wrong.",
    403: "The key's scope or monitors do not allow this.",
    404: "The thing named does not exist.",
    409: "What is stored does not allow this.",
    413: "The body is past a stated limit.",
    422: "The input is wrong. Nothing was stored.",
    429: "The server has too much in hand. Nothing was stored. Send it again after `Retry-After` seconds.",
    503: "The database cannot be used. Try again after `Retry-After` seconds.",
}
_ROUTING = {404: "There is no such path. The API is described at /docs.", 405: "This path does not take that method."}


class Problem(BaseModel):
    """An RFC 9457 problem document."""

    type: str = "about:blank"
    title: str = Field(examples=["Unprocessable Entity"])
    status: int = Field(examples=[422])
    detail: str = Field(
        description="What is wrong, and what to do.", examples=["'windw' is not an option. Did you mean 'window'?"]
    )
    field: str | None = Field(None, description="The option, parameter or table at fault.")
    column: str | None = Field(None, description="The column at fault.")
    row: int | None = Field(None, description="The row at fault, counted from 1 without the header.")


def described(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """The OpenAPI description of these error replies."""
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {status: {"description": _MEANINGS[status], "content": content} for status in statuses}


# What can go wrong on any route that reads a body.
BODY_PROBLEMS = described(413, 429)


def problem(status: int, detail: str, headers: Mapping[str, str] | None = None, **where: Any) -> Response:
    # A message may quote half of a surrogate pair, which UTF-8 cannot carry.
    told = {
        name: value.encode(errors="replace").decode() if isinstance(value, str) else value
        for name, value in {"detail": detail, **where}.items()
    }
    document = Problem(title=HTTPStatus(status).phrase, status=status, **told)
    return Response(document.model_dump_json(exclude_none=True), status, headers, MEDIA_TYPE)


def status_of(error: DriftgaugeError) -> int:
    return next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 422)


def answer_errors_as_problems(app: FastAPI) -> None:
    @app.exception_handler(DriftgaugeError)
    async def refused(_request: Request, error: DriftgaugeError) -> Response:
        status = status_of(error)
        headers = {"Retry-After": "1"} if status == 429 else None
        return problem(status, str(error), headers, field=error.field, column=error.column, row=error.row)

    @app.exception_handler(RequestValidationError)
    async def invalid(_request: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        place, name = first["loc"][0], str(first["loc"][1])[:100] if len(first["loc"]) > 1 else ""
        reason = "this call does not take it" if first["type"] == "extra_forbidden" else first["msg"].removesuffix(".")
        return problem(
            422, f"The {place} parameter {quoted(name)} is wrong: {reason}. Correct or remove it.", field=name
        )

    @app.exception_handler(HTTPException)
    async def unrouted(_request: Request, error: HTTPException) -> Response:
        plain = error.detail == HTTPStatus(error.status_code).phrase
        return problem(
            error.status_code, _ROUTING.get(error.status_code, error.detail) if plain else error.detail, error.headers
        )

    @app.exception_handler(ClientDisconnect)
    async def cut_off(_request: Request, _error: ClientDisconnect) -> Response:
        return problem(400, "The connection closed before the whole body had arrived. Send it again.")

    async def outage(_request: Request, error: Exception) -> Response:
        log.warning("The database cannot be used: %s", type(error).__name__)
        return problem(503, OUTAGE_DETAIL, {"Retry-After": "5"})

    for kind in OUTAGES:
        app.add_exception_handler(kind, outage)

    @app.exception_handler(Exception)
    async def fault(_request: Request, _error: Exception) -> Response:
        return problem(500, "driftgauge has a fault. The server's log has the details; please report it.")
