"""The client, against a real server."""

import json
import re
import subprocess
import sys
from datetime import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import driftgauge
from driftgauge.client import ApiError, UnreachableError, packing
from driftgauge.errors import ConflictError, NotFoundError
from driftgauge.profiles import MAGIC
from support.postgres import free_port
from support.processes import wait_for
from support.service import HOURLY, KEY, hour, rows


def saved(table, path):
    frame = pl.DataFrame(table)
    frame.write_csv(path) if path.suffix == ".csv" else frame.write_parquet(path)
    return path


FORMS = {
    "pandas": lambda table, _: pd.DataFrame(table).astype({"paid_by": "category"}),
    "polars": lambda table, _: pl.DataFrame(table),
    "arrow": lambda table, _: pa.table(table),
    "records": lambda table, _: pl.DataFrame(table).to_dicts(),
    "csv": lambda table, folder: str(saved(table, folder / "rows.csv")),
    "parquet": lambda table, folder: saved(table, folder / "rows.parquet"),
    "profile": lambda table, _: driftgauge.profile(table, **HOURLY),
}


def test_every_operation_of_the_api_has_a_method(client, proxy, server, receiver, name):
    client.put_channel(name, **receiver.channel())
    assert client.test_channel(name).ok
    assert client.channel(name).last_result.ok
    assert name in [channel.name for channel in client.channels()]

    client.put_monitor(name, **HOURLY, delay="0s", fire_after=2)
    assert client.update_monitor(name, channels=[name], fire_after=None).options["fire_after"] == 1
    assert client.put_reference(name, rows(hour(0), count=1000)).rows == client.reference(name).rows == 1000
    assert client.send(name, rows(hour(1), shift=3)).windows == 1
    (check,) = client.check_now(name, since=hour(1))
    assert check.drifted
    assert client.check(check.id) == check == next(client.checks(name))
    assert [score.column for score in client.scores(name, status="drifted")] == ["x"]
    assert name in [monitor.name for monitor in client.monitors()]

    (alert,) = wait_for(lambda: list(client.alerts(name, state="firing")))
    (delivery,) = wait_for(lambda: list(client.deliveries(name, state="delivered")))
    assert delivery.channel == name
    with pytest.raises(ConflictError, match="was delivered"):
        client.retry_delivery(delivery.id)
    exported = pl.read_csv(client.export_scores(name, column="x", since=hour(1)))
    assert exported.select("column", "check_id").rows() == [("x", check.id)]
    assert pl.read_csv(client.export_alerts(name, state="firing"))["id"].to_list() == [alert.id]
    assert pl.read_csv(client.export_alerts(name, until=hour(1))).is_empty()
    with pytest.raises(driftgauge.errors.NotFoundError, match="no monitor"):
        client.export_scores("missing")
    assert client.acknowledge(alert.id, "Known.").comment == "Known."
    client.unacknowledge(alert.id)
    assert client.alert(alert.id).events[-1].reason == "unacknowledged"
    assert [client.incident(alert.incident)] == list(client.incidents(name, state="firing"))
    assert client.acknowledge_incident(alert.incident).acknowledged
    client.unacknowledge_incident(alert.incident)
    assert client.mark_expected(alert.incident, "A sale.").state == "resolved"
    client.unmark_expected(alert.incident)
    client.put_monitor(f"{name}-model", model={"prediction": "x", "target": "y", "id": "id"})
    assert client.send_labels(f"{name}-model", {"id": [1], "y": [2.5]}).waiting == 1
    assert list(client.quality(f"{name}-model")) == []
    silence = client.create_silence(name, column="x", duration="1h")
    assert [client.silence(silence.id)] == list(client.silences(name, active=True))
    client.end_silence(silence.id)
    assert not list(client.silences(name, active=True))

    assert client.accept_reference(name, since=datetime.fromisoformat(hour(1))).rows == 200
    assert client.restore_reference(name, 1, name="As it was").rows == 1000
    assert client.name_reference(name, 1, "First").name == "First"
    client.delete_reference(name, 1)
    assert [(one.version, one.name) for one in client.references(name)] == [(3, "As it was"), (2, None)]
    assert client.erase_samples(name, since=hour(1), until=hour(2)) == 1
    client.update_monitor(name, channels=None, source={"connection": "undeclared", "table": "orders"})
    assert not client.pull(name).ok
    step = client.start_pull(name).step
    assert client.send_pull_step(name, ticket=step.ticket).pull.ok
    client.delete_monitor(name)
    client.delete_channel(name)

    compared = client.compare(rows(), rows(seed=1), method="ks")
    assert next(client.checks(None)).id == compared.id
    client.delete_check(compared.id)
    assert client.divergence(p=np.array([1, 0]), q=[0, 1], base=2).js_divergence == pytest.approx(1)
    assert len(client.rank_models([2, 3, 3, 4], [{"family": "poisson"}, {"family": "uniform"}])) == 2
    assert "js" in [method.name for method in client.methods()]
    key = client.create_key(name, scope="write")
    assert key.key not in repr(key)
    assert client.update_key(key.id, scope="read").scope == "read"
    client.revoke_key(key.id)
    assert next(one for one in client.api_keys() if one.id == key.id).revoked_at

    called = "\n".join(f"{request.method} {request.path.partition('?')[0]}" for request in proxy.requests)
    paths = server.client.get("/openapi.json").json()["paths"]
    covered = [path for path in paths if path.startswith(("/v1", "/exports"))]
    operations = [f"{method.upper()} {path}" for path in covered for method in paths[path]]
    assert len(operations) > 30
    assert [one for one in operations if not re.search(f"(?m)^{re.sub('{.*?}', '[^/]+', one)}$", called)] == []


