"""Monitors that read their own rows, with a clock that the test moves."""

import logging
from datetime import timedelta

import polars as pl
import pytest

from driftgauge.monitoring.access.permissions import OWNER, Access, ForbiddenError
from driftgauge.monitoring.pulls import landing, previews, pulling, steps
from driftgauge.sources.connections.source_options import Source
from driftgauge.timing import rfc3339
from support.service import refusal
from support.warehouses import DAILY, PASSWORD, Sqlite, day, on, orders, pull, rows_by_day, watch

ORDERS = {"table": "orders"}
FULL = dict.fromkeys(range(2, 10), 48)


@pytest.fixture
def api(sqlite_api):
    sqlite_api.now += timedelta(minutes=1)
    return sqlite_api


@pytest.fixture
def dwh(tmp_path, declare):
    """Ten days that have ended, and the day that has just begun."""
    made = Sqlite(tmp_path)
    made.add(orders(range(11)))
    declare(made.url)
    return made


def on_day(index):
    return f"at LIKE '{day(index).date()}%'"


def firing(api, kind):
    return [alert["message"] for alert in api.alerts(kind=kind, state="firing")]


def last_pull(api):
    return api.ok("GET", "/v1/monitors/m")["last_pull"]


def test_the_scheduler_takes_the_reference_backfills_and_pulls_each_window_once_it_has_closed(api, dwh):
    assert watch(api, ORDERS, delay="2h")["last_pull"] is None
    api.tick()
    assert api.ok("GET", "/v1/monitors/m/reference")["rows"] == 96
    assert list(rows_by_day(api)) == list(range(2, 9))
    api.tick(hours=2)
    assert rows_by_day(api) == FULL
    assert last_pull(api) | {"at": None} == {
        "at": None,
        "ok": True,
        "detail": "Read 192 rows up to 2024-03-01T00:00:00Z. 1 window changed.",
        "finished": True,
        "rows": 192,
        "windows": 1,
        "pulled_until": "2024-03-01T00:00:00Z",
    }
    api.tick(hours=23, minutes=58)
    assert rows_by_day(api) == FULL
    api.tick(minutes=1)
    assert rows_by_day(api) == FULL | {10: 48}
    assert api.ok("GET", "/v1/monitors/m")["rows_received"] == 9 * 48
    assert api.alerts() == []


def test_a_schedule_says_when_to_pull_and_the_check_follows_at_once(api, dwh):
    watch(api, ORDERS, schedule="0 6 * * *")
    api.tick()
    api.tick(hours=6)
    api.tick(hours=23)
    assert rows_by_day(api) == FULL
    api.tick(hours=1)
    assert rows_by_day(api) == FULL | {10: 48}


@pytest.mark.parametrize(
    ("source", "reference", "first"),
    [
        ({"since": day(1).date().isoformat()}, 48, {2: 48}),
        ({"since": rfc3339(day(6))}, 96, {6: 48}),
        ({"reference_until": rfc3339(day(2.75))}, 132, {2: 12}),
    ],
)
def test_since_and_reference_until_divide_the_rows(api, dwh, source, reference, first):
    watch(api, ORDERS | source)
    api.tick()
    assert api.ok("GET", "/v1/monitors/m/reference")["rows"] == reference
    assert rows_by_day(api) == dict.fromkeys(range(min(first), 10), 48) | first
    assert api.alerts() == []


def test_with_neither_it_starts_a_lookback_ago_and_a_future_reference_is_waited_for(api, dwh):
    watch(api, ORDERS | {"reference_until": None}, baseline={"type": "rolling"})
    watch(api, ORDERS | {"reference_until": rfc3339(day(20))}, "later")
    api.tick()
    assert list(rows_by_day(api)) == [7, 8, 9]
    api.tick(days=9)
    assert api.get("/v1/monitors/later/reference").status_code == 404 and api.alerts(monitor="later") == []
    api.tick(days=1)
    assert api.ok("GET", "/v1/monitors/later/reference")["rows"] == 11 * 48


