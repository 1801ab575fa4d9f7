"""How often the default verdict is wrong on real tables: python benchmarks/accuracy.py [ROUNDS] [TABLE ...]

In `pairs` both sides are random rows of one table. In `streams` the reference is 28 random windows and the current
sample is another, so a clean case differs as real days and weeks do. A false alarm is a clean case in which anything
drifts; a miss is a faulty case in which the spoilt column does not.
"""

import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any

import numpy as np
import polars as pl
from faults import FAULTS, SKEWED_SAMPLING, Target, faults_that_matter, skewed
from public_tables import AT, TABLES

import driftgauge

PAIR_SIZES = [(1_000, 200), (5_000, 1_000), (30_000, 5_000)]
REFERENCE_WINDOWS = 28
HARMLESS = ["unchanged", "stored as float32", "sampled 1.04 to 1"]

# The suite, the reference, rows to draw the current sample from, how many to draw, and the options.
Split = tuple[str, pl.DataFrame, pl.DataFrame, int, dict[str, Any]]


def splits(table: pl.DataFrame, windows: list[pl.DataFrame], window: str | None, seed: int) -> Iterator[Split]:
    shuffled = table.drop(AT, strict=False).sample(min(len(table), 60_000), shuffle=True, seed=seed)
    for reference, current in PAIR_SIZES:
        if reference + 3 * current <= len(shuffled):
            yield "pairs", shuffled.head(reference), shuffled.slice(reference, 4 * current), current, {}
    if windows:
        today, *others = np.random.default_rng(seed).choice(len(windows), REFERENCE_WINDOWS + 1, replace=False)
        reference_rows = pl.concat(windows[index] for index in others)
        yield "streams", reference_rows, windows[today], len(windows[today]), {"timestamp": AT, "window": window}


def run(index: int, rounds: int) -> list[dict[str, Any]]:
    source, generator = TABLES[index], np.random.default_rng(index)
    table = source.read()
    windows = []
    if source.window:
        windows = table.with_columns(pl.col(AT).dt.truncate(source.window)).sort(AT).partition_by(AT)
        windows = [rows for rows in windows if len(rows) >= 0.6 * np.median([len(rows) for rows in windows])]
    targets: dict[str, list[str]] = {}
    for column in table.drop(AT, strict=False):
        for fault in faults_that_matter(column):
            targets.setdefault(fault, []).append(column.name)
    results = []
    for change in [*HARMLESS * 4, *targets] * rounds:
        for suite, reference, pool, rows, options in splits(
            table, windows, source.window, int(generator.integers(2**31))
        ):
            name = str(generator.choice(targets.get(change, targets[SKEWED_SAMPLING])))
            odds = {SKEWED_SAMPLING: 3, HARMLESS[2]: 1.04}.get(change)
            current = (skewed(pool, name, odds, generator) if odds else pool).head(rows)
            if change in FAULTS:
                current = current.with_columns(FAULTS[change](Target(current[name], table[name], generator)))
            elif change == HARMLESS[1]:
                current = current.cast({pl.Float64: pl.Float32})
            report = driftgauge.compare(reference, current, **options)
            caught = any(column.column == name and column.status == "drifted" for column in report.columns)
            clean = change in HARMLESS
            wrong = report.drifted if clean else not caught
            results.append({"suite": suite, "table": source.name, "change": change, "clean": clean, "wrong": wrong})
    return results


def measure(rounds: int, names: Sequence[str] = ()) -> pl.DataFrame:
    """One row for each case. Every table has a fixed seed, so the same arguments give the same cases."""
    chosen = [index for index, source in enumerate(TABLES) if not names or source.name in names]
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as processes:
        return pl.DataFrame([row for rows in processes.map(run, chosen, [rounds] * len(chosen)) for row in rows])


def print_rates(results: pl.DataFrame, by: str) -> None:
    def rate(rows: pl.DataFrame, suite: str, clean: bool) -> str:
        wrong = rows.filter(suite=suite, clean=clean)["wrong"].to_numpy()
        return f"{wrong.mean():.1%} of {len(wrong):,}" if len(wrong) else ""

    print(f"\n| {by} | pairs: false alarms | pairs: missed | streams: false alarms | streams: missed |\n{'|---' * 5}|")
    for (name,), rows in [*results.group_by(by, maintain_order=True), (("**all**",), results)]:
        rates = [rate(rows, suite, clean) for suite in ("pairs", "streams") for clean in (True, False)]
        print(f"| {name} | {' | '.join(rates)} |")


if __name__ == "__main__":
    found = measure(int(sys.argv[1]) if len(sys.argv) > 1 else 5, sys.argv[2:])
    print_rates(found, "table")
    print_rates(found, "change")
