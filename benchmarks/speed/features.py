"""Each feature from Python, the command line and HTTP, on a small table and a large one."""

import json
import tempfile
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl
from measuring import DRIFTGAUGE, KEY, Result, frame, run, seconds, serving, shown
from service import YEARLY, body

import driftgauge

SIZES = (10_000, 500_000)
DAYS = 28
DAILY = {"timestamp": "at", "window": "1d"}


def dated(rows: int, seed: int, first_day: int = 0) -> pl.DataFrame:
    day = pl.duration(days=pl.int_range(pl.len()) * DAYS // rows + first_day)
    return frame(rows, seed).with_columns(at=pl.datetime(2024, 1, 1) + day)


def features() -> Iterator[Result]:
    timed: dict[str, list[str]] = {}
    for rows in SIZES:
        with tempfile.TemporaryDirectory() as folder, serving() as server:
            for work, duration in _times(rows, Path(folder), server):
                timed.setdefault(work, []).append(shown(duration))
    for work, durations in timed.items():
        yield Result(work, " | ".join(durations))


def _times(rows: int, folder: Path, server: Any) -> Iterator[tuple[str, float]]:
    tables = {"reference": dated(rows, 0), "current": dated(rows, 1, DAYS)}
    bodies = {side: body(table) for side, table in tables.items()}
    for side, data in bodies.items():
        (folder / side).write_bytes(data)
    once = partial(seconds, budget=1e-9)

    for feature, options in {"defaults": {}, "12 segments": {"segment_by": "label_3"}, "learned limits": DAILY}.items():
        flags = [part for name, value in options.items() for part in (f"--{name}", value)]
        yield f"`compare` with {feature}, Python", seconds(partial(driftgauge.compare, *tables.values(), **options), 1)
        command = [*DRIFTGAUGE, "compare", folder / "reference", folder / "current", *flags]
        yield f"`compare` with {feature}, command line", run(command)[0]
        post = partial(server.post, "/v1/compare", files=bodies, data={"options": json.dumps(options)})
        yield f"`compare` with {feature}, HTTP", min(once(post), once(post))

    client = driftgauge.Client(str(server.base_url), KEY)
    for name, baseline in {
        "reference": "reference",
        "rolling": {"type": "rolling"},
        "seasonal": {"type": "seasonal", "count": 2},
    }.items():
        client.put_monitor(name, baseline=baseline, **DAILY, **YEARLY)
        client.put_reference(name, tables["reference"])
        sending = once(partial(client.send, name, tables["current"]))
        yield f"Checking {DAYS} windows against a {name} baseline", once(partial(client.check_now, name))
    yield f"`Client.send` of {DAYS} windows", sending

    server.post("/sign-in", data={"key": KEY}, headers={"Sec-Fetch-Site": "same-origin"})
    pages = {"overview": "/", "monitor": "/monitors/reference", "column": "/monitors/reference/column?name=normal_0"}
    for page, path in pages.items():
        assert server.get(path).status_code == 200
        yield f"The dashboard's {page} page", seconds(partial(server.get, path), 1)
    yield "`report.to_html()`", seconds(driftgauge.compare(*tables.values()).to_html, 1)

    pl.concat(tables.values()).write_parquet(folder / "history")
    until = (datetime.fromisoformat("2024-01-01") + timedelta(DAYS)).isoformat()
    flags = ["--timestamp", "at", "--window", "1d", "--reference-until", until]
    yield f"`driftgauge backtest` of {DAYS} windows", run([*DRIFTGAUGE, "backtest", folder / "history", *flags])[0]
