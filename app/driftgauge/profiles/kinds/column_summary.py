"""What the summary of every kind of column can do."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from driftgauge.profiles.kinds.groups import Groups
from driftgauge.profiles.personal import example_of
from driftgauge.tables import Column, ColumnType, Table, read_column

Floats = NDArray[np.float64]
Counts = NDArray[np.int64]
# The positions of a part's rows, or None for all of them.
Rows = Counts | None


class ColumnSummary(ABC):
    """`count` is the number of usable values. A `pick` holds the places of the rows that a sample takes."""

    count: int
    nulls: int
    keeps_values = True
    # Whether shrinking has lost nothing.
    complete = True

    @property
    def rows(self) -> int:
        return self.count + self.nulls

    @property
    def scorable(self) -> bool:
        """Whether it has any values to compare."""
        return self.count > 0

    @property
    def error(self) -> float:
        """The most by which shrinking can have moved a share."""
        return 0.0

    @property
    def coincidence(self) -> float:
        """The chance that two rows have the same cell. It is 1 where nothing is known."""
        return 1.0

    @classmethod
    def read(cls, table: Table, name: str, kind: ColumnType) -> Column:
        """The cells, as `build` takes them."""
        return read_column(table, name, kind)

    @classmethod
    @abstractmethod
    def build(cls, columns: Sequence[Column], parts: Sequence[Rows], picks: Sequence[Counts]) -> Iterable[list[Self]]:
        """For each column, a summary of each part."""

    @classmethod
    @abstractmethod
    def merge(cls, parts: Sequence[Self], picks: Sequence[Counts] = ()) -> Self: ...

    @classmethod
    def merge_groups(cls, parts: Sequence[Self], groups: Groups) -> Iterable[Self]:
        """A summary for each group. A kind may do once what the groups have in common."""
        for places, picks in zip(groups.places, groups.picks, strict=True):
            yield cls.merge([parts[place] for place in places], picks)

    def shrink(self, points: int, pick: Rows = None) -> Self:
        return self

    def sampled_values(self) -> np.ndarray | None:
        """Its cells in the sample of rows, if they are known: floats with NaN for none, or labels with None."""
        return None

    def unsampled(self, sampled: int) -> Self:
        """With a sample of this many rows whose cells are not known."""
        return self

    @classmethod
    @abstractmethod
    def convert(cls, other: "ColumnSummary", sampled: int) -> Self | None:
        """A summary of another kind as this kind, if it kept enough."""

    def as_text(self) -> dict[str, int] | None:
        """How often each value occurs, if all were kept. Kinds convert into each other through this."""
        return {} if self.nulls == self.rows else None

    def figures(self) -> dict[str, Any]:
        """What a report says of it."""
        return {"count": self.count, "nulls": self.nulls}

    def texts(self) -> Iterable[str]:
        """The user's text that it holds."""
        return ()

    @abstractmethod
    def encode(self, arrays: list[np.ndarray]) -> dict[str, Any]:
        """Its fields as JSON data. Its arrays are added to `arrays`."""

    @classmethod
    @abstractmethod
    def decode(cls, fields: dict[str, Any], arrays: Iterator[np.ndarray], sampled: int) -> Self:
        """The reverse of `encode`, for data that may come from anywhere."""


def of_rows(cells: np.ndarray, rows: Rows) -> np.ndarray:
    return cells if rows is None else cells.take(rows)


def unparsable_cells(column: Column, parts: Sequence[Rows]) -> list[tuple[int, str | None]]:
    """How many each part has, and an example that gives nothing away. It is the least, as when summaries merge."""
    if (cells := column.unparsable) is None:
        return [(0, None)] * len(parts)
    is_word = cells.is_not_null().to_numpy()

    def found_in(rows: Rows) -> tuple[int, str | None]:
        places = is_word.nonzero()[0] if rows is None else rows[is_word[rows]]
        words = cells[places].unique(maintain_order=True).head(1000) if len(places) else ()
        return len(places), min(map(example_of, words), default=None)

    return list(map(found_in, parts))


def chance_of_a_tie(counts: Counts, nulls: int, rows: int) -> float:
    return (float((counts * (counts - 1.0)).sum()) + nulls * (nulls - 1.0)) / max(1, rows * (rows - 1))
