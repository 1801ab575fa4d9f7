"""Which messages are sent, when, and how often."""

from datetime import datetime, timedelta
from itertools import pairwise

import pytest

from driftgauge.monitoring.alerts import reconciling
from driftgauge.monitoring.notify import deliveries
from driftgauge.monitoring.notify.outbox import news
from driftgauge.monitoring.upkeep import due_work
from support.receivers import Receiver
from support.service import HOURLY, hour, refusal, rows

FIRED, RESOLVED = [("x", "fired")], [("x", "resolved")]


@pytest.fixture
def wired(api, receiver):
    api.ok("PUT", "/v1/channels/c", json=receiver.channel())
    api.watch(**HOURLY, channels=["c"], resolve_after=1, critical_threshold=0.6, stale_after="30d")
    return api


def states(api, **filters):
    return [delivery["state"] for delivery in api.items("/v1/deliveries", **filters)]


def silence(api, **fields):
    return api.ok("POST", "/v1/silences", json={"monitor": "m", "comment": "Known.", **fields})


@pytest.mark.parametrize(
    ("state", "severity", "told", "least", "change"),
    [
        ("pending", "critical", None, "warning", None),
        ("resolved", "warning", None, "warning", None),
        ("firing", "warning", None, "warning", "fired"),
        ("firing", "warning", None, "critical", None),
        ("firing", "critical", None, "critical", "fired"),
        ("firing", "critical", "warning", "warning", "escalated"),
        ("firing", "warning", "critical", "warning", None),
        ("firing", "critical", "critical", "warning", None),
        ("resolved", "warning", "critical", "critical", "resolved"),
    ],
)
def test_what_is_news(state, severity, told, least, change):
    assert news(state, severity, told, least) == change


def test_each_channel_hears_once_of_what_it_asked_for(wired, receiver):
    with Receiver() as pager:
        wired.ok("PUT", "/v1/channels/pager", json=pager.channel(min_severity="critical"))
        wired.watch(**HOURLY, channels=["c", "pager"], resolve_after=1, critical_threshold=0.6)
        wired.live(".dd.dDdDd.")
    assert receiver.news() == [FIRED, RESOLVED, FIRED, [("x", "escalated")], RESOLVED]
    assert pager.news() == [FIRED, RESOLVED]
    assert "Back to normal. It was: Values are higher" in pager.messages()[1]["data"]["text"]


def test_alerts_that_no_check_raises_are_announced_too(wired, receiver):
    wired.live("D")
    wired.ok("PUT", "/v1/monitors/m/reference", json=rows(hour(-100), count=2000, shift=3))
    wired.tick(days=31)
    wired.live("D")
    assert receiver.news() == [FIRED, RESOLVED, [(None, "fired")], [(None, "resolved")]]
    assert "The reference was replaced" in receiver.messages()[1]["data"]["text"]
    assert "No samples have arrived since" in receiver.messages()[2]["data"]["text"]


def test_a_channel_that_is_added_hears_of_what_already_fires(wired, receiver):
    wired.watch(**HOURLY, reference=False)
    wired.live("D")
    for fire_after in (1, 2):
        wired.watch(**HOURLY, reference=False, channels=["c"], fire_after=fire_after)
        wired.tick()
    assert receiver.news() == [FIRED]


@pytest.mark.parametrize("asked", [False, True])
def test_a_backlog_is_one_summary_however_slowly_it_is_checked(wired, receiver, monkeypatch, asked):
    for index, window in enumerate("D.D.D"):
        wired.post_rows(rows(hour(index), shift=3 * (window == "D"), seed=index))
    step = reconciling.step_alerts

    def slowly(*arguments):
        step(*arguments)
        wired.now += timedelta(seconds=30)
        assert deliveries.due_channel(wired.database, wired.now) is None

    monkeypatch.setattr(reconciling, "step_alerts", slowly)
    if asked:
        wired.ok("POST", "/v1/monitors/m/checks")
    wired.tick(seconds=5)
    wired.tick(seconds=5)
    assert receiver.news() == [[("x", "fired"), ("x", "fired_and_resolved"), ("x", "fired_and_resolved")]]
    (summary,) = receiver.messages()
    assert summary["type"] == "alerts.summary"
    assert summary["data"]["title"] == "[critical] m: 1 firing, 2 fired and resolved (summary of past windows)"


def test_history_sent_a_window_at_a_time_is_one_summary(wired, receiver):
    for index, window in enumerate("D..D."):
        wired.post_rows(rows(hour(index), shift=3 * (window == "D"), seed=index))
        wired.ok("POST", "/v1/monitors/m/checks")
        wired.tick(seconds=3)
    wired.tick(seconds=2)
    assert receiver.news() == [[("x", "fired_and_resolved")] * 2]


