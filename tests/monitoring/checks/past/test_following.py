"""Creeps, jumps, dates, groups, thin feeds and recurring changes, as a backtest and the service see them."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import driftgauge
from driftgauge.monitoring.checks import backtesting
from driftgauge.monitoring.checks.deciding import decide
from driftgauge.monitoring.upkeep import retention
from driftgauge.store.schema import Reference, Window
from support.days import DAILY, MONDAY, day, days, send, spans, statuses, watch

ROLLING, SEASONAL = {"type": "rolling", "count": 7}, {"type": "seasonal", "count": 4}
QUICK = DAILY | {"causes": "none"}


def history(values, first=-28, last=50, step=timedelta(days=1), seed=0):
    """`values` gives a window's cells of the column x, from its number and a generator."""
    generator = np.random.default_rng(seed)
    return pl.concat(
        pl.DataFrame({"x": values(index, generator)}).with_columns(at=MONDAY + index * step)
        for index in range(first, last)
    )


def alerts_of(table, baseline="reference", **options):
    until = MONDAY if baseline == "reference" else None
    return driftgauge.backtest(table, until, **QUICK | {"baseline": baseline} | options).alerts


def number_of(time):
    return (time - MONDAY).days


@pytest.mark.parametrize("baseline", ["reference", ROLLING, SEASONAL], ids=["reference", "rolling", "seasonal"])
@pytest.mark.parametrize("weekend", [0, 1])
def test_a_creep_is_one_alert_with_its_date_under_every_baseline(baseline, weekend):
    def values(index, draw):
        return draw.normal(0.02 * max(0, index - 10) + draw.normal(0, 0.05) + weekend * (index % 7 > 4), 1, 400)

    (alert,) = alerts_of(history(values, first=-35, last=60), baseline)
    assert "crept up" in alert.message
    assert 15 < number_of(alert.fired_at) < 45
    assert abs(number_of(alert.since) - 11) <= 7
    assert [event.state for event in alert.events] == ["firing"]


def test_a_daily_creep_is_found_in_hourly_windows_with_a_daily_cycle():
    def values(index, draw):
        return draw.normal(0.02 * index / 4 + np.sin(index * np.pi / 2), 1, 300)

    (alert,) = alerts_of(history(values, 0, 4 * 40, timedelta(hours=6)), SEASONAL | {"period": "1d"}, window="6h")
    assert "crept up" in alert.message


@pytest.mark.parametrize(("other", "words"), [("b", "the share of '"), (None, "the share of nulls")])
def test_shares_creep_too(other, words):
    def values(index, draw):
        return pl.Series([other if one else "a" for one in draw.random(600) < 0.2 + 0.005 * index], dtype=pl.String)

    (alert,) = alerts_of(history(values, first=0), ROLLING)
    assert f"Little by little, {words}" in alert.first_message


def test_a_step_that_a_rolling_baseline_has_absorbed_is_no_creep():
    (alert,) = alerts_of(history(lambda index, draw: draw.normal(index >= 0, 1, 300)), ROLLING)
    assert number_of(alert.since) == 0
    assert number_of(alert.resolved_at) <= 16


def test_a_threshold_alone_judges_the_values():
    table = history(lambda index, draw: draw.normal(0.02 * index, 1, 300), first=0)
    assert alerts_of(table, ROLLING, threshold=0.5) == []


def test_a_season_in_the_reference_does_not_hide_a_jump():
    def values(index, draw):
        return draw.normal(np.sin(index / 10) + 0.9 * (index >= 10), 1, 2000)

    table = history(values, first=-60, last=12)
    sides = table.filter(pl.col("at") < MONDAY), table.filter(at=MONDAY + timedelta(days=11))
    assert not driftgauge.compare(*sides, **DAILY).drifted
    (alert,) = alerts_of(table)
    assert alert.first_message.startswith("Against the recent windows, the mean of the middle values went from 0.")
    assert number_of(alert.since) == 10


def test_a_wandering_column_is_told_of_once_until_it_breaks():
    def values(index, draw):
        cells = draw.normal(20 + 0.15 * max(0, index) + draw.normal(0, 0.5), 1 + draw.random() / 2, 100)
        return np.where(np.arange(100) < 3 * (index >= 38), -9999, cells)

    (alert,) = alerts_of(history(values, last=40))
    assert [(event.reason, number_of(event.window_start) == 38) for event in alert.events] == [
        ("drifted", False),
        ("worsened", True),
    ]


def test_a_change_is_dated_from_before_it_passed_its_limit():
    def values(index, draw):
        return draw.normal(0, 1 + 0.17 * (index >= 8) + 0.1 * (index >= 20), 5000)

    (alert,) = alerts_of(history(values, last=22))
    assert (number_of(alert.since), number_of(alert.started_at)) == (8, 20)


