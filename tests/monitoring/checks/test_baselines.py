"""Baselines of past windows, row counts, segments and backtests."""

import json
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from driftgauge.cli import main
from driftgauge.timing import rfc3339
from support.service import HOURLY, hour, refusal, rows

ROLLING = {"type": "rolling", "count": 5}
LETTERS = {"ok": ".", "drifted": "D", "insufficient_data": "?"}


def table_of(windows):
    return pl.concat(map(pl.DataFrame, windows)).to_dict(as_series=False)


def play(api, windows):
    """The status of every window so far, one character each."""
    api.post_rows(table_of(windows))
    api.tick(seconds=5)
    return "".join(LETTERS[check["status"]] for check in api.checks())


def hours(shifts):
    return [rows(hour(index), shift=shift, seed=index) for index, shift in enumerate(shifts)]


def test_a_rolling_baseline_warms_up_and_a_brief_incident_does_not_become_normal(api):
    api.watch(reference=False, **HOURLY, baseline=ROLLING)
    assert play(api, hours([0] * 9 + [3] * 3 + [0] * 3 + [1])) == "?????....DDD...D"
    checks = api.checks()
    assert "warming up: it has 2 of its 5 windows" in checks[2]["notes"][0]
    assert (checks[-1]["rows"]["reference"], checks[-1]["reference_version"]) == (1000, None)
    assert [alert["started_at"] for alert in api.alerts()] == [hour(9), hour(15)]


def test_a_lasting_change_becomes_the_new_normal(api):
    api.watch(reference=False, **HOURLY, baseline=ROLLING)
    statuses = play(api, hours([0] * 9 + [3] * 16))
    assert statuses.startswith("?????....DDDDD")
    assert statuses.endswith("....")
    assert [alert["state"] for alert in api.alerts()] == ["resolved"]


def test_a_rolling_baseline_learns_how_much_its_windows_wander(api):
    api.watch(reference=False, **HOURLY, baseline={"type": "rolling", "count": 8})
    wandering = np.random.default_rng(0).normal(0, 0.4, 30).tolist()
    assert play(api, hours([*wandering, 6])) == "?" * 8 + "." * 22 + "D"


def test_a_seasonal_baseline_compares_like_days_across_a_clock_change(api):
    options = {"timestamp": "at", "window": "1d", "timezone": "Europe/Berlin"}
    api.watch(reference=False, **options, baseline={"type": "seasonal", "period": "1w", "count": 3})
    days = [datetime(2023, 10, 9, 12, tzinfo=UTC) + timedelta(days=index) for index in range(31)]
    # Weekends differ, which is normal. The last Wednesday looks like a weekend, which is not.
    windows = [
        rows(rfc3339(day), shift=3 * (day.weekday() >= 5 or day == days[-1]), seed=day.toordinal()) for day in days
    ]
    assert play(api, windows) == "?" * 21 + "." * 9 + "D"
    assert {check["rows"]["reference"] for check in api.checks()[21:]} == {600}


def test_identifiers_are_recognised_even_if_the_first_batch_was_one_row(api):
    api.watch(reference=False, **HOURLY, baseline={"type": "rolling", "count": 1})
    api.post_rows({"at": hour(0), "x": 0.5, "paid_by": "card", "order": "first"})
    play(api, [rows(hour(index)) | {"order": [f"{index}-{row}" for row in range(200)]} for index in range(2)])
    assert [(column["type"], column["status"]) for column in api.checks()[1]["columns"]][2] == ("identifier", "skipped")


def test_a_range_of_windows_becomes_the_reference_in_one_call(api):
    api.watch(**HOURLY)
    assert play(api, hours([0] + [3] * 4)) == ".DDDD"
    refusal(api.post("/v1/monitors/m/references", json={"since": hour(20)}))
    reference = api.ok("POST", "/v1/monitors/m/references", json={"since": hour(1), "until": hour(5)})
    assert (reference["version"], reference["rows"], reference["windows"]) == (2, 800, 4)
    assert play(api, [rows(hour(5), shift=3, seed=5), rows(hour(6))]) == ".DDDD.D"
    assert [alert["resolution"] for alert in api.alerts()] == ["reference_changed", None]


def test_a_closed_window_with_far_too_few_rows_is_a_finding_about_the_table(api):
    api.watch(**HOURLY, reference=table_of(rows(hour(-index), seed=index) for index in range(1, 11)))
    assert play(api, [rows(hour(index), count=count, seed=index) for index, count in enumerate([230, 170, 4])]) == "..D"
    (alert,) = api.alerts()
    assert (alert["column"], alert["message"]) == (None, "The window has 4 rows, where about 200 are usual.")
    api.post_rows(rows(hour(48), count=30))
    assert api.ok("POST", "/v1/monitors/m/checks")["items"][0]["findings"] == []


