"""Each feature from Python, the command line and HTTP, at a usual size and at ten times that."""

import json
import tempfile
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import httpx2
import polars as pl
from corpus import vectors
from measuring import DRIFTGAUGE, KEY, Result, frame, run, seconds, serving, shown
from order_table import DAYS, MODEL, orders, predicted_orders, reviews, start_of
from service import YEARLY

import driftgauge

SCALES = {"Usual size": 1, "Ten times that": 10}
ROWS = 50_000
DAILY = {"timestamp": "at", "window": "1d"}
RULES = {
    "order_id": {"expect": {"not_null": True, "unique": True, "pattern": r"order-\d+"}},
    "discount": {"expect": {"min": 0, "max": 1}},
    "channel": {"expect": {"labels": [f"channel {number}" for number in range(1, 5)]}},
}
_HTTP_TARGET = 1.5

Times = Iterator[tuple[str, float]]
once = partial(seconds, budget=1e-9)
briefly = partial(seconds, budget=1)


class Comparison(NamedTuple):
    """`table` is given the rows, and 0 for the reference or 1 for the current table."""

    subject: str
    table: Callable[[int, int], pl.DataFrame] = orders
    options: Mapping[str, Any] = {}
    rows: int = ROWS
    kind: str = "parquet"


def _unlabelled_later(rows: int, month: int) -> pl.DataFrame:
    return predicted_orders(rows, month).drop(["outcome"] if month else [])


COMPARISONS = [
    Comparison("orders"),
    Comparison("orders in CSV", kind="csv"),
    Comparison("orders in 12 segments", options={"segment_by": "country"}),
    Comparison("orders with learned limits", options=DAILY),
    Comparison("orders with all causes", options={"causes": "all"}),
    Comparison("orders with rules", options={"columns": RULES}),
    Comparison("orders with estimated quality", _unlabelled_later, {"model": MODEL}),
    Comparison("reviews", reviews, rows=10_000),
    Comparison("vectors of 768", lambda rows, seed: pl.DataFrame({"vector": vectors(rows, seed, 768)}), rows=5000),
]


def over_http() -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as folder, serving() as server:
        files = _saved(Path(folder), Comparison("the standard table", frame), 500_000)
        python, http = seconds(partial(driftgauge.compare, *files), 5), seconds(partial(_post, server, files, {}), 12)
    yield Result(
        "`compare` over HTTP, 500,000 rows of Parquet a side",
        f"{shown(http)}: {http / python:.2f} times as long as in Python on the same files",
        f"{_HTTP_TARGET} times",
        http <= _HTTP_TARGET * python,
    )


def features() -> Iterator[Result]:
    timed: dict[str, list[str]] = {}
    for scale in SCALES.values():
        with (
            tempfile.TemporaryDirectory() as folder,
            serving(connection_own=folder, pull_threads="0", check_threads="0") as server,
        ):
            doors = Doors(server, Path(folder))
            for section in (_comparisons, _history, _labels, _pulls):
                for work, duration in section(doors, scale):
                    timed.setdefault(work, []).append(shown(duration))
    for work, durations in timed.items():
        yield Result(work, " | ".join(durations))


class Doors:
    """The ways in to one server, and a folder that is its connection `own`."""

    def __init__(self, server: httpx2.Client, folder: Path) -> None:
        self.server, self.folder, self.client = server, folder, driftgauge.Client(str(server.base_url), KEY)
        server.post("/sign-in", data={"key": KEY}, headers={"Sec-Fetch-Site": "same-origin"})

    def command(self, *words: object, **options: Any) -> float:
        values = {name: value if isinstance(value, str) else json.dumps(value) for name, value in options.items()}
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in values.items()]
        settings = {"URL": str(self.server.base_url), "API_KEY": KEY, "CONNECTION_OWN": str(self.folder)}
        return run([*DRIFTGAUGE, *words, *flags], **{f"DRIFTGAUGE_{name}": one for name, one in settings.items()})[0]

    def monitors(self, subject: str, reference: Any, **options: Any) -> list[str]:
        """One for each door, since a monitor takes the same rows only once."""
        names = [f"{subject}-{door}" for door in ("python", "command", "http")]
        for name in names:
            self.client.put_monitor(name, **DAILY, **YEARLY, **options)
            self.client.put_reference(name, reference)
        return names

    def page(self, path: str) -> float:
        assert self.server.get(path).status_code == 200
        return seconds(partial(self.server.get, path), 0.3)