@pytest.mark.parametrize(("options", "expected"), [({}, [(0, 2), (6, 39)]), ({"resolve_after": 3}, None)])
def test_an_intermittent_change_stays_one_alert_unless_resolve_after_is_set(options, expected):
    table = history(lambda index, draw: draw.normal(3 * (index in (0, 6, 12, 18, 24)), 1, 200), first=-14)
    found = [(number_of(one.started_at), number_of(one.resolved_at)) for one in alerts_of(table, **options)]
    assert found == (expected or [(start, start + 3) for start in range(0, 25, 6)])


def bookings(large):
    """Parties of up to five share an agent, who is now and then a new one. On the days in `large` a coach comes."""

    def values(index, draw):
        parties = np.repeat(draw.choice(list("abcdef"), 50), draw.integers(1, 6, 50)).tolist()
        return parties + [f"agent {index}"] * (index % 3 == 0) + ["coach"] * 20 * (index in large)

    return history(values, last=8)


def test_one_large_group_is_no_drift_but_the_same_in_the_next_window_is():
    def of_x(table):
        return [(number_of(one.since), number_of(one.fired_at)) for one in alerts_of(table) if one.column]

    assert of_x(bookings({3})) == []
    assert of_x(bookings({3, 4})) == [(3, 4)]


def test_two_small_windows_prove_together_what_neither_can():
    def values(index, draw):
        return np.where(np.arange(30) < 2 * (index >= 3), -1, draw.gamma(2, 1, 30))

    (alert,) = alerts_of(history(values, last=6))
    assert ("are negative" in alert.message, number_of(alert.since), number_of(alert.fired_at)) == (True, 3, 4)


@pytest.mark.parametrize(("next_value", "expected"), [(0.5, [4]), (0.25, [])])
def test_among_groups_a_value_is_stuck_once_the_next_window_piles_up_on_it_too(next_value, expected):
    def values(index, draw):
        cells = np.repeat(draw.normal(size=20), draw.integers(1, 5, 20))
        return np.append(cells, [0.5] * 25 * (index == 3) + [next_value] * 6 * (index == 4))

    assert [number_of(one.fired_at) for one in alerts_of(history(values, last=6)) if one.column] == expected


@pytest.mark.parametrize("baseline", ["reference", ROLLING], ids=["reference", "rolling"])
def test_a_thin_feed_is_watched(baseline):
    table = history(lambda index, draw: draw.normal(10 + 4 * (index >= 12), 1, 8), first=-30, last=18)
    result = driftgauge.backtest(table, MONDAY if baseline == "reference" else None, baseline=baseline, **QUICK)
    waiting = ["insufficient_data"] * 2
    assert list(result.statuses[-9:-3]) == [*waiting, "ok", *waiting, "drifted"]
    assert [(number_of(one.since), number_of(one.fired_at)) for one in result.alerts] == [(12, 14)]


@pytest.mark.parametrize("seed", range(8))
def test_the_noise_of_thin_windows_leaves_a_shift_within_reach(seed):
    table = history(lambda index, draw: draw.normal(10 + 1.5 * (index >= 12), 1, 5), first=-60, last=39, seed=seed)
    assert [one for one in alerts_of(table) if one.column and number_of(one.fired_at) >= 12]


def test_late_rows_for_a_thin_window_change_what_it_is_judged_with(sqlite_api):
    watch(sqlite_api, days(*range(-20, 0), count=12))
    send(sqlite_api, days(0, 1, 2, 3, count=12))
    assert statuses(sqlite_api) == "?.?."
    assert sqlite_api.checks()[1]["notes"][-1].endswith("too few rows to judge: 24 rows in all.")
    send(sqlite_api, days(0, count=9, seed=1))
    assert statuses(sqlite_api) == ".?.?"


def test_a_thin_window_outlives_retention_until_it_is_judged_and_erasing_it_reaches_that_check(api):
    watch(api, retention={"profiles": "1d"}, causes="none")
    send(api, days(0, count=12, shift=100))
    api.tick(days=2)
    retention.sweep(api.database, api.settings, api.now)
    send(api, days(1, count=12))

    def current():
        return api.ok("GET", f"/v1/checks/{api.checks()[-1]['id']}")["columns"][0]["current"]

    assert current()["max"] > 100
    api.ok("DELETE", f"/v1/checks/{api.checks()[0]['id']}")
    assert current() is None


def test_a_lost_column_keeps_the_windows_before_its_alert_through_retention(sqlite_api):
    watch(sqlite_api, False, baseline=ROLLING | {"count": 2}, retention={"profiles": "1d"}, causes="none")
    send(sqlite_api, days(0, 1, 2))
    send(sqlite_api, days(*range(3, 9)).drop("x"))
    sqlite_api.tick(days=2)
    retention.sweep(sqlite_api.database, sqlite_api.settings, sqlite_api.now)
    send(sqlite_api, days(9, 10).drop("x"))
    assert spans(sqlite_api, column="x") == [("x", day(3), None)]


def test_a_reference_whose_windows_all_differ_lets_a_frozen_feed_be_found_at_once():
    table = history(lambda index, draw: np.random.default_rng(min(index, 0) + 99).normal(size=200), -14, 3)
    assert [(one.subject, number_of(one.started_at)) for one in alerts_of(table)] == [("frozen", 1)]


