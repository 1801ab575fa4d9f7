"""The routes, put together, and their OpenAPI document."""

from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, Depends, FastAPI
from fastapi_offline import FastAPIOffline
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from driftgauge.api import alert_routes, check_routes, health_routes, measure_routes, monitor_routes, sample_routes
from driftgauge.api.bodies import BODY_MODELS
from driftgauge.api.problems import Problem, answer_errors_as_problems, described
from driftgauge.api.service import Service, require_key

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
    guarded = APIRouter(prefix="/v1", dependencies=[Depends(require_key)], responses=described(401, 422, 503))
    for routes in (measure_routes, monitor_routes, sample_routes, check_routes, alert_routes):
        guarded.include_router(routes.router)
    app.include_router(guarded)
    app.include_router(health_routes.router)
    answer_errors_as_problems(app)
    _describe_bodies(app)
    return app


def _describe_bodies(app: FastAPI) -> None:
    """Add the schemas that FastAPI does not see, because routes read their own bodies."""
    generate = app.openapi

    def openapi() -> dict[str, Any]:
        if app.openapi_schema:
            return app.openapi_schema
        document = generate()
        models: list[type[BaseModel]] = [Problem, *dict.fromkeys(BODY_MODELS)]
        _, found = models_json_schema([(m, "validation") for m in models], ref_template="#/components/schemas/{model}")
        document["components"]["schemas"] = dict(sorted((found["$defs"] | document["components"]["schemas"]).items()))
        return document

    app.openapi = openapi  # type: ignore[method-assign]
