"""Which windows get checked, when, and with which rows."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from datetime import timedelta

import pytest
from sqlalchemy import func, select

from driftgauge.monitoring.checks import judging
from driftgauge.monitoring.ingest import windows
from driftgauge.monitoring.upkeep import due_work
from driftgauge.store.schema import Batch
from driftgauge.timing import rfc3339
from support.service import HOURLY, START, hour, refusal, rows


def sizes(api):
    return [(check["window_start"], check["rows"]["current"]) for check in api.checks()]


def test_history_is_scored_in_order_and_once(api):
    api.watch(**HOURLY)
    for index in (2, 0, 1):
        api.post_rows(rows(hour(index), seed=index))
    api.tick(seconds=5)
    first = api.checks()
    assert [(check["window_start"], check["window_end"]) for check in first] == [
        (hour(i), hour(i + 1)) for i in range(3)
    ]
    assert [check["id"] for check in first] == sorted(check["id"] for check in first)
    assert {(check["status"], check["reference_version"], check["closed"]) for check in first} == {("ok", 1, True)}
    api.tick(minutes=30)
    assert api.checks() == first


def test_a_window_waits_for_its_end_and_for_its_latest_arrival(api):
    api.watch(**HOURLY, delay="1m")
    api.post_rows(rows(hour(48)))
    api.tick(minutes=60, seconds=30)
    api.post_rows(rows(hour(48), seed=1))
    api.tick(seconds=59)
    assert sizes(api) == []
    api.tick(seconds=1)
    assert sizes(api) == [(hour(48), 400)]


def test_steady_stragglers_cannot_put_a_check_off_for_ever(api):
    api.watch(**HOURLY)
    for _ in range(13):
        assert sizes(api) == []
        api.post_rows(rows(hour(0), count=2))
        api.tick(seconds=4)
    assert sizes(api) == [(hour(0), 26)]


def test_a_window_that_is_still_loading_holds_back_later_ones(api):
    api.watch(**HOURLY)
    api.post_rows(rows(hour(1)))
    api.tick(seconds=3)
    api.post_rows(rows(hour(0)))
    api.tick(seconds=3)
    assert sizes(api) == []
    api.tick(seconds=2)
    assert sizes(api) == [(hour(0), 200), (hour(1), 200)]


def test_a_schedule_holds_closed_windows_until_its_next_run(api):
    api.watch(**HOURLY, schedule="0 6 * * *", timezone="Europe/Berlin")
    api.post_rows(rows(hour(48)))
    api.post_rows(rows(hour(52), seed=1))
    api.tick(hours=4, minutes=59)
    assert sizes(api) == []
    api.tick(minutes=1)
    assert sizes(api) == [(hour(48), 200)]
    api.tick(seconds=5)
    assert len(sizes(api)) == 2, "the window that ended at the run is scored after its delay, not a day later"


def test_without_a_timestamp_rows_fall_into_windows_by_arrival(api):
    api.watch(window="10m")
    api.post_rows(rows())
    api.tick(minutes=25)
    api.post_rows(rows(count=50))
    api.tick(hours=9)
    assert sizes(api) == [(hour(48), 200), (rfc3339(START + timedelta(minutes=20)), 50)]


def test_without_a_window_each_run_scores_what_arrived_since_the_last(api):
    api.watch()
    api.tick(minutes=10)
    api.post_rows(rows())
    api.post_rows(rows(count=30))
    api.tick(minutes=49)
    assert sizes(api) == []
    api.tick(minutes=1)
    api.tick(minutes=1)
    api.post_rows(rows(count=40))
    api.tick(hours=3)
    assert [count for _, count in sizes(api)] == [230, 40]
    assert api.checks()[0]["window_end"] == hour(49)


def test_too_few_rows_wait_for_the_next_run_unless_a_check_is_asked_for(api):
    api.watch(schedule="5m")
    api.post_rows(rows(count=12))
    api.tick(minutes=11)
    api.post_rows(rows(count=12))
    api.tick(minutes=3)
    assert sizes(api) == []
    api.tick(minutes=1)
    api.post_rows(rows(count=3))
    assert [check["status"] for check in api.ok("POST", "/v1/monitors/m/checks")["items"]] == ["insufficient_data"]
    assert [count for _, count in sizes(api)] == [24, 3]


def test_an_open_window_can_be_scored_but_moves_no_alert_until_it_closes(api):
    api.watch(**HOURLY)
    api.post_rows(rows(hour(48), shift=3))
    (early,) = api.ok("POST", "/v1/monitors/m/checks")["items"]
    assert (early["status"], early["closed"], api.alerts()) == ("drifted", False, [])
    assert api.ok("POST", "/v1/monitors/m/checks")["items"] == []
    api.tick(hours=1, seconds=5)
    assert [(check["id"], check["closed"]) for check in api.checks()] == [(early["id"], True)]
    assert [alert["state"] for alert in api.alerts()] == ["firing"]


def test_a_gate_gets_every_check_in_its_range_even_if_the_scheduler_came_first(api):
    api.watch(**HOURLY)
    for index in range(4):
        api.post_rows(rows(hour(index)))
    api.tick(seconds=5)
    span = {"since": hour(1).replace(":00:", ":30:"), "until": hour(3)}
    gated = api.ok("POST", "/v1/monitors/m/checks", params=span)["items"]
    assert [check["window_start"] for check in gated] == [hour(2), hour(1)]


def test_late_rows_are_scored_against_the_reference_that_their_window_had(api):
    api.watch(**HOURLY)
    api.post_rows(rows(hour(0)))
    api.tick(seconds=5)
    assert api.ok("PUT", "/v1/monitors/m/reference", json=rows(hour(-100), shift=5))["version"] == 2
    api.post_rows(rows(hour(0), seed=1))
    api.post_rows(rows(hour(1), seed=2))
    api.tick(seconds=5)
    assert [(c["rows"]["current"], c["reference_version"], c["status"]) for c in api.checks()] == [
        (400, 1, "ok"),
        (200, 2, "drifted"),
    ]
    assert len(api.items("/v1/monitors/m/scores", column="x")) == 2


def test_replace_swaps_only_the_windows_that_it_touches(api):
    api.watch(**HOURLY)
    api.post_rows(rows(hour(0)))
    api.post_rows(rows(hour(1), shift=4))
    api.tick(seconds=5)
    api.post_rows(rows(hour(1), shift=4, count=7))
    api.post_rows(rows(hour(1), count=150), replace="true")
    api.tick(seconds=5)
    assert [(check["rows"]["current"], check["status"]) for check in api.checks()] == [(200, "ok"), (150, "ok")]


def test_single_rows_are_folded_as_they_come_and_give_the_same_check_as_one_batch(api):
    table = rows(hour(48), count=windows.FOLD_AT + 6)
    for name in ("m", "whole"):
        api.watch(name, **HOURLY)
    api.post_rows(table, "whole")
    for values in zip(*table.values(), strict=True):
        api.post_rows(dict(zip(table, values, strict=True)))
        api.tick()
    with api.database.read() as session:
        assert session.scalar(select(func.count(Batch.id))) == 6 + 1
    api.tick(hours=2)
    for folded, whole in zip(api.checks()[0]["columns"], api.checks("whole")[0]["columns"], strict=True):
        assert folded["score"] == whole["score"]
        assert folded["current"] == pytest.approx(whole["current"])


def test_rows_that_arrive_during_a_check_are_kept_for_the_next(api, monkeypatch):
    api.watch(**HOURLY)
    api.post_rows(rows(hour(0)))
    judge = judging.judge

    def interrupted(*arguments):
        monkeypatch.undo()
        api.post_rows(rows(hour(0), count=30))
        return judge(*arguments)

    monkeypatch.setattr(judging, "judge", interrupted)
    api.tick(seconds=5)
    assert sizes(api) == [(hour(0), 200)]
    api.tick(seconds=5)
    assert sizes(api) == [(hour(0), 230)]


def test_a_check_is_thrown_away_if_its_reference_changed_meanwhile(api, monkeypatch):
    api.watch(**HOURLY)
    api.post_rows(rows(hour(0), shift=5))
    judge = judging.judge

    def interrupted(*arguments):
        monkeypatch.undo()
        api.ok("PUT", "/v1/monitors/m/reference", json=rows(hour(-100), shift=5, seed=3))
        return judge(*arguments)

    monkeypatch.setattr(judging, "judge", interrupted)
    api.tick(seconds=5)
    assert [(check["reference_version"], check["status"]) for check in api.checks()] == [(2, "ok")]
    assert api.alerts() == []


def test_concurrent_senders_and_checkers_count_every_row_once(api, monkeypatch):
    # As if each were in a process of its own.
    monkeypatch.setattr(api.database, "checking_alone", lambda *_: nullcontext(True))
    api.watch(**HOURLY, delay="0s")

    def send(index):
        api.post_rows(rows(hour(index % 3), count=25, seed=index))
        if index % 2:
            api.ok("POST", "/v1/monitors/m/checks")
        else:
            api.run_due()

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(send, range(48)))
    api.tick(minutes=1)
    assert sizes(api) == [(hour(index), 400) for index in range(3)]
    assert api.ok("GET", "/v1/monitors/m")["rows_received"] == 1200
    assert api.alerts(kind="check_failed") == []


def test_work_that_a_dead_process_had_claimed_is_taken_over(api):
    api.watch(**HOURLY)
    api.post_rows(rows(hour(0)))
    api.now += timedelta(seconds=5)
    assert due_work.claim(api.database, api.now) is not None
    api.tick(seconds=1)
    assert sizes(api) == []
    api.tick(seconds=due_work.CLAIM_LASTS.total_seconds())
    assert sizes(api) == [(hour(0), 200)]


def test_days_follow_the_monitors_time_zone_across_a_clock_change(api):
    api.watch(timestamp="at", window="1d", timezone="America/New_York")
    api.post_rows({"at": ["2023-11-05T04:00:00Z", "2023-11-05 23:59:59", "2023-11-06T00:00:00-05:00"], "x": [1, 2, 3]})
    api.tick(seconds=5)
    assert sizes(api) == [("2023-11-05T04:00:00Z", 2), ("2023-11-06T05:00:00Z", 1)]


def test_a_new_reference_may_change_a_columns_type_in_the_middle_of_a_window(api):
    api.watch(**HOURLY, reference={"at": [hour(-9)] * 60, "code": [1, 2, 3] * 20})
    api.post_rows({"at": [hour(0)] * 30, "code": [1, 2, 3] * 10})
    api.ok("PUT", "/v1/monitors/m/reference", json={"at": [hour(-9)] * 60, "code": ["1", "2", "3", "n/k"] * 15})
    api.post_rows({"at": [hour(0)] * 10, "code": ["n/k"] * 10})
    api.tick(seconds=5)
    (column,) = api.checks()[0]["columns"]
    assert (column["type"], column["score"], column["current"]["count"]) == ("categorical", 0, 40)


def test_erasing_windows_takes_their_checks_scores_and_quoted_values(api):
    api.watch(**HOURLY)
    for index in range(4):
        api.post_rows(rows(hour(index)) | ({"paid_by": ["secret"] * 200} if index in (1, 2) else {}))
    api.tick(seconds=5)
    (alert,) = api.alerts()
    assert "secret" in alert["message"]
    refusal(api.delete("/v1/monitors/m/samples"))
    assert (
        refusal(api.delete("/v1/monitors/m/samples", params={"since": hour(1), "untill": hour(3)}))["field"] == "untill"
    )
    assert api.ok("DELETE", "/v1/monitors/m/samples", params={"since": hour(1), "until": hour(3)}) == {"windows": 2}
    assert [start for start, _ in sizes(api)] == [hour(0), hour(3)]
    assert len(api.items("/v1/monitors/m/scores", column="x")) == 2
    assert "secret" not in api.get(f"/v1/alerts/{alert['id']}").text


def test_erased_rows_can_be_loaded_again_under_their_key(api):
    api.watch(**HOURLY)

    def send(index):
        return api.ok(
            "POST", "/v1/monitors/m/samples", json=rows(hour(index)), headers={"Idempotency-Key": f"k{index}"}
        )

    assert [send(0)["duplicate"], send(1)["duplicate"]] == [False, False]
    api.ok("DELETE", "/v1/monitors/m/samples", params={"until": hour(1)})
    assert [send(0)["duplicate"], send(1)["duplicate"]] == [False, True]


def test_a_segments_label_goes_when_its_windows_are_erased_one_at_a_time(api):
    def table(index, shift):
        return rows(hour(index), shift=shift, seed=index) | {"paid_by": ["secret"] * 200}

    api.watch(reference=False, **HOURLY, segment_by="paid_by", baseline={"type": "rolling", "count": 2})
    for index in range(4):
        api.post_rows(table(index, shift=3 * (index > 1)))
    api.tick(seconds=5)
    assert {"paid_by": "secret"} in [alert["segment"] for alert in api.alerts()]
    for index in range(4):
        api.ok("DELETE", "/v1/monitors/m/samples", params={"until": hour(index + 1)})
    assert "secret" not in api.get("/v1/alerts").text
