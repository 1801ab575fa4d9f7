"""The scan works on many columns as one array. Here each figure is worked out again, one slice at a time."""

import math

import numpy as np
import polars as pl
import pytest
from scipy.stats import chi2_contingency

import driftgauge
from driftgauge.signals.slices.coding import CodedNumbers
from driftgauge.signals.slices.scanning import scan_slices


def table(seed, rows):
    random = np.random.default_rng(seed)
    shop = random.integers(seed, 24, rows)
    return pl.DataFrame(
        {
            "shop": [f"shop {one}" if one % 9 else None for one in shop],
            "channel": random.choice(["web", "till"], rows),
            "price": random.normal(size=rows) + 3 * seed * (shop == 4),
            "items": random.poisson(2, rows),
            "weight": np.where(random.random(rows) < 0.2, np.nan, random.lognormal(size=rows)),
            "stuck": np.where(random.random(rows) < 0.1 * seed, 0.25, random.random(rows)),
            "constant": np.full(rows, 7.5),
            **{f"noise {index}": random.normal(size=rows) for index in range(6)},
        }
    )


@pytest.fixture(scope="module")
def scans():
    reference = driftgauge.profile(table(0, 1200))
    return scan_slices(reference.whole, driftgauge.profile(table(1, 700), like=reference).whole, reference.layout.types)


def shift_and_variance(outcomes, sides):
    counts = np.array([np.bincount(outcomes[sides == side], minlength=16) for side in (0, 1)])
    found = chi2_contingency(counts[:, counts.any(axis=0)], correction=False, lambda_="log-likelihood")
    variance = (1 / counts.sum(axis=1)).sum()
    return math.sqrt(max(0, found.statistic - found.dof) * variance), variance


@pytest.mark.parametrize("name", ["shop", "price", "weight", "noise 5"])
def test_each_contrast_is_that_of_two_g_tests(scans, name):
    paired, target, contrasts, _ = scans[name]
    for place in range(0, len(paired.runs), 7):
        column, start, end = paired.runs[place]
        inside = np.isin(paired.cutting[column].codes, range(start, end))
        expected = 0
        if column != name and np.bincount(inside * 2 + paired.sides, minlength=4).min() >= 10:
            own, rest = (shift_and_variance(target.outcomes[rows], paired.sides[rows]) for rows in (inside, ~inside))
            expected = (own[0] - rest[0]) / math.sqrt(own[1] + rest[1])
        assert contrasts[place] == pytest.approx(expected, abs=0.05)


def test_the_strongest_run_is_the_faulty_slice(scans):
    paired, _, contrasts, peaks = scans["price"]
    column, start, _ = paired.runs[int(contrasts.argmax())]
    assert (column, paired.cutting[column].label(start), peaks[0]) == ("shop", "shop 4", contrasts.max())


def test_each_row_is_in_the_cell_of_its_value(scans):
    both = pl.concat([table(0, 1200), table(1, 700)])
    for name, (paired, column, *_) in scans.items():
        if isinstance(column, CodedNumbers):
            values = both[name].to_numpy()
            expected = np.where(np.isnan(values), 0, np.digitize(values, column.edges, right=True) + 1).tolist()
        else:
            cells = {None: 0} | {label: cell for cell, label in enumerate(column.labels, 2)}
            expected = [cells.get(label, 1) for label in both[name]]
        assert column.codes.tolist() == expected
        for side, rows in enumerate(column.rows):
            assert rows.tolist() == np.bincount(column.codes[paired.sides == side], minlength=column.size).tolist()


def test_only_a_value_that_has_surged_gets_a_cell_of_its_own(scans):
    def lone_values(column):
        return [column.edges[cell - 1] for cell in range(3, column.size) if column.is_one_value(cell)]

    assert [lone_values(scans[name].target) for name in ("price", "stuck", "items")] == [[], [0.25], []]
