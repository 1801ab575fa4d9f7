"""The summary of a column of vectors. It holds none of them whole."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from hashlib import shake_128
from typing import Any, Self

import numpy as np
import polars as pl

from driftgauge.profiles.kinds.column_summary import ColumnSummary, Counts, Rows, chance_of_a_tie
from driftgauge.profiles.kinds.numeric import NumericSummary
from driftgauge.profiles.kinds.sampled_rows import are_sizes, sampled_labels, stacked
from driftgauge.profiles.stored_fields import fields_of, require
from driftgauge.tables import Column, ColumnType, Table
from driftgauge.tables.values.columns import is_filled
from driftgauge.tables.values.embeddings import MOST_DIMENSIONS, as_vectors, by_dimension
from driftgauge.tables.values.spelling import as_text

WIDEST = 128
# Profiles are stored, so the signs come from a standard hash and not from a library's random numbers.
_SIGNS = np.where(np.frombuffer(shake_128(b"driftgauge").digest(MOST_DIMENSIONS), np.uint8) & 1, 1, -1).astype("f4")


@dataclass(slots=True, kw_only=True)
class EmbeddingColumn(Column):
    """Its `values` are the norms of its `vectors`, and are infinite where a number is missing or not finite."""

    vectors: pl.Series
    dimensions: Column


def folded(directions: np.ndarray) -> np.ndarray:
    """An orthogonal projection to half the dimensions at most, so that no vector can be worked out from it.

    Each dimension is added to one of the fewer, with a fixed random sign (Charikar et al., 2002). Angles between
    vectors stay about the same.
    """
    dimension = directions.shape[1]
    width = min(WIDEST, max(1, dimension // 2))
    total = np.zeros((len(directions), width), np.float32)
    for start in range(0, dimension, width):
        piece = directions[:, start : start + width]
        total[:, : piece.shape[1]] += piece * _SIGNS[start : start + piece.shape[1]]
    return total


@dataclass(eq=False)
class EmbeddingSummary(ColumnSummary):
    """Norms and dimensions are counted in every row, and directions only in the sample."""

    norms: NumericSummary
    dimensions: NumericSummary
    # For each sampled row, its vector at unit length and folded, as 16-bit floats. Zeros where it has none.
    sample: np.ndarray

    def __post_init__(self) -> None:
        self.count, self.nulls, self.complete = self.norms.count, self.norms.nulls, self.norms.complete

    @property
    def rows(self) -> int:
        return self.norms.rows

    @property
    def scorable(self) -> bool:
        return bool((self.norms.sample >= 0).any())

    @property
    def dimension(self) -> int:
        """The commonest."""
        return int(self.dimensions.values[self.dimensions.ties.argmax()])

    @property
    def zeros(self) -> int:
        return self.norms.gamma_sums[0]

    @property
    def coincidence(self) -> float:
        return chance_of_a_tie(np.bincount(copies_in([self])), 0, len(self.sample))

    def figures(self) -> dict[str, Any]:
        return super().figures() | {"infinities": self.norms.infinities, "unparsable": self.norms.unparsable}

    @classmethod
    def read(cls, table: Table, name: str, kind: ColumnType) -> Column:
        cells = table.columns[name]
        vectors = as_vectors(cells)
        dimensions = vectors.list.len().cast(pl.Float64)
        norms = dimensions.to_numpy() * 0
        with np.errstate(all="ignore"):
            for places, matrix in by_dimension(vectors):
                lengths = np.sqrt(np.einsum("ij,ij->i", matrix, matrix)).astype(np.float32)
                norms[places] = np.where(np.isnan(lengths), np.inf, lengths)
        wrong, words = vectors.is_null() & is_filled(cells, spelled_nulls=True), None
        if wrong.any():
            text = pl.Series(["[…]"]) if cells.dtype.is_nested() else as_text(cells)
            words = text.zip_with(wrong, text.clear(1))
        return EmbeddingColumn(kind, pl.Series(norms), words, vectors=vectors, dimensions=Column("numeric", dimensions))

    @classmethod
    def build(cls, columns: Sequence[Any], parts: Sequence[Rows], picks: Sequence[Counts]) -> Iterator[list[Self]]:
        for column in columns:
            yield [cls._of_part(column, rows, pick) for rows, pick in zip(parts, picks, strict=True)]

    @classmethod
    def _of_part(cls, column: Any, rows: Rows, pick: Counts) -> Self:
        [norms], [dimensions] = NumericSummary.build([column, column.dimensions], [rows], [pick])
        usable = (norms.sample > 0).nonzero()[0]
        sample = np.zeros((len(pick), min(WIDEST, int(dimensions.values.max(initial=2)) // 2) or 1), np.float16)
        for places, matrix in by_dimension(column.vectors[(pick if rows is None else rows[pick])[usable]]):
            own = folded(matrix) / norms.sample[usable[places], None]
            sample[usable[places], : own.shape[1]] = own
        return cls(norms, dimensions, sample)

    @classmethod
    def merge(cls, parts: Sequence[Self], picks: Sequence[Counts] = ()) -> Self:
        return cls(
            NumericSummary.merge([part.norms for part in parts], picks),
            NumericSummary.merge([part.dimensions for part in parts], picks),
            stacked([part.sample for part in parts], picks),
        )

    def shrink(self, points: int, pick: Rows = None) -> Self:
        sample = self.sample if pick is None else self.sample[pick]
        return replace(
            self, norms=self.norms.shrink(points, pick), dimensions=self.dimensions.shrink(points, pick), sample=sample
        )

    @classmethod
    def convert(cls, other: ColumnSummary, sampled: int) -> Self | None:
        """A small batch of bad cells may have passed for labels. If its sample is every row, it is read again."""
        if sampled == other.rows and (cells := sampled_labels(other)) is not None:
            return cls._of_part(cls.read(Table({"": cells}, sampled), "", "embedding"), None, np.arange(sampled))
        if other.nulls < other.rows or (nulls := NumericSummary.convert(other, sampled)) is None:
            return None
        return cls(nulls, nulls, np.zeros((sampled, 1), np.float16))

    def encode(self, arrays: list[np.ndarray]) -> dict[str, Any]:
        fields = {"norms": self.norms.encode(arrays), "dimensions": self.dimensions.encode(arrays)}
        arrays.append(self.sample.view(np.uint16).ravel())
        return fields

    @classmethod
    def decode(cls, fields: dict[str, Any], arrays: Iterator[np.ndarray], sampled: int) -> Self:
        norms, dimensions = (
            NumericSummary.decode(stored, arrays, sampled) for stored in fields_of(fields, "norms", "dimensions")
        )
        require(norms.rows == dimensions.rows and norms.count <= dimensions.count, "counts do not add up")
        require(are_sizes(norms, 1e39) and are_sizes(dimensions, MOST_DIMENSIONS), "a vector's size is out of range")
        bits = next(arrays)
        require(bits.dtype == np.int64 and sampled <= len(bits) <= sampled * WIDEST, "a sample has the wrong size")
        sample = bits.astype(np.uint16).view(np.float16).reshape(sampled, len(bits) // max(1, sampled))
        require(np.isfinite(sample).all(), "a sample holds an infinity")
        return cls(norms, dimensions, sample)


def copies_in(sides: Sequence[EmbeddingSummary]) -> Counts:
    """A number for each sampled row of these, which is the same for rows with the same vector."""
    norms = np.concatenate([side.norms.sample for side in sides]).astype(np.float32)
    rows = np.column_stack([stacked([side.sample for side in sides]).view(np.uint8), norms[:, None].view(np.uint8)])
    return np.unique(rows.view(f"V{rows.shape[1]}").ravel(), return_inverse=True)[1]
