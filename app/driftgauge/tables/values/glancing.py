"""A quick look at a column."""

from functools import lru_cache

import numpy as np
import polars as pl


def spaced(values: pl.Series, fewest: int) -> pl.Series:
    """Evenly spaced cells: at least `fewest`, if there are so many."""
    return values[_places(len(values), max(1, len(values) // fewest))]


@lru_cache(maxsize=8)
def _places(count: int, step: int) -> pl.Series:
    """Indexing by a series takes a tenth of the time of `gather_every`, which plans a query."""
    return pl.Series(np.arange(0, count, step)).cast(pl.get_index_type())
