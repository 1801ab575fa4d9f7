"""Single rows share a commit, and each request still gets its own answer."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import func, select
from sqlalchemy.exc import OperationalError

from driftgauge.monitoring.ingest import group_commit, samples
from driftgauge.store.schema import Batch
from support.processes import wait_for
from support.service import HOURLY, hour


@pytest.fixture
def together(api, monkeypatch):
    """Sends records so that they form one group, behind a first row whose commit is held until they all wait."""
    api.watch(**HOURLY)
    store = samples.ingest_rows

    def post(record, key=None):
        return api.post("/v1/monitors/m/samples", json=record, headers={"Idempotency-Key": key} if key else {})

    def send(records, keys=None, then=store):
        holding = threading.Event()

        def held(*arguments):
            monkeypatch.setattr(samples, "ingest_rows", then)
            holding.set()
            wait_for(
                lambda: any(
                    is_open and len(g.rows) == len(records) for g, is_open in list(group_commit._newest.values())
                )
            )
            return store(*arguments)

        monkeypatch.setattr(samples, "ingest_rows", held)
        with ThreadPoolExecutor(len(records) + 1) as threads:
            first = threads.submit(post, {"at": hour(0), "x": 0.0}, "first")
            assert holding.wait(60)
            replies = list(threads.map(post, records, keys or [None] * len(records)))
        assert first.result().is_success
        return replies

    return send


def received(api):
    return api.ok("GET", "/v1/monitors/m")["rows_received"]


def test_waiting_rows_are_stored_as_one_batch_and_their_keys_count_once(api, together):
    records = [{"at": hour(index % 2), "x": index} for index in range(10)]
    replies = together(records, [f"key-{index}" for index in range(10)])
    assert [reply.json() for reply in replies] == [{"rows": 1, "windows": 1, "duplicate": False}] * 10
    with api.database.read() as session:
        assert session.scalar(select(func.count(Batch.id))) == 1 + 2
    again = api.ok("POST", "/v1/monitors/m/samples", json=records[3], headers={"Idempotency-Key": "key-3"})
    assert (again["duplicate"], received(api)) == (True, 11)
    api.tick(seconds=5)
    assert [check["columns"][0]["current"]["mean"] for check in api.checks()] == [pytest.approx(20 / 6), 5]


def test_a_bad_row_is_refused_alone(api, together):
    replies = together([{"at": hour(0), "x": 1}, {"at": "soon", "x": 2}, {"at": hour(0), "x": 3}])
    assert [reply.status_code for reply in replies] == [200, 422, 200]
    assert (replies[1].json()["row"], received(api)) == (1, 3)


@pytest.mark.parametrize(("keys", "stored"), [(["same", "same", None], 3), (["first", "other", None], 3)])
def test_a_repeated_key_in_a_group_counts_once(api, together, keys, stored):
    replies = together([{"at": hour(0), "x": 0.0}] * 3, keys)
    assert (sorted(reply.json()["duplicate"] for reply in replies), received(api)) == ([False, False, True], stored)


def test_when_a_groups_commit_is_in_doubt_all_are_told_and_none_is_stored_again(api, together):
    store = samples.ingest_rows

    def reply_lost(*arguments):
        store(*arguments)
        raise OperationalError("COMMIT", None, ConnectionError())

    replies = together([{"at": hour(0), "x": 1}] * 3, then=reply_lost)
    assert ([reply.status_code for reply in replies], received(api)) == ([503] * 3, 4)


def test_a_cancelled_request_leaves_the_others_of_its_group_waiting():
    async def cancel_one():
        group = group_commit._Group()
        cancelled, other = asyncio.create_task(group.wait()), asyncio.create_task(group.wait())
        await asyncio.sleep(0)
        cancelled.cancel()
        await asyncio.wait([cancelled])
        assert not other.done()
        group.finished.set_result(None)
        await other

    asyncio.run(cancel_one())
