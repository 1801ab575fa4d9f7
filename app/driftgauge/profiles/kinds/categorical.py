"""The summary of a categorical column."""

import heapq
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from driftgauge.profiles.kinds.column_summary import ColumnSummary, Counts, Rows, cut
from driftgauge.profiles.stored_fields import as_count, fields_of, require
from driftgauge.tables import Column, count_labels


@dataclass(eq=False)
class LabelSummary(ColumnSummary):
    """How often each label occurs.

    Shrinking forgets rare labels. A label that is not listed then occurred at most `ceiling` times, and a listed
    one at most `undercounts[label]` more times than it says (the space-saving bounds of Metwally et al., 2005).
    """

    # Not a dictionary, which gets slow once it outgrows the processor's cache. They are in no particular order.
    names: list[str]
    counts: Counts
    count: int
    nulls: int = 0
    ceiling: int = 0
    undercounts: dict[str, int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.complete = not self.ceiling

    @classmethod
    def of(cls, labels: Mapping[str, int], *others: Any) -> Self:
        return cls(list(labels), np.fromiter(labels.values(), np.int64, len(labels)), *others)

    @cached_property
    def labels(self) -> dict[str, int]:
        return dict(zip(self.names, self.counts.tolist(), strict=True))

    @property
    def error(self) -> float:
        """The most by which shrinking can have lowered a label's share."""
        return self.ceiling / self.count if self.ceiling else 0.0

    @property
    def novelty(self) -> int:
        """The rows with a label seen once, or forgotten. As many again will bring new labels (Good, 1953)."""
        forgotten = self.count - int(self.counts.sum()) if self.ceiling else 0
        return forgotten + int(np.count_nonzero(self.counts == 1))

    @classmethod
    def build(cls, columns: Sequence[Column], rows: Rows, pick: Counts) -> Iterator[Self]:
        for column in columns:
            values = cut(column.values, rows)
            labels, counts = count_labels(values)
            count = int(counts.sum())
            yield cls(labels, counts, count, len(values) - count)

    @classmethod
    def merge(cls, parts: Sequence[Self], picks: Sequence[Counts] = ()) -> Self:
        labels: Counter[str] = Counter()
        ruled_out: Counter[str] = Counter()
        for part in parts:
            labels.update(part.labels)
            if part.ceiling:
                ruled_out.update({label: part.ceiling - part.undercounts.get(label, 0) for label in part.labels})
        ceiling = sum(part.ceiling for part in parts)
        undercounts = {label: ceiling - ruled_out[label] for label in labels if ceiling > ruled_out[label]}
        count, nulls = sum(part.count for part in parts), sum(part.nulls for part in parts)
        return cls.of(labels, count, nulls, ceiling, undercounts)

    def shrink(self, points: int, pick: Rows = None) -> Self:
        if len(self.names) <= points:
            return self
        counts = self.counts.tolist()
        most_possible = (
            (count + self.undercounts.get(name, 0), name, count) for name, count in zip(self.names, counts, strict=True)
        )
        *kept, (first_dropped, _, _) = heapq.nlargest(points + 1, most_possible)
        labels = {name: count for _, name, count in kept}
        undercounts = {name: self.undercounts[name] for name in labels if name in self.undercounts}
        return self.of(labels, self.count, self.nulls, max(self.ceiling, first_dropped), undercounts)

    def as_text(self) -> dict[str, int] | None:
        return self.labels if self.complete else None

    @classmethod
    def convert(cls, other: ColumnSummary, sampled: int) -> Self | None:
        return None if (labels := other.as_text()) is None else cls.of(labels, other.count, other.nulls)

    def texts(self) -> list[str]:
        return [*self.names, *self.undercounts]

    def encode(self, arrays: list[np.ndarray]) -> dict[str, Any]:
        counts = {name: getattr(self, name) for name in ("count", "nulls", "ceiling", "undercounts")}
        return {"labels": dict(sorted(self.labels.items())), **counts}

    @classmethod
    def decode(cls, fields: dict[str, Any], arrays: Iterator[np.ndarray], sampled: int) -> Self:
        labels, count, nulls, ceiling, missed = fields_of(fields, "labels", "count", "nulls", "ceiling", "undercounts")
        listed = sum(map(as_count, labels.values()))
        require(all(labels.values()), "a label has no rows")
        require(listed <= count >= ceiling if as_count(ceiling) else listed == count, "label counts do not add up")
        require(all(as_count(rows) <= ceiling for rows in missed.values()), "label bounds contradict each other")
        return cls.of(labels, as_count(count), as_count(nulls), ceiling, missed)
