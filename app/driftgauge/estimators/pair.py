"""What an estimator takes and returns."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, TypeVar

from driftgauge.estimators.cells import Cells, Histograms
from driftgauge.profiles import ColumnSummary, NumericSummary
from driftgauge.profiles.threads import map_in_threads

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

    @cached_property
    def in_words(self) -> str:
        """Stored readings are filed under this text, so it must stay as it is for these five options."""
        return f"{self.bins} {self.binning} {self.direction} {self.base} {self.smoothing}"

    @property
    def kl_details(self) -> dict[str, Any]:
        return {"direction": self.direction, "base": self.base or math.e}


@dataclass(slots=True)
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


@dataclass(slots=True)
class Pair:
    """One column on both sides, of one kind. Each side has at least one value."""

    reference: ColumnSummary
    current: ColumnSummary
    cells: Cells
    tuning: Tuning

    @property
    def counts(self) -> tuple[int, int]:
        """How many values of each side are in the cells."""
        return self.reference.count, self.current.count

    @property
    def numbers(self) -> tuple[NumericSummary, NumericSummary]:
        raise CannotServe("it needs numbers, and this column holds labels")


class NumericPair(Pair):
    __slots__ = ()
    reference: NumericSummary
    current: NumericSummary

    @property
    def numbers(self) -> tuple[NumericSummary, NumericSummary]:
        return self.reference, self.current


class Pairs:
    """One or more columns that are tuned alike."""

    def __init__(self, items: Sequence[Pair]) -> None:
        self.items, self.tuning = items, items[0].tuning
        self.histograms = Histograms([pair.cells for pair in items])


Estimates = Sequence[Estimate | CannotServe]


def one_by_one(estimator: Callable[[Pair], Estimate]) -> Callable[[Pairs], Estimates]:
    """For estimators that may read every value, and so gain from threads."""

    def attempt(pair: Pair) -> Estimate | CannotServe:
        try:
            return estimator(pair)
        except CannotServe as reason:
            return reason.with_traceback(None)

    def estimates(pairs: Pairs) -> Estimates:
        values = max(
            sum(side.count for side in (pair.reference, pair.current) if side.complete) for pair in pairs.items
        )
        return map_in_threads(attempt, pairs.items, values_each=values)

    return estimates
