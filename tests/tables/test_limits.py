import asyncio
import gzip
import io
import json
import sys

import httpx2
import numpy as np
import polars as pl
import pyarrow as pa
import pytest

import driftgauge
from driftgauge.errors import BusyError, TooLargeError
from driftgauge.server.admission import LIGHT_BYTES, Admission
from driftgauge.tables import Limits
from support.files import table_of, workbook
from support.service import Api, hour, refusal

LOW = {
    "max_unpacked_bytes": 100_000,
    "max_cells": 1000,
    "max_rows": 900,
    "max_json_values": 5000,
    "max_columns": 10,
    "max_nesting": 3,
    "max_label_length": 20,
    "max_windows": 30,
    "max_segments": 3,
    "max_summaries": 150,
}
CUT = {"timestamp": "at", "window": "1h", "segment_by": ["shop"]}
HEAVY = b"x\n" + b"1.5\n" * (LIGHT_BYTES // 4)


def parquet(frame):
    file = io.BytesIO()
    frame.write_parquet(file)
    return file.getvalue()


def batch(rows=1, hours=1, shops=1, **more):
    table = [{"at": hour(n % hours), "shop": f"s{n // hours % shops}", "x": 1, **more} for n in range(rows)]
    return json.dumps(table).encode()


def profiled(body):
    return driftgauge.profile(json.loads(body), **CUT).to_bytes()


@pytest.fixture
def serve(sqlite_api, tmp_path):
    made = []

    def with_limits(**limits):
        made.append(Api(f"sqlite:///{tmp_path}/test.db", tmp_path, **limits))
        return made[-1]

    yield with_limits
    for api in made:
        api.database.close()


WIDE = batch(**dict.fromkeys("abcdefgh", 1))
PAST = [
    ("max_unpacked_bytes", 413, lambda: gzip.compress(b" " * 100_001)),
    ("max_unpacked_bytes", 413, lambda: parquet(pl.DataFrame({"x": ["y" * 1000] * 200}))),
    ("max_unpacked_bytes", 413, lambda: workbook(data=[["x"], *([f"{n}" * 30_000] for n in range(4))])),
    ("max_cells", 413, lambda: b"a,b\n" + b"1,2\n" * 501),
    ("max_cells", 413, lambda: batch(334)),
    ("max_cells", 413, lambda: parquet(pl.DataFrame({"x": [0] * 1001}))),
    ("max_cells", 413, lambda: workbook(data=[["a", "b"], *[[]] * 600, [1, 2]])),
    ("max_rows", 413, lambda: b"a\n" + b"1\n" * 901),
    ("max_rows", 413, lambda: parquet(pl.DataFrame({"x": [0] * 901}))),
    ("max_json_values", 413, lambda: b"[" + b"{}," * 2600 + b"{}]"),
    ("max_columns", 413, lambda: b"a," * 11 + b"\n"),
    ("max_columns", 413, lambda: WIDE),
    ("max_columns", 413, lambda: profiled(batch(**dict.fromkeys("abcdefghi", 1)))),
    ("max_nesting", 422, lambda: batch(a={"b": {"c": {"d": 1}}})),
    ("max_label_length", 422, lambda: batch(note="é" * 21)),
    ("max_label_length", 422, lambda: profiled(batch(note="é" * 21))),
    ("max_summaries", 422, lambda: batch(60, hours=20, shops=3)),
    ("max_windows", 422, lambda: profiled(batch(31, hours=31))),
]


@pytest.mark.parametrize(("limit", "status", "make"), PAST)
def test_input_past_a_limit_is_refused_by_name_at_every_route(serve, limit, status, make):
    api, body = serve(**LOW), make()
    api.ok("PUT", "/v1/monitors/m", json=CUT)
    for response in (
        api.put("/v1/monitors/m/reference", content=body),
        api.post("/v1/monitors/m/samples", content=body),
        api.post("/v1/compare", files={"reference": body, "current": batch()}, data={"options": json.dumps(CUT)}),
    ):
        assert f"DRIFTGAUGE_{limit.upper()}" in refusal(response, status)["detail"]
    assert api.ok("GET", "/v1/monitors/m")["rows_received"] == 0


@pytest.mark.parametrize("make", [lambda body: body, profiled], ids=["rows", "profile"])
def test_too_many_segments_refuse_a_reference_but_not_live_rows(serve, make):
    api, body, options = serve(**LOW), make(batch(4, shops=4)), {"options": json.dumps(CUT)}
    api.ok("PUT", "/v1/monitors/m", json=CUT)
    for response in (
        api.put("/v1/monitors/m/reference", content=body),
        api.post("/v1/compare", files={"reference": body, "current": batch()}, data=options),
    ):
        assert "DRIFTGAUGE_MAX_SEGMENTS" in refusal(response)["detail"]
    assert api.ok("POST", "/v1/monitors/m/samples", content=body)["rows"] == 4
    assert (
        api.ok("POST", "/v1/compare", files={"reference": batch(), "current": body}, data=options)["rows"]["current"]
        == 4
    )


def test_input_at_the_limits_is_taken(serve):
    api = serve(**LOW)
    api.ok("PUT", "/v1/monitors/m", json=CUT)
    body = batch(100, shops=3, note="é" * 20, a={"b": {"c": 1}}, **dict.fromkeys("defgh", 1))
    assert api.ok("POST", "/v1/monitors/m/samples", content=body)["rows"] == 100
    assert api.ok("POST", "/v1/monitors/m/samples", content=batch(30, hours=30))["windows"] == 30
    assert "MAX_WINDOWS" in refusal(api.post("/v1/monitors/m/samples", content=batch(31, hours=31)))["detail"]


@pytest.mark.parametrize(
    "body",
    [
        ",".join(f"c{n}" for n in range(2000)) + "\n" + "1\n" * 2000,
        json.dumps([{f"c{n}": 1} for n in range(2000)]),
        json.dumps([{"a": {f"c{n}": 1}} for n in range(2000)]),
    ],
    ids=["short rows", "records", "nested records"],
)
def test_a_small_body_cannot_be_padded_into_a_huge_table(body):
    with pytest.raises(TooLargeError, match="MAX_PADDING"):
        table_of(body, limits=Limits())


@pytest.mark.parametrize(
    ("row", "millions", "limit"), [(b"1\n", 99, "ROWS"), (b"1," * 9 + b"1\n", 9, "UNPACKED_BYTES")]
)
def test_a_small_gzip_of_very_many_short_cells_is_refused(sqlite_api, row, millions, limit):
    header = b",".join(b"c%d" % place for place in range(len(row) // 2)) + b"\n"
    body = gzip.compress(header) + gzip.compress(row * 10**6) * millions
    sqlite_api.ok("PUT", "/v1/monitors/m", json={})
    assert f"MAX_{limit}" in refusal(sqlite_api.post("/v1/monitors/m/samples", content=body), 413)["detail"]


def test_a_large_gzip_body_below_the_limit_is_read_whole():
    rows = 2**24 // 100 + 1
    assert table_of(gzip.compress(b"x\n" + (b"1" + b" " * 98 + b"\n") * rows, 1), limits=Limits()).rows == rows


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux caps a process's memory")
def test_a_file_that_asks_for_all_memory_ends_only_its_own_reader():
    corners = workbook(data=[["x"], *[[]] * 1_000_000, [*[None] * 99, 1]])
    with pytest.raises(TooLargeError, match="MAX_UNPACKED_BYTES"):
        table_of(corners, limits=Limits())
    assert table_of(workbook(data=[["x"], [1]]), limits=Limits()).rows == 1


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux caps a process's memory")
def test_an_arrow_stream_that_unpacks_to_gigabytes_is_stopped_by_the_cap():
    zeros, file = pa.table({"x": np.zeros(2**22)}), io.BytesIO()
    with pa.ipc.new_stream(file, zeros.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as stream:
        for _ in range(64):
            stream.write_table(zeros)
    # Read to its end, it would be refused for its cells.
    with pytest.raises(TooLargeError, match="MAX_UNPACKED_BYTES"):
        table_of(file.getvalue(), limits=Limits(max_unpacked_bytes=2**20))


def test_a_file_that_takes_too_long_to_unpack_is_refused():
    hurried = Limits().model_copy(update={"max_unpack_seconds": 0})
    with pytest.raises(TooLargeError, match="MAX_UNPACK_SECONDS"):
        table_of(workbook(data=[["x"], *[[1]] * 2000]), limits=hurried)


def test_while_every_turn_is_taken_heavy_requests_queue_and_light_ones_pass(serve):
    api = serve(max_heavy_requests=1, max_waiting_requests=1)
    api.ok("PUT", "/v1/monitors/m", json={})
    admission = api.app.state.admission

    async def scenario():
        transport = httpx2.ASGITransport(api.app)
        async with httpx2.AsyncClient(transport=transport, base_url="http://test", headers=api.headers) as client:

            def send(body):
                return asyncio.create_task(client.post("/v1/monitors/m/samples", content=body))

            async with admission.turn(refusable=True):
                heavy, packed = [send(HEAVY), send(HEAVY)], send(parquet(pl.DataFrame({"x": [1.5]})))
                (turned_away,), (queued,) = await asyncio.wait(heavy, return_when=asyncio.FIRST_COMPLETED)
                assert "DRIFTGAUGE_MAX_WAITING_REQUESTS" in refusal(turned_away.result(), 429)["detail"]
                assert int(turned_away.result().headers["retry-after"]) > 0
                assert (await send(b'{"x": 1}')).is_success
                assert (await send(gzip.compress(b'{"x": 1}'))).is_success
                assert not queued.done() and not packed.done()
            assert (await queued).is_success and (await packed).is_success

    asyncio.run(scenario())
    assert api.ok("GET", "/v1/monitors/m")["rows_received"] == LIGHT_BYTES // 4 + 3


def test_a_wait_ends_and_gives_up_its_place():
    async def scenario():
        admission = Admission(Limits(max_heavy_requests=1, max_waiting_requests=1, max_wait_seconds=0.01))
        async with admission.turn(refusable=True):
            for _ in range(2):
                with pytest.raises(BusyError, match="MAX_WAIT_SECONDS"):
                    await admission.turn(refusable=True).__aenter__()

    asyncio.run(scenario())


def test_heavy_bodies_share_a_budget_of_bytes():
    admission = Admission(Limits(max_held_bytes=3 * LIGHT_BYTES))
    with admission.holding() as first, admission.holding() as second:
        first(4 * LIGHT_BYTES)
        second(LIGHT_BYTES)
        with pytest.raises(BusyError, match="MAX_HELD_BYTES"):
            second(LIGHT_BYTES + 1)
    with admission.holding() as first, admission.holding() as second:
        first(LIGHT_BYTES + 1)
        second(LIGHT_BYTES + 1)


def test_a_form_that_states_no_length_is_held_to_the_limit_on_bodies(serve):
    body = b'--edge\r\nContent-Disposition: form-data; name="current"\r\n\r\n' + b"1\n" * 1000 + b"\r\n--edge--\r\n"
    headers = {"Content-Type": "multipart/form-data; boundary=edge"}
    response = serve(max_body_bytes=2000).post("/v1/compare", content=iter([body]), headers=headers)
    assert "DRIFTGAUGE_MAX_BODY_BYTES" in refusal(response, 413)["detail"]
