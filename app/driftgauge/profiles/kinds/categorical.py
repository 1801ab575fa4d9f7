"""The summary of a categorical column."""

import heapq
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from driftgauge.profiles.kinds.numeric import Counts


@dataclass(eq=False)
class LabelSummary:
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

    @classmethod
    def of(cls, labels: Mapping[str, int], *others: Any) -> "LabelSummary":
        return cls(list(labels), np.fromiter(labels.values(), np.int64, len(labels)), *others)

    @cached_property
    def labels(self) -> dict[str, int]:
        return dict(zip(self.names, self.counts.tolist(), strict=True))

    @property
    def complete(self) -> bool:
        return not self.ceiling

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
    def merge(cls, parts: Sequence["LabelSummary"]) -> "LabelSummary":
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

    def shrink(self, points: int) -> "LabelSummary":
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
