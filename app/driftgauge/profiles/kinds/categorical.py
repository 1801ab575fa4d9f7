"""The summary of a categorical column."""

import heapq
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate, compress, pairwise, repeat
from typing import Any, Self

import numpy as np
import polars as pl

from driftgauge.profiles.hashed_labels import FEWEST_QUOTED, FEWEST_ROWS, MOST_NAMED, SMALLEST_SHARE, Marks
from driftgauge.profiles.kinds.column_summary import ColumnSummary, Counts, Rows, chance_of_a_tie
from driftgauge.profiles.kinds.groups import Groups
from driftgauge.profiles.label_counting import FIRST_CODE, NULL_CODE, POOLED_CODE, count_labels
from driftgauge.profiles.stored_fields import as_count, fields_of, require
from driftgauge.profiles.vocabulary import Vocabulary
from driftgauge.tables import Column, tidy_labels

# In a sample, the labels that are rare, personal or not known. No label is empty.
POOLED = ""
_UNLABELLED = np.array([NULL_CODE, POOLED_CODE])
_CELLS_TOGETHER = 2**19
_NONE = np.empty(0, np.int64)


@dataclass(eq=False)
class LabelSummary(ColumnSummary):
    """How often each label of the `vocabulary` occurs.

    Shrinking forgets rare labels. A label that is not listed then occurred at most `ceiling` times, and a listed
    one at most its `undercounts` more times than it says (the space-saving bounds of Metwally et al., 2005).

    A personal label is concealed from the start. A rare one may be listed under its hash; see `Profile.shrink`.
    """

    vocabulary: Vocabulary
    counts: Counts
    count: int
    nulls: int = 0
    # This column's cells in the summary's sample of rows: `NULL_CODE`, `POOLED_CODE`, or a label's code.
    codes: Counts = field(default_factory=_NONE.copy)
    ceiling: int = 0
    # None where there is no ceiling.
    undercounts: Counts | None = None

    def __post_init__(self) -> None:
        self.complete = not self.ceiling

    @classmethod
    def of(cls, labels: Mapping[str, int], count: int, nulls: int = 0) -> Self:
        return cls._listed(list(labels), list(labels.values()), count, nulls)

    @classmethod
    def _listed(
        cls,
        names: list[str],
        counts: list[int],
        count: int,
        nulls: int,
        codes: Counts = _NONE,
        ceiling: int = 0,
        undercounts: Sequence[int] = (),
    ) -> Self:
        """From labels in any order. Those that are the same once they are concealed are added up."""
        vocabulary, places, personal = Vocabulary.of(names)
        summed, missed = _sums(places, counts, len(vocabulary)), None
        if ceiling:
            missed = _sums(places, undercounts, len(vocabulary)).clip(max=ceiling)
        codes = _recoded(codes, np.where(personal, POOLED_CODE, FIRST_CODE + places))
        return cls(vocabulary, summed, count, nulls, codes, ceiling, missed)

    @property
    def names(self) -> list[str]:
        """The labels or their hashes, in no order that means anything."""
        return self.vocabulary.names

    @cached_property
    def labels(self) -> dict[str, int]:
        return dict(zip(self.names, self.counts.tolist(), strict=True))

    @cached_property
    def sample(self) -> np.ndarray:
        """The `codes` written out: a label, `POOLED`, or None for a null."""
        return np.array([None, POOLED, *self.names], object)[self.codes]

    @property
    def error(self) -> float:
        """The most by which shrinking can have lowered a label's share."""
        return self.ceiling / self.count if self.ceiling else 0.0

    @cached_property
    def novelty(self) -> int:
        """The rows with a label seen once, or forgotten. As many again will bring new labels (Good, 1953)."""
        forgotten = self.count - int(self.counts.sum()) if self.ceiling else 0
        return forgotten + int(np.count_nonzero(self.counts == 1))

    @cached_property
    def coincidence(self) -> float:
        return chance_of_a_tie(self.counts, self.nulls, self.rows) + self.error

    @property
    def mostly_lone(self) -> bool:
        return 2 * int(self.counts[self.counts < FEWEST_QUOTED].sum()) > self.count

    def common(self, *, large: bool) -> Vocabulary:
        """The labels that describe many rows. It takes more in a `large` vocabulary."""
        fewest = max(FEWEST_ROWS, math.ceil(SMALLEST_SHARE * self.count)) if large else FEWEST_QUOTED
        return self.vocabulary.take((self.counts >= fewest).nonzero()[0])

    def naming_only(self, common: Vocabulary) -> Self:
        """Every other label becomes its hash, and is pooled in the sample. It is itself if there is none."""
        rare = self.vocabulary.exposed
        if len(rare) and len(common):
            rare = rare[~common.find(self.vocabulary.keys[rare])[1]]
        return self._with(self.vocabulary.hashing(rare), self._pooling(rare, self.codes)) if len(rare) else self

    def with_names_of(self, other: Vocabulary) -> Self:
        vocabulary = self.vocabulary.with_names_of(other)
        return self if vocabulary is self.vocabulary else self._with(vocabulary, self.codes)

    def _with(self, vocabulary: Vocabulary, codes: Counts) -> Self:
        return type(self)(vocabulary, self.counts, self.count, self.nulls, codes, self.ceiling, self.undercounts)

    def _pooling(self, places: Counts, codes: Counts) -> Counts:
        new = np.arange(FIRST_CODE + len(self.counts))
        new[FIRST_CODE:][places] = POOLED_CODE
        return new[codes]

    @classmethod
    def build(cls, columns: Sequence[Column], parts: Sequence[Rows], picks: Sequence[Counts]) -> list[list[Self]]:
        # Columns of one dtype are counted together, while a part of them stays in the processor's cache.
        largest = max((len(columns[0].values if rows is None else rows) for rows in parts), default=0)
        alike: dict[tuple[pl.DataType, int], list[int]] = {}
        for index, column in enumerate(columns):
            alike.setdefault((column.values.dtype, index * largest // _CELLS_TOGETHER), []).append(index)
        built: list[list[Self]] = [[] for _ in columns]
        for indexes in alike.values():
            for part in count_labels([columns[index].values for index in indexes], parts, picks):
                for index, counted in zip(indexes, part, strict=True):
                    built[index].append(cls(*counted))
        return built

    @classmethod
    def merge(cls, parts: Sequence[Self], picks: Sequence[Counts] = ()) -> Self:
        return next(cls.merge_groups(parts, Groups([len(part.codes) for part in parts], [range(len(parts))], [picks])))

    @classmethod
    def merge_groups(cls, parts: Sequence[Self], groups: Groups) -> Iterator[Self]:
        """A label is named in every group if any part names it."""
        vocabulary, places = Vocabulary.placed([part.vocabulary for part in parts])
        sizes, listed = [len(part.counts) for part in parts], np.concatenate([part.counts for part in parts])
        spans = zip(parts, pairwise(accumulate(sizes, initial=0)), strict=True)
        sample = np.concatenate([_recoded(part.codes, FIRST_CODE + places[slice(*span)]) for part, span in spans])
        for member, rows in zip(groups.members, groups.rows, strict=True):
            own, entries = list(compress(parts, member.tolist())), member.repeat(sizes)
            counts = _sums(places[entries], listed[entries], len(vocabulary))
            count, nulls, ceiling = map(sum, zip(*((one.count, one.nulls, one.ceiling) for one in own), strict=True))
            undercounts = None
            if ceiling:
                ruled_out = np.concatenate([part.ceiling - part._missed for part in own])
                undercounts = ceiling - _sums(places[entries], ruled_out, len(vocabulary))
            yield cls(vocabulary, counts, count, nulls, sample.take(rows), ceiling, undercounts)._only(counts > 0)

    def _only(self, kept: Marks) -> Self:
        """Any other label is pooled in the sample."""
        places = kept.nonzero()[0]
        if len(places) == len(kept):
            return self
        return replace(
            self,
            vocabulary=self.vocabulary.take(places),
            counts=self.counts[places],
            codes=_recoded(self.codes, np.where(kept, FIRST_CODE - 1 + kept.cumsum(), POOLED_CODE)),
            undercounts=None if self.undercounts is None else self.undercounts[places],
        )

    @property
    def _missed(self) -> Counts:
        return np.zeros_like(self.counts) if self.undercounts is None else self.undercounts

    def shrink(self, points: int, pick: Rows = None) -> Self:
        """The sample pools the labels that few rows share, since each could single out its rows."""
        kept = self._commonest(points)
        codes = kept.codes if pick is None or len(pick) == len(kept.codes) else kept.codes[pick]
        few = (kept.counts < min(FEWEST_ROWS, SMALLEST_SHARE * self.count)).nonzero()[0]
        codes = kept._pooling(few, codes) if len(few) else codes
        return kept if codes is kept.codes else kept._with(kept.vocabulary, codes)

    def sampled_values(self) -> np.ndarray | None:
        return None if (self.codes == POOLED_CODE).all() else self.sample

    def unsampled(self, sampled: int) -> Self:
        return self._with(self.vocabulary, _unknown(sampled, self.count))

    def _commonest(self, points: int) -> Self:
        """Of labels that may have as many rows, the last in the alphabet are kept."""
        if len(self.counts) <= points:
            return self
        most_possible = self.counts + self._missed
        first_dropped = np.sort(most_possible).item(-points - 1)
        kept, tied = most_possible > first_dropped, (most_possible == first_dropped).nonzero()[0]
        spellings, last_first = self.vocabulary.spellings[tied].tolist(), range(len(tied) - 1, -1, -1)
        kept[tied[heapq.nlargest(points - int(kept.sum()), last_first, key=spellings.__getitem__)]] = True
        return replace(self, ceiling=max(self.ceiling, first_dropped), undercounts=self._missed)._only(kept)

    def as_text(self) -> dict[str, int] | None:
        # A few lone words, such as a first row's "unknown", must not keep a column from turning out to be numeric.
        hidden = self.counts[self.vocabulary.hashed]
        known = not len(hidden) or (len(self.counts) <= MOST_NAMED and hidden.max() < FEWEST_QUOTED)
        return self.labels if self.complete and known else None

    @classmethod
    def convert(cls, other: ColumnSummary, sampled: int) -> Self | None:
        labels = other.as_text()
        return None if labels is None else cls.of(labels, other.count, other.nulls).unsampled(sampled)

    def texts(self) -> list[str]:
        return self.names

    def encode(self, arrays: list[np.ndarray]) -> dict[str, Any]:
        order = np.array(sorted(range(len(self.counts)), key=self.names.__getitem__), np.int64)
        names = list(map(self.names.__getitem__, order.tolist()))
        arrays.append(_recoded(self.codes, FIRST_CODE + order.argsort()))
        missed = zip(names, self.undercounts[order].tolist(), strict=True) if self.undercounts is not None else ()
        return {
            "labels": dict(zip(names, self.counts[order].tolist(), strict=True)),
            **{name: getattr(self, name) for name in ("count", "nulls", "ceiling")},
            "undercounts": {name: rows for name, rows in missed if rows},
            "sampled": True,
        }

    @classmethod
    def decode(cls, fields: dict[str, Any], arrays: Iterator[np.ndarray], sampled: int) -> Self:
        labels, count, nulls, ceiling, missed, has_sample = fields_of(
            fields, "labels", "count", "nulls", "ceiling", "undercounts", sampled=False
        )
        listed = sum(_as_counts(labels))
        require(all(labels.values()), "a label has no rows")
        require(listed <= count >= ceiling if as_count(ceiling) else listed == count, "label counts do not add up")
        require(max(_as_counts(missed), default=0) <= ceiling, "label bounds contradict each other")
        names, codes = list(labels), next(arrays) if has_sample else _unknown(sampled, count)
        require(len(codes) == sampled, "a sample has the wrong size")
        if not has_sample:
            # Older formats kept 10 and 10.0 apart.
            names = [new or old for new, old in zip(tidy_labels(names), names, strict=True)]
        undercounts = list(map(missed.get, labels, repeat(0))) if ceiling else ()
        return cls._listed(names, list(labels.values()), as_count(count), as_count(nulls), codes, ceiling, undercounts)


def _as_counts(stored: dict[str, Any]) -> list[int]:
    counts = list(stored.values())
    require({*map(type, counts)} <= {int}, "a count is out of range")
    as_count(min(counts, default=0))
    as_count(max(counts, default=0))
    return counts


def _sums(places: Counts, counts: Sequence[int] | Counts, size: int) -> Counts:
    sums = np.zeros(size, np.int64)
    np.add.at(sums, places, np.asarray(counts, np.int64))
    return sums


def _recoded(codes: Counts, new: Counts) -> Counts:
    """`new` has each label's new code."""
    return np.concatenate([_UNLABELLED, new])[codes]


def _unknown(sampled: int, count: int) -> Counts:
    return np.full(sampled, POOLED_CODE if count else NULL_CODE)
