"""Checks and alerts follow from the windows in their order, and not from the order of arrival."""

import random
from itertools import pairwise

import polars as pl
import pytest

from driftgauge.monitoring.checks import passes
from support.days import DAILY, as_json, connect, day, days, send, spans, statuses, told, watch
from support.service import Api, refusal


def test_history_behind_a_newer_row_raises_its_alerts(api, receiver):
    watch(api, **connect(api, receiver))
    send(api, days(5, count=1))
    send(api, days(*range(5), shift=5))
    assert spans(api, column="x") == [("x", day(0), None)]
    assert ("x", "fired") in told(api, receiver)


def test_two_files_in_swapped_order(api):
    watch(api)
    send(api, days(1))
    send(api, days(0, shift=5))
    assert spans(api) == [("x", day(0), None)]
    send(api, days(2))
    assert spans(api) == [("x", day(0), day(2))]


def test_people_hear_nothing_when_an_alert_only_turns_out_older_and_its_acknowledgement_stays(api, receiver):
    watch(api, **connect(api, receiver))
    send(api, days(2, 3, shift=5))
    (alert,) = api.alerts()
    api.ok("POST", f"/v1/alerts/{alert['id']}/ack", json={"comment": "On it."})
    send(api, days(0, 1, shift=5))
    (again,) = api.alerts()
    assert (again["id"], again["started_at"], again["comment"]) == (alert["id"], day(0), "On it.")
    assert api.events(again) == [("firing", "drifted"), ("firing", "acknowledged")]
    assert told(api, receiver) == [("x", "fired")]


def test_a_correction_splits_an_alert_and_joins_it_again_while_it_goes_on_firing(api, receiver):
    watch(api, resolve_after=1, **connect(api, receiver))
    send(api, days(0, 1, 2, shift=5))
    (alert,) = api.alerts()
    send(api, days(1), replace="true")
    assert spans(api) == [("x", day(0), day(1)), ("x", day(2), None)]
    send(api, days(1, shift=5), replace="true")
    assert spans(api) == [("x", day(0), None)]
    assert [one["id"] for one in api.alerts(state="firing")] == [alert["id"]]
    assert told(api, receiver) == [("x", "fired")]


def test_late_rows_do_not_revive_an_alert_that_a_new_reference_resolved(api):
    watch(api)
    send(api, days(1, 2, shift=5))
    api.ok("PUT", "/v1/monitors/m/reference", json=as_json(days(*range(-20, 0), shift=5)))
    send(api, days(1, count=30, shift=5, seed=1))
    assert [(alert["state"], alert["resolution"]) for alert in api.alerts()] == [("resolved", "reference_changed")]


def test_steady_late_rows_do_not_keep_new_windows_waiting(api, monkeypatch):
    monkeypatch.setattr(passes, "_LONGEST_RUN", 2)
    watch(api, delay="0s")
    send(api, days(*range(6)))
    api.post_rows(as_json(days(6, shift=5)))
    next_run = passes.next_run

    def with_a_straggler(*arguments):
        if not spans(api):
            api.post_rows(as_json(days(0, count=1)))
        assert api.ok("GET", "/v1/monitors/m")["rows_received"] < 3520
        return next_run(*arguments)

    monkeypatch.setattr(passes, "next_run", with_a_straggler)
    api.tick()
    assert spans(api) == [("x", day(6), None)]


def test_rescoring_judges_stored_windows_under_todays_options_and_reference(api):
    watch(api)
    send(api, pl.concat([days(0), days(1, 2, shift=0.6), days(3, 4)]))
    first = [check["id"] for check in api.checks()]
    assert (statuses(api), spans(api)) == (".DD..", [("x", day(1), day(4))])
    refusal(api.post("/v1/monitors/m/checks?rescore=true", headers=api.key("write")), 403)

    api.ok("PUT", "/v1/monitors/m", json=DAILY | {"threshold": 0.9})
    assert len(api.ok("POST", "/v1/monitors/m/checks?rescore=true")["items"]) == 5
    assert (statuses(api), spans(api)) == (".....", [])

    watch(api, days(*range(-20, 0), shift=0.6))
    api.ok("POST", "/v1/monitors/m/checks", params={"rescore": "true", "since": day(1)})
    assert (statuses(api), spans(api)) == ("...DD", [("x", day(3), None)])
    assert [(check["id"], check["reference_version"]) for check in api.checks()] == list(
        zip(first, [1, 2, 2, 2, 2], strict=True)
    )


