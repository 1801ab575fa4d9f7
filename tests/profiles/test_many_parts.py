"""Many windows are summarised at once, and overlapping groups of them merged at once."""

from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest

import driftgauge
from driftgauge.profiles import Summary
from driftgauge.profiles.kinds.numeric import summarise_numbers

DAYS = 12
GROUPS = [[day for day in range(DAYS) if day % 4 != fold] for fold in range(4)] + [[0], [1, 2]]


@pytest.fixture(scope="module")
def table():
    generator = np.random.default_rng(10)
    day = generator.permutation(np.repeat(np.arange(DAYS), [5, 40, 90, *[700] * (DAYS - 3)]))
    normal = generator.normal(size=len(day))
    return {
        "day": day,
        "plain": normal,
        "rounded": normal.round(1),
        "holed": np.where(
            generator.random(len(day)) < 0.7, generator.choice([np.nan, np.inf, -np.inf], len(day)), normal
        ),
        "late": np.where(day > 2, normal + 1e9, np.nan),
        "stuck": np.where(day == 3, 1e300, 0.1),
    }


@pytest.fixture(scope="module")
def profile(table):
    columns = {name: cells for name, cells in table.items() if name != "day"}
    frame = pl.DataFrame(columns | {"at": np.datetime64("2024-01-01") + table["day"]})
    return driftgauge.profile(
        frame, timestamp="at", window="1d", columns={name: {"type": "numeric"} for name in columns}
    )


def assert_describes(column, cells):
    finite = np.sort(cells[np.isfinite(cells)])
    assert (column.count, column.nulls, column.infinities) == (
        len(finite),
        np.isnan(cells).sum(),
        np.isinf(cells).sum(),
    )
    places, truth = column.values.searchsorted(finite, "right"), finite.searchsorted(finite, "right")
    assert (column.low[places] <= truth).all()
    assert (truth <= column.high[places]).all()
    assert np.isin(column.sample[~np.isnan(column.sample)], finite).all()
    if len(finite) > 1 and finite[-1] < 1e100:
        assert [column.mean, column.variance] == pytest.approx([finite.mean(), finite.var(ddof=1)], rel=1e-6)


def test_each_window_describes_its_own_rows(table, profile):
    assert list(profile.windows()) == [datetime(2024, 1, 1 + day, tzinfo=UTC) for day in range(DAYS)]
    for day, window in enumerate(profile.windows().values()):
        for name, column in window.columns.items():
            cells = table[name][table["day"] == day]
            assert column.complete
            assert_describes(column, cells)
            np.testing.assert_array_equal(column.sample, np.where(np.isinf(cells), np.nan, cells))


@pytest.mark.parametrize("points", [100, 1000])
def test_each_group_describes_its_own_rows(table, profile, points):
    windows = [window.shrink(points, 4096) for window in profile.windows().values()]
    for days, merged in zip(GROUPS, Summary.merge_groups(windows, GROUPS, profile.layout.types), strict=True):
        chosen = np.isin(table["day"], days)
        assert merged.rows == chosen.sum()
        for name, column in merged.columns.items():
            assert column.complete == all(windows[day].columns[name].complete for day in days)
            assert len(column.sample) == merged.sampled
            assert_describes(column, table[name][chosen])
        np.testing.assert_array_equal(merged.columns["plain"].sample.round(1), merged.columns["rounded"].sample)
        assert (merged.columns["stuck"].variance == 0) == (3 not in days)


@pytest.mark.parametrize("count", [1, 2, 3, 4, 7, 100, 1001])
@pytest.mark.parametrize("decimals", [0, 9])
def test_the_median_is_the_lower_middle_value(count, decimals):
    values = np.random.default_rng(count).normal(size=count).round(decimals)
    [column] = summarise_numbers([values])
    assert column.median == np.sort(values)[(count - 1) // 2]
    assert column.shrink(9).median == column.shrink(9).quantiles(0.5)


def test_a_shrunk_column_does_not_hold_on_to_its_neighbours_memory():
    full = np.random.default_rng(10).normal(size=20_000)
    for column in summarise_numbers([full, np.where(full > 3, full, np.nan), full.round()]):
        assert column.shrink(4096).values.base is None


def test_a_name_that_cannot_be_stored_is_refused():
    with pytest.raises(driftgauge.InputError, match="surrogate"):
        driftgauge.profile({"a\ud800": [1, 2, 3]})
