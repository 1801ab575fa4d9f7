"""How often each method alarms on a table that has not changed: python benchmarks/calibration.py [SCALE]"""

import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import polars as pl

import driftgauge
from driftgauge.estimators import ESTIMATORS

METHODS = [*ESTIMATORS, "kl_gaussian"]
# Reference rows, current rows, and how many tables. Large tables are slow, and far from every threshold.
SIZES = [(20, 20, 600), (100, 100, 600), (5000, 30, 600), (30, 5000, 600), (1000, 1000, 600),
         (30_000, 30_000, 100), (1_000_000, 1_000_000, 5)]  # fmt: skip


def table(rows: int, generator: np.random.Generator) -> driftgauge.Profile:
    """Columns of the shapes that upset tests: heavy tails, ties, point masses, rare flags, nulls and rare labels."""
    normal = generator.normal(size=rows)
    columns = {
        "normal": normal,
        "related": normal + generator.standard_t(3, rows),
        "log-normal": generator.lognormal(0, 2, rows),
        "counts": generator.poisson(2, rows),
        "mostly zero": generator.exponential(1, rows) * (generator.random(rows) < 0.3),
        "rare flag": generator.random(rows) // 0.98,
        "rounded": generator.beta(2, 5, rows).round(2),
        "often null": np.where(generator.random(rows) < 0.3, np.nan, generator.gamma(2, 1, rows)),
        "few labels": pl.Series(generator.integers(0, 4, rows)),
        "many labels": pl.Series(generator.zipf(1.4, rows) % 2000),
    }
    return driftgauge.profile(columns, columns={name: {"type": "categorical"} for name in columns if "labels" in name})


def alarms(reference_rows: int, current_rows: int, tables: int) -> list[int]:
    generator = np.random.default_rng([reference_rows, current_rows])
    counts = np.zeros(len(METHODS), dtype=int)
    for _ in range(tables):
        sides = table(reference_rows, generator), table(current_rows, generator)
        options = [{"method": method} if method in ESTIMATORS else {"joint": method} for method in METHODS]
        counts += [driftgauge.compare(*sides, **one).drifted for one in options]
    return list(counts)


if __name__ == "__main__":
    scale = float(sys.argv[1]) if len(sys.argv) > 1 else 1.0
    sizes = [(reference, current, max(1, round(tables * scale))) for reference, current, tables in SIZES]
    print(f"| rows | tables | {' | '.join(METHODS)} |\n{'|---' * (len(METHODS) + 2)}|")
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as processes:
        for (reference, current, tables), counts in zip(
            sizes, processes.map(alarms, *zip(*sizes, strict=True)), strict=True
        ):
            print(f"| {reference:,} and {current:,} | {tables:,} | {' | '.join(f'{n / tables:.1%}' for n in counts)} |")