@pytest.mark.parametrize("form", FORMS)
def test_any_table_gives_the_report_that_compare_gives(client, name, form, tmp_path):
    reference, current = rows(hour(0), count=1000), rows(hour(1), shift=1, seed=1)
    client.put_monitor(name, **HOURLY)
    client.put_reference(name, FORMS[form](reference, tmp_path))
    client.send(name, FORMS[form](current, tmp_path))
    (check,) = client.check_now(name, since=hour(1))
    expected = driftgauge.compare(reference, current, **HOURLY)
    assert {one.column: one.score for one in check.columns} == {one.column: one.score for one in expected.columns}


def test_a_large_table_goes_as_one_profile_cut_and_typed_as_the_monitor_is(client, proxy, name, monkeypatch):
    client.put_monitor(name, **HOURLY, segment_by="paid_by")
    client.put_reference(name, rows(hour(0)) | {"zip": ["01", "20"] * 100})
    monkeypatch.setattr(packing, "MOST_SENT_CELLS", 1000)
    table = rows(count=600) | {"at": [hour(1), hour(2), hour(3)] * 200, "zip": [20, 30] * 300}
    assert client.send(name, table).model_dump() == {"rows": 600, "windows": 3, "duplicate": False}
    sent = driftgauge.Profile.from_bytes(proxy.writes[-1].body)
    assert (len(proxy.writes), sent.whole.columns["zip"].labels) == (3, {"20": 300, "30": 300})
    assert [len(check.segments) for check in client.check_now(name, since=hour(1))] == [3, 3, 3]
    assert client.compare(rows() | {"zip": ["01", "20"] * 100}, table).columns[2].current.count == 600
    assert MAGIC in proxy.writes[-1].body


@pytest.mark.parametrize("form", FORMS)
def test_values_of_an_ignored_column_never_leave(client, proxy, name, form, tmp_path):
    options = {"columns": {"email": {"ignore": True}}}
    table = FORMS[form](rows(hour(1)) | {"email": ["ann@example.com", None] * 100}, tmp_path)
    client.put_monitor(name, **HOURLY, **options)
    client.put_reference(name, table)
    client.send(name, table)
    client.compare(table, table, **HOURLY, **options)
    assert [request.path for request in proxy.writes if b"ann@" in request.body] == []
    assert all(b"card" in request.body for request in proxy.writes[1:])