def test_late_changed_and_deleted_rows_replace_their_windows_within_the_lookback(api, dwh):
    watch(api, ORDERS | {"lookback": "4d"})
    api.tick()
    scored = [check["created_at"] for check in api.checks()]
    api.now += timedelta(minutes=1)
    assert pull(api)["windows"] == 0
    assert [check["created_at"] for check in api.checks()] == scored

    dwh.add(orders([5, 6], each=5, seed=1))
    dwh.run(f"UPDATE orders SET x = x + 5 WHERE {on_day(9)}")
    dwh.run(f"DELETE FROM orders WHERE rowid % 48 = 1 AND {on_day(7)}")
    assert pull(api)["windows"] == 3
    assert rows_by_day(api) == FULL | {6: 53, 7: 47}
    assert [alert["column"] for alert in api.alerts(state="firing")] == ["x"]

    dwh.run(f"UPDATE orders SET x = x - 5 WHERE {on_day(9)}")
    assert pull(api, since=rfc3339(day(0)))["windows"] == 2
    assert rows_by_day(api) == FULL | {5: 53, 6: 53, 7: 47}
    assert api.alerts(state="firing") == []


@pytest.mark.parametrize("empty", [8, 9])
def test_an_empty_day_is_a_finding_until_its_rows_come(api, dwh, empty):
    dwh.add(orders(range(-20, 0), seed=1))
    watch(api, ORDERS)
    for _ in range(2):
        dwh.run(f"DELETE FROM orders WHERE {on_day(empty)}")
        assert pull(api)["ok"]
        assert rows_by_day(api) == FULL | {empty: 0}
        assert [finding["kind"] for finding in api.checks()[empty - 2]["findings"]] == ["rows"]
        assert [alert["subject"] for alert in api.alerts(state="firing")] == ["rows"]
        dwh.add(orders([empty], seed=3))
        pull(api)
        assert rows_by_day(api) == FULL
        assert api.alerts(state="firing") == []


def test_a_table_that_is_emptied_costs_no_history_beyond_the_lookback_and_a_stuck_loader_is_caught_up(api, dwh):
    watch(api, ORDERS)
    api.tick()
    dwh.run("DELETE FROM orders")
    for _ in range(6):
        api.tick(days=1)
    assert {index: rows for index, rows in rows_by_day(api).items() if rows} == dict.fromkeys(range(2, 7), 48)
    assert firing(api, "no_data") and not firing(api, "source_failed")
    dwh.add(orders(range(16)))
    api.tick(hours=1)
    assert rows_by_day(api) == dict.fromkeys(range(2, 16), 48)
    assert api.alerts(state="firing") == []


def test_years_with_no_rows_take_few_steps_and_no_step_holds_many_windows(api, dwh, monkeypatch):
    taken, land = [], landing.land
    monkeypatch.setattr(landing, "land", lambda *given: taken.append(len(given[3].windows)) or land(*given))
    monkeypatch.setattr(steps, "MOST_WINDOWS", 3)
    watch(api, ORDERS | {"since": "1990-01-01", "reference_until": None}, baseline={"type": "rolling"})
    assert pull(api)["rows"] == 480
    assert len(taken) < 12 and max(taken) == 3


def test_rows_in_many_batches_and_any_order_give_the_same_windows(api, dwh, monkeypatch):
    watch(
        api,
        {"query": "SELECT * FROM orders ORDER BY random()", "lookback": "2d"},
        segment_by=["paid_by"],
        columns={"x": {"expect": {"max": 1}}},
    )
    monkeypatch.setattr(steps, "PULLED_CELLS", 180)
    monkeypatch.setattr("driftgauge.sources.connections.row_links._CELLS_AT_ONCE", 90)
    pull(api)
    newest = orders(range(11)).filter(pl.col("at").dt.date() == day(9).date())
    [x] = [column for column in api.checks()[-1]["columns"] if column["column"] == "x"]
    assert rows_by_day(api) == FULL and x["current"]["mean"] == pytest.approx(newest["x"].mean(), rel=1e-3)
    assert [one["message"].split()[0] for one in x["findings"] if one["kind"] == "rule"] == [
        str((newest["x"] > 1).sum())
    ]
    assert pull(api)["windows"] == 0


def test_a_model_is_watched_and_its_late_labels_outlast_a_reload(api, dwh):
    dwh.add(orders(range(-20, 0), seed=1))
    scored = "SELECT *, at AS id, x > 0 AS guess, CASE WHEN at < '2024-02-22' THEN x > 0 END AS truth FROM orders"
    watch(api, {"query": scored}, model={"prediction": "guess", "target": "truth", "id": "id"})
    api.tick()
    newest = dwh.run(f"SELECT at, x <= 0 FROM orders WHERE {on_day(9)}")
    api.ok("POST", "/v1/monitors/m/labels", json=[{"id": at, "truth": truth} for at, truth in newest])
    dwh.run(f"CREATE TABLE kept AS SELECT * FROM orders WHERE {on_day(9)}")
    for statement, labelled in (
        (f"DELETE FROM orders WHERE {on_day(9)}", None),
        ("INSERT INTO orders SELECT * FROM kept", 1),
    ):
        dwh.run(statement)
        pull(api)
        assert (api.checks()[-1]["quality"] or {}).get("labelled") == labelled


