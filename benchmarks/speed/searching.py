"""What the search for causes adds to the check of one window, and how that grows with the columns."""

import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial

import polars as pl
from measuring import Result, frame, seconds, shown

import driftgauge

# Ten numeric columns, and five of labels.
_NUMBERS, _LABELS = 10, 5
_CHOICES = ("none", "drifted", "all")


def causes() -> Iterator[Result]:
    yield from _one_slice()
    yield from _growth()


def _one_slice() -> Iterator[Result]:
    broken = pl.when(pl.col("label_2") == "label_3").then(None).otherwise("normal_0").alias("normal_0")
    for rows in (1_000, 100_000):
        reference, current = (_narrowed(frame(size, seed)) for seed, size in enumerate([30 * min(rows, 10_000), rows]))
        for state, table in (("clean", current), ("with one faulty slice", current.with_columns(broken))):
            measured = _in_words(_times(_judging(reference, table)))
            yield Result(f"Judging the profile of {rows:,} rows and 15 columns, {state}", measured)


def _growth() -> Iterator[Result]:
    """Of the standard table, since the search is meant to grow in step with the columns once there are over 32."""
    costs = []
    for copies in (1, 10):
        judge = _judging(frame(10_000, 0, copies=copies), frame(10_000, 1, copies=copies, drift=True))
        times = _times(judge)
        tracemalloc.start()
        judge(causes="all")
        costs.append((times["all"], tracemalloc.get_traced_memory()[1]))
        tracemalloc.stop()
        work = f"Judging the profile of 10,000 rows and {50 * copies} columns, of which {5 * copies} have drifted"
        yield Result(work, _in_words(times))
    time, memory = (large / small for small, large in zip(*costs, strict=True))
    measured = f"{time:.1f} times the time, {memory:.1f} times the memory"
    yield Result("From 50 to 500 columns, with `all`", measured, "12 times", max(time, memory) <= 12)


def _judging(reference: pl.DataFrame, current: pl.DataFrame) -> Callable[..., object]:
    expected = driftgauge.profile(reference).shrink()
    return partial(driftgauge.compare, expected, driftgauge.profile(current, like=expected).shrink())


def _times(judge: Callable[..., object]) -> dict[str, float]:
    return {choice: seconds(partial(judge, causes=choice), 1) for choice in _CHOICES}


def _in_words(times: dict[str, float]) -> str:
    return ", ".join(f"{shown(time)} with `{choice}`" for choice, time in times.items())


def _narrowed(table: pl.DataFrame) -> pl.DataFrame:
    return table.select(*table.columns[:_NUMBERS], *(f"label_{index}" for index in range(_LABELS)))
