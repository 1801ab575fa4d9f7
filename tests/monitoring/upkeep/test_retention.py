"""What is let go with time, and what is erased on request."""

import sqlite3
from contextlib import closing
from datetime import timedelta

import pytest
from sqlalchemy import func, select

from driftgauge.monitoring.upkeep import retention
from driftgauge.store import compaction
from driftgauge.store.schema import Receipt, Window
from driftgauge.timing import rfc3339
from support.service import HOURLY, hour, refusal, rows
from support.traces import is_stored

PRIVATE = "private-label"


def sweep(api, **later):
    api.tick(**later)
    retention.sweep_if_due(api.database, api.settings, api.now)


def with_profiles(api):
    with api.database.read() as session:
        query = select(Window.start).where(Window.profile.is_not(None)).order_by(Window.start)
        return [rfc3339(start) for start in session.scalars(query)]


def send(api, hours, name="m", **columns):
    for index in hours:
        api.post_rows(rows(hour(index), seed=index) | columns, name)
    api.tick(seconds=5)


def test_profiles_go_after_thirty_days_and_scores_and_alerts_stay(api):
    api.watch(**HOURLY, resolve_after=1, stale_after="999d")
    api.live("D.")
    before = api.checks(), api.alerts()
    sweep(api, days=20)
    send(api, [49])
    sweep(api, days=11)
    assert with_profiles(api) == [hour(49)]
    assert (api.checks()[0], api.alerts()) == (before[0][0], before[1])
    assert "expired" in refusal(api.post("/v1/monitors/m/samples", json=rows(hour(48))), 409)["detail"]
    api.post_rows(rows(hour(48), count=50), replace="true")
    api.tick(seconds=5)
    assert api.checks()[0]["rows"]["current"] == 50


def test_a_window_that_awaits_its_check_is_kept(api):
    api.watch(**HOURLY, reference=False, retention={"profiles": "1s", "scores": "1s"})
    send(api, [0])
    api.ok("PUT", "/v1/monitors/m/reference", json=rows(hour(-9)))
    send(api, [48 + 20])
    api.ok("POST", "/v1/monitors/m/checks")
    sweep(api, hours=1)
    assert with_profiles(api) == [check["window_start"] for check in api.checks()] == [hour(68)]


@pytest.mark.parametrize(
    ("baseline", "kept"), [({"type": "rolling", "count": 2}, 4), ({"type": "seasonal", "period": "3h", "count": 2}, 12)]
)
def test_a_baseline_judges_as_if_nothing_had_been_let_go(api, baseline, kept):
    api.watch(**HOURLY, reference=False, baseline=baseline, retention={"profiles": "1h", "scores": "1h"})
    api.watch("whole", **HOURLY, reference=False, baseline=baseline, retention={"profiles": None})
    for name in ("m", "whole"):
        send(api, range(14), name)
        send(api, [14, 15], name, x=rows(shift=3)["x"])
    sweep(api, days=40)
    assert len(with_profiles(api)) == 16 + kept
    for name in ("m", "whole"):
        send(api, [16, 17], name)
    for thinned, whole in zip(api.checks()[-2:], api.checks("whole")[-2:], strict=True):
        assert (thinned["columns"], thinned["history_windows"]) == (whole["columns"], whole["history_windows"])
        assert thinned["status"] == "ok"


def test_a_window_that_can_take_late_rows_keeps_its_baseline(api):
    api.watch(**HOURLY, reference=False, baseline={"type": "rolling", "count": 1})
    send(api, range(8))
    api.tick(days=20)
    send(api, [3])
    sweep(api, days=20)
    assert with_profiles(api) == [hour(index) for index in (1, 2, 3, 6, 7)]


