"""Stuck and clipped values among readings that tie by nature, as a day's temperatures do."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest

import driftgauge
from driftgauge.signals.piles import are_of_one_kind
from support.days import DAILY, MONDAY

ROWS = 72


def readings(spoil, days=6):
    """Four weeks of a reference, and then `days`. Each has a level of its own, and some are steady."""
    draw = np.random.default_rng(0)
    cells = [draw.normal(draw.normal(50, 6), draw.uniform(2, 5), ROWS).round() for _ in range(28 + days)]
    return pl.concat(
        pl.DataFrame({"x": spoil(number, one)}).with_columns(at=MONDAY + timedelta(days=number))
        for number, one in enumerate(cells, -28)
    )


def alerts_of(spoil):
    alerts = driftgauge.backtest(readings(spoil), MONDAY, **DAILY, causes="none").alerts
    return [((one.since - MONDAY).days, (one.fired_at - MONDAY).days, one.first_message) for one in alerts]


def piled(values, rows=14):
    """A pile on each day's value."""
    return lambda number, cells: np.append([values[number]] * rows, cells[rows:]) if number in values else cells


def test_a_modest_pile_is_stuck_once_it_comes_twice_on_the_same_value():
    ((since, fired, message),) = alerts_of(piled({3: 41, 4: 41}))
    assert (since, fired) == (3, 4)
    assert "of rows are now exactly 41" in message


@pytest.mark.parametrize("values", [{3: 41}, {3: 41, 4: 42}, {2: 41, 4: 41}], ids=["once", "another", "apart"])
def test_a_modest_pile_alone_is_no_fault(values):
    assert alerts_of(piled(values)) == []


def test_two_steady_days_at_one_level_are_not_stuck():
    steady = np.repeat([39.0, 40, 41, 42, 43], [8, 17, 22, 17, 8])
    assert alerts_of(lambda number, cells: steady if number in (3, 4) else cells) == []


def test_rows_may_gather_twice_at_the_columns_own_bound():
    def floored(number, cells):
        return piled({-20: 20}, 1)(number, piled({3: 20, 4: 20})(number, cells))

    assert alerts_of(floored) == []


def test_a_pile_at_a_new_maximum_need_not_stand_above_its_neighbours():
    clipped = np.repeat([51.0, 52, 53, 54, 55], [8, 14, 16, 16, 18])
    ((_, fired, message),) = alerts_of(lambda number, cells: clipped if number in (3, 4) else cells)
    assert fired == 4
    assert "25% of rows are now exactly 55 and none is above it" in message


@pytest.mark.parametrize(("one_kind", "alerts"), [(False, 1), (True, 0)])
def test_a_modest_pile_of_one_kind_of_row_is_no_fault(one_kind, alerts):
    table = readings(piled({3: 37, 4: 37}))
    nights = np.random.default_rng(1).integers(1, 8, (table.height // ROWS, ROWS))
    # Each day's shortest stays come first, where the pile is.
    table = table.with_columns(nights=(np.sort(nights) if one_kind else nights).ravel())
    assert len(driftgauge.backtest(table, MONDAY, **DAILY, causes="none").alerts) == alerts


@pytest.mark.parametrize("constant", [1.0, 0.1, 40.7128, -74.006])
def test_a_constant_column_does_not_make_a_pile_one_kind_of_row(constant):
    for rows in range(60, 80):
        table = driftgauge.profile({"x": np.maximum(20, np.arange(rows)), "y": np.full(rows, constant)}).whole
        with np.errstate(all="ignore"):
            assert not are_of_one_kind(table, "x", 20)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("other", "value"), [([1.0] * 8, 0), ([None] * 7 + [1.0], 0), ([1e308, -1e308] * 4, 0), (list(range(8)), 9)]
)
def test_rows_are_not_of_one_kind_where_nothing_can_show_it(other, value):
    table = driftgauge.profile({"x": [0, 0, 0, 0, 1, 2, 3, 4], "y": other}, columns={"y": {"type": "numeric"}}).whole
    with np.errstate(all="ignore"):
        assert not are_of_one_kind(table, "x", value)
