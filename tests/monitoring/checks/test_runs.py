"""Windows are read, decided and stored a run at a time."""

from contextlib import contextmanager
from datetime import timedelta

import polars as pl
import pytest
from sqlalchemy import event, insert, inspect, select, update

from driftgauge.monitoring import lookup
from driftgauge.monitoring.checks import checking, passes, recalling
from driftgauge.monitoring.upkeep import due_work, retention
from driftgauge.store.schema import Batch, Window
from driftgauge.timing import DAY
from support.days import MONDAY, as_json, day, days, send, spans, statuses, watch
from support.models import BINARY, binary


@contextmanager
def listening(database, name, listener):
    event.listen(database.engine, name, listener)
    yield
    event.remove(database.engine, name, listener)


def statements_of(api, work):
    made = []
    with listening(api.database, "before_execute", lambda *call: made.append(call[1])):
        work()
    return len(made)


def test_a_long_run_takes_no_more_statements_than_a_short_one(api):
    def counts(name, length):
        watch(api, days(-3, -2, -1, count=50), name, min_rows=100)
        table = as_json(days(*range(length), count=50))
        sending = statements_of(api, lambda: api.post_rows(table, name))
        first = statements_of(api, lambda: api.tick(seconds=5))
        again = statements_of(api, lambda: api.ok("POST", f"/v1/monitors/{name}/checks?rescore=true"))
        assert len(api.checks(name)) == length
        return sending, first, again

    watch(api, False, "first")  # The first request looks up more.
    assert counts("short", 4) == counts("long", 16)


def test_a_failing_window_holds_back_only_those_after_it(api):
    watch(api, days(-2, -1))
    api.post_rows(as_json(days(*range(7))))
    with api.database.write() as session:
        fourth = session.scalars(select(Batch).join(Window).where(Window.start == MONDAY + 3 * DAY)).one()
        sound, fourth.profile = fourth.profile, fourth.profile[:-1]
    api.tick(seconds=5)
    assert [check["window_start"] for check in api.checks()] == [day(0), day(1), day(2)]
    assert [alert["state"] for alert in api.alerts(kind="check_failed")] == ["firing"]

    with api.database.write() as session:
        session.execute(update(Batch).where(Batch.id == fourth.id).values(profile=sound))
    api.tick(minutes=1)
    assert statuses(api) == "......."
    assert [alert["state"] for alert in api.alerts(kind="check_failed")] == ["resolved"]


@pytest.mark.parametrize(("options", "length"), [({}, 4), ({"segment_by": "shop"}, 1)])
def test_the_wider_the_table_the_shorter_the_run(sqlite_api, monkeypatch, options, length):
    monkeypatch.setattr(passes, "_MOST_SCORES", 12)
    watch(sqlite_api, days(-2, -1), **options)
    sqlite_api.post_rows(as_json(days(*range(6))))
    monitor = lookup.get_monitor(sqlite_api.database, "m")
    assert len(checking.Checker(sqlite_api.database).check_next(monitor, sqlite_api.now, lambda _: True)) == length


@pytest.mark.parametrize("baseline", ["reference", {"type": "rolling", "count": 3}])
def test_what_one_run_keeps_for_the_next_is_what_the_next_would_read(sqlite_api, monkeypatch, baseline):
    monkeypatch.setattr(passes, "_LONGEST_RUN", 3)
    table = pl.concat([days(*range(7)), days(7, 8, shift=2), days(10, 11, 12)])
    reports = []
    for name, runs in [("kept", 100), ("read", 1)]:
        monkeypatch.setattr(checking, "_MOST_RECOLLECTED_RUNS", runs)
        watch(sqlite_api, None if baseline == "reference" else False, name, baseline=baseline)
        send(sqlite_api, table, name)
        reports.append([(check["columns"], check["findings"]) for check in sqlite_api.checks(name)])
    assert "DD" in statuses(sqlite_api, "kept")
    assert reports[0] == reports[1]


def test_a_rolling_baseline_decodes_each_stored_profile_once_however_long_it_is(sqlite_api, monkeypatch):
    watch(sqlite_api, False, baseline={"type": "rolling", "count": 35})
    send(sqlite_api, days(*range(35), count=20).select("at", "x"))
    read, stored_profile = [], recalling.stored_profile
    monkeypatch.setattr(recalling, "stored_profile", lambda *given: read.append(given[1]) or stored_profile(*given))
    send(sqlite_api, days(35, 36, 37, count=20).select("at", "x"))
    assert len(read) == len(set(read)) == 35


def test_the_scheduler_leaves_a_monitor_to_the_request_that_is_checking_it(sqlite_api, monkeypatch):
    api, runs, decide = sqlite_api, [], checking.decide
    monkeypatch.setattr(due_work, "_TURN", timedelta(milliseconds=50))
    watch(api, days(-2, -1), delay="0s")
    api.post_rows(as_json(days(0, 1)))

    def beside_the_scheduler(*given):
        runs.append(given)
        api.run_due()
        return decide(*given)

    monkeypatch.setattr(checking, "decide", beside_the_scheduler)
    api.ok("POST", "/v1/monitors/m/checks")
    assert (statuses(api), len(runs)) == ("..", 1)
    api.post_rows(as_json(days(2)))
    api.tick(seconds=1)
    assert statuses(api) == "..."


