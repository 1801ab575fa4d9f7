"""Columns are worked on together for speed. Each must come out as it would alone, and as the textbook has it."""

from collections import Counter
from datetime import time

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import driftgauge
from driftgauge.estimators import ESTIMATORS
from driftgauge.signals.normal_scores import normal_scores


def assorted(generator, rows):
    some = generator.random((3, rows)) < 0.2
    return {
        "smooth": generator.normal(size=rows),
        "far": 1e9 + generator.normal(size=rows).round(2),
        "counts": generator.poisson(2, rows) * 1.0,
        "signed zeros": np.where(some[0], generator.normal(size=rows), generator.choice([0.0, -0.0], rows)),
        "gaps": np.where(some[1], np.nan, generator.lognormal(size=rows)),
        "wild": np.where(some[2], generator.choice([np.inf, -np.inf, np.nan], rows), generator.normal(size=rows)),
        "constant": np.full(rows, 0.1),
        "absent": np.full(rows, np.nan),
    }


@pytest.mark.parametrize("rows", [1, 2, 37, 4096, 9000, 70_000])
def test_each_column_of_a_table_is_summarised_as_numpy_has_it(rows):
    table = assorted(np.random.default_rng(rows), rows)
    summaries = driftgauge.profile(table, columns={name: {"type": "numeric"} for name in table}).whole.columns
    assert list(summaries) == list(table)
    for name, cells in table.items():
        found, finite = summaries[name], cells[np.isfinite(cells)]
        values, ties = np.unique(finite, return_counts=True)
        assert (found.values.tolist(), found.ties.tolist()) == (values.tolist(), ties.tolist())
        assert (found.nulls, found.infinities) == (np.isnan(cells).sum(), np.isinf(cells).sum())
        if len(finite) > 1:
            assert found.median == np.quantile(finite, 0.5, method="inverted_cdf")
            assert found.mean == pytest.approx(finite.mean(), rel=1e-12, abs=1e-15)
            assert found.variance == pytest.approx((finite - finite[0]).var(ddof=1), rel=1e-10, abs=0)


@pytest.mark.parametrize("method", ESTIMATORS)
def test_a_column_gets_the_same_score_alone_as_among_others(method):
    generator = np.random.default_rng(0)
    sides = [assorted(generator, rows) | {"label": generator.zipf(1.5, rows).astype(str)} for rows in (900, 150)]
    options = {"method": method, "threshold": 0.05}
    own = {
        "label": {"type": "categorical"},
        "counts": {"bins": 4},
        "gaps": {"method": "tv"},
        "absent": {"ignore": True},
    }
    for among in driftgauge.compare(*sides, columns=own, **options).columns:
        name = among.column
        assert (among.score is None) == (name == "absent")
        [alone] = driftgauge.compare(
            *({name: side[name]} for side in sides), columns={name: own.get(name, {})}, **options
        ).columns
        assert (alone.score or 0, alone.p_value or 0) == pytest.approx((among.score or 0, among.p_value or 0), rel=1e-9)
        assert (alone.method, alone.histogram, alone.notes) == (among.method, among.histogram, among.notes)


@settings(max_examples=20)
@given(st.integers(0, 1000), st.sampled_from([30, 501, 4096]), st.booleans())
def test_normal_scores_are_those_of_scipys_mid_ranks(seed, rows, with_gaps):
    table = assorted(np.random.default_rng(seed), rows)
    columns = np.array([table[name] for name in ["smooth", "far", "counts", "signed zeros", "constant"]])
    columns = np.vstack([columns, table["gaps"]]) if with_gaps else columns
    scores, present = normal_scores(columns.copy())
    assert (present is None) == (not np.isnan(columns).any())
    for cells, found in zip(columns, scores, strict=True):
        filled = ~np.isnan(cells)
        expected = stats.norm.ppf((stats.rankdata(cells[filled]) - 0.5) / filled.sum())
        # Around gaps, ranks are rounded to those of a full column.
        assert found[filled] == pytest.approx(expected - expected.mean(), abs=1e-5 if filled.all() else 0.25)
        assert not found[~filled].any()


@pytest.mark.parametrize("distinct", [3, 900, 400_000])
def test_long_columns_of_labels_are_counted_and_matched_exactly(distinct):
    generator = np.random.default_rng(0)
    sides = [[f"n{n}" if n else None for n in generator.integers(0, distinct, 45_000).tolist()] for _ in range(2)]
    sides[1][:2] = " n1 ", "new"
    before, after = (Counter(cell.strip() for cell in side if cell) for side in sides)
    typed = {"columns": {"x": {"type": "categorical"}}}
    profiles = [driftgauge.profile(pl.DataFrame({"x": side}), **typed) for side in sides]
    assert [profile.whole.columns["x"].labels for profile in profiles] == [before, after]
    [column] = driftgauge.compare(*profiles).columns
    unseen = after.keys() - before.keys()
    assert (column.details["unseen_labels"], column.details["unseen_rows"]) == (
        len(unseen),
        sum(map(after.get, unseen)),
    )
    for side, counts in ((before, column.histogram.reference), (after, column.histogram.current)):
        assert sum(counts) == side.total()
        assert all(side[label] == count for label, count in zip(column.histogram.labels, counts, strict=True) if label)


@pytest.mark.parametrize(("narrow", "wide"), [("US", "单"), ("\uf600\x01", "\U0001f600")])
def test_labels_with_the_same_bytes_in_memory_are_told_apart(narrow, wide):
    [column] = driftgauge.compare({"x": [narrow] * 100}, {"x": [wide] * 100}).columns
    assert (column.score, column.details["unseen_rows"]) == (pytest.approx(1), 100)


def test_values_that_read_alike_are_one_label():
    table = pl.DataFrame({"x": [time(12, 0, 0, micro) for micro in range(100)]})
    [column] = driftgauge.compare(table, table, columns={"x": {"type": "categorical"}}).columns
    assert (column.histogram.labels, column.histogram.current) == (["12:00:00"], [100])


def test_a_mean_is_found_where_the_sum_would_overflow():
    summary = driftgauge.profile({"x": [4e305, 5e305, 6e305] * 1000}).whole.columns["x"]
    assert summary.mean == pytest.approx(5e305)
