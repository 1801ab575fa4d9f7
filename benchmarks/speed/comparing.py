"""`compare` in memory and from the command line."""

import sys
import tempfile
import tracemalloc
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from measuring import DRIFTGAUGE, KEY, Result, frame, run, seconds, serving, shown
from peers import PEERS, beside, peer_seconds

import driftgauge
from driftgauge.estimators import ESTIMATORS

# How many times faster than each peer, by the rows of a side.
TARGETS = {
    1_000: {"NannyML": 10},
    100_000: {"Frouros": 4},
    1_000_000: {"Evidently": 100, "NannyML": 100, "whylogs": 100, "Frouros": 4},
}


def peers() -> Iterator[Result]:
    for rows, targets in TARGETS.items():
        compare = partial(driftgauge.compare, frame(rows, 0), frame(rows, 1, drift=True))
        ours = seconds(compare)
        theirs = {peer: peer_seconds(peer, rows) for peer in PEERS}
        for peer in PEERS:
            yield beside(f"`compare`, {rows:,} rows a side", peer, ours, theirs[peer], targets.get(peer))
        if rows == min(TARGETS):
            work = f'`compare` with `causes="none"`, {rows:,} rows a side'
            yield beside(work, "Frouros", seconds(partial(compare, causes="none")), theirs["Frouros"], 1)


def learning() -> Iterator[Result]:
    day = pl.datetime(2024, 1, 1) + pl.duration(days=pl.int_range(pl.len()) * 28 // pl.len())
    reference = frame(10_000, 0)
    dated = reference.with_columns(at=day)
    for state, current in {"clean": frame(10_000, 1), "drifted": frame(10_000, 1, drift=True)}.items():
        plain = seconds(partial(driftgauge.compare, reference, current))
        learned = seconds(partial(driftgauge.compare, dated, current, timestamp="at", window="1d"))
        yield Result(
            f"`compare` of 10,000 {state} rows, with limits learned from 28 windows",
            f"{shown(learned)}: {learned / plain:.1f} times as long as without",
            "4 times",
            learned / plain <= 4,
        )


def methods() -> Iterator[Result]:
    for rows in TARGETS:
        compare = partial(driftgauge.compare, frame(rows, 0), frame(rows, 1, drift=True))
        times = {method: seconds(partial(compare, method=method), 1.5) for method in ESTIMATORS}
        times["kl_gaussian"] = seconds(partial(compare, joint="kl_gaussian"), 1.5)
        ratios = {method: duration / times["js"] for method, duration in times.items()}
        slowest = sorted(ratios, key=ratios.__getitem__, reverse=True)[:3]
        measured = ", ".join(f"`{method}` {ratios[method]:.1f}" for method in slowest)
        yield Result(
            f"The slowest methods, {rows:,} rows",
            f"{measured} times as long as `js`",
            "3 times",
            ratios[slowest[0]] <= 3,
        )


def growth() -> Iterator[Result]:
    def labels(count: int, seed: int, prefix: str = "") -> pl.DataFrame:
        return pl.DataFrame({"key": prefix + pl.Series(np.random.default_rng(seed).permutation(count)).cast(pl.String)})

    as_labels = {"columns": {"key": {"type": "categorical"}}}
    for work, make, options in [
        ("200 to 2,000 columns of 10,000 rows", lambda size, seed: frame(10_000, seed, copies=4 * size), {}),
        ("100,000 to 1,000,000 distinct labels", lambda size, seed: labels(100_000 * size, seed), as_labels),
        ("100,000 to 1,000,000 hashed labels", lambda size, seed: labels(100_000 * size, seed, "sku-"), as_labels),
        ("200,000 to 2,000,000 rows", lambda size, seed: frame(200_000 * size, seed), {}),
    ]:
        times, peaks = [], []
        for size in (1, 10):
            compare = partial(driftgauge.compare, make(size, 0), make(size, 1), **options)
            times.append(seconds(compare))
            tracemalloc.start()
            compare()
            peaks.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()
        ratios = times[1] / times[0], peaks[1] / peaks[0]
        measured = f"{ratios[0]:.1f} times the time ({shown(times[1])}), {ratios[1]:.1f} times the memory"
        yield Result(f"From {work}", measured, "12 times (n log n)", max(ratios) <= 12)


def startup() -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, name) for name in ("reference.csv", "current.csv")]
        for seed, path in enumerate(files):
            frame(1000, seed).write_csv(path)
        commands = [[*DRIFTGAUGE, "compare", *files], [sys.executable, "-c", "import polars, numpy, scipy.special"]]
        ours, bare = (min(run(command)[0] for _ in range(10)) for command in commands)
    measured = f"{shown(ours)}: {ours / bare:.2f} times as long as importing polars, numpy and scipy"
    yield Result("`driftgauge compare` on two CSV files of 1,000 rows", measured)


def large_files() -> Iterator[Result]:
    million = frame(1_000_000, 0)
    with tempfile.TemporaryDirectory() as folder, serving() as server:
        small = Path(folder, "small.parquet")
        frame(100_000, 1).write_parquet(small)
        server.put("/v1/monitors/large/reference", content=small.read_bytes())
        address = {"DRIFTGAUGE_URL": str(server.base_url), "DRIFTGAUGE_API_KEY": KEY}
        for kind in ("Parquet", "CSV"):
            large = Path(folder, f"large.{kind.lower()}")
            getattr(pl.concat([million.lazy()] * 20), f"sink_{kind.lower()}")(large)
            for command in (["compare", small, large], ["send", "large", large]):
                duration, peak = run([*DRIFTGAUGE, *command], **address)
                work = f"`driftgauge {command[0]}`, 20 million rows of {kind} ({large.stat().st_size / 1e9:.1f} GB)"
                yield Result(work, f"{shown(duration)}, with {peak / 1e6:.0f} MB of memory", "under 1 GB", peak < 1e9)
            large.unlink()
