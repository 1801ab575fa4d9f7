"""The routes, put together, and their OpenAPI document."""

from functools import partial
from importlib.metadata import version
from typing import Any

from fastapi import Depends, FastAPI
from fastapi_offline import FastAPIOffline
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from driftgauge.server.api import (
    alert_routes,
    channel_routes,
    check_routes,
    export_routes,
    health_routes,
    incident_routes,
    key_routes,
    measure_routes,
    metrics_routes,
    monitor_routes,
    pull_routes,
    quality_routes,
    sample_routes,
)
from driftgauge.server.api.documenting import BODY_MODELS
from driftgauge.server.api.key_guard import authorize
from driftgauge.server.problems import BODY_PROBLEMS, Problem, answer_errors_as_problems, described
from driftgauge.server.scopes import scope_for
from driftgauge.server.service import Service

_DESCRIPTION = """Send reference and current samples of your columns. driftgauge measures how far they diverge,
checks on a schedule, and raises alerts that say in words what changed.

Every call under `/v1` needs `Authorization: Bearer KEY`. Errors are RFC 9457 problem documents."""


def create_api(service: Service, lifespan: Any) -> FastAPI:
    app = FastAPIOffline(
        title="driftgauge",
        version=version("driftgauge"),
        description=_DESCRIPTION,
        lifespan=lifespan,
        # ReDoc fetches its logo from another site, and Swagger UI would send the document to an online validator.
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.service = service
    # Not a router of routers, whose routes FastAPI would all prepare at start-up.
    guard = partial(app.include_router, dependencies=[Depends(authorize)], responses=described(401, 403, 422, 503))
    for routes in (
        measure_routes,
        monitor_routes,
        sample_routes,
        pull_routes,
        check_routes,
        quality_routes,
        alert_routes,
        incident_routes,
        channel_routes,
        key_routes,
    ):
        guard(routes.router, prefix="/v1")
    guard(metrics_routes.router)
    guard(export_routes.router)
    app.include_router(health_routes.router)
    answer_errors_as_problems(app)
    _complete_document(app)
    return app


def _complete_document(app: FastAPI) -> None:
    """Add what FastAPI does not see: the bodies that routes read for themselves, and the scope that each needs."""
    generate = app.openapi

    def openapi() -> dict[str, Any]:
        if app.openapi_schema:
            return app.openapi_schema
        document = generate()
        models: list[type[BaseModel]] = [Problem, *dict.fromkeys(BODY_MODELS)]
        _, found = models_json_schema([(m, "validation") for m in models], ref_template="#/components/schemas/{model}")
        document["components"]["schemas"] = dict(sorted((found["$defs"] | document["components"]["schemas"]).items()))
        for operations in document["paths"].values():
            for method, operation in operations.items():
                if "requestBody" in operation:
                    operation["responses"] |= {str(status): reply for status, reply in BODY_PROBLEMS.items()}
                if "security" in operation:
                    operation["description"] += f"\n\nScope: `{scope_for(method.upper(), operation['operationId'])}`."
        return document

    app.openapi = openapi  # type: ignore[method-assign]
