"""The server: ingest, storage, checks and history."""

import asyncio
import io
import json
import sqlite3
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import httpx2
import numpy as np
import polars as pl
from measuring import KEY, Result, frame, seconds, serving, shown

import driftgauge

# So that the scheduler starts no check of its own while something else is being timed.
YEARLY = {"schedule": "0 0 1 1 *"}
CONNECTIONS = 32
LOAD_SECONDS = 8


def body(table: pl.DataFrame, kind: str = "parquet") -> bytes:
    buffer = io.BytesIO()
    getattr(table, f"write_{kind}")(buffer)
    return buffer.getvalue()


def batches() -> Iterator[Result]:
    def parse_and_sort(data: bytes, kind: str) -> None:
        for column in getattr(pl, f"read_{kind}")(io.BytesIO(data)):
            np.sort(column.to_numpy()) if column.dtype.is_numeric() else column.sort()

    table = frame(100_000, 1)
    with serving() as server:
        for kind in ("Parquet", "CSV", "JSON"):
            server.put(f"/v1/monitors/{kind}", json=YEARLY)
            server.put(f"/v1/monitors/{kind}/reference", content=body(frame(10_000, 0)))
            data = body(table, kind.lower())
            bare = seconds(partial(parse_and_sort, data, kind.lower()))
            ours = seconds(partial(server.post, f"/v1/monitors/{kind}/samples", content=data), 6)
            measured = f"{shown(ours)}: {ours / bare:.2f} times as long as parsing and sorting it with polars"
            yield Result(f"Durable ingest of 100,000 rows of {kind}", measured)


def single_rows() -> Iterator[Result]:
    headers = f"HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {KEY}\r\nContent-Type: application/json\r\n"
    records = [json.dumps(record) for record in frame(1000, 1).to_dicts()]
    posts = [f"POST /v1/monitors/rows/samples {headers}Content-Length: {len(one)}\r\n\r\n{one}" for one in records]
    with serving() as server:
        server.put("/v1/monitors/rows", json=YEARLY)
        server.put("/v1/monitors/rows/reference", content=body(frame(10_000, 0)))
        empty = asyncio.run(_answered(server.base_url.port, [f"GET /healthz {headers}\r\n"]))
        stored = asyncio.run(_answered(server.base_url.port, posts))
        assert server.get("/v1/monitors/rows").json()["rows_received"] == stored
    measured = f"{stored / LOAD_SECONDS:,.0f} a second: {stored / empty:.2f} of the rate of `/healthz`"
    yield Result(f"Durable ingest of single rows, {CONNECTIONS} connections", measured, "0.1", stored >= empty / 10)


async def _answered(port: int, requests: list[str]) -> int:
    """How many requests the server answers in `LOAD_SECONDS`. Raw sockets, so that the client is not the limit."""
    encoded, deadline = [request.encode() for request in requests], time.perf_counter() + LOAD_SECONDS

    async def connection(offset: int) -> int:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        count = 0
        while time.perf_counter() < deadline:
            writer.write(encoded[(offset + count * CONNECTIONS) % len(encoded)])
            head = await reader.readuntil(b"\r\n\r\n")
            assert head.startswith(b"HTTP/1.1 200"), head
            await reader.readexactly(int(head.partition(b"content-length: ")[2].split()[0]))
            count += 1
        writer.close()
        return count

    return sum(await asyncio.gather(*map(connection, range(CONNECTIONS))))


def stored_windows() -> Iterator[Result]:
    tables = [frame(1_000_000, seed) for seed in range(4)]

    def hundred_million(**options: str) -> driftgauge.Profile:
        """Folded in a million rows at a time. Four tables take turns, each time scaled so that no value repeats."""
        held = driftgauge.profile(tables[0], **options).shrink()
        for turn in range(1, 100):
            table = tables[turn % 4].with_columns(pl.col(pl.Float64) * (1 + turn * 1e-9))
            held = driftgauge.Profile.merge([held, driftgauge.profile(table, like=held).shrink()]).shrink()
        return held

    large = hundred_million()
    # The first 100 of a column's 120 labels, with the rest joined to them, make as many segments as there may be.
    segment = pl.col("label_8").str.strip_prefix("label_").cast(int) % 100
    tables_in_segments = [table.with_columns(label_8=segment) for table in tables]
    pieces = [driftgauge.profile(table, segment_by="label_8").shrink() for table in tables_in_segments]
    segmented = driftgauge.Profile.merge(pieces * 25)
    assert len(segmented.segments) == 100
    for what, profile in [("100 million rows", large), ("100 million rows in 100 segments", segmented)]:
        size = len(profile.to_bytes())
        yield Result(f"A stored window of {what}", f"{size / 1e6:.1f} MB")
    with serving() as server:
        server.put("/v1/monitors/stored", json=YEARLY)
        server.put("/v1/monitors/stored/reference", content=body(tables[1]))

        def check(data: bytes) -> float:
            server.post("/v1/monitors/stored/samples", content=data)
            return server.post("/v1/monitors/stored/checks").elapsed.total_seconds()

        few, many = (min(map(check, [p.to_bytes()] * 8)) for p in (driftgauge.profile(tables[0]), large))
    measured = f"{shown(many)}: {many / few:.2f} times as long as one of a million"
    yield Result("Checking a stored window of 100 million rows", measured, "1.5 times", many <= 1.5 * few)


