"""What an estimator takes and returns."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, TypeVar

from driftgauge.estimators.cells import Cells, label_cells, numeric_cells
from driftgauge.profiles import LabelSummary, NumericSummary

Direction = Literal["current_to_reference", "reference_to_current"]
T = TypeVar("T")


class CannotServe(Exception):
    """The estimator has no meaning for this data. The message says why."""


@dataclass(frozen=True)
class Tuning:
    bins: int | tuple[float, ...] | None = None
    binning: Literal["quantile", "uniform"] = "quantile"
    direction: Direction = "current_to_reference"
    base: float | None = None
    smoothing: float = 0.5

    def directed(self, reference: T, current: T) -> tuple[T, T]:
        """P and Q, as in KL(P‖Q)."""
        return (current, reference) if self.direction == "current_to_reference" else (reference, current)

    def in_base(self, nats: float) -> float:
        return nats / math.log(self.base or math.e)

    @property
    def kl_details(self) -> dict[str, Any]:
        return {"direction": self.direction, "base": self.base or math.e}


@dataclass(frozen=True)
class Estimate:
    """A score, and how it varies when nothing has changed.

    `freedom` is the number of independent quantities that sampling noise can move. An estimator that is noisy in
    itself also gives a `standard_error`. The score may be infinite, and then `notes` says why.
    """

    score: float
    details: dict[str, Any]
    freedom: int
    standard_error: float = 0.0
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Pair:
    """One column on both sides, of one type. Each side has at least one value."""

    reference: NumericSummary | LabelSummary
    current: NumericSummary | LabelSummary
    tuning: Tuning = field(default_factory=Tuning)

    @cached_property
    def cells(self) -> Cells:
        if isinstance(self.reference, LabelSummary) and isinstance(self.current, LabelSummary):
            return label_cells(self.reference, self.current)
        return numeric_cells(*self.numbers, self.tuning.bins, self.tuning.binning)

    @property
    def numbers(self) -> tuple[NumericSummary, NumericSummary]:
        if isinstance(self.reference, NumericSummary) and isinstance(self.current, NumericSummary):
            return self.reference, self.current
        raise CannotServe("it needs numbers, and this column holds labels")
