"""Alerts: a timeline in, states out."""

import pytest
from sqlalchemy import update

from driftgauge.monitoring.alerts.alert_rules import step
from driftgauge.store.schema import Batch
from support.service import HOURLY, hour, refusal, rows


@pytest.mark.parametrize(
    ("fire_after", "resolve_after", "windows", "states"),
    [
        (1, 2, "..D..", "--FFR"),
        (1, 2, "DDDDDDD", "FFFFFFF"),
        (1, 2, "D.D.D..", "FFFFFFR"),
        (1, 1, "D.D.", "FRFR"),
        (3, 1, "DDD.", "PPFR"),
        (3, 1, "DD.DD", "PPRPP"),
        (2, 3, "DD..D...", "PFFFFFFR"),
    ],
)
def test_steps(fire_after, resolve_after, windows, states):
    standing, seen = None, ""
    for window in windows:
        standing = step(standing, window == "D", fire_after, resolve_after)
        seen += standing.state[0].upper() if standing else "-"
        standing = None if seen[-1] == "R" else standing
    assert seen == states


def play(api, timeline, first=0):
    """One hour for each character: D drifted, . clear, ? too few rows, and a space for no rows."""
    for index, window in enumerate(timeline, first):
        if window != " ":
            api.post_rows(rows(hour(index), shift=3 * (window == "D"), count=5 if window == "?" else 200, seed=index))
    api.tick(seconds=5)


def spans(api):
    return [(alert["state"], alert["started_at"], alert["resolved_at"]) for alert in api.alerts(column="x")]


def test_a_long_drift_is_one_alert_with_window_times_and_every_transition(api):
    api.watch(**HOURLY, fire_after=2)
    play(api, ".DDDDDDD...")
    (alert,) = api.alerts()
    assert (alert["monitor"], alert["column"], alert["kind"], alert["severity"]) == ("m", "x", "drift", "warning")
    assert (alert["started_at"], alert["fired_at"], alert["resolved_at"]) == (hour(1), hour(2), hour(9))
    assert "Values are higher" in alert["message"]
    assert api.events(alert) == [("pending", "drifted"), ("firing", "drifted"), ("resolved", "cleared")]


def test_a_gap_or_a_window_with_too_few_rows_resolves_nothing(api):
    api.watch(**HOURLY, resolve_after=1)
    play(api, "D D")
    assert [check["window_start"] for check in api.checks()] == [hour(0), hour(2)]
    play(api, "??", first=3)
    assert spans(api) == [("firing", hour(0), None)]


def test_late_rows_redo_the_newest_windows_step_and_do_not_repeat_it(api):
    api.watch(**HOURLY, fire_after=2)
    play(api, "D")
    play(api, "D")
    assert spans(api) == [("pending", hour(0), None)]
    play(api, "D.", first=1)
    play(api, ".", first=2)
    assert spans(api) == [("firing", hour(0), None)]


def test_late_rows_can_reopen_the_alert_that_their_window_resolved(api):
    api.watch(**HOURLY, resolve_after=1)
    play(api, "D.")
    play(api, "D", first=1)
    assert spans(api) == [("firing", hour(0), None)]
    assert [state for state, _ in api.events(api.alerts()[0])] == ["firing", "resolved", "firing"]


def test_corrected_data_withdraws_the_alert_that_its_window_raised(api):
    api.watch(**HOURLY)
    play(api, "D")
    api.post_rows(rows(hour(0)), replace="true")
    api.tick(seconds=5)
    assert api.events(api.alerts()[0]) == [("firing", "drifted"), ("resolved", "rescored")]


def test_late_rows_for_an_older_window_raise_the_alert_that_they_would_have_in_order(api):
    api.watch(**HOURLY)
    play(api, "..")
    play(api, "D")
    assert [check["status"] for check in api.checks()] == ["drifted", "ok"]
    assert spans(api) == [("firing", hour(0), None)]