def creeping(*indices):
    return pl.concat(days(index, count=300, shift=0.03 * max(0, index)) for index in indices)


@pytest.mark.parametrize("baseline", ["reference", ROLLING], ids=["reference", "rolling"])
def test_the_service_gives_the_backtests_creep_through_late_rows_and_retention(api, baseline):
    reference, options = creeping(*range(-14, 0)), {"baseline": baseline, "causes": "none"}
    watch(api, baseline == "reference" and reference, retention={"profiles": "1d", "scores": "1d"}, **options)
    send(api, creeping(*range(3, 16)))
    send(api, creeping(*range(3)))
    api.tick(days=2)
    retention.sweep(api.database, api.settings, api.now)
    send(api, creeping(*range(16, 28)))

    table = pl.concat([reference.head(len(reference) * (baseline == "reference")), creeping(*range(28))])
    (expected,) = (alert.model_dump(mode="json") for alert in alerts_of(table, baseline))
    (alert,) = (one for one in api.alerts(kind="drift") if one["resolution"] != "rescored")
    assert "crept up" in alert["message"]
    assert all(alert[name] == expected[name] for name in ("since", "started_at", "state", "message"))


@pytest.mark.parametrize(("hours", "baseline"), [(24, "reference"), (24, ROLLING), (12, "reference")])
def test_what_the_state_carries_from_window_to_window_changes_no_report(monkeypatch, hours, baseline):
    def values(index, draw):
        rows = 5 if index == 20 else 60 if 40 <= index < 52 else 200
        return draw.normal(0.03 * max(0, index - 60) + 2 * (index == 30), 1, rows)

    def reports(*, forgetting):
        def deciding(run, state):
            for decision in decide(run, state):
                found.append(decision.report)
                if forgetting:
                    state.level_tables, state.bounds = {}, {}
                yield decision

        found = []
        monkeypatch.setattr(backtesting, "decide", deciding)
        alerts_of(history(values, -14, 100, timedelta(hours=hours)), baseline, window=f"{hours}h")
        return found

    carried = reports(forgetting=False)
    assert carried == reports(forgetting=True)
    kinds = {finding.kind for report in carried for finding in (*report.findings, *report.columns[0].findings)}
    assert kinds >= {"gradual", "rows"}


def test_an_accepted_column_starts_afresh(sqlite_api):
    watch(sqlite_api, causes="none")
    send(sqlite_api, days(*range(3), shift=2))
    sqlite_api.ok("POST", "/v1/monitors/m/references", json={"since": day(0), "columns": ["x"]})
    send(sqlite_api, days(*range(3, 13), shift=2))
    assert statuses(sqlite_api) == "DDD" + "." * 10


@pytest.mark.parametrize(("shift", "count"), [(0.35, 100), (0.27, 200)], ids=["steady", "in a lull"])
def test_accepting_a_column_leaves_the_creep_of_another_firing(sqlite_api, shift, count):
    watch(sqlite_api, days(*range(-20, 0), count=count), causes="none")
    send(sqlite_api, days(*range(16), shift=shift, count=count))
    (creep,) = sqlite_api.alerts(state="firing")
    sqlite_api.ok("POST", "/v1/monitors/m/references", json={"since": day(9), "columns": ["y"]})
    send(sqlite_api, days(*range(16, 19), shift=shift, count=count))
    assert [finding["kind"] for finding in sqlite_api.checks()[-1]["columns"][0]["findings"]] == ["gradual"]
    assert [alert["id"] for alert in sqlite_api.alerts(state="firing")] == [creep["id"]]


def test_ignoring_a_column_erases_its_levels(sqlite_api):
    def stored():
        with sqlite_api.database.read() as session:
            return [str(one) for kept in (Window.trail, Reference.history) for (one,) in session.query(kept)]

    watch(sqlite_api)
    send(sqlite_api, days(0))
    assert ["middle:x" in one for one in stored()] == [True, True]
    sqlite_api.ok("PATCH", "/v1/monitors/m", json={"columns": {"x": {"ignore": True}}})
    sqlite_api.tick(seconds=5)
    assert not any("middle:x" in one for one in stored())
    assert spans(sqlite_api) == []


def test_a_backtest_takes_a_file_and_a_date_and_refuses_bad_input(tmp_path):
    days(*range(-14, 2), count=50).write_parquet(tmp_path / "days.parquet")
    result = driftgauge.backtest(str(tmp_path / "*.parquet"), reference_until=date(2023, 10, 2), **DAILY)
    assert result.to_dict() == {"windows": 2, "statuses": {"ok": 2}, "alerts": []}
    assert result.starts[0] == MONDAY
    for options, field in [({"reference_until": "soon"}, "reference_until"), ({}, "reference_until"), ({"a": 1}, "a")]:
        with pytest.raises(driftgauge.InputError) as raised:
            driftgauge.backtest(tmp_path / "days.parquet", **DAILY | options)
        assert raised.value.field == field
