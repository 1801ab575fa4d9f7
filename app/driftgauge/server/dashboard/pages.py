"""What every page shares: its templates, links, headers, errors and static files."""

import hashlib
import json
import mimetypes
from collections.abc import Callable, Coroutine
from datetime import datetime
from functools import cache, partial
from http import HTTPStatus
from importlib.resources import files
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

from fastapi import APIRouter, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, RedirectResponse
from fastapi.routing import APIRoute
from jinja2 import ChoiceLoader, Environment, PackageLoader

from driftgauge.alert_kinds import ALERT_KINDS, title_of
from driftgauge.errors import DriftgaugeError, NotFoundError
from driftgauge.options import M, validated
from driftgauge.rendering import html
from driftgauge.server.dashboard import phrases
from driftgauge.server.dashboard.sign_in_guard import SignedOut, refuse_cross_site
from driftgauge.server.problems import OUTAGE_DETAIL, status_of
from driftgauge.store.database import OUTAGES
from driftgauge.timing import rfc3339

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_STATIC = {
    "report.css": files("driftgauge.rendering") / "templates/report.css",
    **{name: files(__package__) / "static" / name for name in ("dashboard.css", "dashboard.js", "icon.svg")},
    **{name: files(__package__) / "static/uplot" / name for name in ("uPlot.iife.min.js", "uPlot.min.css")},
}


class PageRoute(APIRoute):
    """Refuses forms from other sites, answers errors as pages, and adds the security headers."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def answer(request: Request) -> Response:
            try:
                if request.method != "GET":
                    refuse_cross_site(request, request.app.state.service)
                response = await handle(request)
            except SignedOut:
                wanted = f"{quote(request.scope['path'])}?{request.url.query}".removesuffix("?")
                response = redirect(request, "/sign-in", next=wanted if request.method == "GET" else None)
            except DriftgaugeError as error:
                response = _error(request, status_of(error), str(error))
            except RequestValidationError:
                response = _error(request, 404, "There is no such page. Check its address.")
            except OUTAGES:
                response = _error(request, 503, OUTAGE_DETAIL)
            for name, value in _HEADERS.items():
                response.headers.setdefault(name, value)
            return response

        return answer


router = APIRouter(route_class=PageRoute)


@router.get("/static/{file}")
def static_file(file: str) -> Response:
    if file not in _STATIC:
        raise NotFoundError("There is no such file. Reload the page.")
    # Its link changes with its content.
    headers = {"Cache-Control": "public, max-age=31536000, immutable"}
    return Response(_STATIC[file].read_bytes(), headers=headers, media_type=mimetypes.guess_type(file)[0])


def page(request: Request, template: str, status: int = 200, /, **values: Any) -> Response:
    service = request.app.state.service
    # A cursor or a page number is good only for the list that it came from.
    kept = {name: value for name, value in request.query_params.items() if name not in ("done", "page", "cursor")}
    shared = {
        "url": partial(url, request),
        "here": lambda **changes: url(request, request.scope["path"], **(kept | changes)),
        "static": lambda name: url(request, f"/static/{name}", v=_version(name)),
        "viewer": getattr(request.state, "viewer", None),
        "done": phrases.DONE.get(request.query_params.get("done", "")),
        "public_url": service.settings.public_url.rstrip("/"),
        "now": service.clock(),
        "alert_kinds": ALERT_KINDS,
        "title_of": title_of,
    }
    text = _templates().get_template(template).render(shared | values)
    return HTMLResponse(text.encode(errors="replace"), status)


def url(request: Request, path: str, /, **query: Any) -> str:
    """A link to one of our pages, under the path that a proxy may serve them at."""
    root = urlsplit(request.app.state.service.settings.public_url).path.rstrip("/")
    given = {name: _as_text(value) for name, value in query.items() if value is not None}
    return f"{root}{path}{'?' if given else ''}{urlencode(given, quote_via=quote)}"


def redirect(request: Request, path: str, /, **query: Any) -> Response:
    return RedirectResponse(url(request, path, **query), 303)


def asked(request: Request, model: type[M]) -> M:
    """The query as `model`. A form sends its empty fields too, and chat programs add parameters to links."""
    given = request.query_params.items()
    return validated(model, {name: value for name, value in given if value and name in model.model_fields})


def _as_text(value: Any) -> str:
    if isinstance(value, datetime):
        return rfc3339(value) if value.tzinfo else value.isoformat()
    return json.dumps(value) if isinstance(value, dict) else str(value)


def _error(request: Request, status: int, detail: str) -> Response:
    return page(request, "error.html", status, title=HTTPStatus(status).phrase, detail=detail)


@cache
def _version(name: str) -> str:
    return hashlib.sha256(_STATIC[name].read_bytes()).hexdigest()[:10]


@cache
def _templates() -> Environment:
    shared = html.templates()
    assert shared.loader is not None
    environment = shared.overlay(loader=ChoiceLoader([PackageLoader(__package__), shared.loader]))
    environment.filters = shared.filters | phrases.FILTERS | {"as_text": _as_text}
    environment.policies = shared.policies | {"json.dumps_kwargs": {"separators": (",", ":")}}
    return environment
