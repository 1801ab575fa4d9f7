"""Late rows and rescoring, once retention has removed part of what the earlier verdicts rested on."""

from datetime import timedelta

import pytest

from driftgauge.monitoring.upkeep import retention
from support.days import as_json, connect, day, days, send, spans, statuses, told, watch
from support.service import refusal

QUIET = {"causes": "none", "stale_after": "999d"}


def sweep(api, days_later=0):
    api.now += timedelta(days=days_later)
    retention.sweep(api.database, api.settings, api.now)


def history(api):
    shown = "id", "column", "subject", "state", "started_at", "since", "resolved_at", "resolution", "first_message"
    return [[alert[name] for name in shown] for alert in api.alerts(kind="drift")]


def rolling(api):
    """Day 5 is missing and days 10 and 11 drift. Days 10 to 15 are kept only as the baseline of those from 16 on."""
    watch(api, reference=False, baseline={"type": "rolling", "count": 3}, **QUIET)
    send(api, days(*range(5), *range(6, 10), *range(12, 16)).vstack(days(10, 11, shift=2)))
    api.now += timedelta(days=20)
    send(api, days(16, 17, 18))
    sweep(api, 11)
    assert spans(api, column="x") == [("x", day(10), day(13))]


def test_rescoring_leaves_the_windows_whose_baseline_has_expired(api):
    rolling(api)
    before = statuses(api), history(api)
    api.ok("PATCH", "/v1/monitors/m", json={"retention": {"profiles": "400d"}})
    scored = api.ok("POST", "/v1/monitors/m/checks", params={"rescore": True})["items"]
    assert sorted(check["window_start"] for check in scored) == [day(16), day(17), day(18)]
    assert (statuses(api), history(api)) == before


def test_such_a_window_takes_rows_only_in_place_of_its_own(sqlite_api):
    api = sqlite_api
    rolling(api)
    late = api.post("/v1/monitors/m/samples", json=as_json(days(15, count=1)))
    assert "expired" in refusal(late, 409)["detail"]
    send(api, days(15, shift=2), replace=True)
    send(api, days(16, count=1, seed=1))
    assert statuses(api)[-4:] == "D..."


def test_and_keeps_its_check_when_an_earlier_window_changes(sqlite_api):
    api = sqlite_api
    rolling(api)
    send(api, days(8, 9, shift=2), replace=True)
    assert statuses(api)[-9:] == "DD......."


@pytest.mark.parametrize("stray_day", [-40, 3])
def test_a_stray_row_from_before_the_record_changes_no_alert(api, receiver, stray_day):
    watch(api, **QUIET, **connect(api, receiver), retention={"profiles": "10d", "scores": "10d"})
    send(api, days(0, 1, 2, 4, 5, 7, 8, 9).vstack(days(6, count=100)).vstack(days(10, 11, 12, shift=2)))
    sweep(api, 11)
    send(api, days(13, 14, shift=2))
    assert spans(api) == [("rows", day(3), day(5)), ("rows", day(6), day(8)), ("x", day(10), None)]
    before = history(api), told(api, receiver)
    send(api, days(stray_day, count=1))
    assert day(stray_day) in [check["window_start"] for check in api.checks()]
    assert (history(api), told(api, receiver)) == before
    send(api, days(15, 16))
    assert spans(api)[2:] == [("x", day(10), day(16))]


@pytest.mark.parametrize("again", ["late row before", "late row within", "rescore"])
def test_an_alert_that_was_removed_does_not_come_back(api, receiver, again):
    watch(api, **QUIET, **connect(api, receiver), retention={"alerts": "1d"})
    send(api, days(0, 1, *range(4, 10)).vstack(days(2, 3, shift=2)))
    heard = told(api, receiver)
    sweep(api, 2)
    assert len(heard) == 1
    assert history(api) == []
    if again == "rescore":
        api.ok("POST", "/v1/monitors/m/checks", params={"rescore": True})
    else:
        send(api, days(1 if again == "late row before" else 3, count=1, seed=1))
    assert (history(api), told(api, receiver)) == ([], heard)
    send(api, days(8, 9, shift=2), replace=True)
    assert spans(api) == [("x", day(8), None)]
