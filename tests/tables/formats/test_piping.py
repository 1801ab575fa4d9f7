"""What goes through a pipe comes out the same, or not at all."""

import io
import pickle
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_series_equal

from driftgauge.tables.formats.piping import receive, send

COLUMNS = [
    pl.Series([None, None, None]),
    pl.Series([True, None, False]),
    pl.Series([1.5, None, 2], dtype=pl.Float16),
    pl.Series([Decimal("1.50"), None, Decimal("-2.25")]),
    pl.Series([date(2024, 1, 31), None, date(1, 1, 1)]),
    pl.Series([datetime(2024, 1, 31, tzinfo=UTC), None, None]),
    pl.Series([time(23, 59), None, time(0)]),
    pl.Series([timedelta(3), None, timedelta(0)]),
    pl.Series(["a label too long to be held in line", None, "é"]),
    pl.Series([[1.0, 2.0], None, [3.0, None]], dtype=pl.Array(pl.Float32, 2)),
    pl.Series([["a"], None, ["b", None]], dtype=pl.List(pl.Categorical)),
    pl.Series([["a"], None, []], dtype=pl.List(pl.Enum(["b", "a"]))),
    pl.Series([[{"a": 1, "b": "x"}], None, [None]]),
]


def sent(held):
    pipe = io.BytesIO()
    send(held, pipe)
    return pipe.getvalue()


@pytest.mark.parametrize("whole", COLUMNS, ids=lambda column: str(column.dtype))
def test_a_series_keeps_its_type_and_its_values_however_it_is_cut(whole):
    for column in (whole, whole[1:], whole[:0], pl.concat([whole, whole[2:]], rechunk=False)):
        assert_series_equal(receive(io.BytesIO(sent({"x": column})), 1000)["x"], column, check_exact=True)


def test_a_sender_that_dies_part_way_gives_no_table():
    with pytest.raises(EOFError):
        receive(io.BytesIO(sent(pl.Series(np.arange(1000)))[:-1]), 10_000)


def test_a_buffer_counts_once_for_each_column_that_shares_it():
    column = pl.Series(np.arange(1000))
    data = sent([column.clone() for _ in range(10)])
    assert len(receive(io.BytesIO(data), 80_000)) == 10
    with pytest.raises(pickle.UnpicklingError):
        receive(io.BytesIO(data), 79_999)