def test_a_source_that_is_down_raises_an_alert_and_catches_up_afterwards(api, dwh):
    watch(api, ORDERS)
    api.tick()
    dwh.add(orders(range(11, 16), seed=1))
    dwh.add(orders([8], each=2, seed=2))
    away = dwh.path.rename(dwh.path.with_name("away"))
    for _ in range(6):
        api.tick(days=1)
    cause = "The source cannot be read. The database or bucket does not exist. Check the connection."
    assert firing(api, "source_failed") == [cause]
    assert (pull(api)["ok"], last_pull(api)["detail"]) == (False, cause)
    away.rename(dwh.path)
    api.tick(minutes=10)
    assert rows_by_day(api) == dict.fromkeys(range(2, 16), 48) | {8: 50}
    assert api.alerts(state="firing") == [] and len(api.alerts(kind="source_failed")) == 1


@pytest.mark.parametrize("remedy", ["bring back", "ignore"])
def test_a_lost_column_is_named_and_nothing_is_stored_until_it_is_back_or_ignored(api, dwh, remedy):
    watch(api, ORDERS)
    api.tick()
    dwh.run("ALTER TABLE orders RENAME paid_by TO payment")
    api.tick(days=1)
    assert "lost the column 'paid_by'" in firing(api, "source_failed")[0]
    assert rows_by_day(api) == FULL
    if remedy == "ignore":
        watch(api, ORDERS, columns={"paid_by": {"ignore": True}})
    else:
        dwh.run("ALTER TABLE orders RENAME payment TO paid_by")
    api.tick(seconds=5)
    assert rows_by_day(api) == FULL | {10: 48} and not firing(api, "source_failed")


def test_with_no_reference_a_column_is_lost_only_after_the_window_that_brought_it(api, dwh):
    watch(api, ORDERS | {"since": rfc3339(day(6)), "reference_until": None}, baseline={"type": "rolling"})
    api.tick()
    dwh.run("ALTER TABLE orders DROP paid_by")
    api.now += timedelta(days=1)
    assert "lost the column 'paid_by'" in pull(api)["detail"]


def test_a_step_is_stored_once_and_not_after_the_monitor_has_changed(api, dwh):
    watch(api, ORDERS)

    def read():
        step = pulling.start(api.database, "m", api.now).step
        return step, steps.take_step(step, 60, api.settings)

    for _ in ("reference", "windows"):
        step, found = read()
        for _ in range(2):
            landing.land(api.database, "m", step, found, api.now, api.settings)
    monitor = api.ok("GET", "/v1/monitors/m")
    assert (monitor["reference_version"], monitor["rows_received"]) == (1, 4 * 48)
    dwh.add(orders([5], each=1))
    step, found = read()
    watch(api, ORDERS, columns={"x": {"ignore": True}})
    landing.land(api.database, "m", step, found, api.now, api.settings)
    assert api.ok("GET", "/v1/monitors/m")["rows_received"] == 4 * 48


def test_a_step_from_elsewhere_can_bring_only_its_own_windows_and_no_reference(api, dwh):
    watch(api, ORDERS)
    api.tick()
    step = pulling.start(api.database, "m", api.now, remote=True).step
    result = {"ticket": step.ticket, **steps.as_result(steps.take_step(step, 60, api.settings))}
    first = result["windows"][0]
    for wrong in (
        {"windows": [first | {"start": rfc3339(day(3))}]},
        {"windows": [first | {"start": rfc3339(day(7.5))}]},
        {"windows": [first | {"profile": "bm90IGEgcHJvZmlsZQ=="}]},
        {"until": rfc3339(day(20))},
    ):
        refusal(api.post("/v1/monitors/m/pull/steps", json=result | wrong))
    assert api.ok("POST", "/v1/monitors/m/pull/steps", json=result | {"reference": first["profile"]})["pull"]["ok"]
    assert api.ok("GET", "/v1/monitors/m")["reference_version"] == 1 and rows_by_day(api) == FULL


