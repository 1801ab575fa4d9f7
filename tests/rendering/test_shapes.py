"""Shapes that are estimated from a report's histogram."""

import numpy as np
import polars as pl

import driftgauge
from driftgauge.rendering.shapes import shapes_of


def test_the_median_is_exact_even_where_it_is_the_edge_of_a_cell(flights):
    january = flights.filter(pl.col("month") == 1)["distance"]
    day = flights.filter(month=4, day=22)["distance"]
    [column] = driftgauge.compare(january, day).columns
    assert column.current.median in column.histogram.edges
    quantiles = shapes_of(column)[1].quantiles([0.45, 0.499, 0.5, 0.501, 0.55])
    assert quantiles[2] == day.median() == 872
    assert (np.diff(quantiles) > -1e-9).all()
