"""Faults to plant in a column of real rows, and changes that should pass unremarked."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl


@dataclass(frozen=True)
class Target:
    """A column to spoil. Faults are sized from `population`, the same column of the whole table."""

    values: pl.Series
    population: pl.Series
    generator: np.random.Generator

    def overwritten(self, share: float, value: object) -> pl.Series:
        values = self.values.cast(pl.Int64) if self.values.dtype.is_integer() else self.values.clone()
        return values.scatter(self.generator.permutation(len(values))[: round(share * len(values))], value)

    def as_stored(self, values: pl.Series) -> pl.Series:
        return values.round() if self.values.dtype.is_integer() else values

    def label(self, rank: int) -> str:
        counts = self.population.drop_nulls().alias("label").value_counts()
        return str(counts.sort("count", "label", descending=True)["label"][rank])

    def number(self, share: float) -> float:
        return float(self.population.quantile(share) or 0)


def _widened(target: Target) -> pl.Series:
    return target.as_stored(target.number(0.5) + 1.6 * (target.values - target.number(0.5)))


Fault = Callable[[Target], pl.Series]
ANY_COLUMN: dict[str, Fault] = {"15% nulls": lambda t: t.overwritten(0.15, None)}
ANY_NUMBERS: dict[str, Fault] = {"5% set to -9999": lambda t: t.overwritten(0.05, -9999)}
VARIED_NUMBERS: dict[str, Fault] = {
    "shifted by 0.5 sd": lambda t: t.as_stored(t.values + np.nanstd(t.population.to_numpy()) / 2),
    "1.6 times the spread": _widened,
    "100 times larger": lambda t: t.values * 100,
    "20% stuck at the median": lambda t: t.overwritten(0.2, t.number(0.5)),
    "top fifth clipped": lambda t: t.values.clip(None, t.number(0.8)),
}
VARIED_LABELS: dict[str, Fault] = {
    "8% with a new label": lambda t: t.overwritten(0.08, "novel"),
    "top label renamed": lambda t: t.values.replace(t.label(0), t.label(0).swapcase() + "*"),
    "second label gone": lambda t: t.values.replace(t.label(1), t.label(0)),
}
FAULTS = ANY_COLUMN | ANY_NUMBERS | VARIED_NUMBERS | VARIED_LABELS
SKEWED_SAMPLING = "sampled 3 to 1"


def faults_that_matter(population: pl.Series) -> list[str]:
    """Clipping a flag, or renaming one of a million labels, changes nothing that anyone should be told about."""
    if population.null_count() > len(population) / 10:
        return []
    counts = population.drop_nulls().unique_counts().to_numpy()
    commonest = counts.max() / counts.sum()
    if population.dtype.is_numeric():
        if len(counts) == len(population) and population.dtype.is_integer():
            return [*ANY_COLUMN]
        varied = len(counts) >= 20 and commonest < 0.3
        return [*ANY_COLUMN, *ANY_NUMBERS, *([*VARIED_NUMBERS, SKEWED_SAMPLING] if varied else [])]
    varied = population.dtype == pl.String and len(counts) <= 50 and 0.05 < commonest < 0.8
    return [*ANY_COLUMN, *([*VARIED_LABELS, SKEWED_SAMPLING] if varied else [])]


def skewed(rows: pl.DataFrame, name: str, odds: float, generator: np.random.Generator) -> pl.DataFrame:
    """The rows thinned, so that the column's upper half or its commonest label is `odds` times as likely to stay."""
    target = Target(rows[name], rows[name], generator)
    if not target.values.count():
        return rows
    favoured = (
        target.values > target.number(0.5) if target.values.dtype.is_numeric() else target.values == target.label(0)
    )
    return rows.filter(favoured.fill_null(False) | pl.Series(generator.random(len(rows)) * odds < 1))
