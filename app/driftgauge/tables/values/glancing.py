"""A quick look at a column."""

import polars as pl


def spaced(values: pl.Series, fewest: int) -> pl.Series:
    """Evenly spaced cells: at least `fewest`, if there are so many."""
    return values.gather_every(max(1, len(values) // fewest))
