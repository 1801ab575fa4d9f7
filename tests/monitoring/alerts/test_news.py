"""An open alert hides nothing that comes after it."""

import numpy as np
import polars as pl
import pytest

from support.days import connect, day, days, send, spans, statuses, told, watch

SOME_NULL = pl.when(pl.int_range(pl.len()) % 20 >= 3).then("x")


@pytest.mark.parametrize(
    ("fault", "words"), [(SOME_NULL, "Nulls rose"), (pl.col("x") * 100, "")], ids=["nulls", "larger"]
)
def test_a_new_fault_on_a_firing_column_is_news_even_once_acknowledged(api, receiver, fault, words):
    watch(api, **connect(api, receiver))
    send(api, days(0, shift=5))
    (alert,) = api.alerts()
    api.ok("POST", f"/v1/alerts/{alert['id']}/ack", json={"comment": "Known."})
    send(api, days(1, 2, shift=5))
    assert told(api, receiver) == [("x", "fired")]

    send(api, days(3, 4, shift=5).with_columns(fault))
    assert told(api, receiver) == [("x", "fired"), ("x", "worsened")]
    found = api.ok("GET", f"/v1/alerts/{alert['id']}")
    assert api.events(alert) == [("firing", "drifted"), ("firing", "acknowledged"), ("firing", "worsened")]
    assert (found["events"][1]["comment"], found["acknowledged_at"]) == ("Known.", None)
    assert found["events"][2]["window_start"] == day(3)
    assert words in receiver.messages()[-1]["data"]["text"]


def test_late_rows_that_worsen_a_past_window_are_news_once(api, receiver):
    watch(api, **connect(api, receiver))
    send(api, days(0, 1, 2, shift=5))
    told(api, receiver)
    send(api, days(1, shift=5).with_columns(SOME_NULL), replace="true")
    send(api, days(0, count=5, shift=5, seed=1))
    assert told(api, receiver) == [("x", "fired"), ("x", "worsened")]


def test_an_alert_keeps_its_first_finding_and_its_latest_each_with_its_date(api):
    watch(api)
    send(api, pl.concat([days(0, shift=1), days(1, shift=2)]))
    (alert,), said = api.alerts(), [check["columns"][0]["findings"][0]["message"] + "." for check in api.checks()]
    assert [(alert["started_at"], alert["first_message"]), (alert["message_window"], alert["message"])] == [
        (day(0), said[0]),
        (day(1), said[1]),
    ]
    assert said[0] != said[1]


def test_every_acknowledgement_and_its_taking_back_is_an_event_with_who_and_why(api):
    watch(api)
    send(api, days(0, shift=5))
    path, other = f"/v1/alerts/{api.alerts()[0]['id']}", api.key("admin")
    api.ok("POST", f"{path}/ack", json={"comment": "Mine."})
    for _ in range(2):
        api.ok("POST", f"{path}/ack", json={"comment": "Upstream knows."}, headers=other)
    api.ok("DELETE", f"{path}/ack", params={"comment": "Not fixed."}, headers=other)
    assert [(event["reason"], event["by"], event["comment"]) for event in api.ok("GET", path)["events"][1:]] == [
        ("acknowledged", "admin", "Mine."),
        ("acknowledged", "admin-key", "Upstream knows."),
        ("unacknowledged", "admin-key", "Not fixed."),
    ]


def test_a_row_count_alert_resolves_though_the_joint_score_cannot_be_had(api):
    def apart(table):
        return table.with_columns(
            pl.when(pl.int_range(pl.len()) % 2 == side).then(name) for side, name in enumerate("xy")
        )

    watch(api, apart(days(*range(-20, 0))), joint="kl_gaussian")
    send(api, apart(days(*range(4), count=lambda index: 100 if index == 1 else 500)))
    assert (statuses(api), spans(api)) == (".D..", [("rows", day(1), day(3))])
    assert [one["column"] for one in api.ok("GET", "/v1/monitors/m")["unwatched"]] == [None]


def test_the_row_count_and_the_joint_score_have_an_alert_each(api):
    watch(api, joint="kl_gaussian", resolve_after=1)
    send(api, pl.concat([days(0, count=100, shift=3), days(1, shift=3)]))
    assert sorted(spans(api)) == [("joint", day(0), None), ("rows", day(0), day(1)), ("x", day(0), None)]


@pytest.mark.parametrize(("alert", "expected"), [(True, ["segment_mix", "shop"]), (False, [])])
def test_a_change_of_mix_is_muted_with_its_segment_column(api, alert, expected):
    watch(api, segment_by=["shop"], columns={"shop": {"alert": alert}})
    shops = np.random.default_rng(0).choice(["a", "b", "c"], 500, p=[0.7, 0.15, 0.15])
    send(api, days(0).with_columns(shop=shops))
    assert [finding["kind"] for finding in api.checks()[0]["findings"]] == ["segment_mix"]
    assert sorted(subject for subject, _, _ in spans(api)) == expected


def test_rows_that_come_twice_have_an_alert_of_their_own(api):
    watch(api, resolve_after=1)
    send(api, pl.concat([days(0, count=250), days(0, count=250), days(1)]))
    assert spans(api) == [("duplicates", day(0), day(1))]


def test_late_rows_that_worsen_what_is_over_wake_nobody(api, receiver):
    watch(api, **connect(api, receiver))
    send(api, pl.concat([days(0, 1, shift=5), days(2, 3)]))
    told(api, receiver)
    send(api, days(1, shift=5).with_columns(SOME_NULL), replace="true")
    assert told(api, receiver) == [("x", "fired_and_resolved")]
    assert "Nulls rose" in api.alerts()[0]["message"]


def labelled(table, **shares):
    names = [name for name, share in shares.items() for _ in range(share)]
    return table.with_columns(shop=pl.Series([*names, *table["shop"][len(names) :]]))


@pytest.mark.parametrize(
    ("first", "second", "column"),
    [
        (days(0, shift=1), days(1, shift=-1), "x"),
        (days(0).with_columns(pl.col("y") * 100), days(1).with_columns(pl.col("y") / 100), "y"),
        (labelled(days(0), gift=50), labelled(days(1), gift=50, ERROR=55), "shop"),
    ],
    ids=["other way", "other unit", "another label"],
)
def test_a_second_fault_of_the_same_kind_is_news(api, receiver, first, second, column):
    watch(api, **connect(api, receiver))
    send(api, first)
    told(api, receiver)
    send(api, second)
    assert told(api, receiver) == [(column, "fired"), (column, "worsened")]


def test_an_incident_in_a_backlog_does_not_pass_for_the_one_that_was_firing(api, receiver):
    watch(api, **connect(api, receiver))
    send(api, days(0, 1, shift=2))
    told(api, receiver)
    api.ok("POST", f"/v1/alerts/{api.alerts()[0]['id']}/ack", json={"comment": "Known."})
    send(api, pl.concat([days(2, 3, 4, 5), days(6, shift=2)]))
    assert [(one["started_at"], one["state"], one["comment"]) for one in api.alerts()] == [
        (day(0), "resolved", "Known."),
        (day(6), "firing", None),
    ]
    assert told(api, receiver) == [("x", "fired"), ("x", "fired")]