def test_a_reference_that_is_only_a_sample_of_the_traffic_raises_no_row_alarm(api):
    api.watch(**HOURLY, reference=table_of(rows(hour(-index), count=40, seed=index) for index in range(1, 11)))
    assert (
        play(api, [rows(hour(index), count=200 if index < 8 else 900, seed=index) for index in range(9)]) == "........D"
    )


def test_alerts_name_their_segment_and_a_fault_in_all_segments_is_one_alert(api):
    api.watch(**HOURLY, segment_by="paid_by")
    table = pl.DataFrame(rows(hour(0), count=900))
    play(api, [table.with_columns(pl.col("x") + 0.7 * (pl.col("paid_by") == "app"))])
    (alert,) = [alert for alert in api.alerts() if alert["segment"]]
    assert (alert["column"], alert["segment"]) == ("x", {"paid_by": "app"})
    assert alert["message"].startswith("Where 'paid_by' is 'app': Values are higher")
    scores = api.items("/v1/monitors/m/scores", segment='{"paid_by": "app"}')
    assert [(score["column"], score["status"]) for score in scores] == [("x", "drifted")]
    play(api, [rows(hour(1), count=900, shift=3)])
    assert sorted(str(alert["segment"]) for alert in api.alerts(state="firing")) == ["None", "{'paid_by': 'app'}"]


def test_a_backtest_lists_the_alerts_that_the_service_fires(sqlite_api, tmp_path, capsys):
    windows = hours([0] * 12 + [3, 3, 0, 0, 0, 3, 0, 3, 3])
    pl.DataFrame(table_of(windows)).write_csv(tmp_path / "history.csv")
    sqlite_api.watch(**HOURLY, fire_after=2, reference=table_of(windows[:10]))
    play(sqlite_api, windows[10:])
    command = ["backtest", str(tmp_path / "history.csv"), "--timestamp", "at", "--window", "1h", "--fire-after", "2"]
    assert main([*command, "--reference-until", hour(10), "--json"]) == 0

    def told(alerts):
        return [
            [alert[name] for name in ("column", "started_at", "resolved_at", "message")]
            for alert in alerts
            if alert["fired_at"]
        ]

    fired = told(json.loads(capsys.readouterr().out)["alerts"])
    assert fired == told(sqlite_api.alerts())
    assert [alert[1:3] for alert in fired] == [[hour(12), hour(15)], [hour(19), None]]
    assert main([*command, "--baseline", json.dumps(ROLLING)]) == 0
    assert "Alerts that would have fired: 2." in capsys.readouterr().out
    assert main(command) == 2


def daily(counts):
    first = datetime(2024, 1, 1, tzinfo=UTC)
    return [rows(rfc3339(first + timedelta(days=day)), count=count, seed=day) for day, count in enumerate(counts)]


def test_a_lasting_loss_of_rows_stays_one_alert_under_a_reference_and_becomes_normal_under_a_rolling_baseline(api):
    api.watch(timestamp="at", window="1d")
    windows = daily([300] * 10 + [30] * 30)
    assert play(api, windows) == "." * 10 + "D" * 30
    assert [alert["state"] for alert in api.alerts(kind="drift")] == ["firing"]
    api.ok("DELETE", "/v1/monitors/m")
    api.watch(reference=False, timestamp="at", window="1d", baseline=ROLLING)
    assert play(api, windows).startswith("?????.....DDDDD..")
    assert api.alerts(state="firing") == []


@pytest.mark.parametrize("baseline", ["reference", {"type": "seasonal", "count": 3}])
def test_row_counts_are_judged_against_the_same_day_of_the_week(api, baseline):
    week = [500] * 5 + [100] * 2
    api.watch(timestamp="at", window="1d", baseline=baseline, reference=table_of(daily(week * 2)))
    assert play(api, daily(week * 4 + [500, 500, 100])).endswith("." * 9 + "D")
    assert [alert["message"] for alert in api.alerts()] == ["The window has 100 rows, where about 500 are usual."]


def test_late_rows_for_a_window_whose_reference_is_deleted_move_no_alert(api):
    api.watch(**HOURLY)
    play(api, hours([0]))
    api.ok("PUT", "/v1/monitors/m/reference", json=rows(hour(-9), shift=5))
    api.ok("DELETE", "/v1/monitors/m/references/1")
    assert (play(api, hours([0])), play(api, hours([0])), api.alerts()) == ("D", "D", [])


def test_a_backtest_does_not_count_the_rows_of_windows_that_it_cut_short(tmp_path, capsys):
    times = pl.datetime_range(datetime(2024, 1, 1, tzinfo=UTC), datetime(2024, 1, 30, 4, tzinfo=UTC), "10m", eager=True)
    pl.DataFrame({"at": times, "x": rows(count=len(times))["x"]}).write_csv(tmp_path / "even.csv")
    flags = ["--timestamp", "at", "--window", "1d", "--reference-until", "2024-01-20T20:00", "--json"]
    main(["backtest", str(tmp_path / "even.csv"), *flags])
    assert json.loads(capsys.readouterr().out) == {"windows": 11, "statuses": {"ok": 11}, "alerts": []}