def test_late_rows_leave_later_checks_the_options_that_they_had(api):
    watch(api, baseline={"type": "rolling", "count": 2})
    send(api, pl.concat([days(0, 1, 2), days(3, shift=5)]))
    api.ok("PUT", "/v1/monitors/m", json=DAILY | {"baseline": {"type": "rolling", "count": 2}, "threshold": 5})
    send(api, days(1, count=10, seed=1))
    assert (statuses(api), api.checks()[-1]["rows"]["reference"]) == ("??.D", 1010)


def history(chance):
    """Three weeks, with a shift, a loss of values, a missing day and a thin one at random places."""
    shifted, emptied, missing, thin = chance.sample(range(8, 19), 4)
    frames = []
    for index in range(21):
        frame = days(index, count=40 if index == thin else 150, shift=3 * (shifted <= index < shifted + 3))
        if emptied <= index < emptied + 2:
            frame = frame.with_columns(pl.when(pl.int_range(pl.len()) % 3 > 0).then("x"))
        frames += [frame] * (index != missing)
    return pl.concat(frames)


def outcome(api, name):
    checks = [
        (check["window_start"], check["status"], check["rows"], [finding["message"] for finding in check["findings"]])
        for check in api.checks(name)
    ]
    scores = api.items(f"/v1/monitors/{name}/scores")
    fields = "column", "subject", "state", "started_at", "fired_at", "resolved_at", "first_message", "message"
    alerts = [one for one in api.alerts(monitor=name, kind="drift") if one["resolution"] != "rescored"]
    return (
        checks,
        sorted((one["window_start"], one["column"], one["status"], round(one["score"] or 0, 9)) for one in scores),
        sorted([str(alert[field]) for field in fields] for alert in alerts),
    )


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "options",
    [{"fire_after": 2}, {"baseline": {"type": "rolling", "count": 4}, "resolve_after": 1}],
    ids=["reference", "rolling"],
)
def test_any_order_of_arrival_ends_as_the_history_sent_once_in_order(
    database_url, tmp_path, monkeypatch, options, seed, long
):
    monkeypatch.setattr(passes, "_LONGEST_RUN", 5)
    for number in range(seed, 30 if long else 3, 3):
        chance, api = random.Random(number), Api(database_url, tmp_path)
        table, names = history(chance), [f"{name}-{number}" for name in ("in-order", "jumbled")]
        for name in names:
            watch(api, "baseline" not in options and days(*range(-14, 0), count=150), name, **options)
        send(api, table, names[0])

        cuts = [0, *sorted(chance.sample(range(1, len(table)), chance.randint(4, 12))), len(table)]
        batches = [(str(start), table[start:end]) for start, end in pairwise(cuts)]
        batches += chance.sample(batches, 3)
        chance.shuffle(batches)
        for key, batch in batches:
            api.ok("POST", f"/v1/monitors/{names[1]}/samples", json=as_json(batch), headers={"Idempotency-Key": key})
            act = chance.choice(["wait", "tick", "tick", "ask", "restart"])
            if act == "ask":
                api.ok("POST", f"/v1/monitors/{names[1]}/checks")
            elif act == "tick":
                api.tick(seconds=5)
            elif act == "restart":
                api = restarted_in_mid_pass(api, database_url, tmp_path, monkeypatch)
        api.tick(seconds=20)

        expected = outcome(api, names[0])
        assert outcome(api, names[1]) == expected
        assert len(expected[2]) >= 2
        api.database.close()


def restarted_in_mid_pass(api, url, folder, monkeypatch):
    """The process dies after it has stored one run of windows."""
    runs, next_run = [], passes.next_run

    def once(*arguments):
        runs.append(arguments)
        if len(runs) > 1:
            raise SystemExit
        return next_run(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(passes, "next_run", once)
        try:
            api.tick(seconds=20)
        except SystemExit:
            api.database.close()
    started = Api(url, folder)
    started.now = api.now
    return started
