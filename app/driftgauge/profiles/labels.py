"""The summary of a categorical column."""

import heapq
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace


@dataclass(frozen=True, eq=False)
class LabelSummary:
    """How often each label occurs.

    Shrinking forgets rare labels. A label that is not listed then occurred at most `ceiling` times, and a listed
    one at most `undercounts[label]` more times than it says (the space-saving bounds of Metwally et al., 2005).
    """

    labels: dict[str, int]
    count: int
    nulls: int = 0
    ceiling: int = 0
    undercounts: dict[str, int] = field(default_factory=dict)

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
        counts = list(self.labels.values())
        return self.count - sum(counts) + counts.count(1)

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
        return cls(dict(labels), count, nulls, ceiling, undercounts)

    def shrink(self, points: int) -> "LabelSummary":
        if len(self.labels) <= points:
            return self
        most_possible = ((count + self.undercounts.get(label, 0), label) for label, count in self.labels.items())
        *kept, (first_dropped, _) = heapq.nlargest(points + 1, most_possible)
        return replace(
            self,
            labels={label: self.labels[label] for _, label in kept},
            ceiling=max(self.ceiling, first_dropped),
            undercounts={label: self.undercounts[label] for _, label in kept if label in self.undercounts},
        )
