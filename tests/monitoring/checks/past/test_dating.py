"""A change is not dated from noise that came before it."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from scipy.stats import norm

import driftgauge
from support.days import DAILY, MONDAY, day, days, send, watch


def dates(cells, until):
    """The days on which each alert started and its change began. `cells` gives a day's. Four weeks come before."""
    frames = (
        pl.DataFrame({"x": cells(day)}).with_columns(at=MONDAY + timedelta(days=day)) for day in range(-28, until)
    )
    alerts = driftgauge.backtest(pl.concat(frames), MONDAY, **DAILY, causes="none").alerts
    return [((alert.started_at - MONDAY).days, (alert.since - MONDAY).days) for alert in alerts]


def since(cells):
    ((started, began),) = dates(cells, 10)
    assert started == 9
    return began


def shifted(shifts):
    normal = norm.ppf((np.arange(2000) + 0.5) / 2000)
    return lambda day: normal + shifts.get(day, 0.02 * np.sin(day))


def step(days, size):
    return {day: size + 0.02 * np.sin(day) for day in days}


def test_windows_that_were_barely_halfway_do_not_date_a_change():
    assert since(shifted({6: 0.2, 7: 0.1, 8: 0.17, 9: 0.3})) == 9
    assert since(shifted({6: 0.2, 7: 0.21, 8: 0.22, 9: 0.3})) == 6


def test_a_change_is_not_dated_from_an_earlier_one_that_ended():
    assert dates(shifted(step([*range(5, 26), 40, 41], 1.0)), 42) == [(5, 5), (40, 40)]


def test_a_second_step_does_not_move_the_date_of_the_first():
    steps = step(range(30, 42), 0.6) | step(range(42, 60), 1.2)
    assert dates(shifted(steps), 60) == [(30, 30)]


def test_the_usual_score_of_many_rare_labels_dates_nothing():
    draw = np.random.default_rng(0)

    def aircraft(day):
        labels = [f"N{number}" for number in draw.integers(3000, size=900)]
        return labels + ["unknown"] * 21 * (day == 9)

    assert since(aircraft) == 9


@pytest.mark.parametrize("seed", range(4))
def test_a_creep_keeps_its_date_when_single_windows_come_to_show_it(seed):
    draw = np.random.default_rng(seed)
    ((started, began),) = dates(lambda day: draw.normal(0.04 * max(0, day - 12), 1, 400), 44)
    assert started >= 17
    assert abs(began - 13) <= 3


@pytest.mark.parametrize("expected_days", [0, 6])
@pytest.mark.parametrize("shift", [50, -2])
def test_a_change_is_not_dated_from_one_that_was_expected(sqlite_api, shift, expected_days):
    api, first = sqlite_api, 12 + expected_days
    watch(api, causes="none")
    send(api, days(0, 1).vstack(days(*range(2, 12), shift=2)))
    api.ok("POST", f"/v1/incidents/{api.alerts(kind='drift')[0]['id']}/expected")
    send(api, pl.concat(days(index, shift=2 if index < first else shift) for index in range(12, first + 3)))
    assert [alert["since"] for alert in api.alerts(column="x")] == [day(2), day(first)]
