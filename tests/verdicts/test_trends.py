"""The tests of a figure through a run of windows, and the size of groups of rows."""

import numpy as np
import polars as pl
import pytest
from scipy.signal import lfilter
from scipy.stats import linregress

import driftgauge
from driftgauge.options import Options
from driftgauge.verdicts import History, learn
from driftgauge.verdicts.trends import jump_limit, least_jump_limits, trends_in, without_cycle


def trend_in(values, *, steps):
    return next(trends_in(values[None], ~np.isnan(values[None]), 0, [0], [steps]))


@pytest.mark.parametrize(("count", "correlation"), [(21, 0), (40, 0), (110, 0), (40, 0.3), (110, 0.5)])
def test_noise_gives_a_trend_no_more_often_than_its_p_value_says(count, correlation):
    noise = lfilter([1], [1, -correlation], np.random.default_rng(count).normal(size=(700, 50 + count)))[:, 50:]
    trends = filter(None, (trend_in(one, steps=True) for one in noise))
    assert sum(trend.p_value() < 0.01 for trend in trends) <= 0.01 * len(noise)


def test_a_ramp_has_the_start_and_the_size_of_a_least_squares_fit():
    times = np.arange(60)
    values = 5 + 0.1 * np.maximum(0, times - 24) + np.random.default_rng(0).normal(0, 0.05, 60)
    trend, fit = trend_in(values, steps=False), linregress(np.maximum(0, times - 24), values)
    assert (trend.start, trend.ramp) == (25, True)
    assert trend.before == pytest.approx(fit.intercept, abs=0.02)
    assert trend.after == pytest.approx(fit.intercept + 33 * fit.slope, abs=0.1)


def with_gaps(seed):
    draw = np.random.default_rng(seed)
    return draw.normal(size=(12, 70)), draw.random((12, 70)) < np.linspace(0.6, 1, 12)[:, None]


def test_each_row_gets_the_best_of_all_least_squares_fits_to_its_own_points():
    table, kept = with_gaps(10)
    table += np.maximum(0, np.arange(70) - np.arange(20, 44, 2)[:, None]) * 0.2
    for values, own, trend in zip(table, kept, trends_in(table, kept, 20, [0] * 12, [True] * 12), strict=True):
        times, ordered = own.nonzero()[0], np.sort(values[own])
        tamed, first = values[own].clip(ordered[2], ordered[-3]), own[:20].sum()
        shapes = [(at, np.maximum(0, times - times[at - 1])) for at in range(first, len(times) - 6)]
        shapes += [(at, 1.0 * (times >= times[at])) for at in range(first, len(times))]
        start, shape = max(shapes, key=lambda one: np.corrcoef(one[1], tamed)[0, 1] ** 2)
        assert (trend.start, trend.before) == (times[start], pytest.approx(linregress(shape, tamed).intercept))


def test_a_huge_offset_does_not_move_a_trend():
    values = np.round(np.maximum(0, np.arange(110) - 80) / 4 + np.random.default_rng(13).normal(size=110))
    small, huge = trend_in(values, steps=True), trend_in(values + 2.0**50, steps=True)
    assert (huge.start, huge.noise) == (small.start, pytest.approx(small.noise))


def test_a_cycle_is_taken_out_of_the_rows_that_have_one():
    (table, kept), phases = with_gaps(11), np.arange(70) % 7
    table[::2] += 10 * (phases > 4)
    steadied = without_cycle(np.where(kept, table, np.nan), kept, phases)
    assert np.nanstd(steadied[::2], axis=1).max() < 1.5
    assert (steadied == table)[1::2][kept[1::2]].all()


@pytest.mark.parametrize("span", [3, 7])
def test_the_least_limit_is_near_the_largest_jump_so_far_and_never_above_it(span):
    table, kept = with_gaps(12)
    for values, own, least in zip(table**3, kept, least_jump_limits(table**3, kept), strict=True):
        points = pl.Series(values[own])
        largest = (points - points.rolling_median(span).shift()).abs().max()
        assert largest / 4 < least <= largest <= jump_limit(values[own], span, 0)


def test_a_step_is_no_ramp_and_one_that_has_ended_is_nothing():
    values = (np.arange(60) >= 30) + np.random.default_rng(0).normal(0, 0.05, 60)
    assert trend_in(values, steps=False) is None
    assert trend_in(values, steps=True).start == 30
    values[-3:] = 0
    trend = trend_in(values, steps=True)
    assert trend.after == pytest.approx(trend.before, abs=0.01)


@pytest.mark.parametrize("size", [1, 4, 10])
def test_the_size_of_groups_is_learned_from_the_reference(size):
    draw = np.random.default_rng(size)
    groups = {"price": draw.normal(size=40 * 400 // size), "shop": draw.choice(list("abcdefgh"), 40 * 400 // size)}
    table = pl.DataFrame({name: np.repeat(values, size) for name, values in groups.items()})
    table = table.with_columns(at=pl.datetime(2024, 1, 1) + pl.duration(days=pl.int_range(pl.len()) // 400))
    options = {"timestamp": "at", "window": "1d"}
    history = History.of(learn(driftgauge.profile(table, **options), Options(**options)))
    for key in [("", "price", "same_cell"), ("", "price", "same_value"), ("", "shop", "same_cell")]:
        assert history.group_size(key, 400) == pytest.approx(size, rel=0.25)


def messages(reference, current):
    return [one.message for one in driftgauge.compare({"x": reference}, {"x": current}).columns[0].findings]


def test_two_rows_far_beyond_the_whole_range_are_enough():
    usual = np.random.default_rng(0).normal(size=1000)
    assert messages(usual, np.append(usual[:38], [-8, -8])) == []
    assert messages(usual, np.append(usual[:38], [-9999, -9999]))[0].endswith("down to -9999")


def test_a_label_is_called_renamed_only_when_that_is_likely():
    reference = ["prt"] * 975 + ["deu"] * 25
    assert messages(reference, ["prt"] * 33 + ["mys"] * 4) == ["The new label 'mys' holds 10.8% of rows"]
    assert messages(reference, ["prt"] * 975 + ["ger"] * 25) == [
        "'deu' has vanished and 'ger' has appeared, with the same share (2.5% and 2.5%)"
    ]
    assert messages(reference, ["prt"] * 33 + ["DEU"] * 4) == [
        "'deu' has vanished and 'DEU' has appeared, with shares of 2.5% and 10.8%"
    ]