def test_odd_names_and_empty_tables_arrive_as_they_are(client, name):
    table = {column: [1.5, 2.5] * 20 for column in ("*", "^a$", "", "a.b")}
    assert list(client.put_reference(name, table).column_types) == list(table)
    assert [client.send(name, empty).rows for empty in ([], pl.DataFrame(table).clear())] == [0, 0]


def test_keywords_say_how_a_file_is_read(client, name, tmp_path):
    (tmp_path / "rows.csv").write_text("x;y\n" + "1.234;a\n" * 30)
    client.put_reference(name, tmp_path / "rows.csv", decimal=",")
    client.send(name, tmp_path / "rows.csv", decimal=",")
    assert client.check_now(name)[0].columns[0].current.mean == 1234
    with pytest.raises(driftgauge.InputError, match="Set it on the monitor"):
        client.send(name, rows(), window="1d")


def test_a_batch_is_stored_once_through_outages_and_lost_replies(client, proxy, name):
    client.put_monitor(name)
    proxy.faults += [503, "lose the reply", 429, 502]
    assert client.send(name, rows()).duplicate
    assert (len(proxy.writes), len({request.key for request in proxy.writes[1:]})) == (6, 1)
    assert client.monitor(name).rows_received == 200


@pytest.mark.parametrize("most_cells", [10, 10**6])
def test_a_rerun_under_the_same_key_counts_once(client, name, monkeypatch, most_cells):
    monkeypatch.setattr(packing, "MOST_SENT_CELLS", most_cells)
    client.put_monitor(name)
    assert [client.send(name, rows(), idempotency_key="monday").duplicate for _ in range(2)] == [False, True]


def test_a_call_that_may_have_acted_is_not_repeated(client, proxy, name):
    proxy.faults += [429, "lose the reply"]
    with pytest.raises(UnreachableError, match="may have acted"):
        client.create_key(name)
    assert [key.name for key in client.api_keys()].count(name) == 1


def test_lists_fetch_their_own_pages(client, proxy, name, monkeypatch):
    monkeypatch.setattr("driftgauge.client.calls._PAGE", 2)
    client.put_monitor(name)
    made = [client.create_silence(name, duration="1h").id for _ in range(5)][::-1]
    assert [silence.id for silence in client.silences(name)] == made
    proxy.requests.clear()
    assert ([silence.id for silence in client.silences(name, limit=3)], len(proxy.requests)) == (made[:3], 2)


def test_errors_carry_the_servers_explanation(client, proxy, name):
    with pytest.raises(NotFoundError, match=f"no monitor named '{name}'"):
        client.send(name, rows())
    with pytest.raises(driftgauge.InputError, match="Did you mean 'window'"):
        client.put_monitor(name, windw="1d")
    client.put_monitor(name, **HOURLY)
    with pytest.raises(ApiError, match="unreadable timestamp 'soon'") as refused:
        client.send(name, {"at": [hour(1), "soon"], "x": [1, 2]})
    assert (refused.value.status, refused.value.column, refused.value.row) == (422, "at", 2)
    with pytest.raises(ConflictError, match="no reference yet"):
        client.send(name, rows(hour(1))), client.check_now(name)
    with driftgauge.Client(proxy.url, "wrong") as stranger, pytest.raises(ApiError, match="valid key"):
        stranger.methods()
    proxy.faults += [502] * 6
    with pytest.raises(ApiError, match="answered 502 Bad Gateway, and not as driftgauge does"):
        client.put_monitor(name)
    with driftgauge.Client(f"http://127.0.0.1:{free_port()}", KEY) as lost, pytest.raises(UnreachableError):
        lost.methods()


@pytest.mark.parametrize("bad", ["m/samples", "..", "", "m?x=1"])
def test_a_name_cannot_turn_one_call_into_another(client, proxy, bad):
    with pytest.raises(driftgauge.InputError, match="is not a name"):
        client.delete_monitor(bad)
    assert proxy.requests == []


def test_fields_of_a_newer_server_are_kept(client, proxy, name):
    proxy.edit = lambda body: body.replace(b"{", b'{"novel":1,', 1)
    client.put_monitor(name)
    assert client.send(name, rows()).novel == client.compare(rows(), rows()).novel == 1


