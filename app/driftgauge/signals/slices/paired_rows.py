"""The sampled rows of both sides, and the slices of one condition that they can be cut into."""

from collections.abc import Collection, Sequence
from functools import cached_property
from itertools import accumulate
from typing import TypeVar

import numpy as np

from driftgauge.profiles import Summary
from driftgauge.profiles.hashed_labels import FEWEST_ROWS
from driftgauge.profiles.kinds.categorical import LabelSummary
from driftgauge.profiles.kinds.column_summary import Counts, Floats
from driftgauge.profiles.summary import pick_rows
from driftgauge.signals.slices.changes import Change, Split, count_rows, tally
from driftgauge.signals.slices.coding import CELLS, Coded, CodedLabels, CodedNumbers, sampled_cells
from driftgauge.signals.slices.runs import Runs

# So that time grows with the columns, and not with their square.
MOST_CUTTING = 32
# A reference with more rows than this for each current one adds time, and hardly any evidence.
_MOST_PER_ROW = 3
_FEWEST_KEPT = 1000
# Columns are worked on together, but only as many as stay in the processor's cache.
_CACHED_VALUES = 100_000

Item = TypeVar("Item")


class PairedRows:
    """Arrays over rows have the reference's first. `wanted` flags the rows of each sample that may be used."""

    def __init__(self, reference: Summary, current: Summary, wanted: Sequence[np.ndarray] = ()) -> None:
        self.reference, self.current = reference, current
        before, after = map(np.flatnonzero, wanted) if wanted else map(np.arange, (reference.sampled, current.sampled))
        self._picks = before[pick_rows(len(before), max(_FEWEST_KEPT, _MOST_PER_ROW * len(after)))], after
        self.rows = [len(pick) for pick in self._picks]
        self.sides: Counts = np.repeat([0, 1], self.rows)
        self._columns: dict[str, Coded | None] = {}

    def kept(self, before: np.ndarray, after: np.ndarray) -> Floats:
        """Of a value for each row of either sample, along the last axis, those of the rows that are used."""
        sides = zip((before, after), self._picks, strict=True)
        return np.concatenate([side.take(pick, axis=-1) for side, pick in sides], axis=-1, dtype=float)

    def columns(self, names: Collection[str]) -> dict[str, Coded]:
        """Those that both samples have, as one kind."""
        numbers = {}
        for name in (name for name in names if name not in self._columns):
            before, after = (sampled_cells(side.columns.get(name)) for side in (self.reference, self.current))
            if isinstance(before, LabelSummary) and isinstance(after, LabelSummary):
                self._columns[name] = CodedLabels(before, after, self._picks)
            elif isinstance(before, np.ndarray) and isinstance(after, np.ndarray):
                numbers[name] = before, after
            else:
                self._columns[name] = None
        for batch in _batches(list(numbers), len(self.sides)):
            values = self.kept(*map(np.array, zip(*map(numbers.__getitem__, batch), strict=True)))
            self._columns.update(zip(batch, CodedNumbers.of(values, self.rows[0]), strict=True))
        return {name: column for name in names if (column := self._columns[name])}

    @cached_property
    def cutting(self) -> dict[str, Coded]:
        """The columns that conditions may name. Of too many, those with the commonest values are likeliest."""
        if min(self.rows) < 2 * FEWEST_ROWS:
            return {}
        columns = self.reference.columns
        names = [name for name, column in columns.items() if column.keeps_values]
        if len(names) > MOST_CUTTING:
            ties = {name: columns[name].coincidence for name in names}
            names = sorted(names, key=lambda name: (ties[name] > 0.98, -ties[name]))[:MOST_CUTTING]
        return self.columns(names)

    @cached_property
    def numbers(self) -> set[str]:
        """The cutting columns that are cut into ranges."""
        return {name for name, column in self.cutting.items() if isinstance(column, CodedNumbers)}

    @cached_property
    def starts(self) -> list[int]:
        """Where each cutting column's cells begin, when those of all are laid end to end; and where the last ends."""
        return [0, *accumulate(column.size for column in self.cutting.values())]

    @cached_property
    def cell_rows(self) -> Counts:
        """Each side's rows in each of those cells."""
        return np.concatenate([np.empty((2, 0), np.int64), *(column.rows for column in self.cutting.values())], axis=1)

    @cached_property
    def own_excess(self) -> Floats:
        """How much each cutting column has itself changed."""
        sizes = np.diff(self.starts)
        counts = np.zeros((2, len(sizes), sizes.max()), np.float32)
        counts[:, np.arange(sizes.max()) < sizes[:, None]] = self.cell_rows
        return Change.of(counts.transpose(2, 0, 1)).excess

    @cached_property
    def runs(self) -> Runs:
        return Runs(
            self.cutting, self.cell_rows[1], [name for name in self.cutting if not self._blanks_are_nulls(name)]
        )

    def count(self, outcomes: Counts, among: np.ndarray) -> Floats:
        """The counts in each cell of the cutting columns that `among` flags, and zeros in the others."""
        return tally(outcomes, self.sides, self._places[among], self.starts[-1])

    def contrasts(self, targets: Sequence[Coded], within: Counts | slice = slice(None)) -> Floats:
        """For each target, that of each of `runs`, or of its rows that are `within`."""
        places, sides, found = self._places[:, within], self.sides[within], []
        for batch in _batches(targets, 4 * CELLS * len(self.runs)):
            below: np.ndarray = np.zeros((CELLS, 2, len(batch), self.starts[-1] + 1), np.float32)
            for index, target in enumerate(batch):
                counts = count_rows(target.outcomes[within], sides, places, self.starts[-1])
                below[:, :, index, 1:] = counts.cumsum(axis=-1)
            totals = np.stack([target.totals for target in batch], axis=2)
            # Most columns fill few of the cells.
            filled = totals.any(axis=(1, 2, 3))
            ends = below[filled].take(self.runs.spans, axis=-1, mode="clip")
            found.append(Split.of(ends[..., 1, :] - ends[..., 0, :], totals[filled]).contrast)
        return np.concatenate(found)

    def copies(self, chosen: np.ndarray, target: Coded) -> float:
        """How many times less varied the chosen rows have become, apart from `target`.

        Twenty rooms of one booking are not twenty cases.
        """
        others = self._places[[column is not target for column in self.cutting.values()]]
        sides = [np.flatnonzero(chosen & (self.sides == side)) for side in (0, 1)]
        fewest = min(map(len, sides))
        picked = (others[:, rows[pick_rows(len(rows), fewest)]] for rows in sides)
        before, after = (len(set(map(np.ndarray.tobytes, cells.T))) for cells in picked)
        return max(1.0, before / after)

    @cached_property
    def _places(self) -> Counts:
        places = np.array([column.codes for column in self.cutting.values()], np.int64)
        places += np.array(self.starts)[:-1, None]
        return places

    def _blanks_are_nulls(self, name: str) -> bool:
        """A sample does not tell nulls from infinities, or from words among numbers."""
        column = self.current.columns[name]
        return column.rows - column.count == column.nulls


def _batches(items: Sequence[Item], values_each: int) -> list[Sequence[Item]]:
    size = max(1, _CACHED_VALUES // values_each)
    return [items[start : start + size] for start in range(0, len(items), size)]