def test_a_source_that_last_failed_can_be_passed_over_for_a_sound_one(api, dwh):
    watch(api, {"table": "absent"}, "failing")
    api.tick()
    api.now += timedelta(minutes=1)
    watch(api, ORDERS)
    claimed = [pulling.claim(api.database, api.now, sound_only=only) for only in (True, True, False)]
    assert claimed == [2, None, 1]


def test_another_source_starts_afresh_and_none_ends_the_alert(api, dwh):
    watch(api, ORDERS)
    api.tick()
    watch(api, {"query": "SELECT at, x FROM orders WHERE rowid % 2"})
    api.tick()
    assert rows_by_day(api) == dict.fromkeys(FULL, 24)
    assert api.ok("GET", "/v1/monitors/m/reference")["rows"] == 48
    watch(api, ORDERS | {"connection": "other-one"})
    api.tick()
    assert "Set DRIFTGAUGE_CONNECTION_OTHER_ONE" in firing(api, "source_failed")[0]
    assert api.ok("PATCH", "/v1/monitors/m", json={"source": None})["last_pull"] is None
    assert not firing(api, "source_failed")
    assert "has no `source`" in refusal(api.post("/v1/monitors/m/pull"), 409)["detail"]


def test_correcting_a_source_with_no_since_leaves_no_gap(api, dwh):
    rolling = {"baseline": {"type": "rolling"}}
    watch(api, ORDERS | {"reference_until": None}, **rolling)
    api.tick()
    dwh.add(orders(range(11, 17), seed=1))
    dwh.run("ALTER TABLE orders RENAME TO sales")
    api.tick(days=7)
    watch(api, {"table": "sales", "reference_until": None}, **rolling)
    api.tick()
    assert rows_by_day(api) == dict.fromkeys(range(7, 17), 48)


def test_another_source_keeps_the_windows_from_before_its_oldest_rows(api, dwh):
    source = {"since": rfc3339(day(2)), "reference_until": None}
    watch(api, ORDERS | source, baseline={"type": "rolling"})
    api.tick()
    dwh.run(f"DELETE FROM orders WHERE at < '{day(6).date()}'")
    watch(api, {"query": f"SELECT * FROM orders WHERE NOT {on_day(8)}"} | source, baseline={"type": "rolling"})
    api.tick()
    assert [index for index, rows in rows_by_day(api).items() if rows] == [2, 3, 4, 5, 6, 7, 9]


@on("mariadb")
def test_the_reference_is_cut_at_midnight_in_the_monitors_zone(api, warehouse):
    warehouse.add(orders(range(4)))
    watch(api, ORDERS | {"reference_until": day(2).date().isoformat()}, timezone="America/New_York")
    assert pull(api)["rows"] == 4 * 48
    assert api.ok("GET", "/v1/monitors/m/reference")["rows"] == 2 * 48 + 10


def test_as_many_rows_that_were_sent_in_place_of_pulled_ones_are_replaced_again(api, dwh):
    watch(api, ORDERS)
    api.tick()
    sent = orders([9], shift=5).with_columns(pl.col("at").cast(pl.String))
    api.post_rows(sent.to_dict(as_series=False), replace=True)
    assert pull(api)["windows"] == 1
    assert api.alerts(state="firing") == []


def test_a_write_key_cannot_stand_in_for_a_source_that_the_server_reads(api, dwh, declare):
    watch(api, ORDERS)
    key = api.key("write", ["m"])
    for call, body in (("start", None), ("steps", {"ticket": "any"})):
        refused = refusal(api.post(f"/v1/monitors/m/pull/{call}", json=body, headers=key), 403)
        assert "reads this source itself" in refused["detail"]
    declare("")
    assert api.ok("POST", "/v1/monitors/m/pull/start", headers=key)["step"]["reference"]


def test_a_connection_that_nobody_has_is_named_even_after_pulls_from_elsewhere(api):
    watch(api, ORDERS)
    api.ok("POST", "/v1/monitors/m/pull/start")
    watch(api, ORDERS | {"connection": "mistyped"})
    api.tick()
    assert "Set DRIFTGAUGE_CONNECTION_MISTYPED" in firing(api, "source_failed")[0]


def test_erased_windows_stay_erased_and_sent_rows_are_not_counted_beside_pulled_ones(api, dwh):
    watch(api, ORDERS)
    api.tick()
    api.ok("DELETE", "/v1/monitors/m/samples", params={"since": rfc3339(day(8)), "until": rfc3339(day(9))})
    api.post_rows(orders([9]).with_columns(pl.col("at").cast(pl.String)).to_dict(as_series=False))
    pull(api)
    api.ok("POST", "/v1/monitors/m/pull", params={"since": rfc3339(day(8))}, headers=api.key("write"))
    api.run_due()
    assert rows_by_day(api) == {index: 48 for index in FULL if index != 8}
    pull(api, since=rfc3339(day(8)))
    assert rows_by_day(api) == FULL


