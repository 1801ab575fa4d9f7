"""What a baseline of past windows never takes for normal."""

import polars as pl
import pytest

from support.days import day, days, send, spans, statuses, watch
from support.traces import is_stored

ROLLING = {"type": "rolling", "count": 3}
LOSSES = {
    "missing": lambda table: table.drop("x"),
    "null": lambda table: table.with_columns(x=None),
    "unreadable": lambda table: table.with_columns(x=pl.lit("ERR")),
}


@pytest.mark.parametrize("lose", LOSSES.values(), ids=LOSSES)
@pytest.mark.parametrize(("shift", "after", "resolved"), [(0, "....", day(19)), (50, "DDD", None)])
def test_a_column_without_values_stays_drifted_and_is_compared_when_it_returns(api, lose, shift, after, resolved):
    watch(api, False, baseline=ROLLING)
    send(api, days(*range(8)))
    send(api, lose(days(*range(8, 18))))
    send(api, days(*range(18, 18 + len(after)), shift=shift))
    assert statuses(api)[8:] == "D" * 10 + after
    assert spans(api) == [("x", day(8), resolved)]


def test_ignoring_a_column_that_is_gone_ends_its_alert(api):
    watch(api, False, baseline=ROLLING)
    send(api, days(*range(8)))
    send(api, days(8, 9).drop("x"))
    watch(api, False, baseline=ROLLING, columns={"x": {"ignore": True}})
    send(api, days(10, 11).drop("x"))
    assert (statuses(api)[8:], api.alerts(state="firing")) == ("DD..", [])


def test_a_seasonal_baseline_reaches_back_past_an_outage(api):
    watch(api, False, baseline={"type": "seasonal", "period": "1w", "count": 2})
    send(api, days(*range(21), count=100))
    send(api, days(63, 64, count=100, shift=5))
    assert statuses(api)[21:] == "D" * 44
    assert [(subject, started) for subject, started, _ in spans(api)] == [("rows", day(21)), ("x", day(63))]


@pytest.mark.parametrize("later", [days(30), days(*range(8, 18)).drop("shop")], ids=["outage", "lost column"])
def test_erasing_reaches_the_checks_that_reached_back_further(api, later):
    watch(api, False, baseline=ROLLING)
    send(api, days(*range(8)).with_columns(pl.col("shop").replace("a", "Quayside")))
    send(api, later)
    assert is_stored(api, "Quayside")
    api.ok("DELETE", "/v1/monitors/m/samples", params={"until": day(8)})
    assert not is_stored(api, "Quayside")