def many_monitors() -> Iterator[Result]:
    reference, current = (body(frame(1000, seed)[:, 24:44]) for seed in (0, 1))
    with tempfile.TemporaryDirectory() as folder:
        with serving(Path(folder), check_threads="0") as server:
            for index in range(1000):
                server.put(f"/v1/monitors/m{index}", json={"schedule": "1s"})
                server.put(f"/v1/monitors/m{index}/reference", content=reference)
                server.post(f"/v1/monitors/m{index}/samples", content=current)
        with serving(Path(folder)) as server, closing(sqlite3.connect(Path(folder, "driftgauge.db"))) as database:
            started, reads = time.perf_counter(), []
            while database.execute("SELECT count(*) FROM checks").fetchone()[0] < 1000:
                reads.append(server.get("/v1/monitors/m0/scores").elapsed.total_seconds())
                time.sleep(0.1)
            duration = time.perf_counter() - started
    measured = f"{shown(duration)}; 99% of reads within {shown(float(np.quantile(reads, 0.99)))}"
    yield Result("1,000 monitors due at once, 1,000 rows and 20 columns each", measured, "60 s", duration <= 60)


def paging() -> Iterator[Result]:
    def slowest_page(server: httpx2.Client) -> float:
        pages = ["/v1/monitors/m/scores", "/v1/monitors/m/scores?column=c7", "/v1/alerts", "/v1/alerts?column=c7"]
        pages += ["/v1/alerts?state=firing", "/v1/monitors/m/scores?status=drifted"]
        return max(seconds(partial(server.get, page), 0.5) for page in pages)

    with tempfile.TemporaryDirectory() as folder, serving(Path(folder), check_threads="0") as server:
        server.put("/v1/monitors/m", json={})
        times = []
        for first, after in [(0, 200), (200, 200_000)]:
            _fill(Path(folder, "driftgauge.db"), first, after)
            times.append(slowest_page(server))
    measured = f"{shown(times[1])}: {times[1] / times[0]:.2f} times as long as with 10,000 scores"
    yield Result(
        "The slowest page of a list, with 10 million scores and 200,000 alerts",
        measured,
        "2 times",
        times[1] <= 2 * times[0],
    )


def _fill(path: Path, first: int, after: int) -> None:
    """Hourly windows of 50 scores and one alert each, written straight into the database. Only the oldest drifted."""
    origin = datetime(2000, 1, 1, tzinfo=UTC)
    windows = [(index, f"{origin + timedelta(hours=index):%Y-%m-%d %H:%M:%S.%f}") for index in range(first, after)]
    with closing(sqlite3.connect(path, timeout=60)) as database, database:
        database.executescript(
            "PRAGMA cache_size = -1000000; CREATE TEMP TABLE hours (n, at); CREATE TEMP TABLE names (name)"
        )
        database.executemany("INSERT INTO hours VALUES (?, ?)", windows)
        database.executemany("INSERT INTO names VALUES (?)", [(f"c{index}",) for index in range(50)])
        database.execute(
            "INSERT INTO checks (id, monitor_id, window_start, closed, created_at, status, options, report) "
            "SELECT n + 1, 1, at, 1, at, iif(n < 10, 'drifted', 'ok'), '{}', x'' FROM hours"
        )
        database.execute(
            "INSERT OR IGNORE INTO series (monitor_id, \"column\", segment_key) SELECT 1, name, '' FROM names"
        )
        database.execute(
            "INSERT INTO series_scores (check_id, series_id, method, score, status) "
            "SELECT n + 1, id, 'js', 0.1, iif(n < 10, 'drifted', 'ok') FROM hours CROSS JOIN series"
        )
        database.execute(
            'INSERT INTO alerts (monitor_id, kind, subject, "column", state, severity, first_message, message, '
            "started_at, rank) SELECT 1, 'drift', 'column', 'c' || (n % 50), iif(n < 100, 'firing', 'resolved'), "
            "'warning', '', '', at, 0 FROM hours"
        )