def from_a_newer_server(body):
    def renewed(data):
        words = dict.fromkeys(data.keys() & {"kind", "type", "status", "state", "severity", "reason"}, "novel")
        types = {"column_types": dict.fromkeys(data["column_types"], "novel")} if "column_types" in data else {}
        return data | words | types | ({"novel": 1} if words or "nulls" in data or "reference" in data else {})

    return json.dumps(json.loads(body, object_hook=renewed)).encode()


@pytest.mark.filterwarnings("error")
def test_words_and_fields_of_a_newer_server_are_kept_at_every_depth(client, proxy, name):
    proxy.edit = from_a_newer_server
    client.put_monitor(name, **HOURLY, delay="0s", segment_by=["paid_by"], columns={"x": {"type": "numeric"}})
    assert client.put_reference(name, rows(hour(0), count=1000)).column_types["x"] == "novel"
    client.send(name, rows(hour(1), shift=3))
    (check,) = client.check_now(name, since=hour(1))
    sent = json.loads(from_a_newer_server(proxy.target.get(f"/v1/checks/{check.id}").content))
    assert check.to_dict() == sent
    (column,) = [column for column in check.segments[0].columns if column.column == "x"]
    assert column.type == column.status == column.findings[0].kind == next(client.scores(name)).status == "novel"
    assert column.findings[0].novel == column.current.novel == column.histogram.novel == check.rows.novel == 1
    assert column.findings[0].message and "Novel" in check.to_html()
    alert = client.alert(wait_for(lambda: list(client.alerts(name)))[0].id)
    assert alert.kind == alert.state == alert.severity == alert.events[0].reason == "novel"


def test_a_client_that_takes_a_status_field_for_an_option_can_put_the_monitor_back(client, name):
    monitor = client.put_monitor(name, **HOURLY, fire_after=3)
    assert monitor.options["fire_after"] == 3
    assert "rows_received" not in monitor.options
    # What an older client holds, to which each of these fields is new.
    assert client.put_monitor(name, **monitor.model_dump(mode="json") | {"rows_received": 7}) == monitor
    with pytest.raises(driftgauge.InputError, match="fire_afterr"):
        client.put_monitor(name, fire_afterr=3)


def test_segments_past_the_limit_are_pooled_in_a_profile_that_the_client_makes(client, name, monkeypatch):
    monkeypatch.setattr(packing, "MOST_SENT_CELLS", 0)
    few, many = (rows(count=3000) | {"shop": [f"s{index % shops}" for index in range(3000)]} for shops in (3, 150))
    client.put_monitor(name, segment_by=["shop"])
    client.put_reference(name, few)
    assert client.send(name, many).rows == client.compare(few, many, segment_by=["shop"]).rows.current == 3000


def test_the_client_is_loaded_on_demand_and_without_the_server():
    script = (
        "import sys, driftgauge; assert 'httpx2' not in sys.modules; driftgauge.Client; "
        "import driftgauge.cli.send, driftgauge.cli.alerts; "
        "assert not {'fastapi', 'sqlalchemy', 'scipy.stats'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_large_file_goes_in_one_request_without_its_ignored_values(client, proxy, name, tmp_path, monkeypatch):
    monkeypatch.setattr("driftgauge.sources.batches.BATCH_BYTES", 2**13)
    table = rows(count=3000) | {"at": [hour(1), hour(2), hour(3)] * 1000, "email": ["ann@example.com"] * 3000}
    path = saved(table, tmp_path / "rows.csv")
    client.put_monitor(name, **HOURLY, columns={"email": {"ignore": True}})
    assert client.put_reference(name, path).windows == 3
    assert [client.send(name, path, idempotency_key="march").duplicate for _ in range(2)] == [False, True]
    assert [check.rows.current for check in client.check_now(name, since=hour(1))] == [1000] * 3
    assert [(one.body.startswith(MAGIC), b"ann@" in one.body) for one in proxy.writes[1:4]] == [(True, False)] * 3
