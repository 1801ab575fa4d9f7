"""A column's sampled values on both sides, sorted into a few cells."""

import math
import re
from abc import ABC, abstractmethod
from collections import Counter
from functools import cache, cached_property
from itertools import repeat, zip_longest
from typing import Self

import numpy as np

from driftgauge.estimators.cells import NumericCells
from driftgauge.profiles.hashed_labels import FEWEST_ROWS, SMALLEST_SHARE, is_hashed
from driftgauge.profiles.kinds.column_summary import Counts, Floats
from driftgauge.signals.slices.cell_edges import cell_edges, surged
from driftgauge.tables.values.concealing import CONCEALED
from driftgauge.wording import quoted

# A change is measured over this many cells at most. The first holds the nulls.
CELLS = 16
NULL, _POOL = 0, 1
_ROUND_FIGURES = (1, 2, 3, 5)


class Coded(ABC):
    """`codes` gives the cell of each row, the reference's rows first, and `size` is the number of cells."""

    codes: Counts
    size: int

    @cached_property
    def outcomes(self) -> Counts:
        """The cells in which a change to this column is measured."""
        return np.minimum(self.codes, CELLS - 1)

    @staticmethod
    @abstractmethod
    def runs(size: int) -> Counts:
        """The runs of cells that are tried first as slices. Each is its first cell and the one after its last."""

    @abstractmethod
    def in_words(self, outcome: int) -> str: ...

    def title(self, outcome: int) -> str:
        """For a chart."""
        return self.in_words(outcome)


class CodedNumbers(Coded):
    """After the nulls come right-closed cells between `edges`."""

    # What a chart says before each range, if the numbers are not the column's own.
    prefix = ""

    def __init__(self, values: Floats, edges: list[float], codes: Counts) -> None:
        self.values, self.edges, self.codes, self.size = values, edges, codes, len(edges) + 2

    @classmethod
    def of(cls, values: Floats, before: int) -> list[Self]:
        """`values` has a row for each column, whose first `before` are the reference's. It is used up."""
        _to_one_precision(values, before)
        edges = cell_edges(np.sort(values[:, :before]), np.sort(values[:, before:]))
        # With so few edges, comparing with each is ten times as fast as a binary search.
        codes = (values == values).view(np.uint8)
        for edge in np.array(list(zip_longest(*edges, fillvalue=math.inf))):
            codes += (values > edge[:, None]).view(np.uint8)
        return list(map(cls, values, edges, codes.astype(np.int64)))

    @staticmethod
    @cache
    def runs(size: int) -> Counts:
        inner = range(3, size - 1)
        singles = [(cell, cell + 1) for cell in range(size)]
        return np.array([*singles, *((1, end) for end in inner), *((start, size) for start in inner)])

    def in_words(self, outcome: int) -> str:
        cells = NumericCells(np.empty(0), np.empty(0), self.edges)
        return "nulls" if outcome == NULL else cells.in_words(outcome - 1)

    def title(self, outcome: int) -> str:
        return re.sub(r"^(values( from)?|the value) ", self.prefix, self.in_words(outcome))

    def is_one_value(self, cell: int) -> bool:
        return 1 < cell <= len(self.edges) and math.nextafter(self.edges[cell - 2], math.inf) == self.edges[cell - 1]

    @cached_property
    def bounds(self) -> tuple[Floats, Counts, Counts]:
        """Where a range may end, from -inf to inf; how many figures each takes to write; and the rows' cells."""
        ordered = np.sort(self.values[~np.isnan(self.values)])
        marks = set(ordered[:: max(1, len(ordered) // 200)].tolist())
        figures = dict.fromkeys(marks, max(_ROUND_FIGURES) + 1)
        for count in reversed(_ROUND_FIGURES):
            marks = {float(f"{mark:.{count}g}") + 0.0 for mark in marks}
            figures |= dict.fromkeys(marks, count)
        bounds, lengths = map(np.array, zip(*sorted((figures | {-math.inf: 0, math.inf: 0}).items()), strict=True))
        # Widened, a float32's 0.3 would be over a bound of 0.3, and the condition would name its neighbours.
        narrow = np.array_equal(ordered, ordered.astype(np.float32))
        cells = bounds[1:-1].astype(np.float32 if narrow else float).searchsorted(self.values) + 1
        return bounds, lengths, np.where(np.isnan(self.values), NULL, cells)


class CodedScores(CodedNumbers):
    prefix = "score "


class CodedLabels(Coded):
    """After the nulls come the pool of rare and personal labels, and then `labels`, which may be quoted."""

    def __init__(self, before: np.ndarray, after: np.ndarray) -> None:
        was, now = before.tolist(), after.tolist()
        then, counts, fewest = Counter(was), Counter(now), max(FEWEST_ROWS, SMALLEST_SHARE * len(now))
        common = [label for label, count in counts.items() if label and count >= fewest]
        common = [label for label in common if not (is_hashed(label) or CONCEALED.match(label))]
        rows = np.array([[side[label] for label in common] for side in (then, counts)])
        # Only the first get cells of their own as outcomes, so any that have surged go before the commonest.
        calm = ~surged(rows[0], len(was), rows[1], len(now))
        self.labels: list[str] = [
            label for *_, label in sorted(zip(calm.tolist(), (-rows[1]).tolist(), common, strict=True))
        ]
        cells = {None: NULL} | {label: cell for cell, label in enumerate(self.labels, _POOL + 1)}
        self.codes = np.fromiter(map(cells.get, was + now, repeat(_POOL)), np.int64, len(was) + len(now))
        self.size = len(self.labels) + 2

    def label(self, cell: int) -> str | None:
        return None if cell == NULL else self.labels[cell - 2]

    @staticmethod
    @cache
    def runs(size: int) -> Counts:
        return np.array([(cell, cell + 1) for cell in range(size) if cell != _POOL])

    def in_words(self, outcome: int) -> str:
        if outcome == CELLS - 1 and self.size > CELLS:
            return "other labels"
        return {NULL: "nulls", _POOL: "rare labels"}.get(outcome) or quoted(self.labels[outcome - 2])


def _to_one_precision(values: Floats, before: int) -> None:
    """If one side was stored as float32, so is the other, or equal values would fall on either side of an edge."""
    narrowed = values.astype(np.float32)
    rounded = (narrowed != values) & (narrowed == narrowed)
    for column in np.flatnonzero(rounded[:, :before].any(axis=1) != rounded[:, before:].any(axis=1)):
        if not np.isinf(narrowed[column]).any():
            values[column] = narrowed[column]