def test_scores_alert_and_delivery_commit_together_or_not_at_all(wired, receiver, monkeypatch):
    step = reconciling.step_alerts

    def then_die(*arguments):
        step(*arguments)
        raise SystemExit

    monkeypatch.setattr(reconciling, "step_alerts", then_die)
    with pytest.raises(SystemExit):
        wired.live("D")
    assert wired.checks() == wired.items("/v1/monitors/m/scores") == wired.alerts() == states(wired) == []
    monkeypatch.undo()
    wired.now += due_work.CLAIM_LASTS
    wired.run_due()
    assert (len(wired.checks()), len(wired.alerts()), states(wired), receiver.calls) == (1, 1, ["pending"], [])


def test_retries_back_off_from_five_seconds_for_over_a_day_and_then_fail_visibly(sqlite_api, receiver):
    api, receiver.usual = sqlite_api, 503
    api.ok("PUT", "/v1/channels/c", json=receiver.channel())
    api.watch(**HOURLY, channels=["c"], stale_after="30d")
    api.live("D")
    times = [api.now]
    while due := api.items("/v1/deliveries")[0]["next_attempt_at"]:
        api.now = datetime.fromisoformat(due) - timedelta(seconds=1)
        assert deliveries.due_channel(api.database, api.now) is None
        api.tick(seconds=1)
        times.append(api.now)
    assert [(b - a).seconds for a, b in pairwise(times)][:9] == [5, 10, 20, 40, 80, 160, 320, 600, 600]
    assert times[-1] - times[0] > timedelta(days=1)
    assert len(receiver.calls) == len(times)
    assert len({(call.id, call.body) for call in receiver.calls}) == 1
    (failed,) = api.items("/v1/deliveries", state="failed")
    assert (failed["id"], failed["detail"]) == (
        receiver.calls[0].id,
        "Given up after 160 attempts. The receiver answered 503.",
    )


def test_a_failing_message_holds_back_only_later_ones_of_its_monitor(wired, receiver):
    wired.watch("other", **HOURLY, channels=["c"])
    receiver.usual = lambda: 500 if len(receiver.calls) in (0, 1) else 200
    wired.live("D.")
    assert states(wired) == ["pending", "pending"]
    wired.ok("PUT", "/v1/monitors/other", json={**HOURLY, "channels": ["c"], "stale_after": "1s"})
    wired.tick()
    assert states(wired, monitor="other") == ["delivered"]
    wired.tick(seconds=10)
    assert receiver.news() == [[(None, "fired")], FIRED, RESOLVED]


def test_a_receiver_can_ask_for_a_longer_wait(wired, receiver):
    receiver.answers.append(429)
    receiver.reply_headers = {"Retry-After": "120"}
    wired.live("D")
    wired.tick(seconds=119)
    assert receiver.news() == []
    wired.tick(seconds=1)
    assert receiver.news() == [FIRED]


def test_mending_a_channel_sends_what_was_waiting_at_once(wired, receiver):
    receiver.usual = 302
    wired.live("D")
    with Receiver() as moved:
        wired.ok("PUT", "/v1/channels/c", json=moved.channel())
        wired.tick()
    assert (moved.news(), moved.calls[0].id) == ([FIRED], receiver.calls[0].id)


def test_a_permanent_refusal_is_final_and_visible_and_blocks_nothing(wired, receiver):
    receiver.answers.append(410)
    wired.live("D")
    assert "answered 410" in wired.ok("GET", "/v1/channels/c")["last_result"]["detail"]
    wired.live(".")
    assert [call.answer for call in receiver.calls] == [410, 200]
    assert states(wired, channel="c") == ["failed", "delivered"]


def test_what_a_dead_process_had_leased_is_sent_once_the_lease_ends(wired, receiver):
    receiver.answers.append(500)
    wired.live("D")
    wired.now += timedelta(seconds=5)
    channel_id = deliveries.due_channel(wired.database, wired.now)
    assert deliveries.lease(wired.database, channel_id, wired.settings, lambda: wired.now)
    wired.tick(seconds=14)
    assert receiver.news() == []
    wired.tick(seconds=1)
    assert receiver.news() == [FIRED]