def test_a_run_costs_sqlite_no_more_steps_for_the_windows_that_wait_behind_it(sqlite_api):
    api = sqlite_api

    def steps(name, behind):
        watch(api, days(-2, -1), name)
        api.post_rows(as_json(days(0, 1)), name)
        # These are not due yet, so the turn ends before them.
        later = [api.now + index * DAY for index in range(behind)]
        alike = {"monitor_id": lookup.get_monitor(api.database, name).id, "rows": 1, "unfolded_batches": 1}
        with api.database.write() as session:
            waiting = [{"start": at, "end": at + DAY, "waiting_since": at, "last_arrival_at": at} for at in later]
            session.execute(insert(Window), [one | alike for one in waiting])
        taken = []
        with listening(api.database, "checkout", lambda own, *_: own.set_progress_handler(lambda: taken.append(1), 1)):
            api.tick(seconds=5)
        assert statuses(api, name) == ".."
        return len(taken)

    few = steps("few", 100)
    assert steps("many", 2000) < 1.2 * few


def test_sqlite_keeps_a_windows_profile_after_its_other_columns(sqlite_api):
    assert inspect(sqlite_api.database.engine).get_columns("windows")[-1]["name"] == "profile"


@pytest.mark.parametrize("lost", ["reference", "checks"])
def test_a_late_row_leaves_an_alert_that_rests_on_windows_whose_reference_or_checks_are_gone(sqlite_api, lost):
    api = sqlite_api
    watch(api, days(-2, -1, count=200), causes="none", retention={"scores": "10d", "profiles": "90d"})
    send(api, days(*range(40), count=200))
    if lost == "reference":
        api.ok("POST", "/v1/monitors/m/references", json={"since": day(20), "until": day(40), "columns": ["x"]})
    else:
        api.now += timedelta(days=11)
    send(api, days(40, 41, 42, count=lambda index: 110 if index == 42 else 200))
    if lost == "reference":
        api.ok("DELETE", "/v1/monitors/m/references/1")
    else:
        retention.sweep(api.database, api.settings, api.now)
    send(api, days(5, count=1, seed=1))
    assert [alert["state"] for alert in api.alerts(kind="drift") if alert["subject"] == "rows"] == ["firing"]


def test_a_label_for_an_expired_window_leaves_the_checks_of_a_rolling_baseline_as_they_were(sqlite_api):
    api = sqlite_api
    api.now = MONDAY
    watch(api, False, model=BINARY, baseline={"type": "rolling", "count": 3}, retention={"profiles": "5d"})
    for index in range(12):
        api.post_rows(as_json(binary(200, index).drop("truth").with_columns(at=pl.lit(day(index)))))
        api.tick(days=1, seconds=5)
    api.tick(hours=1)
    retention.sweep(api.database, api.settings, api.now)
    before = [(check["status"], check["rows"]) for check in api.checks()]
    api.ok("POST", "/v1/monitors/m/labels", json=as_json(binary(200, 1).head(1).select("id", "truth")))
    api.tick(hours=1)
    assert [(check["status"], check["rows"]) for check in api.checks()] == before
    assert before[-1] == ("ok", {"reference": 600, "current": 200})


def history(api):
    shown = "id", "column", "subject", "state", "started_at", "since", "resolved_at", "resolution", "message"
    return [[alert[name] for name in shown] for alert in api.alerts(kind="drift")]


def eventful(api, lost):
    """`x` drifts on days 8 and 9, day 14 is missing, and `x` drifts again from day 20 on. Then something is `lost`."""
    watch(api, causes="none", retention={"scores": "10d", "profiles": "90d"})
    send(api, days(*range(8), *range(10, 14), *range(15, 20)).vstack(days(8, 9, 20, 21, 22, shift=2)))
    if lost == "reference":
        api.ok("POST", "/v1/monitors/m/references", json={"since": day(0), "until": day(8), "columns": ["y"]})
        send(api, days(23, shift=2))
        api.ok("DELETE", "/v1/monitors/m/references/1")
    else:
        api.now += timedelta(days=11)
        send(api, days(23, shift=2))
        retention.sweep(api.database, api.settings, api.now)


@pytest.mark.parametrize("late_day", [3, 8, 15, 20])
@pytest.mark.parametrize("lost", ["reference", "checks"])
def test_a_late_row_leaves_the_alerts_of_windows_that_cannot_be_judged_again(sqlite_api, lost, late_day):
    api = sqlite_api
    eventful(api, lost)
    before, checked = history(api), {check["window_start"] for check in api.checks()}
    assert spans(api) == [("x", day(8), day(11)), ("rows", day(14), day(16)), ("x", day(20), None)]
    send(api, days(late_day, count=1, seed=1))
    assert [one[:-1] for one in history(api)] == [one[:-1] for one in before]
    assert checked <= {check["window_start"] for check in api.checks()}


@pytest.mark.parametrize(
    ("corrected", "shift", "expected"),
    [(7, 2, [(7, 11)]), (8, 0, [(9, 11)]), (21, 2, [(8, 11)])],
)
def test_a_correction_joins_on_to_the_alerts_of_windows_whose_checks_are_gone(sqlite_api, corrected, shift, expected):
    api = sqlite_api
    eventful(api, "checks")
    send(api, days(corrected, shift=shift, seed=2), replace=True)
    assert spans(api, column="x") == [*(("x", day(first), day(last)) for first, last in expected), ("x", day(20), None)]
