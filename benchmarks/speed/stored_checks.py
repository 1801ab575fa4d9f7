"""What the server adds to judging: a year drained durably, a backlog, and the work on a year of stored checks."""

import sys
import tempfile
import uuid
from collections.abc import Callable, Iterator
from datetime import UTC, date, datetime, timedelta
from functools import partial
from itertools import chain
from pathlib import Path
from statistics import mean

import httpx2
import polars as pl
from measuring import KEY, Result, frame, seconds, serving, shown
from model_checks import MODEL, predictions
from service import body
from sqlalchemy import func, select
from year import FEBRUARY, OPTIONS, flights

import driftgauge
from driftgauge.comparing.profiling import Upload
from driftgauge.monitoring.checks import checking
from driftgauge.monitoring.ingest import samples
from driftgauge.monitoring.monitor_options import MonitorOptions
from driftgauge.monitoring.monitors import lifecycle, references
from driftgauge.monitoring.upkeep import due_work
from driftgauge.store import Database, migrate
from driftgauge.store.schema import Check

sys.path.append(str(Path(__file__).parents[2] / "tests"))
from support.postgres import Postgres

FEW, MANY = 100, 8760
HISTORIES = (33, 334)
_ROWS = 200
_FROM_A_PAGE = {"Sec-Fetch-Site": "same-origin"}
_once = partial(seconds, budget=1e-9)


def draining() -> Iterator[Result]:
    """From the upload of the reference until the last check is on the disk."""
    table = flights()
    yardstick = seconds(partial(driftgauge.backtest, table, FEBRUARY, **OPTIONS), 6)
    reference, current = map(body, _split(table))

    def drain(server: httpx2.Client, name: str) -> None:
        server.put(f"/v1/monitors/{name}", json=OPTIONS)
        server.put(f"/v1/monitors/{name}/reference", content=reference)
        server.post(f"/v1/monitors/{name}/samples", content=current)
        assert len(server.post(f"/v1/monitors/{name}/checks").json()["items"]) == HISTORIES[-1]

    with serving() as server:
        ours = min(_once(partial(drain, server, name)) for name in "abc")
    measured = f"{shown(ours)}: {ours / yardstick:.2f} times as long as the `backtest`"
    yield Result(
        "The server takes the year, and checks and stores each day", measured, "3 times", ours <= 3 * yardstick
    )


