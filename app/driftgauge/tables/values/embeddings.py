"""Cells that are lists of numbers, whether they are held as lists or written as text."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from driftgauge.tables.values.spelling import as_text

MOST_DIMENSIONS = 4096
# As pgvector, JSON, a PostgreSQL array and numpy write them.
_WRITTEN = r"(?i)^\s*[\[{(](?:[-+\d.e,\s]|nan|inf(?:inity)?|null|none)*[\]})]\s*$"
# Shorter lists of whole numbers are more likely to be ids or ranges.
_FEWEST_WHOLE = 16


def holds_number_lists(dtype: pl.DataType) -> bool:
    return isinstance(dtype, (pl.List, pl.Array)) and dtype.inner.is_numeric()


def as_vectors(values: pl.Series) -> pl.Series:
    """Each cell as a list of floats, or null if it is no list of numbers or is too long."""
    if holds_number_lists(values.dtype):
        vectors = values.arr.to_list() if isinstance(values.dtype, pl.Array) else values
    else:
        text = as_text(values)
        # numpy abridges a long array with dots.
        text = text.zip_with(text.str.contains(_WRITTEN) & ~text.str.contains("...", literal=True), text.clear(1))
        text = text.str.strip_chars("[]{}() \t\r\n").str.replace_all(", ", ",", literal=True)
        # The pattern is four times slower, and that mostly leaves it nothing to do.
        text = text.str.replace_all(r"\s*,\s+|\s+,?", ",") if text.str.contains(r"\s").any() else text
        vectors = text.str.split(",").zip_with(text != "", pl.Series([[]], dtype=pl.List(pl.String)))
        vectors = vectors.zip_with(text.is_not_null(), vectors.clear(1))
    if vectors.dtype != pl.List(pl.Float64):
        vectors = vectors.cast(pl.List(pl.Float32), strict=False)
    too_long = vectors.list.len() > MOST_DIMENSIONS
    return vectors.zip_with(~too_long, vectors.clear(1)) if too_long.any() else vectors


def by_dimension(vectors: pl.Series) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The places of the vectors of each length above 0, and those vectors as a matrix. A null inside one is NaN."""
    lengths = vectors.list.len().fill_null(0).to_numpy()
    order = lengths.argsort(kind="stable")
    found, starts = np.unique(lengths[order], return_index=True)
    for length, places in zip(found.tolist(), np.split(order, starts[1:]), strict=False):
        if length:
            alike = vectors if len(places) == len(vectors) else vectors[places]
            yield places, alike.list.to_array(length).to_numpy()


def checksums(values: pl.Series) -> pl.Series:
    """Two weighted sums of each vector, by which to tell copies. Hashing the lists takes ten times as long."""
    if not holds_number_lists(values.dtype):
        return values
    sums = np.zeros((len(values), 2), np.float32)
    with np.errstate(all="ignore"):
        for places, matrix in by_dimension(as_vectors(values)):
            for which, wave in enumerate((np.cos, np.sin)):
                sums[places, which] = np.einsum("ij,j->i", matrix, wave(1 + np.arange(matrix.shape[1], dtype="f4")))
    return pl.Series(sums.view(np.uint64).ravel())


def are_embeddings(glance: pl.Series) -> bool:
    """Whether most of these cells are vectors of one length."""
    for places, matrix in by_dimension(as_vectors(glance)):
        if len(places) >= 0.75 * len(glance) and matrix.shape[1] > 1:
            finite = matrix[np.isfinite(matrix)]
            return matrix.shape[1] >= _FEWEST_WHOLE or bool((finite != np.floor(finite)).any())
    return False
