"""Messages that were not taken the first time."""

import pytest

from driftgauge.monitoring.notify import deliveries
from support.service import HOURLY, refusal

FIRED, RESOLVED = [("x", "fired")], [("x", "resolved")]


def wire(api, channel):
    api.ok("PUT", "/v1/channels/c", json=channel)
    api.watch(**HOURLY, channels=["c"], resolve_after=1, stale_after="30d")


def retry_path(api, index):
    return f"/v1/deliveries/{api.items('/v1/deliveries')[index]['id']}/retry"


def states(api):
    return [delivery["state"] for delivery in api.items("/v1/deliveries")]


@pytest.mark.parametrize("status", [400, 401, 403, 404, 422])
def test_a_refusal_during_a_deploy_is_retried(sqlite_api, receiver, status):
    wire(sqlite_api, receiver.channel())
    receiver.answers.extend([200, status])
    sqlite_api.live("D.")
    sqlite_api.tick(seconds=5)
    assert receiver.news() == [FIRED, RESOLVED]


def test_a_failed_message_is_sent_again_under_its_id_and_only_once(api, receiver):
    wire(api, receiver.channel())
    receiver.answers.extend([200, 410])
    api.live("D.")
    path = retry_path(api, 1)
    refusal(api.post(path, headers=api.key("write")), 403)
    again = api.ok("POST", path)
    assert (again["state"], again["finished_at"], again["channel"]) == ("pending", None, "c")
    api.tick()
    assert receiver.news() == [FIRED, RESOLVED]
    assert receiver.calls[1].id == receiver.calls[2].id
    refusal(api.post(path), 409)
    refusal(api.post("/v1/deliveries/msg_0/retry"), 404)


def test_a_message_that_was_given_up_gets_as_many_attempts_again(sqlite_api, receiver, monkeypatch):
    api, receiver.usual = sqlite_api, 503
    monkeypatch.setattr(deliveries, "MOST_ATTEMPTS", 3)
    wire(api, receiver.channel())
    api.live("D")
    for calls in (3, 6):
        for _ in range(5):
            api.tick(minutes=10)
        assert (states(api), len(receiver.calls)) == (["failed"], calls)
        api.ok("POST", retry_path(api, 0))


def test_a_firing_is_not_sent_again_after_its_resolution(api, receiver):
    wire(api, receiver.channel())
    receiver.answers.append(410)
    api.live("D.")
    api.ok("POST", retry_path(api, 0))
    api.tick()
    assert (receiver.news(), states(api)) == ([RESOLVED], ["cancelled", "delivered"])
