"""A column's sampled values on both sides, sorted into a few cells."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property
from itertools import zip_longest
from typing import Self

import numpy as np

from driftgauge.estimators.cells import NumericCells
from driftgauge.profiles.hashed_labels import FEWEST_ROWS, SMALLEST_SHARE
from driftgauge.profiles.kinds.categorical import LabelSummary
from driftgauge.profiles.kinds.column_summary import ColumnSummary, Counts, Floats
from driftgauge.profiles.kinds.sampled_nulls import SampledNulls
from driftgauge.profiles.label_counting import FIRST_CODE, NULL_CODE, POOLED_CODE
from driftgauge.profiles.vocabulary import Vocabulary
from driftgauge.signals.slices.cell_edges import cell_edges, rows_in_cells, surged
from driftgauge.tables.values.concealing import CONCEALED
from driftgauge.wording import quoted

# A change is measured over this many cells at most. The first holds the nulls.
CELLS = 16
NULL, _POOL = 0, 1
_ROUND_FIGURES = (1, 2, 3, 5)
# A number of nine digits or more may be one person's account, or have lost its last digits. It gets a range.
_LONGEST_NAMED = 10**8
_MOST_CODES = 50


def can_be_named(values: Floats) -> bool:
    """Whether a condition may give these numbers as labels."""
    return bool(((values == values.round()) & (abs(values) < _LONGEST_NAMED)).all())


class Coded(ABC):
    """`codes` gives the cell of each row, the reference's rows first, and `size` is the number of cells."""

    codes: Counts
    # Each side's rows in each cell.
    rows: Counts
    size: int

    @cached_property
    def outcomes(self) -> Counts:
        """The cells in which a change to this column is measured."""
        return np.minimum(self.codes, CELLS - 1) if self.size > CELLS else self.codes

    @cached_property
    def totals(self) -> Floats:
        """The counts of the `outcomes` in all rows, as `tally` gives them."""
        totals: np.ndarray = np.zeros((CELLS, 2, 1), np.float32)
        totals[: self.size, :, 0] = self.rows[:, :CELLS].T
        totals[-1, :, 0] += self.rows[:, CELLS:].sum(axis=1)
        return totals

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

    def __init__(self, values: Floats, edges: list[float], codes: Counts, rows: Counts) -> None:
        self.values, self.edges, self.codes, self.size = values, edges, codes, len(edges) + 2
        self.rows = rows[:, : self.size]

    @classmethod
    def of(cls, values: Floats, before: int) -> list[Self]:
        """`values` has a row for each column, whose first `before` are the reference's. It is used up."""
        _to_one_precision(values, before)
        sides = np.sort(values[:, :before]), np.sort(values[:, before:])
        edges = cell_edges(*sides)
        # With so few edges, comparing with each is ten times as fast as a binary search.
        padded = np.array(list(zip_longest(*edges, fillvalue=math.inf)))
        codes = (values > padded[..., None]).view(np.uint8).sum(axis=0, dtype=np.uint8) + ~np.isnan(values)
        return list(map(cls, values, edges, codes, np.stack([rows_in_cells(side, padded.T) for side in sides], axis=1)))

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
    def as_codes(self) -> tuple[Floats, Counts] | None:
        """If it has a few whole numbers, such as those of shops: these in order, and each row's place among them."""
        values = np.unique(self.values)
        filled = values[~np.isnan(values)]
        few = len(filled) <= _MOST_CODES and can_be_named(filled)
        return (filled, filled.searchsorted(self.values)) if few else None

    @cached_property
    def bounds(self) -> tuple[Floats, Counts, Counts]:
        """Where a range may end, from -inf to inf; how many figures each takes to write; and the rows' cells."""
        filled = np.flatnonzero(self.codes != NULL)
        order = filled[self.values[filled].argsort()]
        ordered, cells = self.values[order], np.full(len(self.values), NULL)
        marks = set(ordered[:: max(1, len(ordered) // 200)].tolist())
        figures = dict.fromkeys(marks, max(_ROUND_FIGURES) + 1)
        for count in reversed(_ROUND_FIGURES):
            marks = {float(text) + 0.0 for text in set(map(f"%.{count}g".__mod__, marks))}
            figures |= dict.fromkeys(marks, count)
        bounds, lengths = map(np.array, zip(*sorted((figures | {-math.inf: 0, math.inf: 0}).items()), strict=True))
        # Widened, a float32's 0.3 would be over a bound of 0.3, and the condition would name its neighbours.
        narrow = np.array_equal(ordered, ordered.astype(np.float32))
        cells[order] = bounds[1:-1].astype(np.float32 if narrow else float).searchsorted(ordered) + 1
        return bounds, lengths, cells


class CodedScores(CodedNumbers):
    prefix = "score "


class CodedLabels(Coded):
    """After the nulls come the pool of rare and personal labels, and then `labels`, which may be quoted."""

    def __init__(self, before: LabelSummary, after: LabelSummary, picks: Sequence[Counts]) -> None:
        """`picks` are the sampled rows of each side that are used."""
        was, now = before.codes[picks[0]], after.codes[picks[1]]
        then = np.bincount(was, minlength=FIRST_CODE + len(before.vocabulary) + 1)
        counts = np.bincount(now, minlength=FIRST_CODE + len(after.vocabulary))
        places = _quotable(after.vocabulary, counts[FIRST_CODE:] >= max(FEWEST_ROWS, SMALLEST_SHARE * len(now)))
        others, found = before.vocabulary.find(after.vocabulary.keys[places])
        # No row has the last code, which stands for the labels that the reference lacks.
        codes = FIRST_CODE + np.array([np.where(found, others, len(before.vocabulary)), places])
        labels, rows = after.vocabulary.spellings[places], counts[codes[1]]
        # Only the first get cells of their own as outcomes, so any that have surged go before the commonest.
        order = np.lexsort([labels, -rows, ~surged(then[codes[0]], len(was), rows, len(now))])
        self.labels: list[str] = labels[order].tolist()
        self.size = len(self.labels) + 2
        cells = np.full((2, max(len(then), len(counts))), _POOL)
        cells[:, NULL_CODE], cells[[[0], [1]], codes[:, order]] = NULL, np.arange(2, self.size)
        self.codes = np.concatenate([cells[0].take(was), cells[1].take(now)])
        sides = zip(cells, (then, counts), strict=True)
        self.rows = np.array([np.bincount(own[: len(rows)], rows, self.size) for own, rows in sides], np.int64)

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


def sampled_cells(column: ColumnSummary | None) -> Floats | LabelSummary | None:
    """A column's sample as numbers or as labels, or None if it tells nothing."""
    if isinstance(column, LabelSummary):
        return column if (column.codes != POOLED_CODE).any() else None
    if isinstance(column, SampledNulls) and column.is_null is not None:
        return replace(_filled(), codes=np.where(column.is_null, NULL_CODE, FIRST_CODE))
    return column.sampled_values() if column else None


@cache
def _filled() -> LabelSummary:
    return LabelSummary.of({"filled": 1}, 1)


def _quotable(vocabulary: Vocabulary, wanted: np.ndarray) -> Counts:
    """The places of the wanted labels that are neither hashed nor concealed."""
    places = np.flatnonzero(wanted & ~vocabulary.hashed)
    return places[[not CONCEALED.match(label) for label in vocabulary.spellings[places].tolist()]]


def _to_one_precision(values: Floats, before: int) -> None:
    """If one side was stored as float32, so is the other, or equal values would fall on either side of an edge."""
    narrowed = values.astype(np.float32)
    rounded = (narrowed != values) & (narrowed == narrowed)
    for column in np.flatnonzero(rounded[:, :before].any(axis=1) != rounded[:, before:].any(axis=1)):
        if not np.isinf(narrowed[column]).any():
            values[column] = narrowed[column]
