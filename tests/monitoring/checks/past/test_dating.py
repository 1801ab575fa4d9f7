"""A change is not dated from noise that came before it."""

from datetime import timedelta

import numpy as np
import polars as pl
from scipy.stats import norm

import driftgauge
from support.days import DAILY, MONDAY


def since(cells):
    """`cells` gives each day's, from its number. Four weeks are the reference, and the last day is number 9."""
    days = (pl.DataFrame({"x": cells(day)}).with_columns(at=MONDAY + timedelta(days=day)) for day in range(-28, 10))
    (alert,) = driftgauge.backtest(pl.concat(days), MONDAY, **DAILY, causes="none").alerts
    assert (alert.started_at - MONDAY).days == 9
    return (alert.since - MONDAY).days


def shifted(shifts):
    normal = norm.ppf((np.arange(2000) + 0.5) / 2000)
    return lambda day: normal + shifts.get(day, 0.02 * np.sin(day))


def test_windows_that_were_barely_halfway_do_not_date_a_change():
    assert since(shifted({6: 0.2, 7: 0.1, 8: 0.17, 9: 0.3})) == 9
    assert since(shifted({6: 0.2, 7: 0.21, 8: 0.22, 9: 0.3})) == 6


def test_the_usual_score_of_many_rare_labels_dates_nothing():
    draw = np.random.default_rng(0)

    def aircraft(day):
        labels = [f"N{number}" for number in draw.integers(3000, size=900)]
        return labels + ["unknown"] * 21 * (day == 9)

    assert since(aircraft) == 9
