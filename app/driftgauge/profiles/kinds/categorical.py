"""The summary of a categorical column."""

import heapq
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress, repeat
from typing import Any, Self

import numpy as np

from driftgauge.profiles.hashed_labels import (
    FEWEST_QUOTED,
    FEWEST_ROWS,
    MOST_NAMED,
    SMALLEST_SHARE,
    are_hashed,
    by_hash,
    is_hashed,
)
from driftgauge.profiles.kinds.column_summary import ColumnSummary, Counts, Rows, chance_of_a_tie, cut
from driftgauge.profiles.stored_fields import as_count, fields_of, require
from driftgauge.tables import Column, count_labels, tidy_labels
from driftgauge.tables.values.concealing import CONCEALED, concealed, may_be_personal

# In a sample, the labels that are rare, personal or not known. No label is empty.
POOLED = ""


@dataclass(eq=False)
class LabelSummary(ColumnSummary):
    """How often each label occurs.

    Shrinking forgets rare labels. A label that is not listed then occurred at most `ceiling` times, and a listed
    one at most `undercounts[label]` more times than it says (the space-saving bounds of Metwally et al., 2005).

    A personal label is concealed from the start. A rare one may be listed under its hash; see `Profile.shrink`.
    """

    # Not a dictionary, which gets slow once it outgrows the processor's cache. They are in no particular order.
    names: list[str]
    counts: Counts
    count: int
    nulls: int = 0
    ceiling: int = 0
    undercounts: dict[str, int] = field(default_factory=dict)
    # This column's cells in the summary's sample of rows: a label, `POOLED`, or None for a null.
    sample: np.ndarray = field(default_factory=lambda: np.empty(0, object))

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

    @cached_property
    def named(self) -> list[str]:
        """The labels that are not hashes."""
        return list(compress(self.names, (~are_hashed(self.names)).tolist()))

    @property
    def has_hashes(self) -> bool:
        return len(self.named) < len(self.names)

    @property
    def coincidence(self) -> float:
        return chance_of_a_tie(self.counts, self.nulls, self.rows) + self.error

    @property
    def mostly_lone(self) -> bool:
        return 2 * int(self.counts[self.counts < FEWEST_QUOTED].sum()) > self.count

    def common(self, *, large: bool) -> list[str]:
        """The labels that describe many rows. It takes more in a `large` vocabulary."""
        enough = self.counts >= (max(FEWEST_ROWS, SMALLEST_SHARE * self.count) if large else FEWEST_QUOTED)
        return [self.names[place] for place in enough.nonzero()[0]]

    def renamed(self, names: list[str], further: Mapping[str, str] | None = None) -> Self:
        """With each label replaced by that of `names` in its place, and then by what `further` has for that.

        Labels that get one name are added up. In the sample, those that become hashes are pooled.
        """
        names = list(map(further.get, names, names)) if further else names
        if names == self.names:
            return self
        wanted = list(map({*self.sample, *self.undercounts}.__contains__, self.names))
        new = dict(zip(compress(self.names, wanted), compress(names, wanted), strict=True))
        undercounts = {new.get(name, name): missed for name, missed in self.undercounts.items()}
        hidden = {old for old, name in new.items() if name != old and (is_hashed(name) or CONCEALED.match(name))}
        counts = self.counts
        if len(set(names)) < len(names):
            places = {name: place for place, name in enumerate(dict.fromkeys(names))}
            counts = np.zeros(len(places), np.int64)
            np.add.at(counts, list(map(places.__getitem__, names)), self.counts)
            names = list(places)
        return replace(self, names=names, counts=counts, undercounts=undercounts, sample=self._sample_without(hidden))

    def without_personal_labels(self) -> Self:
        # A bare code of up to eight digits is never concealed, and a column may have a million of them.
        suspects = (name for name in self.names if len(name) > 8 or not name.isdigit())
        return self.renamed(list(map(concealed, self.names))) if may_be_personal(suspects) else self

    def _sample_without(self, labels: set[str]) -> np.ndarray:
        return np.array([POOLED if cell in labels else cell for cell in self.sample], object) if labels else self.sample

    @classmethod
    def aligned(cls, parts: Sequence[Self]) -> Sequence[Self]:
        """With each hash replaced by its label, if any part names that."""
        if not any(part.has_hashes for part in parts):
            return parts
        names = by_hash(list({name for part in parts for name in part.named}))
        return [part.renamed(part.names, names) if part.has_hashes else part for part in parts]

    @classmethod
    def build(cls, columns: Sequence[Column], parts: Sequence[Rows], picks: Sequence[Counts]) -> Iterator[list[Self]]:
        for column in columns:
            yield [cls._of_part(column, rows, pick) for rows, pick in zip(parts, picks, strict=True)]

    @classmethod
    def _of_part(cls, column: Column, rows: Rows, pick: Counts) -> Self:
        values = cut(column.values, rows)
        labels, counts, sample = count_labels(values, pick)
        count = int(counts.sum())
        return cls(labels, counts, count, len(values) - count, sample=sample).without_personal_labels()

    @classmethod
    def merge(cls, parts: Sequence[Self], picks: Sequence[Counts] = ()) -> Self:
        parts = cls.aligned(parts)
        labels: Counter[str] = Counter()
        ruled_out: Counter[str] = Counter()
        for part in parts:
            labels.update(part.labels)
            if part.ceiling:
                ruled_out.update({label: part.ceiling - part.undercounts.get(label, 0) for label in part.labels})
        ceiling = sum(part.ceiling for part in parts)
        undercounts = {label: ceiling - ruled_out[label] for label in labels if ceiling > ruled_out[label]}
        count, nulls = sum(part.count for part in parts), sum(part.nulls for part in parts)
        samples = [part.sample[pick] for part, pick in zip(parts, picks, strict=False)]
        return cls.of(labels, count, nulls, ceiling, undercounts, np.concatenate([np.empty(0, object), *samples]))

    def shrink(self, points: int, pick: Rows = None) -> Self:
        """The sample pools the labels that few rows share, since each could single out its rows."""
        kept = self._commonest(points)
        few = min(FEWEST_ROWS, SMALLEST_SHARE * self.count)
        kept = replace(kept, sample=self.sample if pick is None else self.sample[pick])
        kept.sample = kept._sample_without(
            {cell for cell in set(kept.sample) if cell and kept.labels.get(cell, 0) < few}
        )
        return kept

    def sampled_values(self) -> np.ndarray | None:
        return None if all(cell == POOLED for cell in self.sample) else self.sample

    def unsampled(self, sampled: int) -> Self:
        return replace(self, sample=np.full(sampled, POOLED if self.count else None, object))

    def _commonest(self, points: int) -> Self:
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
        # A few lone words, such as a first row's "unknown", must not keep a column from turning out to be numeric.
        hidden = (count for label, count in self.labels.items() if is_hashed(label))
        known = not self.has_hashes or (len(self.names) <= MOST_NAMED and max(hidden) < FEWEST_QUOTED)
        return self.labels if self.complete and known else None

    @classmethod
    def convert(cls, other: ColumnSummary, sampled: int) -> Self | None:
        if (labels := other.as_text()) is None:
            return None
        return cls.of(labels, other.count, other.nulls).unsampled(sampled).without_personal_labels()

    def texts(self) -> list[str]:
        return [*self.names, *self.undercounts]

    def encode(self, arrays: list[np.ndarray]) -> dict[str, Any]:
        labels = dict(sorted(self.labels.items()))
        codes = {cell: code for code, cell in enumerate([None, POOLED, *labels])}
        arrays.append(np.fromiter(map(codes.get, self.sample.tolist(), repeat(1)), np.int64))
        counts = {name: getattr(self, name) for name in ("count", "nulls", "ceiling", "undercounts")}
        return {"labels": labels, **counts, "sampled": True}

    @classmethod
    def decode(cls, fields: dict[str, Any], arrays: Iterator[np.ndarray], sampled: int) -> Self:
        labels, count, nulls, ceiling, missed, has_sample = fields_of(
            fields, "labels", "count", "nulls", "ceiling", "undercounts", sampled=False
        )
        listed = sum(map(as_count, labels.values()))
        require(all(labels.values()), "a label has no rows")
        require(listed <= count >= ceiling if as_count(ceiling) else listed == count, "label counts do not add up")
        require(all(as_count(rows) <= ceiling for rows in missed.values()), "label bounds contradict each other")
        summary = cls.of(labels, as_count(count), as_count(nulls), ceiling, missed).unsampled(sampled)
        if has_sample:
            summary.sample = np.array([None, POOLED, *labels], object)[next(arrays)]
            require(len(summary.sample) == sampled, "a sample has the wrong size")
        else:
            # Older formats kept 10 and 10.0 apart.
            tidy = zip(tidy_labels(summary.names), summary.names, strict=True)
            summary = summary.renamed([new or old for new, old in tidy])
        return summary.without_personal_labels()
