"""Entropy, KL and JS of two weight vectors, or of a sample against named models."""

import math
from collections.abc import Sequence

import numpy as np
from pydantic import Field

from driftgauge.errors import InputError
from driftgauge.estimators import vectors
from driftgauge.estimators.models import Model
from driftgauge.profiles.kinds.column_summary import Floats
from driftgauge.report import Reply


class Divergence(Reply):
    """An infinite value is null, and `notes` says why."""

    entropy_p: float
    entropy_q: float
    kl: float | None
    kl_reverse: float | None
    kl_generalized: float | None = Field(description="Σ p·ln(p/q) - p + q, on the vectors as given.")
    js_divergence: float
    js_distance: float
    base: float
    model: dict[str, str | int | float] | None = Field(
        None, description="The family, and its given or fitted parameters."
    )
    notes: list[str] = Field(default=[])


def of_vectors(p: Sequence[float] | Floats, q: Sequence[float] | Floats, base: float = math.e) -> Divergence:
    weights = {"p": np.asarray(p, dtype=float), "q": np.asarray(q, dtype=float)}
    if len(p) != len(q):
        raise InputError(f"p has {len(p)} weights and q has {len(q)}. Give each one weight per outcome.", field="q")
    for name, vector in weights.items():
        if not (np.isfinite(vector).all() and (vector >= 0).all() and vector.any()):
            raise InputError(f"{name} needs finite weights, none negative and at least one above 0.", field=name)
    p, q = map(vectors.normalised, weights.values())
    unit = math.log(base)
    divergences = {
        "kl": vectors.kl(p, q) / unit,
        "kl_reverse": vectors.kl(q, p) / unit,
        "kl_generalized": vectors.kl_generalized(*weights.values()) / unit,
    }
    js = vectors.js_divergence(p, q) / unit
    return Divergence.model_validate(
        {
            "entropy_p": vectors.entropy(p) / unit,
            "entropy_q": vectors.entropy(q) / unit,
            "js_divergence": js,
            "js_distance": math.sqrt(js),
            "base": base,
            **{name: value if math.isfinite(value) else None for name, value in divergences.items()},
            "notes": [
                f"{name} is infinite: one side has mass where the other has none."
                for name, value in divergences.items()
                if not math.isfinite(value)
            ],
        }
    )


def against_model(sample: Sequence[float], model: Model, base: float = math.e) -> Divergence:
    """P is the sample's frequencies and Q the model, which keeps its mass outside the observed values."""
    with np.errstate(all="ignore"):
        frequencies = model.frequencies(np.asarray(sample, dtype=float))
    divergence = of_vectors(frequencies.sample, frequencies.model, base)
    return divergence.model_copy(update={"model": {"family": model.family, **frequencies.parameters}})


def ranked(sample: Sequence[float], models: Sequence[Model], base: float = math.e) -> list[Divergence]:
    """The closest model first, by `kl`."""
    divergences = [against_model(sample, model, base) for model in models]
    return sorted(divergences, key=lambda divergence: math.inf if divergence.kl is None else divergence.kl)