def test_only_an_admin_key_for_all_monitors_may_set_change_or_remove_a_source(api, dwh):
    stored = watch(api, ORDERS)
    limited = api.key("admin", ["m", "new"])
    other = stored["source"] | {"table": "salaries"}
    for method, name, body in (
        ("PUT", "new", DAILY | {"source": other}),
        ("PUT", "m", DAILY | {"source": other}),
        ("PUT", "m", DAILY),
        ("PATCH", "m", {"source": {"table": "salaries"}}),
        ("PATCH", "m", {"source": {"since": "2000-01-01"}}),
        ("PATCH", "m", {"source": None}),
    ):
        for key in (limited, api.key("write")):
            refusal(api.request(method, f"/v1/monitors/{name}", json=body, headers=key), 403)
    assert api.items("/v1/monitors") == [stored]
    api.ok("PUT", "/v1/monitors/m", json=stored | {"fire_after": 2}, headers=limited)
    api.ok("PATCH", "/v1/monitors/m", json={"source": {"lookback": "1d"}}, headers=api.key("admin"))
    refusal(api.post("/v1/monitors/m/pull", headers=api.key("read")), 403)
    assert api.ok("POST", "/v1/monitors/m/pull", headers=api.key("write", ["m"]))["ok"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"source": {"connection": "dwh"}}, "exactly one of"),
        ({"source": {"connection": "dwh", "table": "a", "path": "b"}}, "exactly one of"),
        ({"source": {"connection": "dwh", "table": "a..b"}}, "such as flights"),
        ({"source": {"connection": f"postgresql://u:{PASSWORD}@h/d", "table": "a"}}, "source.connection"),
        ({"source": {"connection": "dwh", "table": "a", "lookback": "soon"}}, "not a length"),
        ({"source": {"connection": "dwh", "table": "a", "since": "9998-01-01"}}, "1901 to 2200"),
        ({"source": {"connection": "dwh", "table": "a"}, "window": None}, "Set `timestamp` and `window`"),
    ],
)
def test_a_wrong_source_is_refused(api, options, words):
    detail = refusal(api.put("/v1/monitors/m", json=DAILY | options))["detail"]
    assert words in detail and PASSWORD not in detail


@on("postgresql")
def test_no_secret_or_cell_is_stored_logged_or_shown(api, warehouse, declare, caplog, tmp_path):
    caplog.set_level(logging.DEBUG, "driftgauge")
    warehouse.add(orders(range(10)).with_columns(email=pl.lit("ann@example.org")))
    watch(api, ORDERS)
    watch(api, {"query": "SELECT *, email::int AS n FROM orders"}, "cast")
    api.tick()
    declare(f"{warehouse.url}?{PASSWORD}=1")
    pull(api)
    assert len(firing(api, "source_failed")) == 2
    shown = "".join(api.get(path).text for path in ("/v1/monitors", "/v1/alerts", "/metrics"))
    stored = b"".join(file.read_bytes() for file in tmp_path.glob("test.db*")).decode("latin-1")
    for secret in (PASSWORD, "ann@"):
        assert secret not in shown + stored + caplog.text


def test_each_database_gives_a_reference_and_windows(api, warehouse):
    warehouse.add(orders(range(4)))
    watch(api, ORDERS)
    assert pull(api)["rows"] == 4 * 48
    assert [(check["rows"]["reference"], check["status"]) for check in api.checks()[:2]] == [(96, "ok")] * 2


def test_an_admin_can_list_the_connections_and_look_at_first_rows(warehouse, declare, tmp_path):
    warehouse.add(orders([0], each=1200))
    declare(tmp_path, "MY_LAKE")
    orders([0]).write_parquet(tmp_path / "a.parquet")
    assert previews.connections(OWNER) == {"dwh": "database", "my_lake": "files"}
    table = previews.preview(Source(connection="dwh", table="orders"), OWNER)
    assert (table.rows, list(table.columns)) == (1000, ["at", "x", "paid_by"])
    assert previews.preview(Source(connection="my-lake", path="a.parquet"), OWNER, 5).rows == 5
    with pytest.raises(ForbiddenError):
        previews.preview(Source(connection="dwh", table="orders"), Access("one", "admin", frozenset("m")))