def _saved(folder: Path, comparison: Comparison, rows: int) -> list[Path]:
    files = [folder / f"{side}.{comparison.kind}" for side in ("reference", "current")]
    for month, file in enumerate(files):
        getattr(comparison.table(rows, month), f"write_{comparison.kind}")(file)
    return files


def _post(server: httpx2.Client, files: list[Path], options: Mapping[str, Any]) -> None:
    with files[0].open("rb") as reference, files[1].open("rb") as current:
        sides = {"reference": reference, "current": current}
        server.post("/v1/compare", files=sides, data={"options": json.dumps(options)})


def _comparisons(doors: Doors, scale: int) -> Times:
    for one in COMPARISONS:
        files, work = _saved(doors.folder, one, scale * one.rows), f"`compare` of {one.rows:,} {one.subject}"
        yield f"{work}, Python", briefly(partial(driftgauge.compare, *files, **one.options))
        yield f"{work}, command line", doors.command("compare", *files, **one.options)
        post = partial(_post, doors.server, files, one.options)
        yield f"{work}, HTTP", min(once(post), briefly(post))


def _history(doors: Doors, scale: int) -> Times:
    client, server = doors.client, doors.server
    reference, current = files = _saved(doors.folder, COMPARISONS[0], scale * ROWS)
    python, command, http = doors.monitors("orders", reference)
    work = f"Sending {ROWS:,} orders of {DAYS} days"
    yield f"{work}, Python", once(partial(client.send, python, current))
    yield f"{work}, command line", doors.command("send", command, current)
    yield f"{work}, HTTP", once(partial(server.post, f"/v1/monitors/{http}/samples", content=current.read_bytes()))
    yield "Checking those days, command line", doors.command("check", command)
    yield "Checking those days, HTTP", once(partial(client.check_now, http))
    yield "Re-scoring them, HTTP", once(partial(client.check_now, http, rescore=True))
    for baseline in ({"type": "rolling"}, {"type": "seasonal", "count": 2}):
        client.update_monitor(python, baseline=baseline)
        checking = once(partial(client.check_now, python, rescore=True))
        yield f"Checking them against a {baseline['type']} baseline, HTTP", checking

    until = start_of(1).isoformat()
    yield "Their backtest, Python", once(partial(driftgauge.backtest, files, until, **DAILY))
    yield "Their backtest, command line", doors.command("backtest", *files, reference_until=until, **DAILY)

    pages = {
        "overview": "/",
        "monitor": f"/monitors/{http}",
        "column": f"/monitors/{http}/column?name=price",
        "options": f"/monitors/{http}/options",
        "check": f"/checks/{next(client.checks(http)).id}",
        "incident": f"/incidents/{next(client.incidents(http)).id}",
    }
    for page, path in pages.items():
        yield f"The dashboard's {page} page", doors.page(path)
    yield "`report.to_html()`", briefly(driftgauge.compare(*files).to_html)


def _labels(doors: Doors, scale: int) -> Times:
    client, labels = doors.client, doors.folder / "labels.parquet"
    reference, current = (predicted_orders(scale * ROWS, month) for month in (0, 1))
    current.select("order_id", "outcome").write_parquet(labels)
    python, command, http = names = doors.monitors("model", reference, model=MODEL)
    for name in names:
        client.send(name, current.drop("outcome"))
    yield "Checking those days with estimated quality, HTTP", once(partial(client.check_now, http))
    work = f"Sending {ROWS:,} late labels"
    yield f"{work}, Python", once(partial(client.send_labels, python, labels))
    yield f"{work}, command line", doors.command("send", command, labels, "--labels")
    yield f"{work}, HTTP", once(partial(doors.server.post, f"/v1/monitors/{http}/labels", content=labels.read_bytes()))
    yield "Judging their days again, HTTP", once(partial(client.check_now, http))
    yield "The dashboard's quality page", doors.page(f"/monitors/{http}/quality")


def _pulls(doors: Doors, scale: int) -> Times:
    table = orders(scale * ROWS, 1).with_columns(date=pl.col("at").dt.date())
    table.write_parquet(doors.folder / "lake", partition_by="date")
    source = {"connection": "own", "path": "lake", "since": start_of(1).isoformat()}
    _, command, http = doors.monitors("lake", orders(ROWS, 0), source=source)
    work = f"Pulling {ROWS:,} orders from {DAYS} folders of Parquet"
    yield f"{work}, command line", doors.command("pull", command)
    yield f"{work}, HTTP", once(partial(doors.client.pull, http))
    assert doors.client.monitor(command).rows_received == doors.client.monitor(http).rows_received == len(table)
