"""About how many distinct values there are, in a form that merges exactly and holds none of them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Self
from zlib import crc32

import numpy as np
import polars as pl

from driftgauge.profiles.stored_fields import require
from driftgauge.tables import ColumnType, Table
from driftgauge.tables.values.embeddings import checksums

_BUCKET_BITS = 14
_BUCKETS: int = 2**_BUCKET_BITS
_RANK_BITS = 6
# The standard error of a count, as a share of it.
RELATIVE_ERROR = 1.04 / math.sqrt(_BUCKETS)
# Rows that agree in this many columns count as the same, so that a wide table costs no more.
_MOST_KEY_COLUMNS = 20
# The hashes of this many rows stay in the processor's cache.
_BLOCK_ROWS = 2**15


@dataclass(frozen=True, eq=False)
class Distinct:
    """HyperLogLog (Flajolet et al., 2007). A mark is a bucket that is in use, followed by the highest rank in it."""

    marks: np.ndarray

    @classmethod
    def of(cls, hashes: np.ndarray) -> Self:
        tails = np.zeros(_BUCKETS, np.uint32)
        for start in range(0, len(hashes), _BLOCK_ROWS):
            block = hashes[start : start + _BLOCK_ROWS]
            # A sum of hashes is stirred again, so that all its bits are even.
            block = (block ^ block >> 32) * np.uint64(0x9E3779B97F4A7C15)
            bits = (block >> 18).astype(np.uint32)
            # A tail is all ones up to the lowest bit that is set, and its length is the rank.
            np.maximum.at(tails, (block >> 64 - _BUCKET_BITS).view(np.int64), bits ^ (bits - 1))
        used = (tails > 0).nonzero()[0]
        return cls(used.astype(np.uint32) << _RANK_BITS | np.frexp(tails[used])[1].view(np.uint32))

    @classmethod
    def merge(cls, parts: Sequence[Self | None]) -> Self | None:
        """None stands for values that were not counted."""
        marks = [part.marks for part in parts if part]
        return cls._highest(np.concatenate([_NO_MARKS, *marks])) if len(marks) == len(parts) else None

    @classmethod
    def _highest(cls, marks: np.ndarray) -> Self:
        marks.sort()
        buckets = marks >> _RANK_BITS
        return cls(marks[np.concatenate([buckets[1:] != buckets[:-1], [True]])[: len(marks)]])

    @cached_property
    def count(self) -> float:
        unused: int = _BUCKETS - len(self.marks)
        if unused > _BUCKETS / 20:
            return _BUCKETS * math.log(_BUCKETS / unused)
        return 0.7213 * _BUCKETS**2 / (unused + float((0.5 ** (self.marks % 2**_RANK_BITS)).sum()))

    def encode(self, arrays: list[np.ndarray]) -> bool:
        arrays.append(np.diff(self.marks, prepend=0))
        return True

    @classmethod
    def decode(cls, arrays: Iterator[np.ndarray], rows: int) -> Self:
        steps = next(arrays)
        sound = steps.dtype == np.int64 and steps.min(initial=0) >= 0 and min(rows, 1) <= len(steps) <= rows
        require(sound and steps.sum(dtype=float) < _BUCKETS << _RANK_BITS, "a count of distinct values is wrong")
        return cls._highest(steps.cumsum().astype(np.uint32))


_NO_MARKS = np.empty(0, np.uint32)


def key_columns(types: Mapping[str, ColumnType]) -> list[str]:
    """The columns by which rows are told apart. They follow from the names alone, so that batches agree."""
    names = (name for name, kind in types.items() if kind != "ignored")
    return sorted(names, key=lambda name: crc32(name.encode()))[:_MOST_KEY_COLUMNS]


def hashed_rows(table: Table, types: Mapping[str, ColumnType]) -> np.ndarray:
    """By the key columns and those that have no type, such as the timestamp."""
    names = [*key_columns(types), *(table.columns.keys() - types.keys())]
    if not names:
        return np.zeros(table.rows, np.uint64)
    columns = {name: table.columns[name] for name in names}
    columns |= {name: checksums(columns[name]) for name in names if types.get(name) == "embedding"}
    return _summed_hashes(columns)


def hashed_cells(values: pl.Series, name: str) -> pl.Series:
    return pl.Series(_summed_hashes({name: values}))


def _summed_hashes(columns: Mapping[str, pl.Series]) -> np.ndarray:
    """Equal cells that are held as other types, or hashed by another polars, pass for distinct. None is invented."""
    frame = pl.DataFrame([values.alias(str(place)) for place, values in enumerate(columns.values())])
    terms = _hashing(tuple((crc32(name.encode()), values.has_nulls()) for name, values in columns.items()))
    sums = np.zeros(frame.height, np.uint64)
    for start in range(0, frame.height, _BLOCK_ROWS):
        block = sums[start : start + _BLOCK_ROWS]
        for hashes in frame.slice(start, _BLOCK_ROWS).select_seq(terms).get_columns():
            block += hashes.to_numpy()
    return sums


@lru_cache(maxsize=64)
def _hashing(columns: tuple[tuple[int, bool], ...]) -> list[pl.Expr]:
    """By each column's seed and whether it has nulls. A null adds nothing to a row, as a missing key does not."""
    terms = []
    for place, (seed, has_nulls) in enumerate(columns):
        cells = pl.col(str(place))
        terms.append(cells.hash(seed) * cells.is_not_null() if has_nulls else cells.hash(seed))
    return terms