def test_a_new_reference_resolves_drift_alerts_for_good(api):
    api.watch(**HOURLY)
    play(api, "D")
    api.ok("PUT", "/v1/monitors/m/reference", json=rows(hour(-100), shift=3))
    api.post_rows(rows(hour(0), shift=3, seed=1))
    api.tick(seconds=5)
    (alert,) = api.alerts()
    assert (alert["state"], alert["resolution"]) == ("resolved", "reference_changed")


def test_severity_follows_the_critical_threshold(api):
    api.watch(**HOURLY, critical_threshold=0.6)
    api.post_rows(rows(hour(0), shift=1))
    play(api, "D", first=1)
    (alert,) = api.alerts()
    assert alert["severity"] == "critical"
    assert api.events(alert) == [("firing", "drifted"), ("firing", "severity_changed")]


def test_a_muted_column_is_scored_but_does_not_alert(api):
    api.watch(**HOURLY)
    play(api, "D")
    api.ok("PUT", "/v1/monitors/m", json={**HOURLY, "columns": {"x": {"alert": False}}})
    play(api, "D", first=1)
    assert [score["status"] for score in api.items("/v1/monitors/m/scores", column="x")] == ["drifted"] * 2
    assert [alert["resolution"] for alert in api.alerts()] == ["options_changed"]


@pytest.mark.parametrize(
    ("options", "hours"), [(HOURLY, 3), ({"window": "1m"}, 1), ({}, 36), ({"stale_after": "2h"}, 2)]
)
def test_silence_raises_a_no_data_alert_until_rows_come(api, options, hours):
    api.watch(**options)
    api.tick(minutes=30)
    api.post_rows(rows(hour(0)))
    api.tick(hours=hours, seconds=-1)
    assert api.alerts(kind="no_data") == []
    api.tick(seconds=1)
    api.tick(days=3)
    (alert,) = api.alerts(kind="no_data")
    assert (alert["state"], alert["column"]) == ("firing", None)
    api.post_rows(rows(hour(1)))
    assert api.events(alert) == [("firing", "no_data"), ("resolved", "recovered")]
    api.tick(hours=hours)
    assert [alert["state"] for alert in api.alerts(kind="no_data")] == ["resolved", "firing"]


def test_a_failing_check_alerts_and_holds_up_no_other_monitor(api):
    api.watch(**HOURLY)
    api.post_rows(rows(hour(0)))
    with api.database.write() as session:
        session.execute(update(Batch).values(profile=b"rotten"))
    api.watch("other", **HOURLY)
    api.post_rows(rows(hour(0)), "other")
    api.tick(seconds=5)
    api.tick(minutes=5)
    (alert,) = api.alerts()
    assert (alert["monitor"], alert["kind"], alert["state"]) == ("m", "check_failed", "firing")
    assert (len(api.checks()), len(api.checks("other"))) == (0, 1)
    api.post_rows(rows(hour(0)), replace="true")
    api.tick(seconds=5)
    assert (len(api.checks()), api.alerts()[0]["state"]) == (1, "resolved")


def test_samples_that_come_before_the_reference_wait_for_it(api):
    api.watch(reference=False, **HOURLY)
    play(api, "D")
    assert "no reference yet" in api.alerts(kind="check_failed")[0]["message"]
    assert "no reference yet" in refusal(api.post("/v1/monitors/m/checks"), 409)["detail"]
    api.watch(**HOURLY)
    api.tick()
    assert [(alert["kind"], alert["state"]) for alert in api.alerts()] == [
        ("drift", "firing"),
        ("check_failed", "resolved"),
    ]


def test_alerts_are_filtered(api):
    for name in ("m", "other"):
        api.watch(name, **HOURLY, resolve_after=1)
    play(api, "D.D")
    api.post_rows(rows(hour(1)) | {"paid_by": ["gift"] * 200}, "other")
    api.tick(seconds=5)

    def found(**filters):
        return [alert["started_at"] for alert in api.alerts(**filters)]

    assert found() == [hour(0), hour(1), hour(2)]
    assert found(monitor="m") == found(column="x") == [hour(0), hour(2)]
    assert found(state="resolved") == found(until=hour(1)) == [hour(0)]
    assert found(state="firing", monitor="m") == found(since=hour(2)) == [hour(2)]
    assert found(kind="no_data") == found(monitor="absent") == []
