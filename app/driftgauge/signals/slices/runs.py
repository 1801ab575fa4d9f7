"""The slices of one condition that are tried first. Each is a run of one column's cells."""

from collections.abc import Collection, Mapping
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from driftgauge.profiles.hashed_labels import FEWEST_ROWS
from driftgauge.profiles.kinds.column_summary import Counts
from driftgauge.signals.slices.coding import NULL, Coded, CodedNumbers


class Run(NamedTuple):
    """The rows in a column's cells from `start` up to, but not including, `end`."""

    column: str
    start: int
    end: int


class Runs:
    """Those that hold enough of the current rows, and leave enough. Of runs with the same rows, one is kept.

    `rows` counts the current rows in the cells of all `columns`, laid end to end. The nulls of the `unsure` ones are
    no slice.
    """

    def __init__(self, columns: Mapping[str, Coded], rows: Counts, unsure: Collection[str]) -> None:
        self._names = list(columns)
        tried = [column.runs(column.size)[::-1] for column in columns.values()]
        cells = np.concatenate([np.empty((0, 2), np.int64), *tried]).T
        self._owners = np.arange(len(tried)).repeat([len(own) for own in tried])
        spans = cells + np.array([0, *accumulate(column.size for column in columns.values())])[self._owners]
        below = np.append(0, rows.cumsum())
        (first, last), total = below[spans], below[-1] // max(1, len(columns))
        enough = np.minimum(last - first, total - (last - first)) >= FEWEST_ROWS
        wanted = np.flatnonzero(enough & ~((cells[0] == NULL) & self.naming(unsure)))
        distinct = dict(zip((first * below[-1] + last)[wanted].tolist(), wanted.tolist(), strict=True))
        kept = np.fromiter(distinct.values(), np.int64, len(distinct))
        self._owners, self._cells = self._owners[kept], cells[:, kept]
        # Where each starts and ends, among the cells of all columns.
        self.spans: Counts = spans[:, kept]
        self.of_numbers = self.naming([name for name, column in columns.items() if isinstance(column, CodedNumbers)])
        self.of_labels = ~self.of_numbers

    def __len__(self) -> int:
        return len(self._owners)

    def __getitem__(self, place: int) -> Run:
        return Run(self._names[self._owners.item(place)], *self._cells[:, place].tolist())

    def naming(self, names: Collection[str | None]) -> np.ndarray:
        """Which are of these columns."""
        return np.array([name in names for name in self._names], bool)[self._owners]

    def first_cells(self, name: str, among: np.ndarray | bool = True) -> list[int]:
        """Of this column's runs, or of those that `among` flags."""
        return self._cells[0, (self._owners == self._names.index(name)) & among].tolist()  # type: ignore[no-any-return]