def test_an_acknowledgement_stops_that_alerts_messages_and_is_kept_in_its_history(wired, receiver):
    wired.live("D")
    path = f"/v1/alerts/{wired.alerts()[0]['id']}/ack"
    acknowledged = wired.ok("POST", path, json={"comment": "On it."}, headers=wired.key("admin", ["m"]))
    assert [acknowledged[name] for name in ("state", "acknowledged_by", "comment")] == ["firing", "admin-key", "On it."]
    assert wired.ok("POST", path) == acknowledged
    wired.live("d.d.")
    assert receiver.news() == [FIRED, FIRED, RESOLVED]
    first, second = wired.alerts()
    assert [reason for _, reason in wired.events(first)] == ["drifted", "acknowledged", "severity_changed", "cleared"]
    refusal(wired.post(f"/v1/alerts/{second['id']}/ack"), 409)


def test_taking_an_acknowledgement_back_sends_what_was_missed(wired, receiver):
    wired.live("d")
    path = f"/v1/alerts/{wired.alerts()[0]['id']}/ack"
    wired.ok("POST", path)
    wired.live("D")
    wired.ok("DELETE", path)
    wired.tick()
    assert receiver.news() == [FIRED, [("x", "escalated")]]


def test_a_silence_covers_its_column_and_what_still_fires_at_its_end_is_announced(wired, receiver):
    made = silence(wired, column="x", duration="5h")
    wired.live("D.D")
    wired.live("D", paid_by=["gift"] * 200)
    assert receiver.news() == [[("paid_by", "fired")]]
    assert [alert["state"] for alert in wired.alerts(column="x")] == ["resolved", "firing"]
    assert wired.items("/v1/silences", active=True) == [made]
    wired.tick(hours=1)
    wired.tick(hours=1)
    assert receiver.news()[1:] == [FIRED]
    assert (wired.items("/v1/silences", active=True), wired.items("/v1/silences", monitor="m")) == ([], [made])


def test_a_resolution_that_a_silence_held_back_is_sent_when_the_last_silence_ends(wired, receiver):
    wired.live("D")
    silence(wired, duration="2h")
    longer = silence(wired, ends_at="2024-03-09T00:00:00")
    wired.live("...")
    assert receiver.news() == [FIRED]
    wired.ok("DELETE", f"/v1/silences/{longer['id']}")
    wired.tick()
    assert receiver.news() == [FIRED, RESOLVED]
    assert wired.ok("GET", f"/v1/silences/{longer['id']}")["ends_at"] == "2024-03-01T04:00:05Z"


def test_a_planned_silence_begins_at_its_start(wired, receiver):
    silence(wired, starts_at=hour(50), duration="1d")
    wired.live("D.")
    assert receiver.news() == [FIRED]


def test_a_silence_must_end_in_the_future(wired):
    for wrong in ({}, {"ends_at": hour(0)}, {"duration": "1h", "ends_at": hour(99)}, {"duration": "soon"}):
        refusal(wired.post("/v1/silences", json={"monitor": "m", **wrong}))
    refusal(wired.post("/v1/silences", json={"monitor": "absent", "duration": "1h"}), 404)
    assert wired.items("/v1/silences") == []


def drift(api, index, shift=3, seed=0):
    api.post_rows(rows(hour(index), shift=shift, seed=index + seed))
    api.tick(seconds=30)
    api.tick(seconds=30)


def test_a_mended_channel_hears_of_the_alert_whose_message_it_refused(wired, receiver):
    receiver.answers.append(410)
    drift(wired, 47)
    drift(wired, 47, seed=1)
    assert states(wired) == ["failed"]
    wired.ok("PUT", "/v1/channels/c", json=receiver.channel())
    wired.tick(seconds=30)
    assert (states(wired), receiver.news()[-1]) == (["failed", "delivered"], FIRED)


def test_a_channel_that_starts_to_take_warnings_hears_of_those_that_fire(wired, receiver):
    wired.ok("PUT", "/v1/channels/c", json=receiver.channel(min_severity="critical"))
    drift(wired, 47, shift=0.8)
    assert receiver.news() == []
    wired.ok("PUT", "/v1/channels/c", json=receiver.channel())
    wired.tick(seconds=30)
    assert receiver.news() == [FIRED]


def test_erasing_a_firing_alerts_window_resolves_it_for_those_who_heard(wired, receiver):
    drift(wired, 47)
    wired.ok("DELETE", "/v1/monitors/m/samples", params={"since": hour(47)})
    wired.tick(seconds=30)
    assert receiver.news() == [FIRED, RESOLVED]
    assert "median" not in wired.get(f"/v1/alerts/{wired.alerts()[0]['id']}").text + receiver.calls[-1].body.decode()


def test_a_silence_names_a_column_that_the_monitor_has(wired):
    assert silence(wired, column=" X", duration="1h")["column"] == "x"
    assert (
        refusal(wired.post("/v1/silences", json={"monitor": "m", "column": "y", "duration": "1h"}))["field"] == "column"
    )
