"""Measuring without a monitor."""

import math
from typing import Annotated, Any, Self

from fastapi import APIRouter
from pydantic import BaseModel, ConfigDict, Field, WithJsonSchema, model_validator

from driftgauge import replies
from driftgauge.comparing.profiling import Upload
from driftgauge.errors import InputError
from driftgauge.estimators import ESTIMATORS, divergence, joint
from driftgauge.estimators.divergence import Divergence
from driftgauge.estimators.models import Model
from driftgauge.monitoring.checks import comparisons
from driftgauge.options import Base, Options, validated
from driftgauge.replies import Method
from driftgauge.server import presenting
from driftgauge.server.api.documenting import FILE_SCHEMA, TABLE_SCHEMA, json_body
from driftgauge.server.bodies import Body, BodyOrParts, Parts, fields_of, json_of, parsed
from driftgauge.server.service import Served

router = APIRouter(tags=["Measuring"])


class Comparison(Options):
    """Two tables, and the options of their comparison."""

    reference: Annotated[Any, WithJsonSchema(TABLE_SCHEMA)] = Field(None, description="Rules alone need none.")
    current: Annotated[Any, WithJsonSchema(TABLE_SCHEMA)]


class DivergenceQuestion(BaseModel):
    """Either `p` and `q`, or `sample` with `model` or `models`."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    p: list[float] | None = Field(None, description="Weights, one for each outcome.")
    q: list[float] | None = None
    sample: list[float] | None = Field(None, min_length=1, description="Observed values.")
    model: Model | None = Field(None, description="A parameter that is left out is fitted.")
    models: list[Model] | None = Field(None, min_length=1, max_length=20, description="Models to rank.")
    base: Base = math.e

    @model_validator(mode="after")
    def _asks_one_thing(self) -> Self:
        given = {name for name in ("p", "q", "sample", "model", "models") if getattr(self, name) is not None}
        if given not in ({"p", "q"}, {"sample", "model"}, {"sample", "models"}):
            raise ValueError("Send `p` and `q`, or `sample` with one of `model` and `models`.")
        return self


_COMPARE_BODY = json_body(
    Comparison,
    columns={
        "reference": {"price": [10, 11, 12, 13] * 6, "paid_by": ["card", "cash"] * 12},
        "current": {"price": [1000, 1100, 1200, 1300] * 6, "paid_by": ["card", "cash"] * 12},
    },
    values={"reference": [1, 2, 3, 4, 5], "current": [2, 3, 4, 5, 6], "method": "ks", "min_rows": 5},
)
_COMPARE_BODY["requestBody"]["content"]["multipart/form-data"] = {
    "schema": {
        "type": "object",
        "description": "Two files. Options go in further fields, or together as JSON in `options`.",
        "required": ["current"],
        "properties": {"reference": FILE_SCHEMA, "current": FILE_SCHEMA, "options": {"type": "string"}},
    }
}


@router.post("/compare", openapi_extra=_COMPARE_BODY)
def compare(service: Served, sent: BodyOrParts) -> replies.Check:
    """Compare two tables, store the check, and return its report."""
    fields = json_of(sent, service.settings) if isinstance(sent, Upload) else _with_options_spread(sent, service)
    if not isinstance(fields, dict):
        raise InputError('Send {"reference": TABLE, "current": TABLE}, with any options beside them.')
    tables = [fields.pop(side, None) for side in ("reference", "current")]
    options = validated(Options, fields)
    for side, table in zip(("reference", "current"), tables, strict=True):
        if side == "reference" and table is None and options.has_rules:
            continue
        # Text must never reach `load`, which would take it for a path on this machine.
        if not isinstance(table, dict | list | Upload):
            raise InputError(
                f'`{side}` must be a table: {{"column": [values]}}, a list of records, or a file.', field=side
            )
    check = comparisons.compare_and_store(
        service.database, tables[0], tables[1], options, service.clock(), service.settings
    )
    return presenting.check(check)


@router.post(
    "/divergence",
    openapi_extra=json_body(
        DivergenceQuestion,
        vectors={"p": [0.1, 0.4, 0.5], "q": [0.8, 0.15, 0.05], "base": 2},
        model={"sample": [2, 3, 3, 4, 5, 5, 5, 8], "model": {"family": "binomial", "n": 25}},
        ranking={"sample": [2, 3, 3, 4, 5, 5, 5, 8], "models": [{"family": "poisson"}, {"family": "uniform"}]},
    ),
)
def measure_divergence(service: Served, body: Body) -> Divergence | replies.Items[Divergence]:
    """Entropy, KL and JS of two weight vectors, or of a sample against a model. `models` are ranked, closest first."""
    question = parsed(DivergenceQuestion, body, service.settings)
    if question.sample and question.models:
        return replies.Items[Divergence](
            items=divergence.ranked(question.sample, question.models, question.base), next=None
        )
    if question.sample and question.model:
        return divergence.against_model(question.sample, question.model, question.base)
    return divergence.of_vectors(question.p or [], question.q or [], question.base)


@router.get("/methods")
async def list_methods() -> replies.Items[Method]:
    """The estimators, their options, and when to use each."""
    methods = [
        Method(
            name=name,
            description=estimator.description,
            use_when=estimator.use_when,
            column_types=["numeric", "categorical", "text", "embedding"] if estimator.labels else ["numeric"],
            options=list(estimator.options),
            joint=False,
        )
        for name, estimator in ESTIMATORS.items()
    ]
    gaussian = Method(
        name="kl_gaussian",
        description=joint.DESCRIPTION,
        use_when=joint.USE_WHEN,
        column_types=["numeric"],
        options=["joint_columns", "joint_threshold", "direction", "base"],
        joint=True,
    )
    return replies.Items(items=[*methods, gaussian], next=None)


def _with_options_spread(parts: Parts, service: Served) -> dict[str, Any]:
    form = fields_of(parts)
    options = form.pop("options", None) or {}
    if isinstance(options, Upload):
        options = json_of(options, service.settings)
    if not isinstance(options, dict):
        raise InputError('`options` must be a JSON object, such as {"method": "ks"}.', field="options")
    return options | form