def _split(table: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    early = pl.col("time_hour") < date.fromisoformat(FEBRUARY)
    return table.filter(early), table.filter(~early)


def backlog() -> Iterator[Result]:
    """Each backlog of hourly windows is checked to its end, so the long one also has more past to be judged by."""
    postgres = Postgres(durable=True)
    try:
        with tempfile.TemporaryDirectory() as folder:
            for backend, url in {"SQLite": f"sqlite:///{folder}/own.db", "PostgreSQL": postgres.new_database()}.items():
                migrate(database := Database(url))
                yield from _backlog_in(database, backend)
                database.close()
    finally:
        postgres.remove()


def _backlog_in(database: Database, backend: str) -> Iterator[Result]:
    def scheduler(_name: str) -> None:
        while (monitor_id := due_work.claim(database, datetime.now(UTC))) is not None:
            due_work.work_on(database, monitor_id, partial(datetime.now, UTC))

    def check_now(name: str) -> None:
        checking.check_now(database, name, datetime.now(UTC))

    for door, check in {"the scheduler": scheduler, "`check_now`": check_now}.items():
        # Both are means, since a long backlog cannot dodge the pauses that the best of several short ones would.
        before, many, after = (
            mean(_seconds_a_check(database, waiting, check) for _ in range(times))
            for waiting, times in [(FEW, 5), (MANY, 1), (FEW, 5)]
        )
        few = mean([before, after])
        work = f"A check with {MANY:,} windows waiting, by {door} on {backend}"
        measured = f"{shown(many)}: {many / few:.2f} times as long as with {FEW}"
        yield Result(work, measured, "1.2 times", many <= 1.2 * few)


def _seconds_a_check(database: Database, waiting: int, check: Callable[[str], None]) -> float:
    def hours(first: int, count: int) -> Upload:
        table = frame(count * _ROWS, first).select("normal_0", "normal_1", "label_0")
        return Upload(body(_spread(table, timedelta(hours=1), first, _ROWS)), trusted=True)

    name, earlier = uuid.uuid4().hex, datetime.now(UTC) - timedelta(minutes=1)
    monitor, _ = lifecycle.put_monitor(database, name, MonitorOptions(timestamp="at", window="1h"), earlier)
    references.put_reference(database, name, hours(0, 24), earlier)
    # The first check learns from the reference, which would weigh on the short backlog alone.
    samples.ingest(database, name, hours(24, 1), earlier)
    check(name)
    samples.ingest(database, name, hours(25, waiting), earlier)
    duration = _once(partial(check, name))
    with database.read() as session:
        assert session.scalar(select(func.count()).where(Check.monitor_id == monitor.id)) == 1 + waiting
    return duration / waiting


def _spread(table: pl.DataFrame, window: timedelta, first: int, rows: int) -> pl.DataFrame:
    """With `rows` in each window, from the one that has the number `first`."""
    return table.with_columns(at=pl.datetime(2020, 1, 1) + pl.lit(window) * (first + pl.int_range(pl.len()) // rows))


def history() -> Iterator[Result]:
    """On the flights, and on a model of 500 predictions a day."""
    timed: dict[str, list[str]] = {}
    for days in HISTORIES:
        with serving(check_threads="0") as server:
            server.post("/sign-in", data={"key": KEY}, headers=_FROM_A_PAGE)
            for work, duration in chain(_on_flights(server, days), _on_a_model(server, days)):
                timed.setdefault(work, []).append(shown(duration))
    for work, durations in timed.items():
        yield Result(work, " | ".join(durations))


def _on_flights(server: httpx2.Client, days: int) -> Iterator[tuple[str, float]]:
    reference, current = _split(flights())
    *earlier, newest = [rows for _, rows in current.group_by_dynamic("time_hour", every="1d")][:days]
    api, page = "/v1/monitors/flights", "/monitors/flights"
    server.put(api, json=OPTIONS)
    server.put(f"{api}/reference", content=body(reference))

    def checking_after(rows: pl.DataFrame) -> float:
        server.post(f"{api}/samples", content=body(rows))
        return _once(partial(server.post, f"{api}/checks"))

    checking_after(pl.concat(earlier))
    yield "Checking one more window", checking_after(newest)
    yield "Late rows for the oldest window, and all later ones judged again", checking_after(earlier[0].head(10))
    yield "Re-scoring every window", _once(partial(server.post, f"{api}/checks?rescore=true"))
    largest = max(server.get("/v1/incidents").json()["items"], key=lambda incident: len(incident["alerts"]))
    pages = {"monitor": page, "column": f"{page}/column?name=dep_delay", "incident": f"/incidents/{largest['id']}"}
    for name, path in pages.items():
        yield f"The dashboard's {name} page", _page_seconds(server, path)
    previews = []
    change = partial(server.post, f"{page}/options", data={"method": "psi"}, headers=_FROM_A_PAGE)
    yield "A preview of another `method`", _once(lambda: previews.append(change()))
    assert 'name="previewed"' in previews[0].text
    yield "Accepting every window as the reference", _once(partial(server.post, f"{api}/references", json={}))


def _on_a_model(server: httpx2.Client, days: int) -> Iterator[tuple[str, float]]:
    api, table = "/v1/monitors/model", _spread(predictions(500 * days, 3), timedelta(days=1), 20, 500)
    server.put(api, json={"timestamp": "at", "window": "1d", "model": MODEL})
    server.put(f"{api}/reference", content=body(_spread(predictions(10_000, 0), timedelta(days=1), 0, 500)))
    server.post(f"{api}/samples", content=body(table.drop("truth")))
    server.post(f"{api}/checks")
    labels = body(table.select("id", "truth"))
    yield "Storing late labels for every window", _once(partial(server.post, f"{api}/labels", content=labels))
    yield "Judging the model again in every window", _once(partial(server.post, f"{api}/checks"))
    yield "The dashboard's quality page", _page_seconds(server, "/monitors/model/quality")


def _page_seconds(server: httpx2.Client, path: str) -> float:
    assert server.get(path).status_code == 200
    return seconds(partial(server.get, path), 1)