def test_everything_else_goes_at_its_own_time(api, receiver):
    api.settings.comparisons_last = "10d"
    api.ok("PUT", "/v1/channels/c", json=receiver.channel())
    options = {"channels": ["c"], "resolve_after": 1, "stale_after": "999d"}
    api.watch(**HOURLY, **options, retention={"scores": "10d", "alerts": "20d"})
    api.ok("POST", "/v1/compare", json={"reference": rows(), "current": rows()})
    api.ok("POST", "/v1/silences", json={"monitor": "m", "column": "paid_by", "duration": "1s"})
    api.ok("POST", "/v1/monitors/m/samples", json=rows(hour(0)), headers={"Idempotency-Key": "a"})
    api.live("D.D")

    def counts_after(days):
        sweep(api, days=days)
        with api.database.read() as session:
            receipts = session.scalar(select(func.count()).select_from(Receipt).where(Receipt.key == "a"))
        paths = ("checks", "monitors/m/checks", "alerts", "silences", "deliveries")
        return [receipts, *(len(api.items(f"/v1/{path}")) for path in paths)]

    assert counts_after(6) == [1, 1, 4, 2, 1, 3]
    assert counts_after(2) == [0, 1, 4, 2, 1, 3]
    assert counts_after(3) == [0, 0, 0, 2, 1, 3]
    assert counts_after(10) == [0, 0, 0, 1, 0, 3]
    assert counts_after(10) == [0, 0, 0, 1, 0, 0]
    assert api.alerts()[0]["state"] == "firing"


ERASERS = {
    "monitor": lambda api: api.ok("DELETE", "/v1/monitors/m"),
    "range": lambda api: api.ok("DELETE", "/v1/monitors/m/samples", params={"since": hour(50), "until": hour(51)}),
    "check": lambda api: api.ok("DELETE", f"/v1/checks/{api.checks()[2]['id']}"),
}


@pytest.mark.parametrize("what", ERASERS)
@pytest.mark.parametrize("options", [{}, {"baseline": {"type": "rolling", "count": 2}}], ids=["reference", "rolling"])
def test_erasing_leaves_no_trace_in_the_database_or_in_unsent_messages(api, receiver, what, options):
    receiver.usual = 503
    api.ok("PUT", "/v1/channels/c", json=receiver.channel())
    api.watch(**HOURLY, **options, channels=["c"])
    api.watch("other", **HOURLY)
    api.live("..")
    api.live(".", paid_by=[PRIVATE] * 200)
    api.live("DDD")
    send(api, [0], "other", paid_by=["kept-label"] * 200)
    assert PRIVATE in receiver.calls[-1].body.decode()
    assert is_stored(api, PRIVATE)
    scores = api.items("/v1/monitors/m/scores", since=hour(51))

    ERASERS[what](api)
    assert not is_stored(api, PRIVATE)
    assert is_stored(api, "kept-label")
    receiver.usual = 200
    api.tick(minutes=10)
    assert PRIVATE not in str(receiver.messages())
    assert api.items("/v1/deliveries", state="pending") == []
    if what != "monitor":
        assert api.items("/v1/monitors/m/scores", since=hour(51)) == scores
        assert ("x", "fired") in [change for message in receiver.news() for change in message]


def test_a_quote_is_erased_even_after_retention_took_its_check(api):
    api.watch(**HOURLY, retention={"scores": "1d"})
    api.live("..")
    api.live(".", paid_by=[PRIVATE] * 200)
    api.live(".")
    sweep(api, days=2)
    assert (api.checks(), PRIVATE in api.alerts()[0]["message"]) == ([], True)
    ERASERS["range"](api)
    assert not is_stored(api, PRIVATE)


def test_the_label_of_a_segment_goes_with_its_only_window(sqlite_api):
    api = sqlite_api
    api.watch(**HOURLY, segment_by=["paid_by"], reference=False, baseline={"type": "rolling", "count": 1})
    api.live("..")
    api.live(".", paid_by=[PRIVATE] * 200)
    api.live("..")
    assert is_stored(api, PRIVATE)
    ERASERS["range"](api)
    assert not is_stored(api, PRIVATE)


def test_a_large_file_is_rewritten_a_minute_later_and_again_if_a_reader_was_in_the_way(sqlite_api, monkeypatch):
    api = sqlite_api
    monkeypatch.setattr(compaction, "REWRITTEN_AT_ONCE", 0)
    api.watch(**HOURLY)
    send(api, range(20), paid_by=[PRIVATE] * 200)
    ERASERS["monitor"](api)
    size = api.database.file_size()
    with closing(sqlite3.connect(api.database.location, isolation_level=None)) as backup:
        backup.execute("BEGIN")
        backup.execute("SELECT * FROM monitors").fetchall()
        compaction.compact_if_due(api.database, api.now + timedelta(minutes=1))
    assert api.database.file_size() == size
    compaction.compact_if_due(api.database, api.now + timedelta(minutes=16))
    assert api.database.file_size() < size
    assert not is_stored(api, PRIVATE)
